"""Working a slice at a time gives what working on the whole would, wherever the slices end."""

import re
from unittest.mock import patch

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agents.sandbox.folder import _original_position
from agents.tools.attachments import Page, page_of
from router.text import large, redaction, tag
from router.text.decoding import decode

pytestmark = pytest.mark.usefixtures("short_slices")


@pytest.fixture(scope="module")
def short_slices():
    with patch.object(large, "SLICE", 3), patch.object(redaction, "SLICE", 3):
        yield


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=20).map(pieces[0][:0].join)


@given(made_of("a", "bc", "\n", "\r", "\r\n", "\u2028", "\x0c"))
def test_lines(text):
    assert list(large.lines(text)) == text.splitlines()
    assert list(large.split(text)) == text.split("\n")


@given(made_of("<", "＜", "/", "_", " " * 19, "a", "channel", "CrewLine", "untrusted", "chan"))
def test_a_bracket_is_escaped_if_a_name_follows_within_forty_signs(text):
    expected = re.sub(r"(?i)[<＜](?=[\W_]{0,40}?(?:channel|crewline|untrusted))", "&lt;", text)
    assert tag("a", text) == f"<a>\n{expected}\n</a>"


@given(made_of("a", "é", "\0", "\ud800", "long-secret", "long-"))
def test_secrets_are_masked(text):
    expected = re.sub("[\0\ud800]", "\ufffd", text.replace("long-secret", redaction.MASK))
    data = expected.replace(redaction.MASK, "long-secret").encode()
    assert redaction.redact_output(text, ["long-secret"]) == expected
    with patch.object(redaction, "_secrets", ["long-secret"]):
        assert redaction.redact(text) == expected
        assert redaction.redact_file(data) == expected.encode()
        assert redaction.holds_secret(data) == ("long-secret" in text)


@given(made_of(b"a", "é".encode(), "😀".encode(), "\ufffd".encode(), b"\xe9", b"\xf0\x9f"))
def test_decoding(data):
    decoded = decode(data, "It")
    assert decoded.text == data.decode(errors="replace")
    assert bool(decoded.warning) == (decoded.text.encode() != data)


@given(made_of("a", "Straße", "\n", "\n\n"), st.integers(0, 2), st.integers(-5, 5))
def test_an_attachment_is_searched(text, context, offset):
    lines = f"Straße\n{text}".splitlines()
    near = [at for at in range(len(lines)) if "ß" in "".join(lines[max(at - context, 0) : at + context + 1])]
    wanted = Page(file=1, containing="STRASSE", context=context, offset=offset)
    assert page_of(f"Straße\n{text}".encode(), wanted) == "".join(f"{at + 1}: {lines[at]}\n" for at in near)[offset:]


@given(made_of(b"a", b"\r", b"\n", b"\r\n"))
def test_an_edit_finds_its_place_among_mixed_line_ends(data):
    starts = [found.start() for found in re.finditer(rb"(?s)\r\n|.|\Z", data)]
    assert [_original_position(data, position) for position in range(len(starts))] == starts
