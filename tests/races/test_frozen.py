"""A node that freezes inside its transactions."""

import asyncio
import signal

import asyncpg
import pytest

from router.store.postgres import BEGIN, EVERYTHING
from tests.standins.base import until

WAITING = "SELECT count(*) >= 8 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"


@pytest.mark.parametrize("store", ["postgres"])
async def test_they_do_not_get_it_in_turn_and_each_hold_up_the_others(cluster, chat, store_url):
    await cluster.configure(slack={"allow": [chat.user(person) for person in range(1, 10)]})
    node = cluster.add()
    await cluster.listening()
    chat.dm(1, "TOK1")
    await chat.wait_for("DONE1")
    blocker = await asyncpg.connect(store_url)
    await blocker.execute("BEGIN; SELECT 1 FROM spend FOR UPDATE")
    for person in range(2, 10):
        chat.dm(person, f"TOK{person}")
    await until(lambda: cluster.db.value(WAITING))
    node.send(signal.SIGSTOP)
    await blocker.close()
    async with cluster.db.transaction() as tx:  # It gives up long before eight of them have timed out in turn.
        assert await tx.value("SELECT count(*) FROM ledger") == 1
    node.send(signal.SIGCONT)
    await until(lambda: len(chat.showing("DONE")) == 9)


@pytest.mark.parametrize("store", ["postgres"])
async def test_one_that_freezes_between_preparing_a_statement_and_running_it_is_cut_off_too(db, store_url):
    frozen = await asyncpg.connect(store_url)
    await frozen.execute(f"{BEGIN}; SELECT pg_advisory_xact_lock_shared({EVERYTHING})")
    await frozen.prepare("SELECT count(*) FROM tasks")
    async with db.transaction() as tx:
        assert await tx.value("SELECT count(*) FROM tasks") == 0
    await until(frozen.is_closed)


@pytest.mark.parametrize("store", ["postgres"])
async def test_a_restore_that_sends_its_rows_slowly_is_not_taken_for_one(db, store_url):
    async def rows():
        yield (1,)
        await asyncio.sleep(6.5)

    async def restore():
        await restoring.copy_records_to_table("slow", records=rows())
        await restoring.execute("COMMIT")

    restoring = await asyncpg.connect(store_url)
    await restoring.execute(f"BEGIN; SELECT pg_advisory_xact_lock({EVERYTHING}); CREATE TABLE slow (n int)")
    restored = asyncio.create_task(restore())
    async with db.transaction() as tx:
        assert await tx.value("SELECT count(*) FROM slow") == 1
    await restored
    await restoring.close()
