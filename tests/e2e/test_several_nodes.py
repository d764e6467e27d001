"""The same `crewline run` on several machines, with nothing between them but PostgreSQL."""

import shutil
import signal

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN
from tests.support.marks import on_every_platform

GATEWAY, WORKER = {"node": {"worker": False}}, {"node": {"gateway": False}}


@pytest.fixture
def store():
    return "postgres"


@on_every_platform
async def test_a_survivor_takes_over_a_dead_nodes_listener_and_task(cluster, chat, model, gate):
    await cluster.configure()
    first = cluster.add()
    await cluster.listening()
    chat.mention(ANN, "!task slow work")
    await until(lambda: model.active)
    second = await cluster.add().running()
    assert await cluster.listener(chat.name) is first
    await first.kill()
    gate.set()
    chat.mention(BEN, "hello TOK1")
    await chat.wait_for("DONE1")
    await chat.wait_for("Finished.")
    await cluster.quiet()
    assert await cluster.listener(chat.name) is second
    assert ((await cluster.task(1, "completed")).attempts, len(chat.showing("Finished."))) == (1, 1)


async def test_a_node_that_was_frozen_past_its_lease_finishes_nothing_and_works_again(cluster, chat, model, gate):
    await cluster.configure()
    stale = cluster.add()
    await cluster.listening()
    chat.mention(ANN, "!task slow work")
    await until(lambda: model.active)
    await cluster.freeze(stale)
    gate.set()
    second = cluster.add()
    await chat.wait_for("Finished.")
    stale.send(signal.SIGCONT)
    await until(lambda: "another node took over" in stale.log.read_text())
    await second.kill(signal.SIGTERM)
    chat.mention(ANN, "!task more TOK1")
    await chat.wait_for("DONE1")
    await cluster.quiet()
    assert len(chat.showing("Finished.")) == 1


@on_every_platform
async def test_files_cross_between_a_gateway_and_a_worker_that_share_no_disk(cluster, chat, model, tmp_path):
    model.on(
        "shout it",
        Call("read_file", path="inputs/1/note.txt"),
        lambda request: Call("write_file", path="loud.txt", content="PLUM" if "plum" in request.result else "?"),
        Call("attach_file", path="loud.txt"),
        "Here it is.",
    )
    await cluster.configure()
    gateway = cluster.add(**GATEWAY, team={"workspace": str(tmp_path / "gateway")})
    await cluster.listening()
    chat.dm(ANN, "!task shout it", files={"note.txt": b"plum"})
    await chat.wait_for("#1 shout it")
    await until(lambda: cluster.db.all("SELECT 1 FROM files WHERE state = 'ready'"))
    assert ((await cluster.task(1)).state, model.calls) == ("pending", 0)
    cluster.add(**WORKER)
    assert await until(lambda: [shown.files for shown in chat.shown if shown.files]) == [{"loud.txt": b"PLUM"}]
    assert await cluster.listener(chat.name) is gateway
    assert not (tmp_path / "gateway" / "tasks").exists()


@pytest.mark.parametrize("lost", [False, True])
async def test_a_teammate_that_resumes_elsewhere_has_its_folder_or_is_told(cluster, chat, model, gate, lost):
    async def read_it_back(_):
        await gate.wait()
        return Call("read_file", path="a.txt")

    write = Call("write_file", path="a.txt", content="plum")
    model.on("take notes", write, read_it_back, lambda request: f"It reads: {request.result}")
    await cluster.configure()
    cluster.add(**GATEWAY)
    first = cluster.add(**WORKER)
    await cluster.listening()
    chat.dm(ANN, "!task take notes")
    await until(lambda: model.calls == 2)
    await first.kill(signal.SIGTERM)
    if lost:
        shutil.rmtree(cluster.config.team.workspace / "tasks")
    gate.set()
    cluster.add(**WORKER)
    answer = await chat.wait_for("It reads:")
    assert ("plum" in answer.text, bool(model.asked("folder was lost"))) == (not lost, lost)


async def test_the_daily_budget_counts_what_every_node_spends(cluster, chat, model, gate):
    model.usage = {"input_tokens": 1_000_000, "output_tokens": 0}
    prices = {"claude-test": {"input": 1, "output": 1}}
    await cluster.configure(
        model={"name": "claude-test"}, prices=prices, budget={"daily_usd": 1.5}, team={"max_active": 1}
    )
    for _ in range(2):
        await cluster.add().running()
    await cluster.listening()
    for _ in range(2):
        chat.mention(ANN, "!task slow work")
    await until(lambda: model.active == 2)
    assert len(set(await cluster.db.column("SELECT node FROM tasks"))) == 2
    gate.set()
    await until(lambda: len(chat.showing("Finished.")) == 2)
    chat.mention(BEN, "!task more TOK1")
    await chat.wait_for("cap of $1.50")
    assert model.calls == 2


async def test_a_schedule_fires_once_among_three_nodes(cluster, chat, model):
    await cluster.configure(
        schedules={"report": {"when": "0 0 1 1 *", "task": "TOK1", "chat": f"slack:{chat.room(0)}"}}
    )
    for node in [cluster.add() for _ in range(3)]:
        await node.running()
    for tick in (1, 2, 3):
        async with cluster.db.transaction() as tx:
            await tx.run("UPDATE schedules SET next_at = :now")
        await until(lambda tick=tick: len(chat.showing("DONE1")) >= tick)
        await cluster.quiet()
    assert (await cluster.db.column("SELECT outcome FROM ticks"), model.calls) == (["ran"] * 3, 3)


async def test_answers_from_several_nodes_keep_to_one_rate_limit_and_one_order(cluster, chat):
    chat.enforce_limits = True
    await cluster.configure(slack={"sends_per_second": None})
    for node in [cluster.add() for _ in range(3)]:
        await node.running()
    await cluster.listening()
    for number in range(6):
        chat.dm(ANN, f"hello TOK{number}")
    await chat.wait_for("DONE5")
    assert ([shown.text for shown in chat.shown], chat.throttled) == ([f"DONE{number}" for number in range(6)], 0)
