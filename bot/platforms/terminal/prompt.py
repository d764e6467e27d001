"""The interactive prompt: drafts above it, completions and unfinished cards below."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.application import in_terminal
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples, to_formatted_text
from prompt_toolkit.history import FileHistory
from prompt_toolkit.input import Input
from prompt_toolkit.key_binding import KeyBindings
from prompt_toolkit.output import Output
from prompt_toolkit.styles import Style

from bot.platforms.terminal.render import COLOURS, one_line, summary
from bot.platforms.terminal.screen import Screen
from router.platforms.protocol import MenuEntry, Subject

Suggest = Callable[[str, Subject], Awaitable[list[tuple[str, str]]]]

_MAX_CARDS = 5
_MENU_ROWS = 6
_QUIT = MenuEntry("quit", "Leave the chat")


class Commands(Completer):
    """Completes a command's name, then its arguments."""

    def __init__(self, menu: Sequence[MenuEntry], suggest: Suggest) -> None:
        self._menu, self._suggest = {entry.name: entry for entry in (*menu, _QUIT)}, suggest

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        typed = document.text_before_cursor.lower()
        for entry in self._menu.values():
            if typed and f"/{entry.name}".startswith(typed):
                yield Completion(f"/{entry.name}", -len(typed), display_meta=entry.summary)

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        for completion in self.get_completions(document, complete_event):
            yield completion
        name, *arguments = document.text_before_cursor.split(" ")
        entry = self._menu.get(name[1:].lower()) if name.startswith("/") else None
        options = [option for option in entry.options if not option.prefix] if entry else []
        if not 0 < len(arguments) <= len(options):
            return
        option, typed = options[len(arguments) - 1], arguments[-1]
        offers = [(choice, choice) for choice in option.choices if choice.startswith(typed)]
        if option.subject != "text":
            offers += await self._suggest(typed, option.subject)
        for label, value in offers:
            yield Completion(value, -len(typed), display=one_line(label))


class Prompt:
    def __init__(
        self,
        screen: Screen,
        commands: Commands,
        history: Path,
        prompt_text: Callable[[], str],
        keys: Input | None,
        display: Output | None,
    ) -> None:
        self._screen, self._prompt_text = screen, prompt_text
        bindings = KeyBindings()
        bindings.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
        self._session: PromptSession[str] = PromptSession(
            self._message,
            history=FileHistory(history),
            completer=commands,
            key_bindings=bindings,
            bottom_toolbar=self._toolbar,
            reserve_space_for_menu=_MENU_ROWS,
            style=Style.from_dict({"bottom-toolbar": "noreverse"}),
            erase_when_done=True,
            interrupt_exception=EOFError,
            input=keys,
            output=display,
        )

    @property
    def draft_rows(self) -> int:
        """How many lines of drafts there is room for."""
        return max(1, self._session.output.get_size().rows - _MENU_ROWS - _MAX_CARDS - 2)

    @property
    def typing(self) -> bool:
        app = self._session.app
        return app.is_running and not app.is_done and bool(self._session.default_buffer.text)

    async def read(self) -> str | None:
        """The next message, or None after Ctrl-D or Ctrl-C."""
        try:
            # The service handles signals and uncaught errors, so the prompt must not.
            return await self._session.prompt_async(handle_sigint=False, set_exception_handler=False)
        except EOFError:
            return None

    async def write(self, lines: list[str]) -> None:
        async with in_terminal():
            self._screen.write(lines)

    def redraw(self) -> None:
        self._session.app.invalidate()

    def _message(self) -> StyleAndTextTuples:
        lines = [line for label in self._screen.drafts for line in self._screen.unprinted(label)]
        drafts = ANSI("".join(f"{line}\n" for line in lines[-self.draft_rows :]))
        return [*to_formatted_text(drafts), ("bold", self._prompt_text())]

    def _toolbar(self) -> StyleAndTextTuples:
        cards = list(self._screen.cards.values())
        rows: StyleAndTextTuples = []
        for card in cards[:_MAX_CARDS]:
            rows += [(f"ansi{COLOURS[card.tone]}", f"● {one_line(card.title)[:40]}  "), ("", f"{summary(card)}\n")]
        more = f"and {len(cards) - _MAX_CARDS} more · " if len(cards) > _MAX_CARDS else ""
        return [*rows, ("ansibrightblack", f"{more}/help · >3 text replies to [3] · Alt-Enter new line · Ctrl-D quit")]
