"""Everything that one node does for one platform while it holds that platform's lease."""

import asyncio
import time

from router.access import Access
from router.failures import Backoff, Misconfigured, log
from router.gateway.acknowledger import Acknowledger
from router.gateway.fetcher import Fetcher
from router.gateway.intake import Intake, Routing
from router.gateway.membership import keep_checking
from router.gateway.presence import Status
from router.outbox.channel import Channel
from router.outbox.editor import Describe, Editor
from router.outbox.sender import Sender
from router.platforms.protocol import Acknowledges, KnowsMembers
from router.store import Database, dump, leases, retry_on_store_error
from router.store.leases import Lease
from router.text import redact

RECONNECT = Backoff(0.5, 30)
REJECTED_RETRY_SECONDS = 300.0
STATUS_SECONDS = 2.0


class Gateway:
    def __init__(self, db: Database, access: Access, channel: Channel, routing: Routing, describe: Describe) -> None:
        self._db, self._access, self.channel, self._describe = db, access, channel, describe
        self._intake = Intake(db, access, channel, routing)
        self._problem, self._problem_at = "", 0.0
        self._reported = Status()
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
                group.create_task(Acknowledger(db, channel, channel.platform).run(self._intake.unanswered))
            if isinstance(channel.platform, KnowsMembers):
                group.create_task(keep_checking(db, self._access, channel.name, channel.platform, self._intake.left))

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
