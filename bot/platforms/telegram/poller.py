"""The long poll: fetch, store, and only then confirm."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import structlog

from bot.platforms.cards import clip
from bot.platforms.telegram.api import Api, Json
from bot.platforms.telegram.chats import Chats
from bot.platforms.telegram.updates import Reader, album_of, joined
from router.messages import Message, Sender
from router.platform import Inlet, SendError, UnknownOutcome

log = structlog.get_logger()

POLL_SECONDS = 25
# A poll that is this much overdue has stalled.
GRACE_SECONDS = 10.0
# The pieces of an album arrive one by one. It is whole once it has not grown for this long.
ALBUM_SECONDS = 0.4


class Poller:
    def __init__(self, api: Api, chats: Chats, inlet: Inlet, seen: Callable[[Sender], None]) -> None:
        self._api, self._chats, self._inlet, self._seen = api, chats, inlet, seen
        self._albums: Counter[str] = Counter()
        self._chores = asyncio.TaskGroup()

    async def run(self) -> None:
        me = await self._api.call("getMe")
        await self._chats.load(self._inlet)
        menu = [entry for entry in self._inlet.menu if re.fullmatch(r"[a-z0-9_]{1,32}", entry.name)][:100]
        reader = Reader(me["id"], me["username"].lower(), {"start", *(entry.name for entry in menu)}, self._chats)
        commands = [{"command": entry.name, "description": clip(entry.summary or entry.name, 256)} for entry in menu]
        try:
            async with self._chores:
                self._chores.create_task(self._try("setMyCommands", commands=commands))
                await self._poll_forever(reader)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None

    async def _poll_forever(self, reader: Reader) -> None:
        offset = None
        while True:
            try:
                updates = await self._poll(offset)
            except UnknownOutcome as error:
                # Idle connections get cut or stall on the way, so a new one is tried at once.
                log.info("telegram poll failed", why=str(error))
                updates = await self._poll(offset)
            self._inlet.contact()
            ready = self._before_growing_album(updates)
            await self._store(reader, ready)
            # An offset is used once. After an idle week ids restart at random, and it could confirm them unread.
            offset = ready[-1]["update_id"] + 1 if ready else None
            if len(ready) < len(updates):
                await asyncio.sleep(ALBUM_SECONDS)

    async def _poll(self, offset: int | None) -> list[Json]:
        updates: list[Json] = await self._api.call(
            "getUpdates",
            seconds=POLL_SECONDS + GRACE_SECONDS,
            offset=offset,
            timeout=POLL_SECONDS,
            allowed_updates=["message", "callback_query"],  # Else the last value that any program gave would hold.
        )
        return updates

    def _before_growing_album(self, updates: list[Json]) -> list[Json]:
        """The rest stay unconfirmed, so Telegram offers them again."""
        albums = [album_of(update) for update in updates]
        before, self._albums = self._albums, Counter(filter(None, albums))
        for index, album in enumerate(albums):
            if album and self._albums[album] > before[album]:
                # Nor is the batch cut in the middle of an earlier album.
                while (start := min(albums.index(later) for later in albums[index:] if later)) < index:
                    index = start
                return updates[:index]
        return updates

    async def _store(self, reader: Reader, updates: list[Json]) -> None:
        messages: dict[str | int, Message] = {}
        presses = []
        for update in updates:
            try:
                message = reader.read(update)
                if "callback_query" in update:
                    presses.append(update["callback_query"]["id"])
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                why = f"{type(error).__name__}: {error}"
                await self._inlet.set_aside(str(update["update_id"]), json.dumps(update), why)
                continue
            if message:
                key = album_of(update) or update["update_id"]
                messages[key] = joined(messages[key], message) if key in messages else message
                self._seen(message.sender)
        await self._chats.save(self._inlet)
        await asyncio.gather(*map(self._inlet.accept, messages.values()))
        for press in presses:
            self._chores.create_task(self._try("answerCallbackQuery", callback_query_id=press))

    async def _try(self, method: str, **parameters: Any) -> None:
        """A call that no message depends on: the menu, or stopping a button's spinner."""
        try:
            await self._api.call(method, **parameters)
        except SendError as error:
            log.warning("telegram call failed", method=method, why=str(error))
