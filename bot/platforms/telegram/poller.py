"""The long poll: fetch, store, and only then confirm."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import TypeVar

from telegram import Bot

from bot.platforms.cards import clip
from bot.platforms.errors import unwrap_exception_group
from bot.platforms.telegram.api import translate_errors
from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People
from bot.platforms.telegram.updates import UpdateParser, album_of, merge_album
from router.failures import log
from router.http.client import PARSE_ERRORS, Json
from router.messages import Message
from router.platforms.protocol import Inlet, SendError, UnknownOutcome

T = TypeVar("T")

POLL_SECONDS = 25
# A poll that is this much overdue has stalled.
GRACE_SECONDS = 10.0
# The pieces of an album arrive one by one. An album counts as complete once it has not grown for this long.
ALBUM_SECONDS = 0.4


class Poller:
    def __init__(self, bot: Bot, migrations: Migrations, inlet: Inlet, people: People) -> None:
        self._bot, self._migrations, self._inlet, self._people = bot, migrations, inlet, people
        self._albums: Counter[str] = Counter()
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
            ready = self._before_growing_album(updates)
            await self._store(parser, ready)
            # Never reuse an offset: ids restart at random after an idle week, so it could confirm unread updates.
            offset = ready[-1]["update_id"] + 1 if ready else None
            if len(ready) < len(updates):
                await asyncio.sleep(ALBUM_SECONDS)

    async def _poll(self, offset: int | None) -> list[Json]:
        """Returns plain JSON, because `Bot.get_updates` fails a whole batch if it cannot parse one update."""
        # Without `allowed_updates`, Telegram uses the last value that any program gave.
        arguments = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": ["message", "callback_query"]}
        with translate_errors():
            updates: list[Json] = await self._bot.do_api_request(
                "getUpdates", arguments, read_timeout=POLL_SECONDS + GRACE_SECONDS
            )
        return updates

    def _before_growing_album(self, updates: list[Json]) -> list[Json]:
        """The updates before the first album that is still arriving. Telegram sends the others again."""
        albums = [album_of(update) for update in updates]
        before, self._albums = self._albums, Counter(filter(None, albums))
        for index, album in enumerate(albums):
            if album and self._albums[album] > before[album]:
                # Albums can interleave, so move the cut back until it splits none.
                while (start := min(albums.index(later) for later in albums[index:] if later)) < index:
                    index = start
                return updates[:index]
        return updates

    async def _store(self, parser: UpdateParser, updates: list[Json]) -> None:
        messages: dict[str | int, Message] = {}
        presses = []
        for update in updates:
            try:
                message = parser.parse(update)
                if "callback_query" in update:
                    presses.append(update["callback_query"]["id"])
            except PARSE_ERRORS as error:
                why = f"{type(error).__name__}: {error}"
                await self._inlet.set_aside(str(update["update_id"]), json.dumps(update), why)
                continue
            if message:
                key = album_of(update) or update["update_id"]
                messages[key] = merge_album(messages[key], message) if key in messages else message
        await self._migrations.save(self._inlet)
        await asyncio.gather(*map(self._inlet.accept, messages.values()))
        for press in presses:
            self._tasks.create_task(_best_effort("answerCallbackQuery", self._bot.answer_callback_query, press))


async def _best_effort(method: str, call: Callable[[T], Awaitable[bool]], argument: T) -> None:
    """Make a call that no message depends on: setting the menu, or stopping a button's spinner."""
    try:
        with translate_errors():
            await call(argument)
    except SendError as error:
        log.warning("telegram call failed", method=method, why=str(error))
