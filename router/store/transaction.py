"""One transaction: its writes, its locks, and whom it wakes."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import Any, NoReturn, Self

from router.store.driver import Params, Row, Writer
from router.store.reader import Reader

VALUES_A_STATEMENT = 1000
_open: set[asyncio.Task[Any] | None] = set()
"""The coroutines that are inside a transaction."""


@lru_cache(maxsize=512)
def _insert(table: str, *columns: str) -> str:
    return f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})"


async def _refuse(sql: str, params: Params) -> NoReturn:
    raise RuntimeError("this transaction is not open, so the statement would land in another's")


class Tx(Reader):
    """Others wait for its locks, on every node, so await only its own statements inside it."""

    run = Reader.all
    writer: Writer

    def __init__(
        self, locks: Sequence[str], everything: bool, enqueue: Callable[["Tx"], None], clock: Callable[[], float]
    ) -> None:
        super().__init__(_refuse, clock)
        self.locks, self.locks_everything, self._enqueue = tuple(locks), everything, enqueue
        self.topics: set[str] = set()
        self._last: dict[tuple[str, int], tuple[str, Params]] = {}
        loop = asyncio.get_running_loop()
        self.turn: asyncio.Future[Writer] = loop.create_future()
        self.kept: asyncio.Future[bool] = loop.create_future()
        self.committed: asyncio.Future[None] = loop.create_future()

    async def lock(self, name: str) -> bool:
        """Take a further lock. True if that is new, so that what was read before may be out of date."""
        if self.locks_everything or name in self.locks:
            return False
        await self.writer.lock(name)
        self.locks += (name,)
        return True

    def run_last(self, key: tuple[str, int], sql: str, /, **params: Any) -> None:
        """Write a row that others write too, once for each key, just before the commit.

        Its lock is then brief, and since all take these locks in the order of their keys, they cannot deadlock.
        """
        if self._query is _refuse:
            raise RuntimeError("this transaction is not open")
        self._last[key] = sql, params

    async def insert(self, table: str, /, **columns: Any) -> None:
        await self.run(_insert(table, *columns), **columns)

    async def insert_returning(self, table: str, returning: str, /, **columns: Any) -> Row:
        (row,) = await self.all(f"{_insert(table, *columns)} RETURNING {returning}", **columns)
        return row

    async def insert_many(self, table: str, rows: Sequence[Mapping[str, Any]], ending: str = "") -> list[Row]:
        """The rows have the same columns, and get their ids in order. `ending` may be a `RETURNING` clause."""
        returned: list[Row] = []
        columns = list(rows[0]) if rows else [""]
        for start in range(0, len(rows), size := VALUES_A_STATEMENT // len(columns)):
            batch = rows[start : start + size]
            slots = ", ".join(f"({', '.join(f':{name}_{n}' for name in columns)})" for n in range(len(batch)))
            values = {f"{name}_{n}": row[name] for n, row in enumerate(batch) for name in columns}
            returned += await self.all(f"INSERT INTO {table} ({', '.join(columns)}) VALUES {slots} {ending}", **values)
        return returned

    async def insert_if_new(self, table: str, returning: str = "", /, **columns: Any) -> Any:
        """Adds nothing, and returns None, if a row has the same key."""
        ending = returning and f"RETURNING {returning}"
        return await self.value(f"{_insert(table, *columns)} ON CONFLICT DO NOTHING {ending}", **columns)

    async def upsert(self, table: str, key: str, /, **columns: Any) -> None:
        """If a row has the same `key`, which lists the key's columns, overwrite these columns of it."""
        changes = ", ".join(f"{name} = excluded.{name}" for name in columns if name not in key.split(", "))
        await self.run(f"{_insert(table, *columns)} ON CONFLICT ({key}) DO UPDATE SET {changes}", **columns)

    def notify(self, *topics: str) -> None:
        """Wake whoever waits for these topics, in any process, once the transaction has committed."""
        self.topics.update(topics)

    @asynccontextmanager
    async def undone_on_error(self) -> AsyncIterator[None]:
        locks, last = self.locks, dict(self._last)
        await self.writer.control("SAVEPOINT part")
        try:
            yield
            await self.writer.flush()
        except Exception:
            await self.writer.undo_to("part")
            self.locks, self._last = locks, last  # Rolling back gives up the locks that were taken since.
            raise
        await self.writer.control("RELEASE part")

    async def __aenter__(self) -> Self:
        if asyncio.current_task() in _open:
            raise RuntimeError("transactions do not nest; pass the open one along")
        self._enqueue(self)
        try:
            self.writer = await self.turn
        except BaseException:
            self.kept.set_result(False)
            raise
        _open.add(asyncio.current_task())
        self._query, offset = self.writer.write, self.now() - time.monotonic()
        self.now = lambda: time.monotonic() + offset  # What was checked against the time cannot be undone by a jump.
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        is_whole = False
        try:
            if kind is None:
                for _key, (sql, params) in sorted(self._last.items()):
                    await self.run(sql, **params)
                await self.writer.flush()
                is_whole = True
        finally:
            _open.discard(asyncio.current_task())
            self._query = _refuse
            del self.writer
            if not self.kept.done():
                self.kept.set_result(is_whole)
        if is_whole:
            await self.committed
