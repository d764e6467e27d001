"""The terminal as a platform: one person, in one direct chat."""

import asyncio
import contextlib
import getpass
import itertools
import re
import sys
import time
import uuid
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TextIO

import platformdirs

from bot.platforms.terminal.files import make_private_folder, save
from bot.platforms.terminal.piped import Lines
from bot.platforms.terminal.render import Renderer
from bot.platforms.terminal.screen import Draft, Screen, finished
from router.failures import StoreError
from router.markdown.document import visible
from router.messages import Address, Button, Card, Message, Sender
from router.platforms.pacing import Limit
from router.platforms.protocol import Action, Inlet, NotSent, Part, Receipt

if TYPE_CHECKING:
    from prompt_toolkit.input import Input
    from prompt_toolkit.output import Output

    from bot.platforms.terminal.prompt import Prompt

ADDRESS = Address("terminal", "local", "local")
_PIPE_POLL_SECONDS, _DRAFT_POLL_SECONDS = 0.02, 0.25
_REPLY = re.compile(r">([0-9]{1,9})\s+(.+)", re.DOTALL)


class Terminal:
    """`settled` says whether everything asked so far has been answered. `quit` ends the service.

    `keys` and `display` stand in for a person's keyboard and window. `folder` holds the history and saved files.
    """

    def __init__(
        self,
        settled: Callable[[], Awaitable[bool]],
        quit: Callable[[], None],
        *,
        stdin: IO[Any] | None = None,
        stdout: TextIO | None = None,
        keys: "Input | None" = None,
        display: "Output | None" = None,
        folder: Path | None = None,
    ) -> None:
        stdin, stdout = stdin or sys.stdin, stdout or sys.stdout
        self._settled, self._quit, self._keys, self._display = settled, quit, keys, display
        self._folder = folder or platformdirs.user_data_path("crewline") / "terminal"
        self._pipe = None if keys or (stdin.isatty() and stdout.isatty()) else Lines(stdin.fileno())
        self._prompt: Prompt | None = None
        self._screen, self._renderer = Screen(stdout), Renderer(styled=self._pipe is None)
        self._sender = Sender("operator", _login_name())
        self._run_id, self._input_numbers = uuid.uuid4().hex[:12], itertools.count(1)
        self._labels: dict[str, int] = {}
        self._buttons: dict[str, str] = {}
        """Each button's command, with the id of the last message that offered it."""
        self._question = ""
        """The id of the last message, if it waits for an answer."""
        self._listening = False

    async def listen(self, inlet: Inlet) -> None:
        self._listening = True
        try:
            inlet.contact()
            await (self._read_pipe(inlet, self._pipe) if self._pipe else self._read_prompt(inlet))
        finally:
            self._listening = False
            await self._print_drafts()
        self._quit()
        await asyncio.Event().wait()

    def split(self, markdown: str) -> list[str]:
        """A terminal has no limit, and its width is known only when the text is shown."""
        return [markdown] if visible(markdown) else []

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        return ()

    async def send(self, part: Part) -> Receipt:
        saved = await self._save(part)
        idle = not self._listening or await self._is_settled()
        final = idle or part.notify or bool(part.buttons)
        message_id = self._message_id(len(self._labels) + 1)
        label, lines = self._register(message_id, part), self._screen.take(_not_streaming)
        if saved:
            lines += self._renderer.note(f"[{label}] Saved {saved}", "none")
        elif not (self._prompt and self._prompt.typing):  # A half-typed line must not change its target.
            self._question = message_id if _asks_question(part) else ""
        if part.card:
            self._screen.track(message_id, part.card)
            if part.text or finished(part.card) or idle:
                lines += self._renderer.card(label, part.card, () if part.text else part.buttons)
            else:
                self._draft_card(label, part.card, part.buttons)
        if part.text:
            self._screen.draft(label, self._renderer.text(label, part.text, part.buttons), edited=False)
            lines += self._screen.take(lambda draft: final and not draft.edited)
        await self._print(lines)
        return Receipt(message_id, ADDRESS.chat)

    async def edit(self, receipt: Receipt, part: Part) -> None:
        label = self._register(receipt.message_id, part)
        if part.card:
            self._screen.track(receipt.message_id, part.card)
            if (draft := self._screen.drafts.get(label)) and draft.idle_lines:
                self._draft_card(label, part.card, part.buttons)
        else:
            self._screen.draft(label, self._renderer.text(label, part.text, part.buttons), edited=True)
        await self._print(self._screen.take(lambda _: not self._listening))

    def _draft_card(self, label: int, card: Card, buttons: Sequence[Button]) -> None:
        whole = self._renderer.card(label, card, buttons)
        self._screen.draft(label, self._renderer.title(label, card), edited=False, idle_lines=whole)

    async def close(self) -> None:
        await self._print_drafts()

    async def _print_drafts(self) -> None:
        with contextlib.suppress(NotSent):
            await self._print(self._screen.take_all())

    async def _read_pipe(self, inlet: Inlet, pipe: Lines) -> None:
        async with asyncio.TaskGroup() as group:
            printer = group.create_task(self._print_finished_drafts())
            while (line := await pipe.read()) is not None and await self._submit_line(inlet, line):
                await self._wait_until_settled()
            await self._wait_until_settled()
            printer.cancel()

    async def _read_prompt(self, inlet: Inlet) -> None:
        from bot.platforms.terminal.prompt import Commands, Prompt  # Slow to import, and a pipe does not need it.

        commands = Commands(inlet.menu, lambda typed, subject: inlet.suggest(self._message(typed), subject))
        history = make_private_folder(self._folder) / "history"
        self._prompt = prompt = Prompt(self._screen, commands, history, self._prompt_text, self._keys, self._display)
        async with asyncio.TaskGroup() as group:
            printer = group.create_task(self._print_finished_drafts())
            while (line := await prompt.read()) is not None:
                echo = self._renderer.note(f"\n{self._prompt_text()}{line}", "bold") if line.strip() else []
                await self._print(self._screen.take(_not_streaming) + echo)
                if not await self._submit_line(inlet, line):
                    break
            printer.cancel()

    async def _submit_line(self, inlet: Inlet, line: str) -> bool:
        """Returns False if the person asked to quit."""
        text, reply_to = line.strip(), ""
        if text.lower() in ("/quit", "/exit"):
            return False
        if match := _REPLY.fullmatch(text):
            text, reply_to = match[2], self._message_id(int(match[1]))
            if reply_to not in self._labels:
                await self._print(self._renderer.note(f"Not sent: there is no message [{match[1]}] to reply to."))
                return True
        elif text and not text.startswith("/"):
            reply_to, self._question = self._question, ""
        if text:
            await inlet.accept(self._message(text, reply_to))
        return True

    def _message(self, text: str, reply_to: str = "") -> Message:
        """Typing a button's command is how that button is pressed."""
        offered_by = self._buttons.get(text, "")
        return Message(
            f"{self._run_id}-in{next(self._input_numbers)}",
            ADDRESS,
            self._sender,
            time.time(),
            text,
            source="button" if offered_by else "message",
            direct=True,
            reply_to=reply_to or offered_by,
        )

    def _message_id(self, label: int) -> str:
        return f"{self._run_id}-{label}"

    def _register(self, message_id: str, part: Part) -> int:
        """Returns the message's label. A message from an earlier run gets a new one."""
        self._buttons.update((button.command, message_id) for button in part.buttons)
        return self._labels.setdefault(message_id, len(self._labels) + 1)

    def _prompt_text(self) -> str:
        return f"answer [{self._labels[self._question]}] › " if self._question else "› "

    async def _save(self, part: Part) -> Path | None:
        if part.file is None:
            return None
        try:
            return await asyncio.to_thread(save, self._folder / "files", part.key, part.file)
        except OSError as error:
            raise NotSent(f"cannot save a file under {self._folder}: {error}") from error

    async def _is_settled(self) -> bool:
        try:
            return await self._settled()
        except StoreError:
            return False

    async def _wait_until_settled(self) -> None:
        while not await self._is_settled():
            await asyncio.sleep(_PIPE_POLL_SECONDS)
        await self._print_drafts()

    async def _print_finished_drafts(self) -> None:
        while True:
            await asyncio.sleep(_DRAFT_POLL_SECONDS)
            if self._screen.drafts and await self._is_settled():
                await self._print_drafts()
            elif lines := self._screen.take(self._is_quiet_and_too_tall):
                await self._print(lines)

    def _is_quiet_and_too_tall(self, draft: Draft) -> bool:
        return draft.quiet and self._prompt is not None and len(draft.lines) > self._prompt.draft_rows

    async def _print(self, lines: list[str]) -> None:
        try:
            if lines and self._prompt:
                await self._prompt.write(lines)
            elif lines:
                self._screen.write(lines)
        except OSError as error:
            self._quit()  # The output is closed, so no one is reading.
            raise NotSent(f"cannot write to the terminal: {error}") from error
        if self._prompt:
            self._prompt.redraw()


def _not_streaming(draft: Draft) -> bool:
    return not draft.streaming


def _asks_question(part: Part) -> bool:
    return any(button.command.startswith("/answer") for button in part.buttons) or (
        part.notify and "/answer" in part.text
    )


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "operator"
