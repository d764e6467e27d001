"""Putting other people's text inside our own Markdown, so that it stays text."""

import re

_SPECIAL = re.compile(
    r"""[\\`*~\[\]<|]
    | &(?=[#\w]|$)
    | (?<![^\W_])_ | _(?![^\W_])  # Inside a word it starts no emphasis.
    | (?<!\S)\#(?=\#|\s|$)
    | ^(?:[>+=-]|:(?=-))""",
    re.MULTILINE | re.VERBOSE,
)
_NUMBERED = re.compile(r"^(\d{1,9})([.)])(?!\S)", re.MULTILINE)
_INDENT = re.compile(r"^[ \t]", re.MULTILINE)
_LINE_END = re.compile(r"\r\n?|\n")
_BACKTICKS = re.compile(r"`+")
LANGUAGE = re.compile(r"[A-Za-z0-9_+#.-]{1,20}")


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    escaped = _NUMBERED.sub(r"\1\\\2", _SPECIAL.sub(r"\\\g<0>", _LINE_END.sub("\n", text)))
    return _INDENT.sub(lambda space: f"&#{ord(space[0])};", escaped)


def fenced(text: str, language: str = "") -> str:
    """A code block that nothing in `text` can close. It must start a line."""
    fence = "`" * max(3, _most_backticks(text) + 1)
    body = text.removesuffix("\n")
    return f"{fence}{language if LANGUAGE.fullmatch(language) else ''}\n{body}\n{fence}"


def code(text: str) -> str:
    """A code span that nothing in `text` can close. Line ends become spaces."""
    text = _LINE_END.sub(" ", text)
    if not text.strip():
        return text
    ticks = "`" * (_most_backticks(text) + 1)
    pad = " " if text[0] in "` " or text[-1] in "` " else ""
    return f"{ticks}{pad}{text}{pad}{ticks}"


def _most_backticks(text: str) -> int:
    return max(map(len, _BACKTICKS.findall(text)), default=0)
