"""A node that freezes while its transactions wait for one row."""

import signal

import asyncpg
import pytest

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
