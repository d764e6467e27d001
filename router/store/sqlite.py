"""The SQLite driver.

An indexed statement takes microseconds, far less than a hop to a thread, so statements run on the event loop. What can
take long does not: COMMIT and slow reads run in threads, and a held lock is waited for by sleeping.
"""

import asyncio
import random
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import cache
from pathlib import Path

import orjson

from router.errors import Misconfigured, StoreError
from router.store.driver import PATIENCE, Params, Row

OLDEST_VERSION = (3, 35)  # The first with RETURNING.
WATCH_SECONDS = 0.02
LIST = re.compile(r"\b(IN |EACH ):(\w+)")
PASSING_FAULTS = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_READONLY,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_NOMEM,
}


class Locked(StoreError):
    pass


@cache
def _translate(sql: str) -> tuple[str, list[str]]:
    def as_rows(match: re.Match[str]) -> str:
        return f"{match[1].removeprefix('EACH ')}(SELECT value FROM json_each(:{match[2]}))"

    return LIST.sub(as_rows, sql), [name for _, name in LIST.findall(sql)]


def _query(connection: sqlite3.Connection, sql: str, params: Params) -> Sequence[Row]:
    text, lists = _translate(sql)
    if lists:
        params = {**params, **{name: orjson.dumps(list(params[name])).decode() for name in lists}}
    try:
        return connection.execute(text, params).fetchall()
    except sqlite3.OperationalError as error:
        code = error.sqlite_errorcode & 0xFF
        if code not in PASSING_FAULTS:
            raise
        raise (Locked if code == sqlite3.SQLITE_BUSY else StoreError)(f"SQLite: {error}") from error


class Sqlite:
    words: Mapping[str, str] = {
        "id": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "blob": "BLOB",
        "define_refusal": "SELECT 1",
        "refuse": "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END",
    }
    tables_query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
    skew, started_at = 0.0, float("-inf")

    def __init__(self, path: Path) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise Misconfigured(f"This Python has SQLite {sqlite3.sqlite_version}; crewline needs 3.35 or later.")
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():
                path.touch(mode=0o600)
            self._reader, self._writer = self._connect(timeout=1), self._connect(timeout=0)
        except (OSError, sqlite3.DatabaseError) as error:
            raise Misconfigured(f"[store] url: cannot open {path} as a database: {error}.") from None
        self._committer = ThreadPoolExecutor(1, "commit")
        self._in_wal_mode = False
        self._changes = 0

    def _connect(self, timeout: float) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path, timeout=PATIENCE, isolation_level=None, check_same_thread=False, cached_statements=512
        )
        connection.row_factory = sqlite3.Row
        connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;"
            f"PRAGMA journal_size_limit = {64 << 20}; PRAGMA busy_timeout = {timeout * 1000:.0f};"
        )
        return connection

    async def begin(self) -> None:
        started = time.monotonic()
        while True:
            try:
                if not self._in_wal_mode:  # Left until now so that a database we refuse stays untouched.
                    await self.control("PRAGMA journal_mode = WAL")
                    self._in_wal_mode = True
                await self.control("BEGIN IMMEDIATE")
                break
            except Locked:
                waited = time.monotonic() - started
                if waited > PATIENCE:
                    raise
                await asyncio.sleep(random.uniform(0.001, 0.004 if waited < 1 else 0.05))
        self._changes = self._writer.total_changes

    async def control(self, *statements: str) -> None:
        for statement in statements:
            _query(self._writer, statement, {})

    async def write(self, sql: str, params: Params) -> Sequence[Row]:
        self._still_open()
        return _query(self._writer, sql, params)

    async def skip_ids(self, table: str, count: int) -> None:
        given = {"table": table, "count": count}
        if not await self.write("UPDATE sqlite_sequence SET seq = seq + :count WHERE name = :table RETURNING 1", given):
            await self.write("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :count)", given)

    async def commit(self, topics: Collection[str]) -> None:
        self._still_open()
        if self._writer.total_changes == self._changes:
            await self.control("COMMIT")
        else:
            await asyncio.get_running_loop().run_in_executor(self._committer, _query, self._writer, "COMMIT", {})

    def _still_open(self) -> None:
        # A full disk ends the whole transaction, after which each statement would commit by itself.
        if not self._writer.in_transaction:
            raise StoreError("SQLite rolled the transaction back")

    async def abandon(self) -> None:
        with suppress(sqlite3.Error):
            self._writer.rollback()

    async def read(self, sql: str, params: Params) -> Sequence[Row]:
        return _query(self._reader, sql, params)

    async def read_slowly(self, sql: str, params: Params) -> Sequence[Row]:
        def read() -> Sequence[Row]:
            with closing(self._connect(timeout=PATIENCE)) as connection:
                return _query(connection, sql, params)

        return await asyncio.to_thread(read)

    async def watch(self, changed: Callable[[Collection[str] | None], None]) -> None:
        seen = None
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            # On the writer's connection, this number moves only with other processes' commits.
            if not self._writer.in_transaction:
                with suppress(StoreError):
                    if seen != (seen := _query(self._writer, "PRAGMA data_version", {})[0][0]):
                        changed(None)

    async def close(self) -> None:
        self._committer.shutdown()
        self._reader.close()
        self._writer.close()
