"""From Markdown to blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from markdown_it.token import Token

from router.markdown.document import Block, Line, Run, printable, text_of, visible
from router.markdown.grammar import PARSER
from router.markdown.inline import lines_of
from router.markdown.quoting import LANGUAGE
from router.markdown.tables import Row, lay_out

_BULLETS = "•◦▪"
_CHECKBOXES = ("[ ] ", "[>] ", "[x] ", "[X] ")
_RULE = "─" * 10
_ALIGNMENTS = {"text-align:right": ">", "text-align:center": "^"}


def parse(markdown: str, *, table_width: int, indent: str = " ") -> list[Block]:
    """`indent` is the space with which lists are indented."""
    flattener = _Flattener(table_width, indent)
    tokens = iter(PARSER.parse(printable(markdown)))
    for token in tokens:
        flattener.take(token, tokens)
    return [block for block in flattener.blocks if any(visible(text_of(line)) for line in block.lines)]


@dataclass(slots=True)
class _List:
    typed: str = ""
    number: int = 0
    marker: str = ""
    marker_shown: bool = True


class _Flattener:
    def __init__(self, table_width: int, indent: str) -> None:
        self.blocks: list[Block] = []
        self._table_width, self._indent = table_width, indent
        self._lists: list[_List] = []
        self._quotes = 0
        self._next_line = -1
        self._spaced = True

    def take(self, token: Token, rest: Iterator[Token]) -> None:
        match token.type:
            case "blockquote_open" | "blockquote_close":
                self._quotes += token.nesting
            case "bullet_list_open" | "ordered_list_open":
                self._lists.append(_List())
            case "bullet_list_close" | "ordered_list_close":
                self._lists.pop()
            case "list_item_open":
                self._open_item(token)
            case "list_item_close":
                self._show_markers()
            case "paragraph_open" | "heading_open":
                self._advance(token)
                self._prose(lines_of(next(rest).children or [], bold=token.type == "heading_open"))
            case "hr":
                self._advance(token)
                self._prose([[Run(_RULE)]])
            case "fence" | "code_block":
                self._advance(token)
                self._code(token)
            case "table_open":
                self._advance(token)
                self._spaced = True
                self._table(takewhile(lambda inner: inner.type != "table_close", rest))

    def _advance(self, token: Token) -> None:
        """Blank lines go where the writer put them."""
        start, end = token.map or (0, 0)
        self._spaced, self._next_line = start > self._next_line, end

    def _open_item(self, token: Token) -> None:
        current = self._lists[-1]
        if token.info:
            # Numbers stay as typed, unless each item repeats the same one.
            current.number = current.number + 1 if token.info == current.typed else int(token.info)
            current.typed, current.marker = token.info, f"{current.number}{token.markup} "
        elif token.markup == "+":  # More often an added line than a bullet.
            current.marker = "+ "
        else:
            current.marker = _BULLETS[(len(self._lists) - 1) % len(_BULLETS)] + " "
        current.marker_shown = False

    def _show_markers(self) -> None:
        if self._lists and not self._lists[-1].marker_shown:
            self._prose([[]])

    def _line_prefix(self, line: Line) -> str:
        """What goes before a line: the marks of inner quotes, and each list's marker or indent."""
        prefix = "› " * (self._quotes - 1)
        for each in self._lists:
            if each.marker_shown:
                prefix += self._indent * max(3, len(each.marker))
            elif each.typed or not (line and line[0].text.startswith(_CHECKBOXES)):
                prefix += each.marker
            each.marker_shown = True
        return prefix

    def _prose(self, lines: list[Line]) -> None:
        quoted, last = self._quotes > 0, self.blocks[-1] if self.blocks else None
        if last is None or last.language is not None or last.quoted != quoted or (self._spaced and not quoted):
            self.blocks.append(last := Block(quoted=quoted, spaced=self._spaced))
        elif self._spaced:
            last.lines.append([])
        for line in lines:
            prefix = self._line_prefix(line)
            last.lines.append([Run(prefix), *line] if prefix else line)
        self._spaced = False

    def _code(self, token: Token) -> None:
        language = token.info.strip()
        if language and not LANGUAGE.fullmatch(language):
            self._prose([[Run(language)]])
            language = ""
        self._add(Block([[Run(line)] for line in token.content.removesuffix("\n").split("\n")], language=language))

    def _add(self, block: Block) -> None:
        """Code stands outside lists and quotes: not every platform can nest it."""
        self._show_markers()
        block.spaced = self._spaced
        self.blocks.append(block)

    def _table(self, tokens: Iterator[Token]) -> None:
        rows: list[Row] = []
        alignments = []
        for token in tokens:
            if token.type == "tr_open":
                rows.append([])
            elif token.type == "th_open":
                alignments.append(_ALIGNMENTS.get(str(token.attrs.get("style")), "<"))
            elif token.type == "inline":
                rows[-1].append([run for line in lines_of(token.children or []) for run in (Run(" "), *line)][1:])
        for block in lay_out(rows, alignments, self._table_width):
            if block.language is None:
                self._prose(block.lines)
            else:
                self._add(block)
            self._spaced = True
