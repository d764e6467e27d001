"""The benchmarks at a small size, so that they keep working. Nothing here judges a speed."""

import shutil

import pytest

from agents.board import task as tasks
from benchmarks import busy_chat, costs, distant, growth
from benchmarks.peers import compare, lenient
from benchmarks.peers.trial import MEASURES, Trial, measure
from benchmarks.seed import seed
from benchmarks.wide import cli, commands, inputs, samples, tools, webhooks
from bot.commands.table import COMMANDS
from tests.standins.base import Shown
from tests.support.marks import need, on_both_stores, on_every_platform


@on_both_stores
async def test_a_seeded_board_has_what_was_asked_for(db):
    await seed(db, 100, pending=10)
    everything = await tasks.select(db, "SELECT * FROM tasks ORDER BY id")
    assert [task.finished for task in everything] == [True] * 100 + [False] * 10
    assert [task.blocked for task in everything[100:]] == [False, True] * 5
    assert set(await db.column("SELECT key FROM queues")) == {task.queue for task in everything[100::2]}
    assert await db.value("SELECT sum(usd) FROM ledger") == pytest.approx(sum(task.cost for task in everything))


@on_every_platform
async def test_crewline_is_measured_on_every_platform(platform):
    figures = await measure("crewline", platform, MEASURES if platform == "slack" else ["burst"], scale=0.01)
    assert figures["sent"] > 5
    assert [figures[fault] for fault in compare.FAULTS] == [0, 0, 0]


async def test_the_floor_answers():
    figures = await measure("floor", "slack", ["burst"], scale=0.01)
    assert (figures["sent"], figures["lost"]) == (6, 0)


async def test_lost_repeated_and_misrouted_answers_are_counted():
    async with lenient.Telegram() as chat:
        trial = Trial(chat, lenient.Model())
        _, twice, astray, right = (trial.ask() for _ in range(4))
        for asked, place in ((twice, twice.chat), (twice, twice.chat), (astray, right.chat), (right, right.chat)):
            chat.shown.append(Shown(place, "", "1", f"DONE{asked.token}"))
        assert trial.faults() == {"sent": 4, "lost": 2, "repeated": 1, "misrouted": 1}


def test_goals_are_judged_by_medians():
    sound = {"sent": 1, "lost": 0, "repeated": 0, "misrouted": 0}
    ours = [sound | {"replies": replies, "p50_ms": 80} for replies in (1, 220, 230)]
    rows = compare.rows({"crewline": ours, "nanobot": [sound | {"replies": 20, "p50_ms": 100}]})
    judged = {row[0].split(",")[0]: (row[4], row[6]) for row in rows}
    assert judged["Replies a second"] == ("11", "yes")
    assert judged["Message → reply"] == ("0.8", "**no**")


async def test_every_command_does_its_work(store_url):
    timings = await commands.measure(store_url, 1)
    assert {label.strip("`/").split()[0] for label in timings} == set(COMMANDS)


async def test_every_tool_does_its_work(store_url, bubblewrap):
    timings = await tools.measure(store_url, 1)
    assert [label for label, (took,) in timings.items() if took] == [f"`{name}`" for name in tools.TIMED]


async def test_every_webhook_is_delivered(store_url):
    assert list(await webhooks.measure(store_url, 1)) == list(webhooks.DELIVERIES)


async def test_the_command_line_is_timed(store_url, monkeypatch, bubblewrap):
    monkeypatch.setattr(samples, "SAMPLES", [("cancel", "{task}")])
    monkeypatch.setattr(cli, "OWN", ())
    assert "`crewline cancel <task>`" in await cli.measure(store_url, 1)


async def test_large_inputs_and_the_board_are_timed(capsys):
    need(shutil.which("git"), "git")
    await growth.run(["board", "wide", "costs"], ["sqlite"], ["inputs"], runs=1, scale=0.0001)
    printed = capsys.readouterr().out
    assert all(label.format(inputs.SMALLEST[scenario]) in printed for label, scenario, _ in inputs.INPUTS)
    assert printed.count("≤ 2 × empty") == printed.count("< 50") == 2
    assert all(label in printed for label in costs.WORK)


async def test_a_busy_chat_is_timed():
    waits = await busy_chat.measure("slack", "command", scale=0.02)
    assert waits.message_to_answer[0] > waits.ready_to_shown[0] > busy_chat.PLATFORM_MS / 2000


async def test_a_plan_is_timed_on_a_distant_database(postgres_server):
    ((label, *_),) = await distant.plan(postgres_server, runs=1, scale=0.003)
    assert "3-task plan" in label
