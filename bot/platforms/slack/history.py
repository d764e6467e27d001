"""Reading what was said earlier, for agents."""

from collections.abc import AsyncGenerator
from typing import Any

from slack_sdk.web.async_slack_response import AsyncSlackResponse

from bot.platforms.slack.api import Api, messages
from bot.platforms.slack.events import MESSAGE_SUBTYPES, EventParser, is_ts
from bot.platforms.slack.names import Names
from router.http.client import Json
from router.messages import Address, Message
from router.platforms.pacing import Limit
from router.platforms.protocol import Gone, Incomplete

# Slack allows 50 reads a minute of each kind. The rest are left for what replies wait on.
READS_A_MINUTE = 35
OLDER_MESSAGES = 400
"""How far before a period its chat is searched for threads that were still going on."""
NAMED_AT_ONCE = 100


class History:
    def __init__(self, api: Api, names: Names) -> None:
        self._api, self._names = api, names

    async def recent(self, address: Address, before: str, count: int) -> list[Message]:
        if not address.thread:
            return []
        # The id of a command or a button press is not a timestamp, so in that case the whole thread is read.
        read = messages(self._api.paced, address.chat, address.thread, latest=before if is_ts(before) else None)
        # Keyed by time, since Slack can repeat the root on every page.
        by_time = {float(item["ts"]): item async for item in read if item["ts"] != before}
        found = [by_time[time] for time in sorted(by_time)]
        return await self._parsed(found[:1] + found[1:][-count:], address.chat)

    async def between(self, chat: str, since: float, until: float) -> AsyncGenerator[Message, None]:
        """The top level first, since each thread takes a read of its own."""
        latest, threads, older = f"{until:.6f}", [], 0
        page: list[Json] = []
        async for item in messages(self._call, chat, "", latest=latest):
            if item.get("reply_count") and float(item.get("latest_reply", since)) >= since:
                threads.append(item["ts"])
            if float(item["ts"]) >= since:
                page.append(item)
            elif (older := older + 1) >= OLDER_MESSAGES:
                break
            if page and (older or len(page) >= NAMED_AT_ONCE):
                for message in await self._parsed(page, chat):
                    yield message
                page = []
        for message in await self._parsed(page, chat):
            yield message
        for thread in threads:
            for message in await self._replies(chat, thread, f"{since:.6f}", latest):
                yield message
        if older >= OLDER_MESSAGES:
            raise Incomplete(
                f"Replies in threads begun over {OLDER_MESSAGES} messages before this period are not read."
            )

    async def _replies(self, chat: str, thread: str, oldest: str, latest: str) -> list[Message]:
        read = messages(self._call, chat, thread, oldest=oldest, latest=latest, inclusive=1)
        try:
            return await self._parsed([item async for item in read if item["ts"] != thread], chat)
        except Gone:
            return []

    async def _parsed(self, items: list[Json], chat: str) -> list[Message]:
        parser = EventParser(await self._api.identity(), names=self._names)
        said = [item for item in items if item.get("subtype") in MESSAGE_SUBTYPES]
        return await self._names.parsed(lambda: [parser.earlier(item, chat) for item in said], in_order=False)

    async def _call(self, method: str, **arguments: Any) -> AsyncSlackResponse:
        await self._api.pacer.wait([Limit(f"for agents:{method}", READS_A_MINUTE, 60)])
        return await self._api.paced(method, **arguments)
