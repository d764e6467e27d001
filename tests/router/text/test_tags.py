"""A person's text cannot forge or close the tag that the model sees round it."""

import re

from hypothesis import given
from hypothesis import strategies as st

from router.text import tag

PIECES = [
    "<",
    "</",
    "< /",
    ">",
    '"',
    "\n",
    " ",
    "\u200b",
    "＜",
    "channel",
    "CHANNEL",
    ":slack",
    "crewline",
    "untrusted",
    "a",
]
hostile = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join)


@given(hostile, hostile)
def test_any_text_and_sender_leave_one_opening_and_one_closing_tag(text, sender):
    tagged = tag("channel:slack", text, sender=sender)
    found = re.findall(r"[<＜][\s/\u200b]*(?:channel|crewline|untrusted)", tagged, re.IGNORECASE)
    assert found == ["<channel", "</channel"]
    assert re.fullmatch(r'<channel:slack sender="[^"<>\n]*">', tagged.partition("\n")[0])


def test_pasted_code_reaches_the_model_as_written():
    code = 'if (a < b && c > d) { return <div class="x">&amp;</div>; }'
    assert tag("channel:slack", code).splitlines()[1] == code
