"""Rules that keep Markdown from eating globs, arithmetic, cron lines, paths and regular expressions.

Each gives up some rare markup, which then shows as it was typed. That is harmless, and a changed command is not.
"""

import re
from collections.abc import Callable

from markdown_it import rules_inline
from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

BlockRule = Callable[[StateBlock, int, int, bool], bool]

REACH = 200
"""How many characters a rule looks at on either side, which keeps parsing linear."""

_CRON = re.compile(r"\*(?:[ \t]+[\d*][\d*/,-]*){3}[ \t]+[\w*]")
_DUNDER = re.compile(r"__[A-Za-z0-9]\w{0,80}?__(?!_)")
# In prose a star opens before a word and closes after one. In `*.o`, `a/*/b`, `'*x*'` or `2*3` it does neither.
_CANNOT_OPEN = {
    "single": re.compile(r"""(?<=[A-Za-z0-9/.\\='"$])\*|\*[./,;:=?)\]]"""),
    "double": re.compile(r"(?<=[A-Za-z0-9/\\])\*|\*+/(?![\w-][^*\n]{0,200}(?<!/)\*\*)"),
}
_CANNOT_CLOSE = {
    "single": re.compile(r"(?<=[/\\=])\*|\*(?:[A-Za-z0-9/]|\.\w)"),
    "double": re.compile(r"\*+(?:\d|/\*|\.\*)"),
}
_ESCAPE = re.compile(r"\\(?:[\\`*~\[\]<|&_#>+=:-]|(?<=\d\\)[.)](?!\S))")
"""Those that `literal` writes. They are also the ones that a writer of Markdown needs."""
_WORD_END = re.compile(r"\S*")
_SPACE_ENTITY = re.compile(r"&(?:#32|#9|nbsp);")
_INDEXING = re.compile(r"(?<=[A-Za-z0-9_\])])\[[^\[\]]{0,200}\]\((?!https?://|mailto:)")
_PATTERN = re.compile(r"\[[^\[\]]{0,200}\]\((?!https?://|mailto:)[^()\s]{0,200}[|*+^$]")


def unless_cron(rule: BlockRule) -> BlockRule:
    """`* * * * * /opt/sync.sh` is neither five lists nor a horizontal line."""

    def guarded(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        is_cron = _CRON.match(state.src, state.bMarks[start] + state.tShift[start], state.eMarks[start])
        return not is_cron and rule(state, start, end, silent)

    return guarded


def emphasis(state: StateInline, silent: bool) -> bool:
    start, known = state.pos, len(state.delimiters)
    if dunder := _DUNDER.match(state.src, start, state.posMax):
        return _as_text(state, silent, dunder.end())
    if not rules_inline.emphasis.tokenize(state, silent):
        return False
    if state.src[start] == "*":
        run = "single" if state.pos - start == 1 else "double"
        opens, closes = (not rules[run].match(state.src, start) for rules in (_CANNOT_OPEN, _CANNOT_CLOSE))
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = delimiter.open and opens, delimiter.close and closes
    return True


def escape(state: StateInline, silent: bool) -> bool:
    r"""In a word with a backslash that escapes nothing, such as `\\host\share` or `\[\d+\]`, none is an escape."""
    source, at = state.src, state.pos
    if source[at] != "\\":
        return False
    before = source[max(0, at - REACH) : at].rpartition(" ")[2].rpartition("\n")[2]
    after = _WORD_END.match(source, at, min(state.posMax, at + REACH))
    word = before + (after[0] if after else "")
    if len(before) < REACH > len(word) - len(before) and "\\" in _ESCAPE.sub("", word):
        return _as_text(state, silent, min(state.posMax, at + (2 if _ESCAPE.match(source, at) else 1)))
    return rules_inline.escape(state, silent)


def entity(state: StateInline, silent: bool) -> bool:
    """Only spaces are written as entities on purpose. Any other is part of some HTML that is being shown."""
    return bool(_SPACE_ENTITY.match(state.src, state.pos)) and rules_inline.entity(state, silent)


def link(state: StateInline, silent: bool) -> bool:
    """Neither `handlers[kind](event)` nor `[0-9](a|b)` is a link."""
    is_code = any(rule.match(state.src, state.pos) for rule in (_INDEXING, _PATTERN))
    return not is_code and rules_inline.link(state, silent)


def _as_text(state: StateInline, silent: bool, end: int) -> bool:
    if not silent:
        state.pending += state.src[state.pos : end]
    state.pos = end
    return True
