"""Backup, restore and move. Each is the same verified copy of one database into an unused one."""

import hashlib
import os
import re
import sqlite3
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from router.failures import Refused, StoreError
from router.store import bulk, key_values, leases
from router.store.bulk import Rows, Tables
from router.store.opening import (
    FORMAT,
    MIGRATIONS,
    MOVED,
    SQLITE,
    check_file_exists,
    open_database,
    search_statements_of,
    sqlite_path,
    statements_of,
)
from router.store.restoring import COPIED_AT

Counts = dict[str, int]
"""The rows copied, by table."""
MADE_BY_STARTING = ("crewline_format", "facts", "leases", "teammates")
"""A database with rows in no other table is unused."""
STOP_IT = "Stop it first. One that was killed counts as running for ten seconds more."


async def back_up(url: str, path: Path) -> Counts:
    """A backup is a private SQLite file, whichever the store. It gets its name only once it is whole."""
    if path.exists():
        raise Refused(f"{path} exists already. Give the backup another name.")
    check_file_exists(url)
    try:
        with tempfile.TemporaryDirectory(prefix=".crewline-", dir=path.parent) as scratch:
            partial = Path(scratch, "backup.db")
            counts = await copy(url, f"{SQLITE}{partial}", copied_at=str(time.time()))
            partial.rename(path)
        folder = os.open(path.parent, os.O_RDONLY)
        os.fsync(folder)
        os.close(folder)
    except OSError as error:
        raise Refused(f"Cannot write {path}: {error.strerror}.") from None
    return counts


async def restore(path: Path, url: str) -> Counts:
    # A backup made by an older version does not say when it was taken, but that was after its last audit entry.
    return await copy(f"{SQLITE}{path}", url, copied_at=f"SELECT coalesce(max(at), {time.time()}) FROM audit")


async def move(url: str, target_url: str) -> Counts:
    if sqlite_path(target_url) or not sqlite_path(url):
        raise Refused("A move goes from SQLite to a postgresql:// address. For any other, back up and restore.")
    db = await open_database(url, create=False)
    try:
        # The write lock is held throughout, so nothing can be stored that the copy would miss.
        async with db.transaction() as tx:
            if await leases.holders(tx):
                raise Refused(f"crewline is running on the database to move. {STOP_IT}")
            counts = await copy(url, target_url)
            await key_values.put(tx, MOVED, "to PostgreSQL")
    finally:
        await db.close()
    return counts


async def copy(source_url: str, target_url: str, copied_at: str = "") -> Counts:
    """All or nothing. The source is only read, and the copy has its format, even an older one.

    `copied_at` is SQL for a time. It marks the copy as a backup: the original may have gone on since.
    """
    async with bulk.opened(source_url) as source:
        if not (version := await format_of(source)):
            raise Refused("The database to copy is empty.")
        async with bulk.opened(target_url, write=True) as target:
            await _make_ready(target, version)
            counts = {table: await _copy_table(source, target, table) for table in await _names(source)}
            for earlier in range(1, version + 1):
                for statement in search_statements_of(earlier, target_url):
                    await target.all(statement)
            # Pruned rows are still referred to, so their ids must not be given out again.
            for table, last in (await source.last_ids()).items():
                if last:
                    await target.set_last_id(table, last)
            await target.all("UPDATE leases SET expires_at = 0")
            await target.all(f"DELETE FROM facts WHERE key = '{MOVED}'")
            if copied_at:
                mark = f"('{COPIED_AT}', CAST(({copied_at}) AS TEXT))"
                await target.all(f"INSERT INTO facts (key, value) VALUES {mark} ON CONFLICT DO NOTHING")
    return counts


async def format_of(tables: Tables) -> int:
    """0 for a database with no tables."""
    if not await tables.all(tables.tables_query):
        return 0
    if "crewline_format" not in await _names(tables):
        raise Refused("That database holds another program's tables.")
    version: int = (await tables.all("SELECT max(version) AS last FROM crewline_format"))[0]["last"]
    if version > FORMAT:
        raise Refused(f"That database has format {version}, and this crewline reads up to {FORMAT}. Upgrade crewline.")
    return version


async def was_moved(tables: Tables) -> bool:
    return bool(await tables.all(f"SELECT 1 FROM facts WHERE key = '{MOVED}'"))


async def _names(tables: Tables) -> list[str]:
    """Only crewline's own tables. Another program may keep its tables in the same database."""
    ours = {name for path in MIGRATIONS for name in re.findall(r"CREATE TABLE (\w+)", path.read_text())}
    return sorted(row["name"] for row in await tables.all(tables.tables_query) if row["name"] in ours)


async def _make_ready(target: Tables, version: int) -> None:
    """Give an unused database the tables of that format, whichever it had."""
    if await format_of(target):
        if await target.all(f"SELECT 1 FROM leases WHERE expires_at > {time.time()}"):
            raise Refused(f"crewline is running on the database to copy into. {STOP_IT}")
        tables = await _names(target)
        if any(
            [await target.all(f"SELECT 1 FROM {table} LIMIT 1") for table in tables if table not in MADE_BY_STARTING]
        ):
            raise Refused("The database to copy into has been used, and is never overwritten. Name a new, empty one.")
        for table in tables:
            await target.all(f"DROP TABLE {table}")
        await target.all("DROP TABLE IF EXISTS search_index")
    for earlier in range(1, version + 1):
        for statement in statements_of(earlier, target.words):
            await target.all(statement)


@dataclass
class _Checksum:
    """Of every value of every row, in any order."""

    rows: int = 0
    total: int = 0

    def add(self, row: tuple[object, ...]) -> None:
        values = [hashlib.sha256(value).digest() if isinstance(value, bytes) else value for value in row]
        self.rows += 1
        self.total += int.from_bytes(hashlib.sha256(repr(values).encode()).digest())


async def _copy_table(source: Tables, target: Tables, table: str) -> int:
    columns, sent, stored = await source.columns(table), _Checksum(), _Checksum()

    async def counted() -> Rows:
        try:
            async for row in source.read(table, columns):
                sent.add(row)
                yield row
        except sqlite3.DatabaseError as error:
            raise StoreError(f"The table {table} of the database to copy cannot be read: {error}.") from None

    await target.write(table, columns, counted())
    async for row in target.read(table, columns):
        stored.add(row)
    if stored != sent:
        raise StoreError(f"The copy of the table {table} differs from the original, so nothing was kept.")
    return sent.rows
