"""Fixtures that join one adapter to its stand-in.

A file about one platform names it, and then asks for `chat`, `adapter` and `inlet`:

    @pytest.fixture
    def platform():
        return "telegram"

Its helpers come from `tests.bot.platforms.conftest`.
"""

import asyncio
import contextlib
import importlib
import time
import uuid

import pytest

from bot.config import platforms as tables
from router.platforms.pacing import Pacer
from router.platforms.protocol import Gap, MenuEntry, Option, Part
from tests.standins.base import until

TITLES = {
    "slack": "Slack",
    "telegram": "Telegram",
    "discord": "Discord",
    "whatsapp": "WhatsApp",
    "terminal": "Terminal",
}
MENU = (
    MenuEntry("task", "Post a task", (Option("text", "What to do", required=True),)),
    MenuEntry("tasks", "Show the board"),
    MenuEntry("cancel", "Cancel a task", (Option("task", "Its number", "task", required=True),)),
    MenuEntry("help", "List the commands"),
)


def stand_in_class(platform):
    return getattr(importlib.import_module(f"tests.standins.{platform}"), f"{TITLES[platform]}StandIn")


def build_adapter(platform, chat, **changes):
    """A stand-in whose adapter takes no config table builds it itself, in `adapter()`."""
    if hasattr(chat, "adapter"):
        return chat.adapter()
    title = TITLES[platform]
    settings = getattr(tables, f"{title}Settings")(**chat.settings() | changes)
    return getattr(importlib.import_module(f"bot.platforms.{platform}.adapter"), title)(settings, Pacer(10_000))


def answer(message, text="", **fields):
    """The part that the router would make in reply to `message`."""
    usual = {
        "key": uuid.uuid4().hex[:24],
        "address": message.address,
        "user": message.sender.id,
        "reply_to": message.id,
        "respond": message.respond,
    }
    return Part(text=text, **usual | fields)


class RecordingInlet:
    """Keeps every call, repeats included. Clear `open` to make `accept` wait, as a locked database does."""

    menu = MENU

    def __init__(self):
        self.offered = []
        """The messages with which `accept` was called."""
        self.messages = []
        """Those for which it has returned."""
        self.open = asyncio.Event()
        self.open.set()
        self.audience = "chat"
        self.departures = []
        self.set_asides = []
        self.failures = []
        self.contacts = 0
        self.caught_up_to = None
        self.active_chats = []
        self.suggestions = []
        self.facts = {}

    async def accept(self, message):
        self.offered.append(message)
        await self.open.wait()
        self.messages.append(message)
        return self.audience

    async def left(self, departure):
        self.departures.append(departure)

    async def set_aside(self, event_id, raw, why):
        self.set_asides.append((event_id, raw, why))

    async def undelivered(self, key, error):
        self.failures.append((key, error))

    def contact(self):
        self.contacts += 1

    async def gap(self):
        return Gap(self.caught_up_to or time.time(), self.active_chats)

    async def caught_up(self, until):
        self.caught_up_to = until

    async def suggest(self, asked, subject):
        return self.suggestions

    async def remember(self, key, value):
        self.facts[key] = value

    async def recall(self, key):
        return self.facts.get(key)

    def having(self, text):
        return [message for message in self.messages if text in message.text]

    async def wait_for(self, text):
        """The first stored message that contains `text`."""
        return (await until(lambda: self.having(text)))[0]


@contextlib.asynccontextmanager
async def listening(adapter, chat, inlet):
    """Run `listen` as the router does, again after each error. Yields the list of those errors."""
    errors = []

    async def keep_listening():
        while True:
            try:
                await adapter.listen(inlet)
            except Exception as error:
                errors.append(error)
            await asyncio.sleep(0.05)

    task = asyncio.create_task(keep_listening())
    try:
        await until(lambda: errors or chat.listening())
        assert not errors
        yield errors
    finally:
        task.cancel()
        await asyncio.wait([task])


@pytest.fixture
async def chat(platform):
    async with stand_in_class(platform)() as chat:
        yield chat
    assert chat.violations == []


@pytest.fixture
async def new_adapter(platform, chat):
    """Builds adapters, with any changes to their settings, and closes them afterwards."""
    built = []

    def new_adapter(**changes):
        built.append(build_adapter(platform, chat, **changes))
        return built[-1]

    yield new_adapter
    for adapter in built:
        await adapter.close()


@pytest.fixture
async def adapter(new_adapter):
    return new_adapter()


@pytest.fixture
async def inlet(adapter, chat):
    """What `adapter`, now listening, hands over."""
    inlet = RecordingInlet()
    async with listening(adapter, chat, inlet):
        yield inlet


@pytest.fixture
async def dm(chat, inlet):
    """A message from person 1 in their DM, to be answered."""
    chat.dm(1, "opening words")
    return await inlet.wait_for("opening words")
