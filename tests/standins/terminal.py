"""A person at the terminal: keys go in through prompt-toolkit, and what was printed is read back."""

import contextlib
import io
import re
import tempfile
import time
from pathlib import Path
from unittest import mock

from prompt_toolkit.input import create_pipe_input
from prompt_toolkit.output import DummyOutput

from bot.platforms.terminal.adapter import Terminal
from tests.standins.base import ChatStandIn, Said, Shown

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PANEL_EDGE = re.compile(r"^[╭╰]─+[╮╯]\n|^│ | *│$", re.MULTILINE)
_MESSAGE = re.compile(r"^\[(\d+)\]\s(.*?)(?=^\[\d+\]\s|^\n(?:answer \S+ )?› |\Z)", re.MULTILINE | re.DOTALL)
_BUTTON = re.compile(r"^  (.+) → (/.*)\n", re.MULTILINE)
_RUN = "0123456789ab"


class TerminalStandIn:
    """The part of ChatStandIn that applies where there is one person and no server."""

    name = "terminal"
    # Files go out but not in, and an edit shows at the prompt instead of in place: test_terminal.py covers both.
    lacks = ("rooms", "bots", "files", "edits", "reactions", "acks", "redelivery", "bans", "network")

    def __init__(self):
        self.violations = []
        self.settled = True
        self.quits = 0
        self.display = Display()
        self._stdout = io.StringIO()
        self._typed = 0

    async def __aenter__(self):
        self._stack = contextlib.ExitStack()
        self.keys = self._stack.enter_context(create_pipe_input())
        self.folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory())) / "terminal"
        self._stack.enter_context(mock.patch.dict("os.environ", COLUMNS="300", TERM="xterm"))
        return self

    async def __aexit__(self, *_):
        self._stack.close()

    def adapter(self):
        async def settled():
            return self.settled

        def quit():
            self.quits += 1

        # The ids are random for each run, and a Said has to know its id beforehand.
        with mock.patch("uuid.uuid4", return_value=mock.Mock(hex=_RUN)):
            return Terminal(
                settled, quit, stdout=self._stdout, keys=self.keys, display=self.display, folder=self.folder
            )

    @property
    def printed(self):
        return _COLOUR.sub("", self._stdout.getvalue())

    @property
    def shown(self):
        return [
            Shown("local", "", f"{_RUN}-{label}", _BUTTON.sub("", text), dict(_BUTTON.findall(text)))
            for label, text in _MESSAGE.findall(_PANEL_EDGE.sub("", self.printed))
        ]

    now = staticmethod(time.time)
    showing = ChatStandIn.showing
    wait_for = ChatStandIn.wait_for

    def user(self, person):
        return "operator"

    def dm_chat(self, person):
        return "local"

    def dm(self, person, text):
        """Paste the text and press Enter."""
        self.keys.send_text(f"\x1b[200~{text}\x1b[201~\r")
        self._typed += 1
        return Said("local", "", f"{_RUN}-in{self._typed}")

    def command(self, person, text, *, room=None):
        return self.dm(person, text)

    def reply(self, person, text, to):
        return self.dm(person, f">{to.id.removeprefix(f'{_RUN}-')} {text}")

    def press(self, person, shown, label):
        return self.dm(person, shown.buttons[label])

    def listening(self):
        return "›" in self.display.drawn


class Display(DummyOutput):
    """Keeps all that the prompt has drawn: drafts, completions and the toolbar."""

    drawn = ""

    def write(self, data):
        self.drawn += data

    def cursor_forward(self, amount):
        self.drawn += " "
