"""A short chaos run on each store, and proof that the harness notices what it is there to notice."""

import signal
import sqlite3
from contextlib import closing
from dataclasses import replace

from tests.chaos.history import History
from tests.chaos.run import started
from tests.standins.base import until
from tests.support.marks import on_both_stores


def kinds(violations):
    return {violation.partition(":")[0] for violation in violations}


@on_both_stores
async def test_no_invariant_breaks_under_every_kind_of_fault(tmp_path, store_url, server):
    async with started(tmp_path, store_url, nodes=3 if server else 1, server=server, lease_scale=0.2) as run:
        await run.send(200, kills=6)
        report = await run.check()
    assert report["violations"] == []
    assert report["outcomes"]["answered"] > 150


async def test_without_fencing_a_thawed_node_is_caught_finishing_a_task_again(tmp_path, store_url):
    async with started(tmp_path, store_url, lease_scale=0.2, sabotage="fencing") as run:
        cluster, traffic = run.cluster, run.traffic
        traffic.model_may_answer.clear()
        ask = traffic.ask("task", native=False)
        await until(lambda: cluster.model.active)
        await cluster.freeze(stale := cluster.nodes[0])
        cluster.add()
        traffic.model_may_answer.set()
        await until(lambda: ask.done)
        stale.send(signal.SIGCONT)
        await until(lambda: len(ask.shown[ask.markers[-1]]) > 1)
        report = await run.check()
    assert kinds(report["violations"]) == {"stale write", "ended twice", "repeated"}
    # The harness did not freeze that node itself, so it holds it to be healthy.
    assert [entry.startswith(f"task 1 on {stale.prefix}") for entry in report["healthy_but_declared_dead"]] == [True]


async def test_acknowledging_before_storing_is_caught_as_a_lost_message(tmp_path, store_url):
    async with started(tmp_path, store_url, sabotage="store-before-acknowledge") as run:
        (node,), telegram = run.cluster.nodes, run.cluster.chats[1]
        with closing(sqlite3.connect(tmp_path / "crewline.db", timeout=30)) as other:
            other.execute("BEGIN IMMEDIATE")
            ask = run.traffic.ask("dm", telegram)
            await until(lambda: not telegram.unacknowledged())
            await node.kill()
        node.start()
        later = run.traffic.ask("dm", telegram)
        await until(lambda: later.done)
        assert f"lost: {ask}" in (await run.check(patience=1))["violations"]


async def test_a_doctored_history_breaks_each_of_the_other_invariants(tmp_path, store_url):
    async with started(tmp_path, store_url) as run:
        slack, telegram, _ = run.cluster.chats
        long, short = run.traffic.ask("long", slack), run.traffic.ask("dm", telegram)
        step = run.traffic.ask("runbook", native=False)
        assert (await run.check())["violations"] == []

        async def found():
            return kinds((await History(run.cluster, run.traffic, run.effects).read()).violations())

        slack.shown.reverse()
        assert await found() == {"out of order"}
        run.effects.write_text(run.effects.read_text() + f"ship TOK{step.number}\n")
        assert await found() == {"out of order", "ran twice"}
        telegram.shown.append(replace(short.shown[short.markers[-1]][0], id="copy"))
        assert await found() == {"out of order", "ran twice", "repeated"}
        long.shown[long.markers[0]][0].thread = "elsewhere"
        assert await found() == {"out of order", "ran twice", "repeated", "misplaced"}
