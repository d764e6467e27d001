"""Showing people that they were heard, when their answer is slow or their chat is behind."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from router.failures import StoreError, log
from router.gateway.intake import Asked
from router.inbox import inbox
from router.outbox import outbox
from router.outbox.channel import REACTIONS, Channel
from router.outbox.turns import CARD
from router.platforms.protocol import Acknowledges, Throttled
from router.store import Database

ACKNOWLEDGE_AFTER = 0.25
"""A message that is answered sooner than this needs no acknowledgement."""
ACKNOWLEDGE_TIMEOUT = 5.0
WATCH_SECONDS, MAX_WATCHED = 120.0, 200
"""A chat may fall behind only once the answers to a burst are ready, so its latest messages are watched that long."""
REACT_EVERY = 0.5

# Traces have no index, so only the latest entries are searched.
ANSWERED = """
    SELECT trace FROM outbox WHERE id > (SELECT max(id) FROM outbox) - :limit AND trace IN :ids AND receipt IS NOT NULL
"""


class Acknowledger:
    def __init__(self, db: Database, channel: Channel, platform: Acknowledges) -> None:
        self._db, self._channel, self._platform = db, channel, platform
        self._watched: deque[Asked] = deque(maxlen=MAX_WATCHED)
        """Recent messages that have no lasting acknowledgement."""

    async def run(self, unanswered: asyncio.Queue[Asked]) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._acknowledge(unanswered))
            group.create_task(self._react_where_behind())

    async def _acknowledge(self, unanswered: asyncio.Queue[Asked]) -> None:
        while True:
            asked, lasts = await unanswered.get(), False
            await asyncio.sleep(asked.at + ACKNOWLEDGE_AFTER - time.monotonic())
            with suppress(Exception):  # A courtesy: the answer itself does not depend on it.
                inbox_message = await inbox.get(self._db, asked.inbox_id) if asked.for_an_agent else None
                waiting = inbox_message and (inbox_message.state == "unread" or inbox_message.mailbox == "task")
                if waiting and self._channel.has_spare("acknowledge", asked.message.address):
                    with self._channel.calling("acknowledge", asked.message.address):
                        async with asyncio.timeout(ACKNOWLEDGE_TIMEOUT):
                            lasts = await self._platform.acknowledge(asked.message)
            if not lasts:
                self._watched.append(asked)

    async def _react_where_behind(self) -> None:
        while True:
            await asyncio.sleep(REACT_EVERY)
            while self._watched and self._watched[0].at < time.monotonic() - WATCH_SECONDS:
                self._watched.popleft()
            with suppress(StoreError):
                await self._react_to_unanswered()

    async def _react_to_unanswered(self) -> None:
        if not (due := [asked for asked in self._watched if self._may_react(asked)]):
            return
        answered = await self._db.column(ANSWERED, ids=[asked.inbox_id for asked in due], limit=outbox.SEARCHED)
        for asked in due:
            if asked.inbox_id in answered or (self._may_react(asked) and await self._react(asked)):
                with suppress(ValueError):  # Newer messages may have pushed it out.
                    self._watched.remove(asked)

    async def _react(self, asked: Asked) -> bool:
        """False if it is to be tried again."""
        try:
            with self._channel.calling("react", asked.message.address):
                async with asyncio.timeout(ACKNOWLEDGE_TIMEOUT):
                    await self._platform.react(asked.message)
        except Throttled as error:
            self._channel.holds.hold(REACTIONS, error.seconds)
            return False
        except Exception as error:  # A chat need not allow reactions.
            log.debug("could not react", trace=asked.inbox_id, error=repr(error))
        return True

    def _may_react(self, asked: Asked) -> bool:
        return self._channel.is_behind(asked.message.address, CARD) and self._channel.may_react(asked.message.address)
