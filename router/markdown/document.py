"""Parsed Markdown, flattened to what every chat can show: blocks of lines of styled runs."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

UNPRINTABLE = r"\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff"
_UNPRINTABLE = re.compile(f"[{UNPRINTABLE}]")
_VISIBLE = re.compile(r"[^\s\u00ad\u200b-\u200f\u2060\ufeff]")


class Run(NamedTuple):
    """Text in one style, without a line end. Code has no other style, and is never a link."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    url: str = ""

    @property
    def spelled_out(self) -> str:
        """The text followed by its link's address, unless the two are the same."""
        address = self.url.removeprefix("mailto:")
        return self.text if not self.url or self.text in (self.url, address) else f"{self.text} ({address})"


Line = list[Run]


@dataclass(slots=True)
class Block:
    lines: list[Line] = field(default_factory=list)
    quoted: bool = False
    language: str | None = None
    """None unless this is a code block, where it may be "". A code block has one run a line, and is never quoted."""
    spaced: bool = True
    """A blank line goes before it."""


def printable(text: str) -> str:
    """Replace control characters, which a terminal would obey, and lone surrogates, which cannot be encoded."""
    return _UNPRINTABLE.sub(_replacement, text.replace("\r\n", "\n"))


def _replacement(match: re.Match[str]) -> str:
    if match[0] == "\r":
        return "\n"
    return chr(0x2400 + ord(match[0])) if match[0] < " " else "\ufffd"


def visible(text: str) -> bool:
    return _VISIBLE.search(text) is not None


def text_of(line: Line) -> str:
    return "".join([run.text for run in line])
