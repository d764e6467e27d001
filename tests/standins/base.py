"""What every chat stand-in offers, so that one test can run on any platform."""

import asyncio
import json
import math
import os
import time
from abc import ABC, abstractmethod
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path

from aiohttp import web

# Platform specs are not part of the project. Where this folder is given, every payload is checked against them.
SPECS = Path(os.environ["CREWLINE_SPECS"]) if os.environ.get("CREWLINE_SPECS") else None
PEOPLE, ROOMS = 2000, 50


async def until(condition, timeout=30.0):
    """Wait for `condition()`, plain or async, to be true, and return its value."""
    deadline = time.monotonic() + timeout
    while True:
        value = condition()
        if value := await value if asyncio.iscoroutine(value) else value:
            return value
        assert time.monotonic() < deadline, "waited in vain"
        await asyncio.sleep(0.01)


def json_response(body, status=200, headers=None):
    # No charset: discord.py compares the whole content type.
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers, content_type="application/json")


def cut(request):
    if request.transport is not None:
        request.transport.abort()
    return web.Response()


@dataclass
class Faults:
    """`500`, `429`, `drop` (cut before the call takes effect) or `drop-after` (cut once it has)."""

    kind: str | None = None
    ends: float = 0
    left: float = 0
    retry_after: int = 1
    chat: str | None = None
    hits: int = 0

    def start(self, kind, *, seconds=math.inf, count=math.inf, retry_after=1, chat=None):
        self.kind, self.ends, self.left = kind, time.monotonic() + seconds, count
        self.retry_after, self.chat = retry_after, chat

    def clear(self):
        self.kind = None

    def take(self, chat=None):
        if not self.kind or self.left <= 0 or time.monotonic() >= self.ends or self.chat not in (None, chat):
            return None
        self.left -= 1
        self.hits += 1
        return self.kind

    def apply(self, request, chat, accept, refuse):
        """Answer with `accept()`, or with the fault. `refuse` is given the status and the seconds to wait."""
        fault = self.take(chat)
        if fault is None:
            return accept()
        if fault in ("500", "429"):
            return refuse(int(fault), self.retry_after)
        if fault == "drop-after":
            accept()
        return cut(request)


@dataclass
class Said:
    """Something a person did, and the chat and thread in which its answer belongs."""

    chat: str
    thread: str
    id: str
    time: float = field(default_factory=time.monotonic)


@dataclass
class Shown:
    """One of the bot's messages, as it now reads."""

    chat: str
    thread: str
    id: str
    text: str
    """What a reader sees, cards included, without markup."""
    buttons: dict[str, str] = field(default_factory=dict)
    """Labels, with the data that a press carries."""
    files: dict[str, bytes] = field(default_factory=dict)
    reply_to: str = ""
    pings: set[str] = field(default_factory=set)
    """Whom the platform would notify: user ids, role ids, `everyone`."""
    only_for: str = ""
    """The one user who sees an ephemeral message."""
    edits: int = 0
    time: float = field(default_factory=time.monotonic)


class StandIn(ABC):
    """A server on a loopback port of its own. Use it with `async with`."""

    def __init__(self):
        self.url = ""
        self.faults = Faults()
        self.violations = []
        """Calls that the real service would refuse as malformed. A test ends with none."""

    @abstractmethod
    def mount(self, app): ...

    @abstractmethod
    def settings(self):
        """The config table that points crewline here."""

    async def __aenter__(self):
        app = web.Application(client_max_size=64 << 20)
        self.mount(app)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()


class ChatStandIn(StandIn):
    """People are numbered below PEOPLE and group chats below ROOMS. `files` maps names to bytes."""

    name: str

    def __init__(self):
        super().__init__()
        self.shown = []
        self.on_shown = lambda shown: None
        """Called with each message that is sent or edited."""
        self.calls = Counter()
        self.acknowledged = []
        """The chats in which the bot showed a reaction or a typing indicator."""
        self.reactions = []
        """The ids of the messages on which it left a reaction, or on WhatsApp a read receipt."""
        self.forbidden = set()
        """Chats in which the bot may not post."""
        self.departed = set()
        """Pairs of a room and a user who is no longer in it."""
        self.enforce_limits = False
        self.throttled = 0
        """Calls refused for passing a real rate limit."""
        self.clock_offset = 0.0
        self._windows = defaultdict(deque)

    def now(self):
        """The time that goes on messages."""
        return time.time() + self.clock_offset

    def over_limit(self, key, count, seconds):
        """Count a call against a real rate limit. Returns the seconds to wait, or 0 if it passes."""
        window, now = self._windows[key], time.monotonic()
        while window and window[0] <= now - seconds:
            window.popleft()
        if not self.enforce_limits:
            return 0
        if len(window) >= count:
            self.throttled += 1
            return math.ceil(window[0] + seconds - now)
        window.append(now)
        return 0

    def showing(self, text):
        return [shown for shown in self.shown if text in shown.text]

    async def wait_for(self, text, timeout=30.0):
        """The first of the bot's messages that contains `text`."""
        try:
            return (await until(lambda: self.showing(text), timeout))[0]
        except AssertionError:
            raise AssertionError(f"no message has {text!r}; last: {[s.text[:300] for s in self.shown[-8:]]}") from None

    @abstractmethod
    def user(self, person): ...

    @abstractmethod
    def room(self, room): ...

    @abstractmethod
    def dm_chat(self, person): ...

    @abstractmethod
    def dm(self, person, text, *, files=None, bot=False): ...

    @abstractmethod
    def mention(self, person, text, *, room=0, files=None, bot=False): ...

    @abstractmethod
    def chatter(self, person, text, *, room=0):
        """A message in a room that is not meant for the bot."""

    @abstractmethod
    def command(self, person, text, *, room=0):
        """`/name arguments` as a native command, in a room or, with `room=None`, in the person's DM."""

    @abstractmethod
    def reply(self, person, text, to, *, mention=False, files=None):
        """A message in the thread or reply chain of `to`, a Said or a Shown."""

    @abstractmethod
    def press(self, person, shown, label): ...

    @abstractmethod
    def redeliver(self, said):
        """Offer the same event again."""

    @abstractmethod
    def malformed(self):
        """Offer an event that cannot be read."""

    @abstractmethod
    def delete(self, shown):
        """Someone deletes one of the bot's messages, with any thread that hangs from it."""

    @abstractmethod
    def unacknowledged(self):
        """How many events the platform would offer again."""

    @abstractmethod
    def listening(self): ...

    @abstractmethod
    def drop_connections(self): ...
