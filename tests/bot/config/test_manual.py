"""The docs hold together as one manual."""

import re
from urllib.parse import urlsplit

import pytest
from markdown_it import MarkdownIt

from tests.support.crew import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *DOCS]


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def links(page):
    """Each link or image that points into the project: its path, and its anchor."""
    for token in (child for block in tokens(page) for child in block.children or ()):
        if (address := token.attrs.get("href") or token.attrs.get("src")) and not (url := urlsplit(address)).scheme:
            yield (page.parent / url.path).resolve() if url.path else page, url.fragment


def anchors(page):
    """As GitHub makes them."""
    parsed = tokens(page)
    titles = [parsed[n + 1].content for n, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_leads_somewhere(page):
    broken = [
        f"{target}#{anchor}"
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_the_index_and_that_to_every_page():
    index = ROOT / "docs/README.md"
    assert index in {target for target, _ in links(ROOT / "README.md")}
    assert set(DOCS) - {target for target, _ in links(index)} == {index}


def test_only_the_readme_says_that_no_live_service_was_tried():
    said = re.compile(r"live\s+(chat\s+)?platform|real\s+model\s+API")
    assert [page.name for page in PAGES if said.search(page.read_text(encoding="utf-8"))] == ["README.md"]
