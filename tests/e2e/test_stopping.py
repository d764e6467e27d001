"""Stopping and starting, with leases at their real length or longer."""

import asyncio
import signal

from agents.runtime.worker import Worker, _stop_lost
from agents.services import Services
from router.store import leases
from tests.standins.base import until
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores

AN_HOUR = 240


async def at_work(cluster, chat, **changes):
    """A node in the middle of a task, with leases so long that no test could wait one out."""
    cluster.options["lease_scale"] = AN_HOUR
    await cluster.configure(**changes)
    node = cluster.add()
    await cluster.listening()
    chat.mention(ANN, "!task slow work")
    await until(lambda: cluster.model.active)
    await chat.wait_for("#1 slow work")
    return node


@on_both_stores
async def test_sigterm_finishes_running_work_and_keeps_what_arrives_meanwhile(cluster, chat, model, gate):
    node = await at_work(cluster, chat, node={"drain_seconds": 60})
    node.send(signal.SIGTERM)
    await until(lambda: "draining" in node.log.read_text())
    chat.command(BEN, "/task later TOK1")
    await chat.wait_for("#2 later")
    gate.set()
    assert await node.ended() == 0
    assert (len(chat.showing("Finished.")), model.calls) == (1, 1)
    assert await leases.holders(cluster.db) == {}
    cluster.add()
    await chat.wait_for("DONE1")


@on_both_stores
async def test_sigterm_hands_back_what_is_unfinished_and_uses_no_attempt(cluster, chat, gate):
    node = await at_work(cluster, chat)
    standby = await cluster.add().running()
    assert await node.kill(signal.SIGTERM) == 0
    gate.set()
    await chat.wait_for("Finished.")
    assert ((await cluster.task(1)).attempts, await cluster.listener("slack")) == (0, standby)


@on_both_stores
async def test_after_kill_9_a_restart_on_the_same_machine_waits_out_no_lease(cluster, chat, model, gate):
    node = await at_work(cluster, chat)
    chat.dm(BEN, "slow work")
    await until(lambda: model.active == 2)
    await node.kill()
    gate.set()
    node.start()
    await until(lambda: len(chat.showing("Finished.")) == 2)


async def test_a_run_that_is_cancelled_before_it_starts_gives_up_its_place(crew):
    await crew.configure()
    worker = Worker(Services(crew.db, crew.config.access(), crew.config, []), "node")
    async with worker._group:
        worker._launch(worker._tasks, (1, 1), asyncio.sleep(60))
        _stop_lost(worker._tasks, [])
    await until(lambda: not worker._tasks)
