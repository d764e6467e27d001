"""Reading from history what was said while no connection was open."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import orjson
import structlog
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.platforms.slack.api import Api, Json, MissingScope, listed, messages
from bot.platforms.slack.events import UNREADABLE, Reader, is_dm
from router.messages import Message
from router.pacing import Limit
from router.platform import Gap, Inlet, NotSent, SendError, Throttled, UnknownOutcome

log = structlog.get_logger()

# Of the 50 reads a minute, this leaves some to the lookups that answers wait for.
SHARE = Limit("catch-up", 40, 60)
FIRST_RETRY, LAST_RETRY = 0.5, 60.0


class CatchUp:
    def __init__(self, api: Api, inlet: Inlet, reader: Reader, gap: Gap) -> None:
        self._api, self._inlet, self._reader, self._gap = api, inlet, reader, gap

    async def run(self) -> None:
        """Return once every chat that the bot can read has been handed over."""
        types = "public_channel,private_channel,mpim"
        channels = listed(self._patiently, "users.conversations", "channels", types=types, exclude_archived=1)
        shared = {channel["id"]: bool(channel.get("is_ext_shared")) async for channel in _readable(channels, "")}
        threads: dict[str, list[str]] = {}
        for place in self._gap.places:
            threads.setdefault(place.chat, []).extend([place.thread] if place.thread else [])
        for chat in dict.fromkeys([*threads, *shared]):
            # A channel that Slack did not list might be shared with outsiders.
            await self._chat(chat, threads.get(chat, []), shared.get(chat, not is_dm(chat)))

    async def _chat(self, chat: str, threads: list[str], shared: bool) -> None:
        found: dict[str, Message] = {}
        known = set(threads)
        unread = ["", *dict.fromkeys(threads)]
        for thread in unread:  # The list grows, since history shows only the roots of threads.
            read = messages(self._patiently, chat, thread, oldest=f"{self._gap.since:.6f}", inclusive=1)
            async for item in _readable(read, chat):
                if (root := item.get("thread_ts")) and root not in known:
                    known.add(root)
                    unread.append(root)
                # A thread's root comes along however old it is.
                if (message := await self._read(item, chat, shared)) and message.time >= self._gap.since:
                    found[message.id] = message
        for message in sorted(found.values(), key=lambda message: message.time):
            await self._inlet.accept(message)

    async def _read(self, item: Json, chat: str, shared: bool) -> Message | None:
        try:
            return self._reader.posted(item, chat, shared)
        except UNREADABLE as error:
            await self._inlet.set_aside(f"{chat}:{item.get('ts')}", orjson.dumps(item).decode(), repr(error))
            return None

    async def _patiently(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """Outlast a passing fault, since a page that is skipped is lost for good."""
        delay = FIRST_RETRY
        while True:
            await self._api.pacer.wait([SHARE])
            try:
                return await self._api.paced(method, **arguments)
            except Throttled as error:
                await asyncio.sleep(error.seconds)
            except (NotSent, UnknownOutcome) as error:
                log.warning("slack catch-up will retry", error=str(error), seconds=delay)
                await asyncio.sleep(delay)
                delay = min(2 * delay, LAST_RETRY)


async def _readable(items: AsyncIterator[Json], chat: str) -> AsyncIterator[Json]:
    """A deleted thread, or a chat that the bot may not read, does not hold up the others."""
    try:
        async for item in items:
            yield item
    except MissingScope as error:
        log.error("slack catch-up is incomplete", chat=chat, error=str(error))
    except SendError as error:
        log.info("slack catch-up skipped a place", chat=chat, error=str(error))
