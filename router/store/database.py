"""Reads and transactions. Transactions that wait at the same time share one commit."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import cache
from typing import Any, NoReturn, Self

from router.failures import StoreError
from router.store.driver import Driver, Params, Row
from router.store.signals import Signals

MAX_GROUP = 128
SLOW_BEGIN_SECONDS = 2.0


class Reader:
    """Runs queries, inside a transaction or outside one. `:now` in any query is the database's clock."""

    def __init__(self, query: Callable[[str, Params], Awaitable[Sequence[Row]]], clock: Callable[[], float]) -> None:
        self._query = query
        self.now = clock

    def all(self, sql: str, /, **params: Any) -> Awaitable[Sequence[Row]]:
        params["now"] = self.now()
        return self._query(sql, params)

    async def one(self, sql: str, /, **params: Any) -> Row | None:
        rows = await self.all(sql, **params)
        return rows[0] if rows else None

    async def value(self, sql: str, /, **params: Any) -> Any:
        rows = await self.all(sql, **params)
        return rows[0][0] if rows else None

    async def column(self, sql: str, /, **params: Any) -> list[Any]:
        return [row[0] for row in await self.all(sql, **params)]


@cache
def _insert(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"


async def _refuse(sql: str, params: Params) -> NoReturn:
    raise RuntimeError("this transaction is not open, so the statement would land in another's")


class Tx(Reader):
    """One transaction. It blocks every other writer on every node, so await only its own statements inside it."""

    run = Reader.all

    def __init__(self, database: "Database") -> None:
        super().__init__(_refuse, database.now)
        self._database = database
        self.topics: set[str] = set()
        loop = asyncio.get_running_loop()
        self.turn: asyncio.Future[None] = loop.create_future()
        self.kept: asyncio.Future[bool] = loop.create_future()
        self.committed: asyncio.Future[None] = loop.create_future()

    async def insert(self, table: str, returning: str = "1", /, **columns: Any) -> Row:
        (row,) = await self.all(f"{_insert(table, *columns)} RETURNING {returning}", **columns)
        return row

    async def insert_if_new(self, table: str, returning: str = "1", /, **columns: Any) -> Any:
        """Returns None, and adds nothing, if a row has the same key."""
        return await self.value(f"{_insert(table, *columns)} ON CONFLICT DO NOTHING RETURNING {returning}", **columns)

    async def upsert(self, table: str, key: str, /, **columns: Any) -> None:
        """If a row has the same `key`, which lists the key's columns, overwrite these columns of it."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key.split(", "))
        await self.run(f"{_insert(table, *columns)} ON CONFLICT ({key}) DO UPDATE SET {changes}", **columns)

    def notify(self, topic: str) -> None:
        """Wake whoever waits for this topic, in any process, once the transaction has committed."""
        self.topics.add(topic)

    @asynccontextmanager
    async def undone_on_error(self) -> AsyncIterator[None]:
        control = self._database.driver.control
        await control("SAVEPOINT part")
        try:
            yield
        except Exception:
            await control("ROLLBACK TO part", "RELEASE part")
            raise
        await control("RELEASE part")

    async def __aenter__(self) -> Self:
        self._database.enqueue(self)
        try:
            await self.turn
        except BaseException:
            self.kept.set_result(False)
            raise
        self._database.writing, self._query = asyncio.current_task(), self._database.driver.write
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._database.writing, self._query = None, _refuse
        if not self.kept.done():
            self.kept.set_result(kind is None)
        if kind is None:
            await self.committed


class Database(Reader):
    """Queries made directly on it see committed data. Writes go through `transaction()`."""

    def __init__(self, driver: Driver) -> None:
        super().__init__(driver.read, self._clock)
        self.driver = driver
        self.slow = Reader(driver.read_slowly, self._clock)
        """For queries whose cost grows with the data."""
        self.signals = Signals()
        self.writing: asyncio.Task[Any] | None = None
        self.troubled_at = float("-inf")
        """The last moment, on the monotonic clock, at which writes failed or were held up."""
        self._waiting: deque[Tx] = deque()
        self._writer: asyncio.Task[None] | None = None

    def _clock(self) -> float:
        return time.time() + self.driver.skew

    @property
    def untroubled_seconds(self) -> float:
        """For how long every node has been able to write, as far as this one can tell."""
        return time.monotonic() - max(self.troubled_at, self.driver.started_at)

    def transaction(self) -> Tx:
        """Leaving the block returns only after the commit, or raises `StoreError`."""
        return Tx(self)

    def enqueue(self, tx: Tx) -> None:
        if self.writing is asyncio.current_task():
            raise RuntimeError("transactions do not nest; pass the open one along")
        self._waiting.append(tx)
        if self._writer is None or self._writer.done():
            self._writer = asyncio.create_task(self._write())

    async def _write(self) -> None:
        while self._waiting:
            group: list[Tx] = []
            began = False
            try:
                await self._begin()
                began = True
                await self._run_transactions(group)
                topics = {topic for tx in group for topic in tx.topics}
                await self.driver.commit(topics)
            except Exception as error:
                self.troubled_at = time.monotonic()
                await self.driver.abandon()
                self._fail([tx.committed for tx in group], error)
                if not began:  # Otherwise those that have not had their turn get it in the next group.
                    self._fail([tx.turn for tx in self._waiting], error)
                    self._waiting.clear()
            else:
                self.signals.fire(topics)
                for tx in group:
                    if not tx.committed.done():
                        tx.committed.set_result(None)

    async def _begin(self) -> None:
        started = time.monotonic()
        await self.driver.begin()
        if time.monotonic() - started > SLOW_BEGIN_SECONDS:
            self.troubled_at = time.monotonic()

    async def _run_transactions(self, group: list[Tx]) -> None:
        """Each has a savepoint, so that it can fail alone. The commit releases them all."""
        while self._waiting and len(group) < MAX_GROUP:
            if group:  # `begin` has set the first savepoint.
                await self.driver.control("SAVEPOINT turn")
            tx = self._waiting.popleft()
            if not tx.turn.done():
                tx.turn.set_result(None)
            if await tx.kept:
                group.append(tx)
            else:
                await self.driver.control("ROLLBACK TO turn")

    @staticmethod
    def _fail(futures: list[asyncio.Future[None]], error: Exception) -> None:
        for future in futures:
            if not future.done():
                future.set_exception(StoreError(str(error)))

    async def watch(self) -> None:
        await self.driver.watch(self.signals.fire)

    async def close(self) -> None:
        if self._writer is not None:
            await asyncio.wait([self._writer], timeout=2)
            self._writer.cancel()
            await asyncio.wait([self._writer])
        await self.driver.close()
