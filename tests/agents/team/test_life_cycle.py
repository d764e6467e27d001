"""Teammates come, work, rest and stop, and the heartbeat keeps them going."""

import pytest

from agents.runtime.heartbeat import Heartbeat, release_expired
from agents.team.claims import LEASE_SECONDS
from bot.config import loading
from router.failures import Misconfigured
from router.store import leases
from router.store.signals import Signals
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.marks import on_both_stores
from tests.support.scripts import PAIR, Gate, echo, team_shows, who


@pytest.fixture
def beats(monkeypatch):
    """Waits for so many more heartbeats."""
    count, beat = [], Heartbeat.beat

    async def counted(self):
        await beat(self)
        count.append(1)

    def more(number):
        goal = len(count) + number
        return until(lambda: len(count) >= goal)

    monkeypatch.setattr(Heartbeat, "beat", counted)
    return more


@on_both_stores
async def test_a_teammate_works_idles_times_out_and_is_brought_back_by_work(crew, chat, model):
    model.on("first job", gate := Gate())
    await crew.start(teammates={"ada": {"role": "writer"}})
    chat.command(ANN, "/task first job")
    await team_shows(crew, "ada (writer): working on #1")
    gate.open()
    await team_shows(crew, "ada (writer): idle")
    crew.advance(61)
    await team_shows(crew, "ada (writer): shut down")
    chat.command(ANN, "/task second job TOK2")
    await chat.wait_for("DONE2")
    assert "first job" not in model.requests[-1].text


async def test_a_teammate_has_its_own_prompt_model_and_tools(crew, chat, model):
    ada = {"role": "dba", "prompt": "Mind the indexes.", "model": "claude-haiku-4-5", "tools": ["read_file"]}
    await crew.start(teammates={"ada": ada, "bob": {}})
    for name, number in (("ada", 1), ("bob", 2)):
        chat.command(ANN, f"/task to:{name} TOK{number}")
        await chat.wait_for(f"DONE{number}")
    own, default = model.requests
    assert "Mind the indexes." in own.system and own.body["model"] == "claude-haiku-4-5"
    assert "read_file" in own.tools and "write_file" not in own.tools
    assert "spawn_teammate" not in default.tools
    assert "Did you mean ada?" in (await crew.ask("/task to:adda anything")).text


@on_both_stores
async def test_a_stopped_teammate_stays_stopped_across_work_and_restarts(crew, chat, model, beats):
    await crew.start(teammates=PAIR)
    assert "Only an admin" in (await crew.ask("/team stop ada")).text
    assert "ada is stopped" in (await crew.ask("/team stop ada", ADMIN)).text
    await crew.restart()
    await crew.ask("/task to:ada TOK1")
    chat.command(ANN, "/task to:writer TOK2")
    await chat.wait_for("DONE2")
    await beats(3)
    assert [who(request) for request in model.requests] == ["bob"]
    chat.command(ADMIN, "/team start ada")
    await chat.wait_for("DONE1")


@on_both_stores
async def test_spawning_is_capped_kept_to_its_space_and_survives_a_restart(crew, chat, model):
    names = [("Sam", "editor"), ("lead", "x"), ("ada", "x"), ("writer", "x"), ("zed", "ada"), ("tom", "editor")]
    model.on(
        "hire", [Call("spawn_teammate", name=name, role=role, prompt="Be terse.") for name, role in names], "Hired."
    )
    await crew.start(teammates=PAIR, team={"max_spawned": 1})
    chat.mention(ANN, "hire")
    await chat.wait_for("Hired.")
    said = ["has joined", "another name", "is taken", "teammate's role", "teammate's role", "the most it can"]
    for words, result in zip(said, model.requests[-1].results, strict=True):
        assert words in result["content"]
    await crew.restart()
    assert "sam" not in (await crew.ask("/team", room=1)).text
    assert "No teammate or role is named sam" in (await crew.ask("/task to:sam TOK1", room=1)).text
    chat.command(ANN, "/task tag:editor TOK2")
    await chat.wait_for("DONE2")
    assert who(model.requests[-1]) == "sam" and "Be terse." in model.requests[-1].system


