"""Rendering Markdown as messages that each fit a platform's limit."""

import re
from collections.abc import Iterator
from dataclasses import replace

from router.markdown.cutting import cut
from router.markdown.dialects import Dialect
from router.markdown.document import UNPRINTABLE, Block, Line, text_of, visible
from router.markdown.parse import parse

MIN_LIMIT = 64
"""Room for one character inside the longest markup."""

_NEEDS_PARSING = re.compile(rf"[\n\\`*_~\[<&{UNPRINTABLE}]")
_STARTS_A_BLOCK = re.compile(r"[\s#>+-]|\d+[.)]")


def split(markdown: str, dialect: Dialect, limit: int) -> list[str]:
    """Parts that are each valid markup, not blank, and at most `limit` UTF-16 units long, markup included."""
    if limit < MIN_LIMIT:
        raise ValueError(f"a message limit must be at least {MIN_LIMIT}, not {limit}")
    if not visible(markdown):
        return []
    if not (_NEEDS_PARSING.search(markdown) or _STARTS_A_BLOCK.match(markdown) or "://" in markdown):
        plain = dialect.escape(markdown.rstrip(" \t"))
        if units(plain) <= limit:
            return [plain]

    packer = _Packer(dialect, limit)
    for block in parse(markdown, table_width=dialect.table_width, indent=dialect.indent):
        packer.add(block)
    return packer.finish()


def units(text: str) -> int:
    """The length in UTF-16 units, which is the strictest way that any platform counts."""
    return len(text) if text.isascii() else len(text.encode("utf-16-le")) // 2


class _Packer:
    """Fills one part after another. It breaks between blocks if it can, then between lines, then inside one."""

    def __init__(self, dialect: Dialect, limit: int) -> None:
        self._dialect, self._limit = dialect, limit
        self._parts: list[str] = []
        self._pieces: list[str] = []
        self._units = self._entities = 0

    def add(self, block: Block) -> None:
        if block.language and len(self._dialect.frame(block).start) > self._limit // 3:
            block = replace(block, language="")
        start, prefix, end = self._dialect.frame(block)
        separator = "\n\n" if block.spaced else "\n"
        rendered = [prefix + self._render(block, line) for line in block.lines]
        whole = start + "\n".join(rendered) + end
        if self._fits_alone(whole):
            self._open(separator, whole, "")
            return
        is_open = False
        for line, markup, continues in self._fitting_lines(block, rendered):
            if is_open and not continues and self._fits("\n" + markup + end):
                self._append("\n" + markup)
                continue
            if is_open:
                self._append(end)
                self._flush()
            # No part starts with a blank line, so none is blank.
            if is_open := visible(text_of(line)):
                self._open(separator, start + markup, end)
        if is_open:
            self._append(end)

    def finish(self) -> list[str]:
        self._flush()
        return self._parts

    def _fitting_lines(self, block: Block, rendered: list[str]) -> Iterator[tuple[Line, str, bool]]:
        """Each line or piece of one, its markup, and whether it continues the piece before it."""
        start, prefix, end = self._dialect.frame(block)

        def fits(piece: Line) -> bool:
            return self._fits_alone(start + prefix + self._render(block, piece) + end)

        for line, markup in zip(block.lines, rendered, strict=True):
            if self._fits_alone(start + markup + end):
                yield line, markup, False
                continue

            for index, piece in enumerate(cut(line, fits, self._limit)):
                yield piece, prefix + self._render(block, piece), index > 0

    def _render(self, block: Block, line: Line) -> str:
        return self._dialect.line(line) if block.language is None else self._dialect.code_line(text_of(line))

    def _fits_alone(self, markup: str) -> bool:
        return units(markup) <= self._limit and self._dialect.entities(markup) <= self._dialect.max_entities

    def _fits(self, markup: str) -> bool:
        return (
            self._units + units(markup) <= self._limit
            and self._entities + self._dialect.entities(markup) <= self._dialect.max_entities
        )

    def _open(self, separator: str, markup: str, end: str) -> None:
        if not self._fits(separator + markup + end):
            self._flush()
        self._append(separator + markup if self._pieces else markup)

    def _append(self, markup: str) -> None:
        self._pieces.append(markup)
        self._units += units(markup)
        self._entities += self._dialect.entities(markup)

    def _flush(self) -> None:
        if self._pieces:
            self._parts.append("".join(self._pieces).rstrip("\n"))
        self._pieces, self._units, self._entities = [], 0, 0
