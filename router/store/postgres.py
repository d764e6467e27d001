"""The PostgreSQL driver.

A transaction holds advisory locks: one for each name that it gives, such as its space, and a share of one that stands
for everything. The few transactions that must exclude all others take that one whole.
"""

import asyncio
import contextlib
import hashlib
import time
import uuid
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, TypeVar

import asyncpg

from router.failures import Backoff, Misconfigured, StoreError
from router.store import postgres_sql, postgres_url
from router.store.driver import SLOW_BEGIN_SECONDS, WAIT_SECONDS, Params, Row, Statement, can_be_held_back
from router.store.postgres_pool import Pool

T = TypeVar("T")
EVERYTHING = 0x637265776C696E65
WRITERS, READERS = 16, 6
"""The most connections of each kind. A node has two more: one for its leases, and one that listens."""
CHANNEL = "crewline"
COMMAND_SECONDS = 60
# A node that freezes while it holds locks is cut off by the server. Its other transactions stop waiting before that,
# or else each would get those locks in turn.
BEGIN = """
    BEGIN ISOLATION LEVEL READ COMMITTED;
    SET LOCAL idle_in_transaction_session_timeout = '3s'; SET LOCAL lock_timeout = '2500ms'
"""
# The server does not count a connection as idle between preparing a statement and running it, so whoever waits for the
# lock cuts off one that froze there. A restore's COPY looks alike. `pg_locks` has a lock's number in two halves.
CUT_OFF_FROZEN = f"""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN pg_locks USING (pid)
    WHERE datname = current_database() AND usename = current_user
        AND locktype = 'advisory' AND classid = {EVERYTHING >> 32} AND objid = {EVERYTHING & 0xFFFFFFFF} AND granted
        AND state = 'active' AND wait_event = 'ClientRead' AND query_start < clock_timestamp() - interval '3s'
        AND query NOT LIKE 'COPY %'
"""
CLOCK = """
    SELECT CAST(extract(epoch FROM clock_timestamp()) AS double precision),
        CAST(extract(epoch FROM pg_postmaster_start_time()) AS double precision)
"""
POLL_SECONDS = 2.0
CLOCK_CHECK_SECONDS = 1.0
RECONNECT = Backoff(0.1, 0.5)
TEMPORARY_FAULTS = (
    OSError,
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.InvalidTransactionStateError,
    asyncpg.TransactionRollbackError,  # Such as a deadlock.
    asyncpg.LockNotAvailableError,
    asyncpg.PostgresSystemError,
    asyncpg.InternalClientError,
    asyncpg.InterfaceError,
)


def _lock(name: str) -> str:
    number = int.from_bytes(hashlib.sha256(name.encode(errors="replace")).digest()[:7])
    return f"SELECT pg_advisory_xact_lock({number})"


async def _guarded(call: Awaitable[T]) -> T:
    try:
        return await call
    except TEMPORARY_FAULTS as error:
        raise StoreError(f"PostgreSQL: {error or type(error).__name__}") from error
    except (asyncpg.InsufficientPrivilegeError, asyncpg.InvalidSchemaNameError) as error:
        fix = "Make its user the owner of the database and of crewline's tables"
        raise Misconfigured(f"[store] url: PostgreSQL refused: {error.args[0]}. {fix}.") from None


async def _query(connection: asyncpg.Connection, *statements: Statement, locks_rows: bool) -> Sequence[Row]:
    text, values = postgres_sql.as_one(statements, locks_rows=locks_rows)
    return await _guarded(connection.fetch(text, *values))


async def _query_alone(pool: Pool, sql: str, params: Params) -> Sequence[Row]:
    connection = await _guarded(pool.take())
    try:
        return await _query(connection, Statement(sql, params), locks_rows=False)
    except StoreError:
        connection.terminate()
        raise
    finally:
        pool.give_back(connection)


class PostgresWriter:
    def __init__(self, pool: Pool, connection: asyncpg.Connection, node: str) -> None:
        self._pool, self.connection, self._node = pool, connection, node
        self._held_back: list[Statement] = []

    async def control(self, *statements: str) -> None:
        await self.flush()
        await _guarded(self.connection.execute("; ".join(statements)))

    async def write(self, sql: str, params: Params) -> Sequence[Row]:
        if not postgres_sql.can_follow(sql, self._held_back):
            await self.flush()
        self._held_back.append(Statement(sql, params))
        return [] if can_be_held_back(sql) else await self.flush()

    async def flush(self) -> Sequence[Row]:
        statements, self._held_back = self._held_back, []
        return await _query(self.connection, *statements, locks_rows=True) if statements else []

    async def undo_to(self, savepoint: str) -> None:
        self._held_back.clear()
        await self.control(f"ROLLBACK TO {savepoint}", f"RELEASE {savepoint}")

    async def lock(self, name: str) -> None:
        await self.control(_lock(name))

    async def skip_ids(self, table: str, count: int) -> None:
        sql = "SELECT setval(name, nextval(name) + :count) FROM pg_get_serial_sequence(:table, 'id') AS name"
        await self.write(sql, {"table": table, "count": count})

    async def commit(self, topics: Collection[str]) -> None:
        notice = [f"NOTIFY {CHANNEL}, '{self._node} {' '.join(topics)}'"] if topics else []
        # After an error that the caller caught, PostgreSQL answers a commit by rolling back.
        if await _guarded(self.connection.execute("; ".join([*notice, "COMMIT"]))) != "COMMIT":
            raise StoreError("PostgreSQL rolled the transaction back")
        self._pool.give_back(self.connection)

    async def roll_back(self) -> None:
        try:
            await self.connection.execute("ROLLBACK", timeout=1)
        except (asyncpg.PostgresError, *TEMPORARY_FAULTS):
            self.connection.terminate()
        self._pool.give_back(self.connection)


