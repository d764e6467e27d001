"""Cutting a long text into pages, and finding words in it. Both can be slow, so call them in a thread."""

from collections.abc import Sequence

from agents.egress import outline

PAGE_CHARACTERS = 12_000


def in_pages(text: str) -> list[str]:
    """A page ends where a line does, unless that would leave it half empty."""
    pages, start = [], 0
    while (end := start + PAGE_CHARACTERS) < len(text):
        end = text.rfind("\n", start + PAGE_CHARACTERS // 2, end) + 1 or end
        pages.append(text[start:end])
        start = end
    return [*pages, text[start:]]


def holding(text: str, words: Sequence[str]) -> str:
    """The paragraphs that hold any of the words, under their headings. A heading that does brings its section."""
    wanted, shown, last_page = [" ".join(word.casefold().split()) for word in words], [], 0
    unshown: dict[int, str] = {}
    wanted_level = 0
    lines, page_of_line = _lines(text)
    for block in outline.blocks(lines):
        page, level = page_of_line[block.start], block.level
        unwrapped = " ".join(block.text.casefold().split())
        is_hit = any(word in unwrapped for word in wanted)
        if level:
            unshown = {higher: heading for higher, heading in unshown.items() if higher < level} | {level: block.text}
            if not 0 < wanted_level < level:
                wanted_level = level * is_hit
        if is_hit or wanted_level:
            shown += [f"[From page {page} of the whole text]"] * (page != last_page)
            shown += [*unshown.values(), *[block.text] * (not level)]
            unshown, last_page = {}, page
    return "\n".join(shown)


def _lines(text: str) -> tuple[list[str], list[int]]:
    """The lines, and the page of each."""
    pages = [page.splitlines() for page in in_pages(text)]
    return [line for page in pages for line in page], [number for number, page in enumerate(pages, 1) for _ in page]
