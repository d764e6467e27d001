"""The long poll: fetch, store, and only then confirm."""

import asyncio
import json
import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from telegram import Bot

from bot.platforms.errors import unwrap_exception_group
from bot.platforms.shortening import clip
from bot.platforms.telegram.api import translate_errors
from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People
from bot.platforms.telegram.pieces import Pieces, join_comments, mark_last
from bot.platforms.telegram.updates import Read, UpdateParser
from router.failures import log
from router.http.client import PARSE_ERRORS, Json
from router.messages import Departure, Message
from router.platforms.protocol import Inlet, SendError, UnknownOutcome

T = TypeVar("T")

POLL_SECONDS = 25
# A poll that is this much overdue has stalled.
GRACE_SECONDS = 10.0
# The pieces of an album or a paste arrive one by one. It counts as complete once it has not grown for this long.
PIECE_SECONDS = 0.4
UPDATES = ["message", "edited_message", "callback_query", "chat_member"]


class Poller:
    def __init__(self, bot: Bot, migrations: Migrations, inlet: Inlet, people: People) -> None:
        self._bot, self._migrations, self._inlet, self._people = bot, migrations, inlet, people
        self._pieces = Pieces()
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
            read = join_comments([_read(parser, update) for update in updates])
            ready = self._pieces.count_ready(read)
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
        await self._migrations.save(self._inlet)
        await asyncio.gather(*map(self._inlet.accept, mark_last(messages)))
        for departure in departures:
            await self._inlet.left(departure)
        for press in presses:
            self._tasks.create_task(_best_effort("answerCallbackQuery", self._bot.answer_callback_query, press))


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
