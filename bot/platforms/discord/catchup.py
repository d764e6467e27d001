"""Reading back what was said while no session was open, and telling the inlet how far that has got."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial

import structlog

from bot.platforms.discord.directory import WITH_MESSAGES
from bot.platforms.discord.rest import LASTING, PAGE, Json, Rest, patiently
from bot.platforms.discord.snowflakes import last_id_before
from router.pacing import Limit, Pacer
from router.platform import Inlet

log = structlog.get_logger()

MARGIN_SECONDS = 60  # For our clock against Discord's, and for events that reach the gateway late.
GUILD_WAIT_SECONDS = 5
READERS = 4
# This leaves most of the overall limit to answers. Were every read refused, it would still stay under the
# 10,000 refusals in 10 minutes that get an address banned.
READS = (Limit("discord:history", 15, 1),)


class CatchUp:
    def __init__(self, rest: Rest, pacer: Pacer, inlet: Inlet, take: Callable[[list[Json]], Awaitable[None]]) -> None:
        self._rest, self._pacer, self._inlet, self._take = rest, pacer, inlet, take
        self._absent: set[str] = set()
        """Servers whose channels are not known yet, or that are having an outage."""
        self._newest: dict[str, int | None] = {}
        """The channels to read, each with its last message's id if Discord gave that."""
        self._due, self._all_here = asyncio.Event(), asyncio.Event()
        self._reading = False
        self._since = self._delivered = 0.0

    def session_began(self, guilds: Iterable[str]) -> None:
        self._absent = set(guilds)
        self._newest.clear()
        self._read_again()

    def guild_arrived(self, guild: Json) -> None:
        if guild["id"] not in self._absent:
            return  # The bot has just been added, and has missed nothing.
        for channel in (*guild.get("channels", ()), *guild.get("threads", ())):
            if channel["type"] in WITH_MESSAGES:
                known = "last_message_id" in channel
                self._newest[channel["id"]] = int(channel["last_message_id"] or 0) if known else None
        self._absent.discard(guild["id"])
        self._read_again()

    def guild_went(self, guild: Json) -> None:
        if guild.get("unavailable"):
            self._absent.add(guild["id"])
        else:
            self._absent.discard(guild["id"])

    async def delivered(self, until: float) -> None:
        """Every message that the gateway had before `until` is stored."""
        self._delivered = max(self._delivered, until)
        if not (self._absent or self._due.is_set() or self._reading):
            # Never back before the gap, or a restart soon after the first start would answer old history.
            await self._inlet.caught_up(max(self._since, self._delivered - MARGIN_SECONDS))

    async def run(self) -> None:
        while True:
            await self._due.wait()
            # A server that is down must not hold up the others. It gets a round of its own when it is back.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(GUILD_WAIT_SECONDS):
                    await self._all_here.wait()
            self._due.clear()
            self._reading, newest, self._newest = True, self._newest, {}
            gap = await self._inlet.gap()
            self._since = gap.since
            for place in gap.places:
                newest.setdefault(place.thread or place.chat, None)
            after = last_id_before(gap.since)
            unread = (channel for channel, last in newest.items() if last is None or last > after)
            async with asyncio.TaskGroup() as readers:
                for _ in range(READERS):
                    readers.create_task(self._read_each(unread, after))
            self._reading = False
            await self.delivered(self._delivered)

    def _read_again(self) -> None:
        self._due.set()
        if self._absent:
            self._all_here.clear()
        else:
            self._all_here.set()

    async def _read_each(self, channels: Iterator[str], after: int) -> None:
        for channel in channels:
            try:
                await self._read(channel, after)
            except LASTING as error:
                log.debug("a Discord channel cannot be read back", channel=channel, error=str(error))

    async def _read(self, channel: str, after: int) -> None:
        while True:
            await self._pacer.wait(READS)
            page = await patiently(partial(self._rest.page_after, channel, after))
            await self._take(page)
            if len(page) < PAGE:
                return
            after = int(page[-1]["id"])