class Postgres:
    words: Mapping[str, str] = {
        "id": "BIGINT GENERATED BY DEFAULT AS IDENTITY PRIMARY KEY",
        "blob": "BYTEA",
        "define_refusal": "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN RAISE EXCEPTION ''the audit log is append-only''; END'",
        "refuse": "EXECUTE FUNCTION refuse_change()",
    }
    tables_query = "SELECT tablename AS name FROM pg_tables WHERE schemaname = current_schema()"

    has_one_writer = False

    def __init__(self, options: dict[str, Any]) -> None:
        self._options, connect = options, partial(asyncpg.connect, **options)
        self._writers, self._readers, self._urgent = Pool(connect, WRITERS), Pool(connect, READERS), Pool(connect, 1)
        self.pooled = postgres_url.through_a_pooler(options)
        self.skew = self.started_at = 0.0
        self.troubled_at = self._clock_checked = float("-inf")
        self._name = uuid.uuid4().hex

    @classmethod
    async def connect(cls, url: str) -> Self:
        try:
            first, options = await postgres_url.connect(url, command_timeout=COMMAND_SECONDS)
        except TEMPORARY_FAULTS as error:
            raise StoreError(f"cannot reach the PostgreSQL server in [store] url: {error or 'timed out'}") from None
        driver = cls(options)
        driver._writers.add(first)
        await driver._check_clock(first)
        return driver

    async def _check_clock(self, connection: asyncpg.Connection) -> None:
        asked, is_first = time.time(), self._clock_checked < 0
        self._clock_checked = time.monotonic()
        ((theirs, started),) = await _guarded(connection.fetch(CLOCK))
        round_trip = time.time() - asked
        self.started_at = time.monotonic() - (theirs - started)
        if round_trip < 0.5 or is_first:  # A slow answer says little about when it was given.
            self.skew = theirs - asked - round_trip / 2

    async def begin(self, locks: Sequence[str], everything: bool) -> PostgresWriter:
        share = f"SELECT pg_advisory_xact_lock{'' if everything else '_shared'}({EVERYTHING})"
        started, tries = time.monotonic(), 0
        while True:
            try:
                return await self._begin(BEGIN, share, *map(_lock, () if everything else locks))
            except StoreError as error:
                if time.monotonic() - started > SLOW_BEGIN_SECONDS:
                    self.troubled_at = time.monotonic()
                if time.monotonic() - started > WAIT_SECONDS:
                    raise
                if isinstance(error.__cause__, asyncpg.LockNotAvailableError):
                    with contextlib.suppress(StoreError):
                        await self.read(CUT_OFF_FROZEN, {})
                await asyncio.sleep(RECONNECT.delay(tries := tries + 1))

    async def _begin(self, *statements: str) -> PostgresWriter:
        writer = PostgresWriter(self._writers, await _guarded(self._writers.take()), self._name)
        try:
            if time.monotonic() - self._clock_checked > CLOCK_CHECK_SECONDS:
                await self._check_clock(writer.connection)
            await writer.control(*statements)
        except BaseException:
            writer.connection.terminate()
            self._writers.give_back(writer.connection)
            raise
        return writer

    async def write_alone(self, sql: str, params: Params, urgent: bool) -> Sequence[Row]:
        asked = time.monotonic()
        try:
            rows = await _query_alone(self._urgent if urgent else self._writers, sql, params)
        except StoreError:
            self.troubled_at = time.monotonic()
            raise
        if urgent and time.monotonic() - asked > SLOW_BEGIN_SECONDS:  # Other nodes' leases may be late too.
            self.troubled_at = time.monotonic()
        return rows

    async def read(self, sql: str, params: Params) -> Sequence[Row]:
        return await _query_alone(self._readers, sql, params)

    read_slowly = read

    async def watch(self, changed: Callable[[Collection[str] | None], None]) -> None:
        def heard(_connection: object, _pid: int, _channel: str, payload: object) -> None:
            name, *topics = str(payload).split()
            if name != self._name:
                changed(topics)

        with suppress(asyncpg.PostgresError, *TEMPORARY_FAULTS):  # Before a burst can use up the server's connections.
            self._urgent.give_back(await self._urgent.take())
        while self.pooled:
            await asyncio.sleep(POLL_SECONDS)
            changed(None)
        while True:
            with suppress(asyncpg.PostgresError, *TEMPORARY_FAULTS):
                listener = await asyncpg.connect(**self._options)
                try:
                    await listener.add_listener(CHANNEL, heard)
                    changed(None)
                    while True:
                        await asyncio.sleep(POLL_SECONDS)
                        await listener.execute("SELECT 1", timeout=10)
                finally:
                    listener.terminate()
            await asyncio.sleep(RECONNECT.longest)

    async def close(self) -> None:
        for pool in (self._writers, self._readers, self._urgent):
            pool.close()
