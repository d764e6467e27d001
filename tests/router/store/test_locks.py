"""Who waits for whom on PostgreSQL."""

import asyncio
from contextlib import suppress

import asyncpg
import pytest

from router.failures import StoreError
from router.store import key_values, leases
from router.store.new_rows import NewRows
from router.store.opening import open_database
from tests.standins.base import until

WAITING = "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


@pytest.fixture
def store():
    return "postgres"


@pytest.fixture
async def other(db, store_url):
    yield (node := await open_database(store_url))
    await node.close()


async def put(db, key, *locks, **options):
    async with db.transaction(*locks, **options) as tx:
        await key_values.put(tx, key, "1")


async def held_up(db, work):
    """Start `work`, and see it wait for a lock."""
    waiting = asyncio.create_task(work)
    await until(lambda: db.value(WAITING))
    return waiting


async def test_spaces_commit_side_by_side_on_one_node_and_on_two(db, other):
    async with db.transaction("ops"):
        await asyncio.gather(put(db, "a", "sales"), put(other, "b", "web"))
        assert await db.value("SELECT count(*) FROM facts") == 2


@pytest.mark.parametrize(("first", "second"), [(["ops"], ["ops"]), (["ops"], []), ([], ["ops"]), (["a", "b"], ["b"])])
async def test_a_shared_name_or_none_excludes(db, other, first, second):
    async with db.transaction(*first):
        waiting = await held_up(db, put(other, "a", *second))
        assert not waiting.done()
    await waiting


async def test_one_space_keeps_its_order_even_where_some_exclude_everything(db):
    async def add(n):
        async with db.transaction("ops", everything=n % 3 == 0) as tx:
            await tx.insert("notes", space="ops", author="", text=str(n))

    await asyncio.gather(*map(add, range(30)))
    assert await db.column("SELECT text FROM notes ORDER BY id") == list(map(str, range(30)))


async def test_a_lock_that_was_undone_is_taken_again(db, other):
    async with db.transaction("ops") as tx:
        with suppress(KeyError):
            async with tx.undone_on_error():
                await tx.lock("web")
                raise KeyError
        assert (await tx.lock("web"), await tx.lock("web")) == (True, False)
        waiting = await held_up(db, put(other, "a", "web"))
    await waiting


async def test_a_deadlock_undoes_one_transaction_as_a_fault_to_retry(db):
    both = asyncio.Barrier(2)

    async def cross(mine, theirs):
        async with db.transaction(mine) as tx:
            await key_values.put(tx, mine, "1")
            await both.wait()
            await tx.lock(theirs)

    outcomes = await asyncio.gather(cross("a", "b"), cross("b", "a"), return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {StoreError, type(None)}
    assert await db.value("SELECT count(*) FROM facts") == 1


async def test_a_transaction_that_caught_an_error_is_not_taken_for_committed(db):
    with pytest.raises(StoreError):
        async with db.transaction("ops") as tx:
            await key_values.put(tx, "a", "1")
            with suppress(asyncpg.UniqueViolationError):
                await tx.insert_returning("facts", "key", key="a", value="2")


async def test_a_lease_is_renewed_while_everything_is_locked(db, monkeypatch):
    monkeypatch.setattr(leases, "RENEWALS", 500)
    holding = asyncio.create_task(leases.hold(db, "job", "node", lambda _: asyncio.sleep(0)))
    await until(lambda: leases.holders(db))
    async with db.transaction() as tx:
        crowd = asyncio.gather(*(put(db, f"k{n}", f"space {n}") for n in range(40)))
        before = await tx.value("SELECT expires_at FROM leases")
        await until(lambda: tx.value("SELECT expires_at > :before FROM leases", before=before + 0.1))
    await crowd
    holding.cancel()


async def test_a_row_that_commits_after_a_later_one_is_read_once(db):
    async def note(space):
        async with db.transaction(space) as tx:
            await tx.insert("notes", space=space, author="", text="")

    async def spaces():
        return [row["space"] for row in await new.read(db)]

    new = NewRows("notes", 0)
    async with db.transaction("slow") as tx:
        await tx.insert("notes", space="slow", author="", text="")
        await asyncio.create_task(note("quick"))
        assert await spaces() == ["quick"]
    await note("slow")
    assert (await spaces(), await spaces()) == (["slow", "slow"], [])


async def test_a_server_with_few_connections_slows_a_burst_but_fails_none_of_it(db, store_url):
    name = store_url.rpartition("/")[2]
    async with db.transaction() as tx:
        await tx.writer.control(
            f"CREATE ROLE few_{name} LOGIN CONNECTION LIMIT 3",
            f"GRANT ALL ON ALL TABLES IN SCHEMA public TO few_{name}",
        )
    small = await open_database(store_url.replace("crewline@", f"few_{name}@"))
    await asyncio.gather(*(put(small, f"k{n}", f"space {n}") for n in range(60)))
    assert await small.value("SELECT count(*) FROM facts") == 60
    await small.close()


async def test_the_connections_of_a_burst_are_closed_once_it_is_over(db, monkeypatch):
    await asyncio.gather(*(put(db, f"k{n}", f"space {n}") for n in range(40)))
    count = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    assert await db.value(count) > 4
    monkeypatch.setattr("router.store.postgres_pool.IDLE_SECONDS", 0.01)

    async def few_are_left():
        await put(db, "quiet", "ops")
        return await db.value(count) == 2

    await until(few_are_left)
