"""Reading the messages that were sent while no session was open, and telling the inlet when none is missing."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator

from bot.platforms.discord.directory import WITH_MESSAGES
from bot.platforms.discord.rest import PAGE, PERMANENT_ERRORS, Json, Rest
from bot.platforms.discord.snowflakes import last_id_before
from bot.platforms.retrying import with_retries
from router.failures import log
from router.platforms.pacing import Limit
from router.platforms.protocol import Inlet

MARGIN_SECONDS = 60  # Our clock may differ from Discord's, and events can reach the gateway late.
GUILD_WAIT_SECONDS = 5
READERS = 4
# This rate leaves most of the overall limit for replies. Even if every read is refused, it stays under the
# 10,000 refusals in 10 minutes that get an IP address banned.
READ_LIMITS = (Limit("discord:history", 15, 1),)


class CatchUp:
    def __init__(self, rest: Rest, inlet: Inlet, store: Callable[[list[Json]], Awaitable[None]]) -> None:
        self._rest, self._inlet, self._store = rest, inlet, store
        self._unavailable: set[str] = set()
        """Servers whose channels are not known yet, or that are having an outage."""
        self._newest: dict[str, int | None] = {}
        """The channels to read, each with its last message's id if Discord gave that."""
        self._read_requested, self._all_available = asyncio.Event(), asyncio.Event()
        self._reading = False
        self._since = self._stored_until = 0.0

    def session_started(self, guilds: Iterable[str]) -> None:
        self._unavailable = set(guilds)
        self._newest.clear()
        self._request_read()

    def guild_available(self, guild: Json) -> None:
        if guild["id"] not in self._unavailable:
            return  # The bot has just been added, and has missed nothing.
        for channel in (*guild.get("channels", ()), *guild.get("threads", ())):
            if channel["type"] in WITH_MESSAGES:
                known = "last_message_id" in channel
                self._newest[channel["id"]] = int(channel["last_message_id"] or 0) if known else None
        self._unavailable.discard(guild["id"])
        self._request_read()

    def guild_removed(self, guild: Json) -> None:
        if guild.get("unavailable"):
            self._unavailable.add(guild["id"])
        else:
            self._unavailable.discard(guild["id"])

    async def stored(self, until: float) -> None:
        """Record that every message that the gateway received before `until` has been stored."""
        self._stored_until = max(self._stored_until, until)
        if not (self._unavailable or self._read_requested.is_set() or self._reading):
            # The margin must not reach back before the first start, or a restart would answer old messages.
            await self._inlet.caught_up(max(self._since, self._stored_until - MARGIN_SECONDS))

    async def run(self) -> None:
        while True:
            await self._read_requested.wait()
            # A server that is down must not hold up the others. Its channels are read when it is back.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GUILD_WAIT_SECONDS):
                    await self._all_available.wait()
            self._read_requested.clear()
            self._reading, newest, self._newest = True, self._newest, {}
            gap = await self._inlet.gap()
            self._since = gap.since
            for address in gap.active_chats:
                newest.setdefault(address.thread or address.chat, None)
            after = last_id_before(gap.since)
            unread = (channel for channel, last in newest.items() if last is None or last > after)
            async with asyncio.TaskGroup() as readers:
                for _ in range(READERS):
                    readers.create_task(self._read_each(unread, after))
            self._reading = False
            await self.stored(self._stored_until)

    def _request_read(self) -> None:
        self._read_requested.set()
        if self._unavailable:
            self._all_available.clear()
        else:
            self._all_available.set()

    async def _read_each(self, channels: Iterator[str], after: int) -> None:
        for channel in channels:
            try:
                await self._read(channel, after)
            except PERMANENT_ERRORS as error:
                log.debug("a Discord channel cannot be read back", channel=channel, error=str(error))

    async def _read(self, channel: str, after: int) -> None:
        while True:
            await self._rest.pacer.wait(READ_LIMITS)
            page = await with_retries(self._rest.page_after, channel, after)
            await self._store(page)
            if len(page) < PAGE:
                return
            after = int(page[-1]["id"])
