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


RST = """\
=========
Changelog
=========

2.0 (2027-01-02)
----------------

Removed
~~~~~~~

- The old parser is gone, so
  call ``parse`` instead.
- Python 3.8

Fixed
`````

- A leak

1.0 (2026-01-02)
----------------

- First
"""


def found(text, word):
    return holding(text, [word]).split("\n")[1:]


def test_underlined_headings_count_as_headings():
    assert found(RST, "2.0") == [
        *("# Changelog", "## 2.0 (2027-01-02)", "### Removed", "- The old parser is gone, so"),
        *("  call ``parse`` instead.", "- Python 3.8", "#### Fixed", "- A leak"),
    ]
    assert found(RST, "first") == ["# Changelog", "## 1.0 (2026-01-02)", "- First"]


def test_a_wrapped_entry_comes_whole_but_not_the_lines_around_one_of_a_log_or_a_table():
    assert found(RST, "instead")[3:] == ["- The old parser is gone, so", "  call ``parse`` instead."]
    assert found("Before.\n\nIt no longer\nretries.\n\nAfter.", "retries") == ["It no longer", "retries."]
    assert found("".join(f"event {n}\n" for n in range(50)), "event 7") == ["event 7"]
    assert found("| a | 1 |\n| b | 2 |", "b") == ["| b | 2 |"]


@pytest.mark.parametrize(
    "release",
    [
        "{}",
        "v{}:",
        "NEWS for the Widget {} release",
        "Version {} (2027-01-02)",
        "[{}] - 2027-01-02",
        "Release {} of January 2, 2027",
        "Changes with nginx {}                 02 Jan 2027",
        "widget ({}-1) unstable; urgency=medium",
        "* Noteworthy changes in release {} (2027-01-02) [stable]",
    ],
)
def test_a_line_that_names_a_release_heads_its_entries_in_plain_text(release):
    new, old = release.format("2.0.1"), release.format("1.9.0")
    entries = ["  * Drop the parser", "* Needs libfoo 1.2", "Python 3.8 is no longer supported"]
    text = "\n\n".join(["News\n====", new, *entries, old, "  * Add a cache"])
    assert found(text, "2.0.1") == ["# News", new, *entries]
    assert found(text, "cache") == ["# News", old, "  * Add a cache"]


def test_a_version_is_no_heading_where_the_releases_have_marked_ones():
    assert found("## 2.0\n\nNeeds Python 3.9\n\n- A leak", "leak") == ["## 2.0", "- A leak"]
