"""How messages look in a terminal. Rich's markup is never parsed, so a message cannot inject styles."""

import io
from collections.abc import Iterator, Sequence

from rich.console import Console, Group, RenderableType
from rich.panel import Panel
from rich.style import Style
from rich.text import Text

from router.markdown.document import Block, Run, printable, text_of
from router.markdown.parse import parse
from router.messages import Button, Card

COLOURS = {"queued": "blue", "working": "cyan", "waiting": "yellow", "good": "green", "bad": "red"}
_PIPE_WIDTH = 100


class Renderer:
    """Makes lines that are ready to print. Without `styled` they are plain, and never wrapped."""

    def __init__(self, *, styled: bool) -> None:
        self._styled = styled

    def text(self, label: int, markdown: str, buttons: Sequence[Button] = ()) -> list[str]:
        console = self._console()
        blocks = parse(markdown, table_width=console.width)
        with console.capture() as capture:
            prefix = Text(f"[{label}] ", "dim")
            if not blocks or _needs_own_line(blocks[0]):
                console.print(prefix[:-1])
                prefix = Text()
            for index, block in enumerate(blocks):
                if index and block.spaced:
                    console.print()
                if block.language is None:
                    console.print(Text.assemble(prefix, Text("\n").join(_prose(block))))
                else:
                    console.print(self._code(block), soft_wrap=True)
                prefix = Text()
            for line in _commands(buttons):
                console.print(line)
        return _lines(capture.get())

    def card(self, label: int, card: Card, buttons: Sequence[Button]) -> list[str]:
        rows = [Text(summary(card))] if card.fields else []
        rows += [Text(one_line(item)) for item in card.checklist]
        body = Group(_title(label, card), *rows, *_commands(buttons))
        return self._render(Panel.fit(body, border_style=COLOURS[card.tone]) if self._styled else body)

    def title(self, label: int, card: Card) -> list[str]:
        return self._render(_title(label, card))

    def note(self, text: str, style: str = "dim") -> list[str]:
        """The terminal wraps a note itself, so that a path in it can be copied whole."""
        return self._render(Text(printable(text), style), soft_wrap=True)

    def _code(self, block: Block) -> Text:
        code = "\n".join(map(text_of, block.lines))
        if not (self._styled and block.language):
            return Text(code)
        from rich.syntax import Syntax  # This loads Pygments, which is slow to import.

        return Syntax(code, block.language, theme="ansi_dark").highlight(code)[: len(code)]

    def _render(self, renderable: RenderableType, soft_wrap: bool | None = None) -> list[str]:
        console = self._console()
        with console.capture() as capture:
            console.print(renderable, soft_wrap=soft_wrap)
        return _lines(capture.get())

    def _console(self) -> Console:
        """Make a new console each time, since the window may have been resized."""
        if self._styled:
            return Console(file=io.StringIO(), force_terminal=True, color_system="standard")
        return Console(file=io.StringIO(), color_system=None, width=_PIPE_WIDTH, soft_wrap=True)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def summary(card: Card) -> str:
    return " · ".join(one_line(f"{name}: {value}") for name, value in card.fields)


def _title(label: int, card: Card) -> Text:
    return Text.assemble((f"[{label}] ", "dim"), (one_line(card.title), "bold"))


def _needs_own_line(block: Block) -> bool:
    """A label in front would put code, a quote or a list out of line."""
    return block.language is not None or block.quoted or text_of(block.lines[0]).startswith(("• ", "1. ", "["))


def _lines(output: str) -> list[str]:
    return output.removesuffix("\n").split("\n")


def _prose(block: Block) -> Iterator[Text]:
    for line in block.lines:
        yield Text.assemble(("│ " if block.quoted else "", "dim"), *((run.spelled_out, _style(run)) for run in line))


def _style(run: Run) -> Style:
    colour = "cyan" if run.code else "blue" if run.url else None
    return Style(bold=run.bold, italic=run.italic, strike=run.struck, color=colour)


def _commands(buttons: Sequence[Button]) -> list[Text]:
    return [Text.assemble(f"  {one_line(each.label)} → ", (one_line(each.command), "cyan")) for each in buttons]
