"""Cutting a long text into pages, and finding words in it."""

import pytest

from agents.egress.long_texts import PAGE_CHARACTERS, holding, in_pages

NOTES = "# Notes\n## 2.0\n### Added\n- A\n### Removed\n- B\n```\n# no heading\n```\n## 1.0\n- C is removed\n- D"


@pytest.mark.parametrize("text", ["", "x" * PAGE_CHARACTERS, "a\n" + "x" * 30_000, "seven!\n" * 5000], ids=len)
def test_pages_lose_nothing_and_are_at_least_half_full(text):
    *full, last = in_pages(text)
    assert "".join([*full, last]) == text and len(last) <= PAGE_CHARACTERS
    assert all(PAGE_CHARACTERS / 2 <= len(page) <= PAGE_CHARACTERS for page in full)
    assert all(page.endswith("seven!\n") for page in full if "seven" in page)


def test_a_line_comes_under_its_headings_and_a_heading_brings_its_section():
    assert holding(NOTES, ["REMOVED"]).split("\n")[1:] == [
        *("# Notes", "## 2.0", "### Removed", "- B", "```", "# no heading", "```"),
        *("## 1.0", "- C is removed"),
    ]
    assert holding("filler\n" * 2000 + "the end", ["other", "end"]) == "[From page 2 of the whole text]\nthe end"
    assert holding(NOTES, ["absent"]) == ""
