"""The long poll: fetch, store, and only then confirm."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import pairwise
from typing import TypeVar

from telegram import Bot

from bot.platforms.cards import clip
from bot.platforms.errors import unwrap_exception_group
from bot.platforms.telegram.api import translate_errors
from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People
from bot.platforms.telegram.updates import UpdateParser
from router.failures import log
from router.http.client import PARSE_ERRORS, Json
from router.messages import Departure, Message
from router.platforms.protocol import Inlet, SendError, UnknownOutcome

T = TypeVar("T")
Read = Message | Departure | Exception | None
"""What an update turned out to be."""

POLL_SECONDS = 25
# A poll that is this much overdue has stalled.
GRACE_SECONDS = 10.0
# The pieces of an album or a paste arrive one by one. It counts as complete once it has not grown for this long.
PIECE_SECONDS = 0.4
UPDATES = ["message", "edited_message", "callback_query", "chat_member"]


class Poller:
    def __init__(self, bot: Bot, migrations: Migrations, inlet: Inlet, people: People) -> None:
        self._bot, self._migrations, self._inlet, self._people = bot, migrations, inlet, people
        self._pieces: Counter[tuple[str, str]] = Counter()
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        with translate_errors():
            me = await self._bot.get_me()
        await self._migrations.load(self._inlet)
        menu = [entry for entry in self._inlet.menu if re.fullmatch(r"[a-z0-9_]{1,32}", entry.name)][:100]
        commands = {entry.name: clip(entry.summary or entry.name, 256) for entry in menu}
        parser = UpdateParser(me.id, str(me.username).lower(), {"start", *commands}, self._migrations, self._people)
        with unwrap_exception_group():
            async with self._tasks:
                self._tasks.create_task(_best_effort("setMyCommands", self._bot.set_my_commands, [*commands.items()]))
                await self._poll_forever(parser)

    async def _poll_forever(self, parser: UpdateParser) -> None:
        offset = None
        while True:
            try:
                updates = await self._poll(offset)
            except UnknownOutcome as error:
                # Networks often cut or stall an idle connection, so a new one is tried at once.
                log.info("telegram poll failed", why=str(error))
                updates = await self._poll(offset)
            self._inlet.contact()
            read = _with_comments([_read(parser, update) for update in updates])
            ready = self._count_ready([each if isinstance(each, Message) else None for each in read])
            await self._store(updates[:ready], read[:ready])
            # Never reuse an offset: ids restart at random after an idle week, so it could confirm unread updates.
            offset = updates[ready - 1]["update_id"] + 1 if ready else None
            if ready < len(updates):
                await asyncio.sleep(PIECE_SECONDS)

    async def _poll(self, offset: int | None) -> list[Json]:
        """Returns plain JSON, because `Bot.get_updates` fails a whole batch if it cannot parse one update."""
        # Without `allowed_updates`, Telegram uses the last value that any program gave.
        arguments = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": UPDATES}
        with translate_errors():
            updates: list[Json] = await self._bot.do_api_request(
                "getUpdates", arguments, read_timeout=POLL_SECONDS + GRACE_SECONDS
            )
        return updates

    def _count_ready(self, messages: list[Message | None]) -> int:
        """How many updates come before the first album or paste that is still arriving. The others are sent again."""
        bundles = _bundles(messages)
        before, self._pieces = self._pieces, Counter(filter(None, bundles))
        for index, bundle in enumerate(bundles):
            if bundle and self._pieces[bundle] > before[bundle]:
                # Two people's pieces can interleave, so move the cut back until it splits neither's.
                while (start := min(bundles.index(later) for later in bundles[index:] if later)) < index:
                    index = start
                return index
        self._pieces = Counter()
        return len(messages)

    async def _store(self, updates: list[Json], read: list[Read]) -> None:
        messages: list[Message] = []
        presses, departures = [], set[Departure]()
        for update, message in zip(updates, read, strict=True):
            if isinstance(message, Exception):
                why = f"{type(message).__name__}: {message}"
                await self._inlet.set_aside(str(update["update_id"]), json.dumps(update), why)
                continue
            if "callback_query" in update:
                presses.append(update["callback_query"].get("id", ""))
            if isinstance(message, Departure):
                departures.add(message)
            elif message:
                messages.append(message)
                departures.discard(Departure(message.sender.id, "chat", message.address.chat))  # They are back.
        # No poll is made while the router waits for a further piece, so it must not wait after a sender's last.
        for last in {_sender(each): index for index, each in enumerate(messages)}.values():
            messages[last] = replace(messages[last], final=True)
        await self._migrations.save(self._inlet)
        await asyncio.gather(*map(self._inlet.accept, messages))
        for departure in departures:
            await self._inlet.left(departure)
        for press in presses:
            self._tasks.create_task(_best_effort("answerCallbackQuery", self._bot.answer_callback_query, press))


def _sender(message: Message) -> tuple[str, str]:
    return message.address.key, message.sender.id


def _with_comments(read: list[Read]) -> list[Read]:
    """Telegram sends a comment just before its forward. If both are here already, they are joined at no wait."""
    for index, (comment, forward) in enumerate(pairwise(read)):
        if not (isinstance(comment, Message) and isinstance(forward, Message)) or _sender(comment) != _sender(forward):
            continue
        typed = comment.source != "button" and not (comment.more or comment.edited_at)
        if typed and forward.time - comment.time <= 1 and any(quote.kind == "forward" for quote in forward.quotes):
            read[index] = replace(comment, more="items")
    return read


def _bundles(messages: list[Message | None]) -> list[tuple[str, str] | None]:
    """For each message that may be one of several pieces, its sender."""
    bundles: list[tuple[str, str] | None] = []
    goes_on: dict[tuple[str, str], str] = {}
    for message in messages:
        bundles.append(_sender(message) if message and (message.more or goes_on.get(_sender(message))) else None)
        if message:
            goes_on[_sender(message)] = message.more
    return bundles


def _read(parser: UpdateParser, update: Json) -> Read:
    try:
        return parser.parse(update)
    except PARSE_ERRORS as error:
        return error


async def _best_effort(method: str, call: Callable[[T], Awaitable[bool]], argument: T) -> None:
    """Make a call that no message depends on: setting the menu, or stopping a button's spinner."""
    try:
        with translate_errors():
            await call(argument)
    except SendError as error:
        log.warning("telegram call failed", method=method, why=str(error))
