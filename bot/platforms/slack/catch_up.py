"""Reading from history what was said while no connection was open."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

import orjson
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.platforms.retrying import with_retries
from bot.platforms.slack.api import Api, MissingScope, messages, paginate
from bot.platforms.slack.events import EventParser, is_dm
from bot.platforms.slack.names import Names
from router.failures import log
from router.http.client import PARSE_ERRORS, Json
from router.messages import Message
from router.platforms.pacing import Limit
from router.platforms.protocol import Gap, Inlet, SendError

# Slack allows 50 history reads a minute. The rest are left for the lookups that replies wait on.
CATCH_UP_LIMIT = Limit("catch-up", 40, 60)


class CatchUp:
    def __init__(self, api: Api, inlet: Inlet, parser: EventParser, names: Names, gap: Gap) -> None:
        self._api, self._inlet, self._parser, self._names, self._gap = api, inlet, parser, names, gap

    async def run(self) -> None:
        """Return once the missed messages of every chat that the bot can read are stored."""
        types = "public_channel,private_channel,mpim"
        channels = paginate(self._call_with_retries, "users.conversations", "channels", types=types, exclude_archived=1)
        shared = {channel["id"]: bool(channel.get("is_ext_shared")) async for channel in _skip_if_denied(channels, "")}
        threads: dict[str, list[str]] = {}
        for address in self._gap.active_chats:
            threads.setdefault(address.chat, []).append(address.thread)
        for chat in dict.fromkeys([*threads, *shared]):
            # A channel that Slack did not list might be shared with outsiders.
            await self._read_chat(chat, threads.get(chat, []), shared.get(chat, not is_dm(chat)))

    async def _read_chat(self, chat: str, threads: list[str], shared: bool) -> None:
        found: dict[str, Message] = {}
        to_read = list(dict.fromkeys(["", *threads]))  # "" is the top level.
        for thread in to_read:  # The list grows, since history shows only the roots of threads.
            read = messages(self._call_with_retries, chat, thread, oldest=f"{self._gap.since:.6f}", inclusive=1)
            async for item in _skip_if_denied(read, chat):
                if (root := item.get("thread_ts")) and root not in to_read:
                    to_read.append(root)
                # Slack returns a thread's root even if it is older than the gap.
                if (message := await self._parse(item, chat, shared)) and message.time >= self._gap.since:
                    found[message.id] = message
        # They are handed over together, so that the pieces of a paste can be joined.
        await asyncio.gather(*map(self._inlet.accept, sorted(found.values(), key=lambda message: message.time)))

    async def _parse(self, item: Json, chat: str, shared: bool) -> Message | None:
        try:
            return await self._names.parsed(lambda: self._parser.message(item, chat, shared))
        except PARSE_ERRORS as error:
            await self._inlet.set_aside(f"{chat}:{item.get('ts')}", orjson.dumps(item).decode(), repr(error))
            return None

    async def _call_with_retries(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        """A skipped page would never be read later, so the call is retried without a limit."""
        await self._api.pacer.wait([CATCH_UP_LIMIT])
        return await with_retries(self._api.paced, method, **arguments)


async def _skip_if_denied(items: AsyncIterator[Json], chat: str) -> AsyncIterator[Json]:
    """A deleted thread, or a chat that the bot may not read, does not hold up the others."""
    try:
        async for item in items:
            yield item
    except MissingScope as error:
        log.error("slack catch-up is incomplete", chat=chat, error=str(error))
    except SendError as error:
        log.info("slack catch-up skipped a chat or thread", chat=chat, error=str(error))
