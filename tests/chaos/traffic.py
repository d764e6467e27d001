"""What people ask, what the model answers, and what each chat then shows."""

import asyncio
import re
import time
from collections import defaultdict
from dataclasses import dataclass, field

from tests.standins.base import ROOMS
from tests.standins.model import Call, Slowly, Stop

MIX = {"dm": 35, "mention": 25, "long": 4, "streamed": 2, "task": 14, "tools": 10, "runbook": 10, "cut": 1}
COMMANDS = ("task", "tools", "runbook", "cut")
SECTIONS = 6
ASKED = re.compile(r"(\w+) TOK(\d+)")
MARKER = re.compile(r"(?:DONE|SECTION\d-)(\d+)\b")
REPEAT = "possible repeat"


@dataclass(eq=False)
class Ask:
    number: int
    kind: str
    chat: object
    said: object
    envelope: str | None = None
    """Slack's, for a slash command."""
    calls: int = 0
    """Of the model, that it was paid for."""
    shown: dict = field(default_factory=lambda: defaultdict(list))
    """The messages that have shown each marker, in order."""

    @property
    def markers(self):
        sections = [f"SECTION{index}-{self.number}" for index in range(SECTIONS)] if self.kind == "long" else []
        return [*sections, f"DONE{self.number}"]

    @property
    def done(self):
        return self.markers[-1] in self.shown

    def __str__(self):
        return f"{self.chat.name} {self.kind} TOK{self.number}"


def runbook(effects):
    """Two steps, each of which leaves a line in `effects` that nothing can take back."""
    # The marker is put together by the script, since the question after an interruption quotes the command.
    script = 'echo "$1 $2" >> "$3"; sleep 0.05; if [ "$1" = ship ]; then echo "DONE$4"; fi'
    steps = [
        {"name": name, "command": ["sh", "-c", script, "sh", name, "{token}", str(effects), "{number}"]}
        for name in ("build", "ship")
    ]
    return {"params": {"number": {"type": "integer"}, "token": {}}, "steps": steps}


class Traffic:
    def __init__(self, chats, model, random, people, think_seconds):
        self._chats, self._random, self._people, self._think_seconds = chats, random, people, think_seconds
        self.asks, self._recent = [], []
        self.marked = set()
        """The messages that said, when they appeared, that they might be repeats."""
        self.progress_at = time.monotonic()
        self.model_may_answer = asyncio.Event()
        self.model_may_answer.set()
        model.everything, model.keep_requests = self._answer, False
        for chat in chats:
            chat.on_shown = self._note

    def ask(self, kind, chat=None, person=None, *, native=None):
        """A command goes as a slash command if `native`, and else as `!command` in a mention."""
        random, number = self._random, len(self.asks)
        chat, person = chat or random.choice(self._chats), person or random.randint(1, self._people)
        room, text, envelope = random.randrange(ROOMS), f"{kind} TOK{number}", None
        if kind in COMMANDS:
            command = f"run release {number} TOK{number}" if kind == "runbook" else f"task {text}"
            if native := random.random() < 0.5 if native is None else native:
                said = chat.command(person, f"/{command}", room=room)
                envelope = chat.last_envelope if chat.name == "slack" else None
            else:
                said = chat.mention(person, f"!{command}", room=room)
        elif kind == "dm" or (kind != "mention" and random.random() < 0.5):
            said = chat.dm(person, text)
        else:
            said = chat.mention(person, text, room=room)
        self.asks.append(ask := Ask(number, kind, chat, said, envelope))
        self._recent.append(ask)
        return ask

    def in_flight(self, seconds):
        """How many of the messages of the last `seconds` are unanswered."""
        since = time.monotonic() - seconds
        self._recent = [ask for ask in self._recent if not ask.done and ask.said.time > since]
        return len(self._recent)

    def _note(self, shown):
        self.progress_at = time.monotonic()
        if not shown.edits and REPEAT in shown.text:
            self.marked.add(id(shown))
        for match in MARKER.finditer(shown.text):
            seen = self.asks[int(match[1])].shown[match[0]]
            seen += [shown] * all(shown is not earlier for earlier in seen)

    async def _answer(self, request):
        if request.agent == "summary":
            return "A summary."
        kind, number = next(found for text in reversed(request.inputs) if (found := ASKED.findall(text)))[-1]
        await self.model_may_answer.wait()
        await asyncio.sleep(self._think_seconds * (int(number) % 7) / 3)
        if kind == "tools" and len(request.results) < 2:
            read = Call("read_file", path="notes.txt")
            return read if request.results else Call("write_file", path="notes.txt", content=number)
        if kind == "cut":
            self.asks[int(number)].calls += 1
            return Stop("cut")
        if kind == "streamed":
            return Slowly(["Let me ", "think. ", f"DONE{number}"], lambda: asyncio.sleep(0.9))
        sections = [f"SECTION{index}-{number} {'word ' * 300}" for index in range(SECTIONS)] if kind == "long" else []
        return "\n\n".join([*sections, f"DONE{number}"])
