"""The database as the rest of the code sees it, and the order in which transactions get their turn."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from typing import Any

from router.failures import StoreError
from router.store.driver import Driver, Row, Writer
from router.store.reader import Reader
from router.store.signals import Signals
from router.store.transaction import Tx

MAX_GROUP = 128


class Database(Reader):
    """Queries made directly on it see committed data. Writes go through `transaction()`."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.read, self._clock)
        self.driver = driver
        self.slow = Reader(driver.read_slowly, self._clock)
        """For queries whose cost grows with the data."""
        self.signals = Signals()
        self._waiting: dict[str, deque[Tx]] = {}
        """By their first lock. Each line has a coroutine that works through it."""
        self._writers: set[asyncio.Task[None]] = set()

    def _clock(self) -> float:
        return time.time() + self.driver.skew

    @property
    def untroubled_seconds(self) -> float:
        """For how long every node has been able to write, as far as this one can tell."""
        return time.monotonic() - max(self.driver.troubled_at, self.driver.started_at)

    def transaction(self, *locks: str, everything: bool = False) -> Tx:
        """Leaving the block returns only after the commit, or raises `StoreError`.

        It excludes the transactions that name one of the same `locks`, such as a space. With none, or with
        `everything`, it excludes all others. Those with the same first lock run in the order in which they ask.
        """
        return Tx(locks, everything or not locks or self.driver.has_one_writer, self._enqueue, self.now)

    async def write_alone(self, sql: str, /, *, urgent: bool = False, **params: Any) -> Sequence[Row]:
        """Commit one statement that needs no lock but its rows'. An `urgent` one waits behind no other write."""
        if not self.driver.has_one_writer:
            return await self.driver.write_alone(sql, params | {"now": self.now()}, urgent)
        async with Tx((), True, lambda tx: self._enqueue(tx, first=urgent), self.now) as tx:
            return await tx.run(sql, **params)

    def _enqueue(self, tx: Tx, *, first: bool = False) -> None:
        name = "" if self.driver.has_one_writer or not tx.locks else tx.locks[0]
        if name not in self._waiting:
            self._waiting[name] = deque()
            self._writers.add(writer := asyncio.create_task(self._work_through(name)))
            writer.add_done_callback(self._writers.discard)
        self._waiting[name].insert(0 if first else len(self._waiting[name]), tx)

    async def _work_through(self, name: str) -> None:
        line = self._waiting[name]
        try:
            while line:
                try:
                    writer = await self.driver.begin(line[0].locks, line[0].locks_everything)
                except Exception as error:
                    self._fail([tx.turn for tx in line], error)
                    line.clear()
                else:
                    await self._commit_next(line, writer)
        finally:
            del self._waiting[name]

    async def _commit_next(self, line: deque[Tx], writer: Writer) -> None:
        group: list[Tx] = []
        try:
            if self.driver.has_one_writer:
                await _run_group(line, writer, group)
            elif await _run(tx := line.popleft(), writer):
                group.append(tx)
            if not group:
                return await writer.roll_back()
            topics = {topic for tx in group for topic in tx.topics}
            await writer.commit(topics)
        except Exception as error:
            await writer.roll_back()
            return self._fail([tx.committed for tx in group], error)
        self.signals.fire(topics)
        for tx in group:
            if not tx.committed.done():
                tx.committed.set_result(None)
        return None

    def _fail(self, futures: Sequence[asyncio.Future[Any]], error: Exception) -> None:
        self.driver.troubled_at = time.monotonic()
        for future in futures:
            if not future.done():
                future.set_exception(StoreError(str(error)))

    async def watch(self) -> None:
        await self.driver.watch(self.signals.fire)

    async def close(self) -> None:
        if writers := set(self._writers):
            await asyncio.wait(writers, timeout=2)
            for writer in writers:
                writer.cancel()
            await asyncio.wait(writers)
        await self.driver.close()


async def _run(tx: Tx, writer: Writer) -> bool:
    """Let the transaction's block run. False if it is to be undone."""
    if not tx.turn.done():
        tx.turn.set_result(writer)
    return await tx.kept


async def _run_group(line: deque[Tx], writer: Writer, group: list[Tx]) -> None:
    """Those that wait share a commit. Each has a savepoint, so that it can fail alone."""
    while line and len(group) < MAX_GROUP:
        # Its own name, so that if setting it fails, undoing fails too and does not undo the one before.
        savepoint = f"turn_{len(group)}"
        await writer.write(f"SAVEPOINT {savepoint}", {})
        if await _run(tx := line.popleft(), writer):
            group.append(tx)
        else:
            await writer.undo_to(savepoint)
