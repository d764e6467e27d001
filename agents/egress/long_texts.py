"""Cutting a long text into pages, and finding words in it. Both can be slow, so call them in a thread."""

import re
from collections.abc import Iterator, Sequence

PAGE_CHARACTERS = 12_000
HEADING = re.compile(r"(#{1,6}) ")


def in_pages(text: str) -> list[str]:
    """A page ends where a line does, unless that would leave it half empty."""
    pages, start = [], 0
    while (end := start + PAGE_CHARACTERS) < len(text):
        end = text.rfind("\n", start + PAGE_CHARACTERS // 2, end) + 1 or end
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]


def holding(text: str, words: Sequence[str]) -> str:
    """The lines that hold any of the words, under their Markdown headings. A heading that does brings its section."""
    wanted, shown, last_page = [word.casefold() for word in words], [], 0
    unshown: dict[int, str] = {}
    wanted_level = 0
    for page, level, line in _lines(text):
        is_hit = any(word in line.casefold() for word in wanted)
        if level:
            unshown = {higher: heading for higher, heading in unshown.items() if higher < level} | {level: line}
            if not 0 < wanted_level < level:
                wanted_level = level * is_hit
        if is_hit or wanted_level:
            shown += [f"[From page {page} of the whole text]"] * (page != last_page)
            shown += [*unshown.values(), *[line] * (not level)]
            unshown, last_page = {}, page
    return "\n".join(shown)


def _lines(text: str) -> Iterator[tuple[int, int, str]]:
    """Each with its page, and with its level if it is a heading."""
    in_code = False
    for number, page in enumerate(in_pages(text), 1):
        for line in filter(str.strip, page.splitlines()):
            in_code ^= line.startswith("```")
            heading = None if in_code else HEADING.match(line)
            yield number, len(heading[1]) if heading else 0, line
