"""A clock that is wrong for a while does no lasting harm."""

import pytest

from router.outbox.holds import Holds
from tests.standins.base import until
from tests.support.crew import ANN
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import a_question, says


async def beats(crew, count=3):
    """Wait for heartbeats to pass."""
    node, passed = crew.service.node, []
    dead_neighbours = node.dead_neighbours
    node.dead_neighbours = lambda: passed.append(1) or dead_neighbours()
    await until(lambda: len(passed) > count)


async def next_run_in(crew):
    return await crew.db.value("SELECT next_at - :now FROM schedules WHERE id = 1")


@on_every_platform
@pytest.mark.parametrize("corrected", ["while running", "before a restart", "never"])
async def test_messages_are_answered_after_a_first_start_on_a_fast_clock(crew, chat, monkeypatch, corrected):
    monkeypatch.setattr("router.gateway.intake.BACKLOG_SECONDS", 0 if corrected == "never" else 1000, raising=False)
    crew.clock.advance(hours=2)
    await crew.start()
    if corrected == "never":
        chat.dm(ANN, "a first sign of life")
        await crew.quiet()
    else:
        crew.clock.advance(hours=-2)
    if corrected == "before a restart":
        await crew.restart()
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")


async def test_what_was_sent_during_downtime_is_read_back_after_a_fast_clock(crew, chat):
    await crew.start()
    crew.clock.advance(hours=2)
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    await crew.stop()
    async with crew.db.transaction() as tx:
        await tx.run("DELETE FROM facts WHERE key = 'slack:heard_until'")
        await tx.run("INSERT INTO facts (key, value) VALUES ('slack:heard_until', :at)", at=str(tx.now()))
    crew.clock.advance(hours=-2)
    chat.dm(ANN, "TOK2")
    chat.give_up_on_events()
    await crew.start()
    await chat.wait_for("DONE2")


@on_both_stores
async def test_a_brief_jump_expires_nothing_and_starts_nothing_early(crew, chat, monkeypatch):
    monkeypatch.setattr("agents.upkeep.clock_watch.SETTLE_BEATS", 10_000)
    await a_question(await crew.start())
    await says(crew, ANN, "/schedule every 5 minutes TOK1", "Schedule 1")
    await says(crew, ANN, '/task at:"in 3 days" TOK2', "TOK2")
    for days in (8, -8):
        crew.clock.advance(days=days)
        await beats(crew)
    assert await crew.db.column("SELECT state FROM tasks WHERE text NOT LIKE 'TOK1' ORDER BY id") == [
        "waiting",
        "scheduled",
    ]
    assert await next_run_in(crew) <= 300
    await says(crew, ANN, "/answer 1 staging", "Heard: staging")


async def test_a_jump_that_lasts_is_believed_and_schedules_recover_when_it_ends(crew, chat, monkeypatch):
    monkeypatch.setattr("agents.upkeep.clock_watch.SETTLE_BEATS", 5)
    await says(await crew.start(), ANN, "/schedule every 5 minutes TOK1", "Schedule 1")
    crew.clock.advance(days=8)
    await chat.wait_for("DONE1")
    await crew.stop()
    crew.clock.advance(days=-8)
    await crew.start()
    await beats(crew)
    assert await next_run_in(crew) <= 300


@pytest.mark.parametrize("restarted", [False, True])
async def test_a_rate_limit_met_while_the_clock_was_fast_lasts_only_as_long_as_it_said(db, clock, restarted):
    holds = Holds(db, "slack")
    clock.advance(days=8)
    holds.hold("C1", 30)
    async with db.transaction() as tx:
        await holds.save(tx, "C1")
    clock.advance(days=-8)
    if restarted:
        await (holds := Holds(db, "slack")).load()
    assert 0 < holds.seconds_left("C1") <= 30
