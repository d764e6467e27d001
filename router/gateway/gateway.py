"""Everything that one node does for one platform while it holds that platform's lease."""

import asyncio
import time
from collections import deque
from contextlib import suppress

from router.access import Access
from router.failures import Backoff, Misconfigured, StoreError, log
from router.gateway.fetcher import Fetcher
from router.gateway.intake import Asked, Intake, Routing
from router.gateway.presence import Status
from router.inbox import inbox
from router.outbox import outbox
from router.outbox.channel import REACTIONS, Channel
from router.outbox.editor import Describe, Editor
from router.outbox.sender import Sender
from router.outbox.turns import CARD
from router.platforms.protocol import Acknowledges, Throttled
from router.store import Database, dump, leases, retry_on_store_error
from router.store.leases import Lease
from router.text import redact

RECONNECT = Backoff(0.5, 30)
REJECTED_RETRY_SECONDS = 300.0
ACKNOWLEDGE_AFTER = 0.25
"""A message that is answered sooner than this needs no acknowledgement."""
ACKNOWLEDGE_TIMEOUT = 5.0
WATCH_SECONDS, MAX_WATCHED = 120.0, 200
"""A chat may fall behind only once the answers to a burst are ready, so its latest messages are watched that long."""
REACT_EVERY = 0.5
STATUS_SECONDS = 2.0

# Traces have no index, so only the latest entries are searched.
ANSWERED = """
    SELECT trace FROM outbox WHERE id > (SELECT max(id) FROM outbox) - :limit AND trace IN :ids AND receipt IS NOT NULL
"""


class Gateway:
    def __init__(self, db: Database, access: Access, channel: Channel, routing: Routing, describe: Describe) -> None:
        self._db, self._access, self.channel, self._describe = db, access, channel, describe
        self._intake = Intake(db, access, channel, routing)
        self._problem, self._problem_at = "", 0.0
        self._reported = Status()
        self._watched: deque[Asked] = deque(maxlen=MAX_WATCHED)
        """Recent messages that have no lasting acknowledgement."""
        self._listener: asyncio.Task[None] | None = None
        self._sender: asyncio.Task[None] | None = None
        self.rejected: asyncio.Future[Misconfigured] = asyncio.get_running_loop().create_future()
        """Set if the platform refuses the configured token."""

    async def run(self, node: str) -> None:
        await leases.hold(self._db, f"platform:{self.channel.name}", node, self._serve)

    @property
    def serving(self) -> bool:
        return self._sender is not None and not self._sender.done()

    def stop_listening(self) -> None:
        if self._listener is not None:
            self._listener.cancel()

    async def _serve(self, lease: Lease) -> None:
        db, channel = self._db, self.channel
        await retry_on_store_error(channel.holds.load)
        await self._intake.start(lease)
        async with asyncio.TaskGroup() as group:
            self._listener = group.create_task(self._listen())
            self._sender = group.create_task(Sender(db, self._access, channel, lease, self._describe).run())
            group.create_task(Editor(db, channel, lease, self._describe).run())
            group.create_task(Fetcher(db, channel.name, channel.platform).run())
            group.create_task(db.signals.repeat(self._report, every=min(STATUS_SECONDS, db.signals.heartbeat)))
            if isinstance(channel.platform, Acknowledges):
                group.create_task(self._acknowledge(channel.platform))
                group.create_task(self._react_where_behind(channel.platform))

    async def _listen(self) -> None:
        failures = 0
        while True:
            started = time.monotonic()
            try:
                await self.channel.platform.listen(self._intake)
            except Misconfigured as error:
                self._note(error)
                if not self.rejected.done():
                    self.rejected.set_result(error)
                await asyncio.sleep(REJECTED_RETRY_SECONDS)
            except Exception as error:
                self._note(error)
            failures = 0 if time.monotonic() - started > 60 else failures + 1
            await asyncio.sleep(RECONNECT.delay(failures))

    def _note(self, error: Exception) -> None:
        self._problem, self._problem_at = redact(str(error) or type(error).__name__), self._db.now()
        log.error("not listening", platform=self.channel.name, error=self._problem)

    async def _report(self) -> None:
        contact, sends = self._intake.last_contact, self.channel.sends
        problem = self._problem if self._problem_at > contact else ""
        current = Status(contact, problem, sends.last_sent, sends.failing_since, sends.problem)
        if current != self._reported:
            await self._intake.remember("status", dump(current))
            self._reported = current

    async def _acknowledge(self, platform: Acknowledges) -> None:
        while True:
            asked, lasts = await self._intake.unanswered.get(), False
            await asyncio.sleep(asked.at + ACKNOWLEDGE_AFTER - time.monotonic())
            with suppress(Exception):  # A courtesy: the answer itself does not depend on it.
                inbox_message = await inbox.get(self._db, asked.inbox_id) if asked.for_an_agent else None
                waiting = inbox_message and (inbox_message.state == "unread" or inbox_message.mailbox == "task")
                if waiting and self.channel.has_spare("acknowledge", asked.message.address):
                    with self.channel.calling("acknowledge", asked.message.address):
                        async with asyncio.timeout(ACKNOWLEDGE_TIMEOUT):
                            lasts = await platform.acknowledge(asked.message)
            if not lasts:
                self._watched.append(asked)

    async def _react_where_behind(self, platform: Acknowledges) -> None:
        while True:
            await asyncio.sleep(REACT_EVERY)
            while self._watched and self._watched[0].at < time.monotonic() - WATCH_SECONDS:
                self._watched.popleft()
            with suppress(StoreError):
                await self._react_to_unanswered(platform)

    async def _react_to_unanswered(self, platform: Acknowledges) -> None:
        if not (due := [asked for asked in self._watched if self._may_react(asked)]):
            return
        answered = await self._db.column(ANSWERED, ids=[asked.inbox_id for asked in due], limit=outbox.SEARCHED)
        for asked in due:
            if asked.inbox_id in answered or (self._may_react(asked) and await self._react(platform, asked)):
                with suppress(ValueError):  # Newer messages may have pushed it out.
                    self._watched.remove(asked)

    async def _react(self, platform: Acknowledges, asked: Asked) -> bool:
        """False if it is to be tried again."""
        try:
            with self.channel.calling("react", asked.message.address):
                async with asyncio.timeout(ACKNOWLEDGE_TIMEOUT):
                    await platform.react(asked.message)
        except Throttled as error:
            self.channel.holds.hold(REACTIONS, error.seconds)
            return False
        except Exception as error:  # A chat need not allow reactions.
            log.debug("could not react", trace=asked.inbox_id, error=repr(error))
        return True

    def _may_react(self, asked: Asked) -> bool:
        return self.channel.is_behind(asked.message.address, CARD) and self.channel.may_react(asked.message.address)
