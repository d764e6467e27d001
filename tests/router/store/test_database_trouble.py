"""A locked database, a full disk and a restart of PostgreSQL."""

import asyncio
import resource
import signal
import sqlite3
import sys
from contextlib import closing

import pytest

from bot.platforms.slack import connection
from router.store import sqlite
from tests.standins.base import until
from tests.support.crew import ANN, BEN
from tests.support.marks import on_every_platform

on_postgres = pytest.mark.parametrize("store", ["postgres"])


def confirmed(chat, count):
    """Whether the platform has been told that it need not offer some of the last `count` messages again."""
    if chat.name == "discord":
        return any(interaction.response for interaction in chat.interactions.values())
    return chat.unacknowledged() < count


@on_every_platform
@pytest.mark.parametrize("patience", [15, 0.2], ids=["waited for", "given up on and tried again"])
async def test_under_another_process_lock_sockets_live_nothing_is_confirmed_and_all_is_answered(
    crew, chat, tmp_path, monkeypatch, patience
):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", patience)
    monkeypatch.setattr(connection, "PING_SECONDS", 0.5)
    if chat.name == "discord":
        chat.gateway.heartbeat_seconds = 1
    await crew.start()
    chat.dm(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    with closing(sqlite3.connect(tmp_path / "crewline.db", check_same_thread=False)) as other:
        await asyncio.to_thread(other.execute, "BEGIN IMMEDIATE")
        chat.dm(ANN, "hello TOK2")
        chat.dm(BEN, "hello TOK3")
        if chat.name == "discord":
            chat.command(BEN, "/whoami")
        if chat.name == "telegram":
            await asyncio.sleep(1)  # It has no keep-alive to wait for.
        else:
            signs_of_life = (lambda: chat.pings) if chat.name == "slack" else (lambda: chat.gateway.heartbeats)
            enough = signs_of_life() + 3
            await until(lambda: signs_of_life() >= enough)
        assert not confirmed(chat, 2)
        assert len(chat.shown) == 1
    await chat.wait_for("DONE2")
    await chat.wait_for("DONE3")
    await crew.quiet()
    assert len(chat.showing("DONE")) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can limit another process")
@on_every_platform
async def test_a_full_disk_stops_acknowledgements_and_the_node_recovers_by_itself(cluster, chat, model, gate):
    await cluster.configure()
    node = cluster.add()
    await cluster.listening()
    chat.mention(ANN, "!task slow work")
    await until(lambda: model.active)
    await chat.wait_for("#1 slow work")
    await until(lambda: not chat.unacknowledged())
    # From here on, no write to any file works: not to the database, and not to the log.
    limits = resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))
    gate.set()
    chat.command(BEN, "/task more TOK1") if chat.name == "discord" else chat.dm(BEN, "hello TOK1")
    await until(lambda: not model.active)
    await asyncio.sleep(1.5)  # Nothing shows that it keeps trying, so it is given the time for a few tries.
    assert node.alive
    assert not confirmed(chat, 1)
    assert not chat.showing("Finished.")
    resource.prlimit(node.process.pid, resource.RLIMIT_FSIZE, limits)
    await chat.wait_for("DONE1")
    await chat.wait_for("Finished.")
    await cluster.quiet()
    assert (len(chat.showing("Finished.")), len(chat.showing("DONE1")), (await cluster.task(1)).attempts) == (1, 1, 0)


@on_postgres
@pytest.mark.parametrize("other_node", ["was there", "starts afterwards"])
async def test_a_lease_that_lapses_in_a_database_restart_uses_no_attempt(
    cluster, chat, model, gate, server, other_node
):
    cluster.options["lease_scale"] = 5
    await cluster.configure()
    holder = cluster.add()
    await cluster.listening()
    chat.mention(ANN, "!task slow work")
    await until(lambda: model.active)
    await chat.wait_for("#1 slow work")
    others = [await cluster.add().running()] if other_node == "was there" else []
    # Frozen throughout, so that no node can tell from its own calls that the database was away.
    for node in (holder, *others):
        await cluster.freeze(node)
    await cluster.operator('/task at:"tomorrow 9am" later TOK1')
    async with cluster.db.transaction() as tx:
        await tx.run("UPDATE tasks SET lease_until = :now WHERE id = 1")
        await tx.run("UPDATE tasks SET due_at = :now WHERE id = 2")
    await asyncio.to_thread(server.stop)
    await asyncio.to_thread(server.start)
    others[0].send(signal.SIGCONT) if others else cluster.add()
    # The heartbeat that starts this task has looked for lapsed leases first.
    await until(lambda: model.asked("TOK1"))
    holder.send(signal.SIGCONT)
    gate.set()
    await chat.wait_for("Finished.")
    assert ((await cluster.task(1)).attempts, len(model.asked("slow work"))) == (0, 1)


@pytest.mark.parametrize("store", ["postgres"])
async def test_a_node_that_starts_while_the_database_is_away_waits_for_it(real, chat, server):
    await real.configure()
    await asyncio.to_thread(server.stop)
    try:
        await real.start(wait=False)
        await until(lambda: "Waiting for the database" in real.log)
    finally:
        await asyncio.to_thread(server.start)
    await real.listening()
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
