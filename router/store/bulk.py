"""Whole tables in and out of either database, as streams, within one transaction on a connection of its own."""

import sqlite3
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from pathlib import Path
from typing import Any, Protocol

import aiosqlite
import asyncpg

from router.failures import StoreError
from router.store import postgres_url
from router.store.driver import WAIT_SECONDS
from router.store.opening import sqlite_path
from router.store.postgres import EVERYTHING, TEMPORARY_FAULTS, Postgres
from router.store.sqlite import Sqlite

Rows = AsyncIterator[tuple[Any, ...]]


class Tables(Protocol):
    words: Mapping[str, str]
    tables_query: str

    async def all(self, sql: str) -> Sequence[Any]: ...
    async def columns(self, table: str) -> list[str]: ...
    def read(self, table: str, columns: list[str]) -> Rows: ...
    async def write(self, table: str, columns: list[str], rows: Rows) -> None: ...

    async def last_ids(self) -> dict[str, int]:
        """The highest id that each table has given out, even if that row is gone."""

    async def set_last_id(self, table: str, last: int) -> None: ...


def opened(url: str, *, write: bool = False) -> AbstractAsyncContextManager[Tables]:
    """A reader sees one moment and holds up no writer. A writer commits if its block ends without an error."""
    path = sqlite_path(url)
    return _sqlite(path, write) if path else _postgres(url, write)


class SqliteTables:
    words, tables_query = Sqlite.words, Sqlite.tables_query

    def __init__(self, connection: aiosqlite.Connection) -> None:
        self._connection = connection

    async def all(self, sql: str) -> Sequence[Any]:
        return list(await self._connection.execute_fetchall(sql))

    async def columns(self, table: str) -> list[str]:
        return [row["name"] for row in await self.all(f"SELECT name FROM pragma_table_info('{table}')")]

    async def read(self, table: str, columns: list[str]) -> Rows:
        async with self._connection.execute(f"SELECT {', '.join(columns)} FROM {table}") as cursor:
            while rows := await cursor.fetchmany(_batch(table)):
                for row in rows:
                    yield tuple(row)

    async def write(self, table: str, columns: list[str], rows: Rows) -> None:
        sql, batch = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})", []
        async for row in rows:
            batch.append(row)
            if len(batch) == _batch(table):
                await self._connection.executemany(sql, batch)
                batch.clear()
        await self._connection.executemany(sql, batch)

    async def last_ids(self) -> dict[str, int]:
        return {row["name"]: row["seq"] for row in await self.all("SELECT name, seq FROM sqlite_sequence")}

    async def set_last_id(self, table: str, last: int) -> None:
        await self._connection.execute("DELETE FROM sqlite_sequence WHERE name = ?", [table])
        await self._connection.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", [table, last])


def _batch(table: str) -> int:
    """One row of some tables can be megabytes long."""
    return {"files": 2, "saved_commits": 2, "steps": 20}.get(table, 200)


@asynccontextmanager
async def _sqlite(path: Path, write: bool) -> AsyncIterator[Tables]:
    try:
        if write and not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            path.touch(mode=0o600)
        path.stat()
        uri = f"{path.absolute().as_uri()}?mode={'rw' if write else 'ro'}"
        async with aiosqlite.connect(uri, uri=True, timeout=WAIT_SECONDS, isolation_level=None) as connection:
            connection.row_factory = sqlite3.Row
            await connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield SqliteTables(connection)
            await connection.execute("COMMIT")
    except (OSError, sqlite3.Error) as error:
        raise StoreError(f"{path}: {getattr(error, 'strerror', error)}.") from None


class PostgresTables:
    words, tables_query = Postgres.words, Postgres.tables_query

    def __init__(self, connection: asyncpg.Connection) -> None:
        self._connection = connection

    async def all(self, sql: str) -> Sequence[Any]:
        return await self._connection.fetch(sql)

    async def columns(self, table: str) -> list[str]:
        return [column.name for column in (await self._connection.prepare(f"SELECT * FROM {table}")).get_attributes()]

    async def read(self, table: str, columns: list[str]) -> Rows:
        async for row in self._connection.cursor(f"SELECT {', '.join(columns)} FROM {table}", prefetch=_batch(table)):
            yield tuple(row)

    async def write(self, table: str, columns: list[str], rows: Rows) -> None:
        await self._connection.copy_records_to_table(table, columns=columns, records=rows)

    async def last_ids(self) -> dict[str, int]:
        sql = """
            SELECT table_name, pg_sequence_last_value(pg_get_serial_sequence(table_name, column_name)) AS last
            FROM information_schema.columns WHERE table_schema = current_schema() AND is_identity = 'YES'
        """
        return {row["table_name"]: row["last"] for row in await self.all(sql) if row["last"]}

    async def set_last_id(self, table: str, last: int) -> None:
        await self._connection.execute("SELECT setval(pg_get_serial_sequence($1, 'id'), $2)", table, last)


@asynccontextmanager
async def _postgres(url: str, write: bool) -> AsyncIterator[Tables]:
    try:
        connection, _ = await postgres_url.connect(url)
        try:
            async with connection.transaction(isolation=None if write else "repeatable_read", readonly=not write):
                await connection.execute("DEALLOCATE ALL")  # A pooler's session may hold an earlier run's statements.
                if write:
                    await connection.execute(f"SELECT pg_advisory_xact_lock({EVERYTHING})")
                yield PostgresTables(connection)
        finally:
            connection.terminate()
    except (asyncpg.PostgresError, ValueError, *TEMPORARY_FAULTS) as error:
        raise StoreError(f"PostgreSQL: {str(error) or 'the server did not answer'}.") from None
