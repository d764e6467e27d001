"""Finding the headings and paragraphs of Markdown, reStructuredText or a plain changelog."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

HEADING = re.compile(r"(#{1,6}) ")
RULE = re.compile(r"""([-=~^"'`+*#_])\1{2,}\s*""")
ITEM = re.compile(r"\s*(?:[-*+•|]|\*\)|\d+[.)])\s")
"""The start of a list's item or a table's row."""
VERSION = re.compile(r"\d\.\d")
RELEASE = re.compile(
    r"""
    (?:Changes|NEWS)\ (?:in|from|for|with|between)\ .*\d\.\d.* |
    (?:\*\ (?=Noteworthy|Version))?  # As in GNU's NEWS files.
    (?:[A-Za-z][\w+-]*:?\ ){0,4}  # Such as "Version" or "Major changes in".
    [\[(]?v?\d+\.\d\S*
    (?:\s+[-\u2013\u2014(\[/].* | \s.*\b(?:19|20)\d\d\b.* | \s.*urgency=.*)?  # A remark, a date, or Debian's fields.
    """,
    re.VERBOSE,
)
LONGEST_RELEASE = 100
RELEASE_LEVEL = 100
"""Below any marked heading, such as the file's title."""
MAX_PARAGRAPH_LINES = 12
"""More lines than this without a break are a log or data, where each line stands alone."""


@dataclass(slots=True)
class Block:
    start: int
    """The index of its first line."""
    text: str
    level: int = 0
    """Set for a heading. 1 is the highest."""


def blocks(lines: Sequence[str]) -> Iterator[Block]:
    """The headings, paragraphs and items of lists. Each line of code is a block of its own."""
    paragraph: list[Block] = []
    length = last = 0
    for line, is_prose in _with_plain_releases(lines):
        if not is_prose or line.start > last + 1 or ITEM.match(line.text):
            yield from _joined(paragraph)
            paragraph, length = [], 0
        length, last = length + is_prose, line.start
        if is_prose and length <= MAX_PARAGRAPH_LINES:
            paragraph.append(line)
        else:
            yield from (*paragraph, line)
            paragraph = []
    yield from _joined(paragraph)


def _joined(lines: list[Block]) -> list[Block]:
    return [Block(lines[0].start, "\n".join(line.text for line in lines))] if lines else []


def _with_plain_releases(lines: Sequence[str]) -> Iterator[tuple[Block, bool]]:
    """A line that names a release is a heading, unless the text has marked an earlier release as one."""
    marks_releases = False
    for line, is_prose in _marked(lines):
        marks_releases = marks_releases or bool(line.level and VERSION.search(line.text))
        if is_prose and not marks_releases and _names_a_release(line.text):
            yield Block(line.start, line.text, RELEASE_LEVEL), False
        else:
            yield line, is_prose


def _names_a_release(line: str) -> bool:
    return len(line) <= LONGEST_RELEASE and bool(RELEASE.fullmatch(line.rstrip())) and not line.endswith(".")


def _marked(lines: Sequence[str]) -> Iterator[tuple[Block, bool]]:
    """Each line that has text, and whether it is prose. An underlined heading is given in Markdown's form."""
    in_code, underline_at = False, -1
    # In reStructuredText, the styles of heading rank in the order of their first use.
    levels: dict[str, int] = {}
    for at, line in enumerate(lines):
        if at == underline_at or not line.strip():
            continue
        if line.startswith("```") or in_code:
            in_code ^= line.startswith("```")
            yield Block(at, line), False
        elif heading := HEADING.match(line):
            yield Block(at, line, len(heading[1])), False
        elif style := _style_of_heading(lines, at):
            level, underline_at = levels.setdefault(style, len(levels) + 1), at + 1
            yield Block(at, f"{'#' * level} {line.strip()}", level), False
        elif not RULE.fullmatch(line):
            yield Block(at, line), True


def _style_of_heading(lines: Sequence[str], at: int) -> str:
    """The character that underlines this line, twice if it also overlines it. Empty if the line is no heading."""
    line, below = lines[at], lines[at + 1].rstrip() if at + 1 < len(lines) else ""
    if not RULE.fullmatch(below) or below == "```" or RULE.fullmatch(line):
        return ""
    if at and lines[at - 1].rstrip() == below and not (at > 1 and lines[at - 2].strip()):
        return below[0] * 2
    is_long_enough = len(below) >= len(line.rstrip()) or below[0] in "=-"  # Markdown takes these at any length.
    return below[0] if is_long_enough and not (line[0].isspace() or line.startswith(("- ", "* "))) else ""
