"""Reading what was said earlier, for agents."""

import contextlib
from collections.abc import AsyncGenerator, AsyncIterator
from datetime import datetime
from typing import Any

from bot.platforms.discord.directory import PRIVATE_THREAD, WITH_MESSAGES, Channel, Directory
from bot.platforms.discord.incoming import read_earlier
from bot.platforms.discord.rest import MESSAGES, PAGE, Json, Rest
from bot.platforms.discord.snowflakes import last_id_before
from router.messages import Address, Message
from router.platforms.protocol import Gone, Incomplete

_THREAD_STARTER = 21
_SAID = (0, 19, 20, 23)  # A message, a reply, and an app's answers to commands. Other types are notices.
NO_CONTENT = "Discord hides the text of some messages. The operator must switch on Message Content Intent."
NO_PERMISSION = "Discord shows no messages here. The bot may lack the Read Message History permission."


class History:
    def __init__(self, rest: Rest, directory: Directory) -> None:
        self._rest, self._directory = rest, directory

    async def recent(self, address: Address, before: str, count: int) -> list[Message]:
        await self._directory.own_id()
        channel = await self._directory.channel(address.thread or address.chat)
        page = (await self._rest.call("GET", MESSAGES, channel.id, limit=min(count + 1, PAGE), before=before))[::-1]
        if len(page) > count:
            page[:1] = await self._rest.call("GET", MESSAGES, channel.id, limit=1, after=0)
        # A thread's first message is empty, and refers to the message that the thread was started from.
        said = [(data.get("referenced_message") or data) if data["type"] == _THREAD_STARTER else data for data in page]
        return [read_earlier(data, channel, self._directory) for data in said if data["type"] in _SAID]

    async def between(self, address: Address, since: float, until: float) -> AsyncGenerator[Message, None]:
        """The channel first, since each thread takes a read of its own."""
        await self._directory.own_id()
        chat, gap = await self._directory.channel(address.chat), ""
        after, before = last_id_before(since), last_id_before(until) + 1
        async for channel in self._channels(chat, address.thread, since):
            with contextlib.suppress(Gone):
                async for data in self._messages(channel, after, before):
                    message = read_earlier(data, channel, self._directory)
                    gap = gap if message.text or message.attachments or message.quotes or not chat.guild else NO_CONTENT
                    yield message
        if gap:
            raise Incomplete(gap)

    async def _messages(self, channel: Channel, after: int, before: int) -> AsyncIterator[Json]:
        while True:
            page = await self._rest.call("GET", MESSAGES, channel.id, limit=PAGE, before=before)
            for data in page:
                if int(data["id"]) > after and data["type"] in _SAID:
                    yield data
            if len(page) < PAGE or (before := int(page[-1]["id"])) <= after:
                return

    async def _channels(self, chat: Channel, own_thread: str, since: float) -> AsyncIterator[Channel]:
        """The chat, and its threads with messages since then. A private thread is read only from inside it."""
        if chat.kind in WITH_MESSAGES or not chat.guild:  # A forum has only threads.
            await self._check_permission(chat)
            yield chat
        if not (chat.takes_threads or (chat.guild and chat.kind not in WITH_MESSAGES)):
            return
        threads = (await self._rest.call("GET", "/guilds/{}/threads/active", chat.guild))["threads"]
        threads += [thread async for thread in self._archived(chat, since)]
        for thread in threads:
            open_to_us = thread["type"] != PRIVATE_THREAD or thread["id"] == own_thread
            active = int(thread.get("last_message_id") or 0) > last_id_before(since)
            if thread["parent_id"] == chat.id and open_to_us and active:
                yield self._directory.add_channel(thread, chat.guild)

    async def _check_permission(self, chat: Channel) -> None:
        """Without the permission Discord gives an empty list, which must not pass for a quiet channel."""
        if chat.guild and not await self._rest.call("GET", MESSAGES, chat.id, limit=1):
            raise Incomplete(NO_PERMISSION)

    async def _archived(self, chat: Channel, since: float) -> AsyncIterator[Json]:
        """They come in the order of their archiving, the latest first."""
        query: dict[str, Any] = {}
        while True:
            page = await self._rest.call("GET", "/channels/{}/threads/archived/public", chat.id, limit=PAGE, **query)
            for thread in page["threads"]:
                query["before"] = thread["thread_metadata"]["archive_timestamp"]
                if datetime.fromisoformat(query["before"]).timestamp() < since:
                    return
                yield thread
            if not (page["has_more"] and page["threads"]):
                return