@on_both_stores
async def test_one_of_three_idle_writers_runs_a_task_assigned_to_the_role(crew, chat, model):
    await crew.start(teammates=PAIR | {"cy": {"role": "writer"}, "aaa": {"role": "tester"}})
    chat.command(ANN, "/task to:writer TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert (model.calls, len(chat.showing("DONE1"))) == (1, 1)
    assert who(model.requests[0]) != "aaa"


@pytest.mark.parametrize("second", ["ada", "Ada", '"ada "'])
def test_duplicate_names_are_refused_at_startup(tmp_path, second):
    (path := tmp_path / "crewline.toml").write_text(f"[teammates.ada]\n[teammates.{second}]\n")
    with pytest.raises(Misconfigured, match=r"(?i)ada"):
        loading.load(path, {})


@on_both_stores
async def test_holding_a_task_a_teammate_can_neither_claim_nor_idle(crew, chat, model):
    model.on("greedy", [Call("claim_task", number=1), Call("idle")], "Finished.")
    await crew.start()
    chat.command(ANN, "/task greedy")
    await chat.wait_for("Finished.")
    hints = [result["content"] for result in model.requests[-1].results]
    assert hints == ["You hold #1. Finish it by giving your answer, or call give_back."] * 2


@on_both_stores
async def test_an_idle_heartbeat_calls_no_model_and_stores_nothing(crew, chat, model, beats):
    await crew.start(teammates=PAIR, team={"heartbeat_seconds": 0.01})
    chat.dm(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()

    async def sizes():
        tables = ("steps", "inbox", "outbox", "tasks", "ledger", "audit", "conversations")
        return [await crew.db.value(f"SELECT count(*) FROM {table}") for table in tables]

    before = await sizes()
    for _ in range(48):
        crew.advance(1800)
        await beats(1)
    assert (model.calls, await sizes()) == (1, before)


@on_both_stores
async def test_all_work_is_found_with_every_notification_dropped(crew, chat, model, monkeypatch):
    monkeypatch.setattr(Signals, "fire", lambda self, topics: None)
    tasks = [{"key": "a", "text": "first"}, {"key": "b", "text": "second TOK1", "after": ["a"]}]
    calls = [Call("send_message", to="ada", content="ping TOK2"), Call("post_plan", title="Both", tasks=tasks)]
    model.on("get going", calls, "On it.", agent="lead")
    await crew.start(teammates=PAIR)
    chat.dm(ANN, "get going")
    chat.command(ANN, "/schedule in 10 minutes TOK3")
    for words in ("DONE1", "DONE2", "Runs once"):
        await chat.wait_for(words)
    crew.advance(601)
    await chat.wait_for("DONE3")


@on_both_stores
async def test_a_killed_worker_costs_one_attempt_and_its_task_runs_again(real, chat, model):
    model.on("long job", gate := Gate("Finished."))
    await real.start()
    chat.command(ANN, "/task long job")
    await gate.reached()
    await real.kill()
    gate.open()
    await real.start()
    await chat.wait_for("Finished.")
    await real.quiet()
    assert ((await real.task(1)).attempts, len(chat.showing("Finished."))) == (1, 1)
    assert "Failed for mate-1: Its worker died" in (await real.ask("/show 1")).text
    assert "An attempt by mate-1 ended here: Its worker died." in model.requests[-1].inputs[-1]


@on_both_stores
async def test_a_slow_but_living_worker_keeps_its_claim(crew, chat, model, monkeypatch):
    monkeypatch.setattr(leases, "RENEWALS", 200)
    model.on("long job", gate := Gate("Finished."))
    await crew.start()
    chat.command(ANN, "/task long job")
    await gate.reached()

    async def renewed():
        return await crew.db.value("SELECT expires_at > :now + 8 FROM leases WHERE name LIKE 'worker:%'")

    for _ in range(6):
        crew.advance(LEASE_SECONDS / 2)
        await until(renewed)
        async with crew.db.transaction() as tx:
            await release_expired(tx)  # As another node would.
    gate.open()
    assert ((await crew.task(1, "completed")).attempts, model.calls) == (0, 1)


@on_both_stores
async def test_a_clean_restart_uses_no_attempt(crew, chat, model):
    model.on("long job", Call("list_tasks"), gate := Gate(echo))
    await crew.start(teammates=PAIR)
    chat.command(ANN, "/task long job")
    await gate.reached()
    await crew.restart()
    gate.open()
    assert (await crew.task(1, "completed")).attempts == 0
    assert len({who(request) for request in model.requests}) == 1
