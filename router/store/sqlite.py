"""The SQLite driver. aiosqlite runs each connection's statements in a thread of its own."""

import asyncio
import re
import sqlite3
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import aiosqlite
import orjson

from router.failures import Backoff, Misconfigured, StoreError
from router.store.driver import ROW_LOCK, SLOW_BEGIN_SECONDS, WAIT_SECONDS, Params, Row, Statement, can_be_held_back

OLDEST_VERSION = (3, 35)  # The first with RETURNING.
WATCH_SECONDS = 0.02
SEVERAL = "-- several statements"
MOST_HELD_BACK = 100
LOCK_RETRY = Backoff(0.002, 0.05, growth=1.02)
LIST = re.compile(r"\b(IN |EACH ):(\w+)")
NEWEST_MATCHES = re.compile(r"newest_matches\((:\w+), (:?\w+)\)")
FROM_THE_INDEX = r"(SELECT rowid AS id FROM search_index(\1) ORDER BY rowid DESC LIMIT \2)"
TEMPORARY_FAULTS = {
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


@lru_cache(maxsize=1024)
def _translate(sql: str) -> tuple[str, list[str]]:
    def as_rows(match: re.Match[str]) -> str:
        return f"{match[1].removeprefix('EACH ')}(SELECT value FROM json_each(:{match[2]}))"

    sql = ROW_LOCK.sub("", NEWEST_MATCHES.sub(FROM_THE_INDEX, sql))
    return LIST.sub(as_rows, sql), [name for _, name in LIST.findall(sql)]


def _statement(sql: str, params: Params) -> Statement:
    text, lists = _translate(sql)
    if lists:
        params = {**params, **{name: orjson.dumps(list(params[name])).decode() for name in lists}}
    return Statement(text, params)


class _Connection(sqlite3.Connection):
    """Takes a list of statements in place of parameters, because a trip to the thread costs more than a statement."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        if sql != SEVERAL:
            return super().execute(sql, parameters)
        cursor = self.cursor()
        for statement in parameters:
            cursor.execute(*statement)
        return cursor


async def _query(connection: aiosqlite.Connection, *statements: Statement) -> Sequence[Row]:
    """Stops at the first statement that fails. The last one gives the result."""
    with _translated_errors():
        return list(await connection.execute_fetchall(SEVERAL, statements))


@contextmanager
def _translated_errors() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        code = error.sqlite_errorcode & 0xFF
        if code not in TEMPORARY_FAULTS:
            raise
        raise (Locked if code == sqlite3.SQLITE_BUSY else StoreError)(f"SQLite: {error}") from error


async def _open(path: Path, busy_seconds: float) -> aiosqlite.Connection:
    connection = await aiosqlite.connect(
        path, timeout=WAIT_SECONDS, isolation_level=None, cached_statements=1024, factory=_Connection
    )
    connection.row_factory = sqlite3.Row
    try:
        await connection.executescript(
            "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;"
            f"PRAGMA journal_size_limit = {64 << 20}; PRAGMA busy_timeout = {busy_seconds * 1000:.0f};"
        )
    except BaseException:
        await connection.close()
        raise
    return connection


class Sqlite:
    """It has one transaction at a time, so it is its own `Writer`."""

    words: Mapping[str, str] = {
        "id": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "blob": "BLOB",
        "define_refusal": "SELECT 1",
        "refuse": "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END",
    }
    tables_query = """
        SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'
            AND name NOT LIKE 'search_index%'
    """
    has_one_writer = True
    skew, started_at, troubled_at = 0.0, float("-inf"), float("-inf")

    def __init__(self, path: Path, reader: aiosqlite.Connection, writer: aiosqlite.Connection) -> None:
        self.path, self._reader, self._writer = path, reader, writer
        self._in_wal_mode = self._closed = False
        self._spare: aiosqlite.Connection | None = None
        self._held_back: list[Statement] = []

    @classmethod
    async def connect(cls, path: Path) -> Self:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            raise Misconfigured(f"This Python has SQLite {sqlite3.sqlite_version}; crewline needs 3.35 or later.")
        try:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            if not path.exists():
                path.touch(mode=0o600)
            return cls(path, await _open(path, busy_seconds=1), await _open(path, busy_seconds=0))
        except (OSError, sqlite3.DatabaseError) as error:
            raise Misconfigured(f"[store] url: cannot open {path} as a database: {error}.") from None

    async def begin(self, locks: Sequence[str], everything: bool) -> Self:
        """Polls for the lock, because SQLite's own wait for a lock cannot be cancelled."""
        started, tries = time.monotonic(), 0
        while True:
            try:
                if not self._in_wal_mode:  # Left until now so that a database we refuse stays untouched.
                    await _query(self._writer, Statement("PRAGMA journal_mode = WAL", {}))
                    self._in_wal_mode = True
                await _query(self._writer, Statement("BEGIN IMMEDIATE", {}))
                if time.monotonic() - started > SLOW_BEGIN_SECONDS:
                    self.troubled_at = time.monotonic()
                return self
            except Locked:
                if time.monotonic() - started > WAIT_SECONDS:
                    raise
                await asyncio.sleep(LOCK_RETRY.delay(tries := tries + 1))

    async def control(self, *statements: str) -> None:
        self._held_back += [Statement(statement, {}) for statement in statements]
        await self.flush()

    async def write(self, sql: str, params: Params) -> Sequence[Row]:
        self._held_back.append(_statement(sql, params))
        may_wait = can_be_held_back(sql) or sql.startswith("SAVEPOINT")
        return [] if may_wait and len(self._held_back) < MOST_HELD_BACK else await self.flush()

    async def write_alone(self, sql: str, params: Params, urgent: bool) -> Sequence[Row]:
        raise AssertionError("on SQLite every write takes its turn")

    async def flush(self) -> Sequence[Row]:
        statements, self._held_back = self._held_back, []
        # A full disk ends the whole transaction, after which each statement would commit by itself.
        if not self._writer.in_transaction:
            raise StoreError("SQLite rolled the transaction back")
        return await _query(self._writer, *statements) if statements else []

    async def undo_to(self, savepoint: str) -> None:
        self._held_back = [each for each in self._held_back if each.sql == f"SAVEPOINT {savepoint}"]
        await self.control(f"ROLLBACK TO {savepoint}", f"RELEASE {savepoint}")

    async def lock(self, name: str) -> None:
        """The database's one lock covers it."""

    async def skip_ids(self, table: str, count: int) -> None:
        given = {"table": table, "count": count}
        if not await self.write("UPDATE sqlite_sequence SET seq = seq + :count WHERE name = :table RETURNING 1", given):
            await self.write("INSERT INTO sqlite_sequence (name, seq) VALUES (:table, :count)", given)

    async def commit(self, topics: Collection[str]) -> None:
        await self.control("COMMIT")

    async def roll_back(self) -> None:
        self._held_back.clear()
        with suppress(sqlite3.Error):
            await self._writer.rollback()

    async def read(self, sql: str, params: Params) -> Sequence[Row]:
        return await _query(self._reader, _statement(sql, params))

    async def read_slowly(self, sql: str, params: Params) -> Sequence[Row]:
        """Each read has a connection to itself. One is kept, since opening it costs more than most reads do."""
        spare, self._spare = self._spare, None
        connection = spare or await _open(self.path, WAIT_SECONDS)
        try:
            rows = await _query(connection, _statement(sql, params))
            if not (self._spare or self._closed):
                self._spare = connection
            return rows
        finally:
            if connection is not self._spare:
                await connection.close()

    async def watch(self, changed: Callable[[Collection[str] | None], None]) -> None:
        seen = None
        while True:
            await asyncio.sleep(WATCH_SECONDS)
            # On the writer's connection, this number moves only with other processes' commits.
            if not self._writer.in_transaction:
                with suppress(StoreError):
                    (row,) = await _query(self._writer, Statement("PRAGMA data_version", {}))
                    if seen != (seen := row["data_version"]):
                        changed(None)

    async def close(self) -> None:
        spare, self._spare, self._closed = self._spare, None, True
        if spare:
            await spare.close()
        await self._reader.close()
        await self._writer.close()
