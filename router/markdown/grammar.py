"""markdown-it, adjusted for chat: it drops no text, and no input takes it more than linear time."""

import re

from markdown_it import MarkdownIt, rules_block
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.table import escapedSplit, getLine  # Undocumented, but they count cells as it does.
from markdown_it.rules_inline import StateInline

from router.markdown import technical

MAX_LEVEL = 20
"""Markers nested deeper than this show as text. A quote takes one level and a list two."""
MAX_COLUMNS = 30
"""A wider table shows as it was typed."""

_REST_OF_URL = re.compile(r"://[^\W_](?:[^\s<>\\`\[\]()*]*[^\W_])?")


class _Parser(MarkdownIt):
    """Leaves every link as it was typed, because the `inline` module decides which links to allow."""

    def validateLink(self, url: str) -> bool:
        return True

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link


def _too_deep(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Read deeply nested text as a paragraph. At its own nesting limit, the parser would skip the rest."""
    return state.level >= MAX_LEVEL and rules_block.paragraph(state, start, end, silent)


def _quote(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A quote ends at the first line without `>`, as in chat. Looking further takes quadratic time."""
    if not rules_block.blockquote(state, start, end, True):
        return False
    if silent:
        return True
    stop = start + 1
    while stop < end and state.sCount[stop] >= state.blkIndent and getLine(state, stop).startswith(">"):
        stop += 1
    line_max, state.lineMax = state.lineMax, stop
    rules_block.blockquote(state, start, stop, False)
    state.lineMax = line_max
    return True


def _table(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Cells past the header's last column join that column, where the parser would drop them."""
    first = len(state.tokens)
    if not rules_block.table(state, start, end, True) or len(_cells(state, start)) > MAX_COLUMNS:
        return False
    if silent:
        return True
    rules_block.table(state, start, end, False)
    last_column, row = len(_cells(state, start)) - 1, start
    for index, token in enumerate(state.tokens[first:], first):
        if token.type == "tr_open" and token.map:
            row = token.map[0]
        elif token.type == "tr_close":
            state.tokens[index - 2].content = "|".join(_cells(state, row)[last_column:]).strip()
    return True


def _cells(state: StateBlock, line: int) -> list[str]:
    cells = escapedSplit(getLine(state, line).strip())
    return cells[not cells[0] : len(cells) - (not cells[-1])]


def _url(state: StateInline, silent: bool) -> bool:
    """The underscores in https://host/__init__.py are not emphasis."""
    if state.src[state.pos] != ":" or not (match := _REST_OF_URL.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.push("text", "", 0).content = match[0]
    state.pos = match.end()
    return True


PARSER = _Parser("commonmark", {"html": False, "maxNesting": MAX_LEVEL + 4})
# A link definition shows nothing, and `[x]: done` reads as one.
PARSER.enable(["table", "strikethrough"]).disable("reference")
PARSER.block.ruler.at("table", _table, {"alt": ["paragraph"]})
PARSER.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
PARSER.block.ruler.before("table", "too_deep", _too_deep)
PARSER.block.ruler.at("hr", technical.unless_cron(rules_block.hr), {"alt": ["paragraph", "blockquote", "list"]})
PARSER.block.ruler.at("list", technical.unless_cron(rules_block.list_block), {"alt": ["paragraph", "blockquote"]})
for rule in (technical.emphasis, technical.escape, technical.entity, technical.link):
    PARSER.inline.ruler.at(rule.__name__, rule)
PARSER.inline.ruler.after("text", "url", _url)
