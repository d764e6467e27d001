"""The tags that tell a model where a piece of text came from."""

import html
import re

from router.text import large

NAMES = ("channel", "crewline", "untrusted")
NAME = re.compile("|".join(NAMES), re.IGNORECASE)
REACH = 41
"""How far before a name a bracket can stand, with only spaces and signs between them."""
SIGNS = re.compile(r"[\W_]*")
BRACKETS = "<＜﹤"


def tag(name: str, text: str, **attributes: object) -> str:
    """Wrap text for a model in a tag that the text can neither close nor imitate."""
    quoted = "".join(f' {key}="{html.escape(" ".join(str(value).split()))}"' for key, value in attributes.items())
    return f"<{name}{quoted}>\n{_escaped(text)}\n</{name}>"


def _escaped(text: str) -> str:
    """Only a bracket that could pass for one of our tags is escaped, so that pasted code reaches the model as written.

    It looks back from each name, since looking ahead from each bracket is slow where there are many.
    """
    pieces, done = [], 0
    for found in large.matches(NAME, text, max(map(len, NAMES))) if any(each in text for each in BRACKETS) else ():
        end = found.start()
        backwards = SIGNS.match(text[max(end - REACH, done) : end][::-1])
        signs = backwards[0][::-1] if backwards else ""
        pieces += [text[done : end - len(signs)], signs.translate(dict.fromkeys(map(ord, BRACKETS), "&lt;"))]
        done = end
    return "".join([*pieces, text[done:]])
