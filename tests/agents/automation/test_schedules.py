"""Schedules from chat, the config and agents."""

import asyncio
import time
from datetime import UTC, datetime

import pytest

from agents.automation.schedules import ticks
from router.store.opening import open_database
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, VIEWER
from tests.support.marks import on_both_stores
from tests.support.scripts import echo

pytestmark = on_both_stores


def go_to(crew, moment):
    """Just past a moment in UTC, because the database's clock differs a little from this one."""
    crew.advance(datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp() + 2 - time.time() - crew.clock.offset)


async def beat(crew, moment, db=None):
    """One heartbeat's look at the schedules, with no service running."""
    go_to(crew, moment)
    async with (db or crew.db).transaction() as tx:
        await ticks.fire_due(tx, crew.config.access(), crew.config)


async def finish_all(crew):
    for number in await crew.db.column("SELECT id FROM tasks WHERE ended_at IS NULL"):
        await crew.operator(f"/cancel {number}")


async def said(crew, command):
    return (await crew.operator(command)).text.replace("\\", "")


async def ask(crew, command, person=ANN, room=0):
    """As a message, because a Slack slash command carries no time of its own that could follow the moved clock."""
    (chat,) = crew.chats
    thread = chat.mention(person, f"!{command[1:]}", room=room).thread
    before = len(chat.shown)
    return (await until(lambda: [new for new in chat.shown[before:] if new.thread == thread or new.only_for]))[0]


def posted(crew):
    return crew.db.value("SELECT count(*) FROM tasks")


@pytest.fixture(autouse=True)
def on_a_friday(crew):
    go_to(crew, "2027-03-12 07:10")


async def test_a_recurring_schedule_shows_its_next_runs_and_gives_each_a_thread(crew, chat, model):
    await crew.start()
    text = (await ask(crew, "/schedule tz:europe/berlin every weekday 9am stand-up TOK1")).text
    assert all(f"{day} Mar 2027 09:00 CET" in text for day in ("Fri 12", "Mon 15", "Tue 16"))
    for runs, moment in enumerate(("2027-03-12 08:00", "2027-03-15 08:00"), 1):
        go_to(crew, moment)
        await until(lambda runs=runs: len(chat.showing("DONE1")) == runs)
        await crew.restart()
    await crew.quiet()
    assert len({shown.thread for shown in chat.showing("DONE1")}) == model.calls == 2
    assert "the previous run, #1" in model.requests[-1].text


async def test_one_offs_wait_for_their_time_and_run_once(crew, chat, model):
    await crew.start(team={"timezone": "America/New_York"})
    assert "Sat 13 Mar 2027 09:00 EST" in (await ask(crew, '/task at:"tomorrow 9am" TOK1')).text
    assert "Fri 12 Mar 2027 02:20 EST" in (await ask(crew, '/schedule at:"in 10 minutes" TOK2')).text
    go_to(crew, "2027-03-13 13:59")
    await chat.wait_for("DONE2")
    assert (await crew.task(1)).state == "scheduled"
    go_to(crew, "2027-03-13 14:00")
    await chat.wait_for("DONE1")
    assert "no schedules" in (await ask(crew, "/schedules")).text and model.calls == 2


async def test_a_doubtful_command_gets_a_question_and_schedules_nothing(crew):
    await crew.configure()
    for command, words in {
        "/schedule tomorrow at 9 x": "9am or 9pm",
        "/schedule every day 9am PST x": "cannot read",
        "/schedule tz:EST every day 9am x": "Name a city",
        "/schedule at:9am tomorrow x": 'Is the time "9am tomorrow"',
        "/task at:9am tomorrow x": 'Is the time "9am tomorrow"',
        '/task at:"every day 9am" x': "/schedule",
        "/schedule soon x": "When?",
        "/schedule every day 9am": "What should be done",
        "/schedule every day 9am to:nobody x": "generalists",
        "/schedule every day 9am /run nothing": "nothing",
    }.items():
        assert words in await said(crew, command), command
    assert await crew.db.all("SELECT 1 FROM tasks UNION ALL SELECT 1 FROM schedules") == []
    assert "0 9 * * mon" in await said(crew, "/schedule every:monday at:9am x")


async def test_a_daily_tick_fires_once_on_each_side_of_both_clock_changes(crew):
    await crew.configure()
    for start, expected in (
        ("2027-03-13", ["2027-03-13 14:00", "2027-03-14 13:00"]),
        ("2027-11-06", ["2027-11-06 13:00", "2027-11-07 14:00"]),
    ):
        go_to(crew, start)
        await crew.operator("/schedule tz:America/New_York 0 9 * * * report")
        fired = []
        for moment in (f"{day[:10]} {hour}:00" for day in expected for hour in (12, 13, 13, 14, 14, 15)):
            before = await posted(crew)
            await beat(crew, moment)
            fired += [moment] * (await posted(crew) - before)
            await finish_all(crew)
        assert fired == expected
        await crew.operator("/schedules delete 1")


async def test_downtime_gives_one_catch_up_run_and_the_miss_stays_on_record(crew, chat, model):
    await crew.start()
    await ask(crew, "/schedule every hour TOK1")
    await crew.stop()
    go_to(crew, "2027-03-12 11:10")
    await crew.start()
    await chat.wait_for("DONE1")
    await crew.quiet()
    listed = (await ask(crew, "/schedules")).text
    assert "one catch-up run for 4 missed ticks" in listed and "next Fri 12 Mar 2027 12:00" in listed
    assert model.calls == 1
    go_to(crew, "2027-03-12 12:00")
    await crew.task(2, "completed")
    await crew.quiet()
    history = (await ask(crew, "/schedules 1")).text
    assert "12:00 UTC: #2\n" in history and "08:00 UTC: #1, one catch-up run for 4 missed ticks" in history


async def test_one_late_tick_and_an_overlap_are_recorded(crew):
    await crew.configure()
    await crew.operator("/schedule every day 9am report")
    await beat(crew, "2027-03-12 15:00")
    assert "#1, one catch-up run for 1 missed tick, 6 h late" in await said(crew, "/schedules")
    await beat(crew, "2027-03-13 09:00")
    assert "skipped, #1 was still pending" in await said(crew, "/schedules")
    assert "not finished" in await said(crew, "/schedules run 1")
    assert await posted(crew) == 1


async def test_a_tick_fires_once_among_nodes_and_when_the_clock_is_set_back(crew, store_url):
    await crew.configure()
    await crew.operator("/schedule every day 9am report")
    other = await open_database(store_url)
    await asyncio.gather(*(beat(crew, "2027-03-12 09:00:01", db) for db in (crew.db, other) * 2))
    await other.close()
    await finish_all(crew)
    go_to(crew, "2027-03-12 08:50")
    await crew.operator("/schedules pause 1")
    await crew.operator("/schedules resume 1")
    await beat(crew, "2027-03-12 09:00:01")
    assert await posted(crew) == 1


async def test_only_its_owner_or_an_admin_pauses_resumes_runs_and_deletes_a_schedule(crew, chat, model):
    await crew.start()
    await ask(crew, "/schedule every day 9am TOK1")
    for person in (BEN, VIEWER):
        assert "Only an admin" in (await ask(crew, "/schedules pause 1", person)).text
    assert "no schedule 1 here" in (await ask(crew, "/schedules 1", BEN, room=1)).text
    assert "is paused" in (await ask(crew, "/schedules pause 1")).text
    await beat(crew, "2027-03-13 10:00")
    assert "is resumed" in (await ask(crew, "/schedules resume 1")).text
    assert "next Sun 14 Mar" in (await ask(crew, "/schedules")).text
    assert await posted(crew) == 0
    await ask(crew, "/schedules run 1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert "is deleted" in (await ask(crew, "/schedules delete 1", ADMIN)).text
    await beat(crew, "2027-03-14 10:00")
    assert await posted(crew) == 1


async def test_running_a_one_off_now_uses_it_up(crew):
    await crew.configure()
    await crew.operator("/schedule tomorrow 9am deploy")
    assert "will not run again" in await said(crew, "/schedules run 1")
    await finish_all(crew)
    await beat(crew, "2027-03-13 09:00")
    assert await posted(crew) == 1


async def test_a_quiet_schedule_posts_only_when_there_is_something_to_report(crew, chat, model):
    model.on("check the disks", "NOTHING_TO_REPORT")
    entry = {"when": "every hour", "task": "check the disks", "quiet": True, "chat": f"slack:{chat.room(3)}"}
    await crew.start(schedules={"disks": entry})
    go_to(crew, "2027-03-12 08:00")
    await crew.task(1, "completed")
    await crew.quiet()
    assert chat.shown == [] and "answer exactly NOTHING_TO_REPORT" in model.requests[0].text
    model.on("check the disks", "db1 is 97% full.")
    go_to(crew, "2027-03-12 09:00")
    assert (await chat.wait_for("db1 is 97% full.")).chat == chat.room(3)
    assert len(chat.shown) == 1


async def test_a_configured_schedule_follows_the_config_and_keeps_its_place_across_restarts(crew, chat):
    entry = {"when": "0 9 * * *", "timezone": "Asia/Tokyo", "task": "TOK1", "chat": f"slack:{chat.room(0)}"}
    await crew.start(schedules={"daily": entry})
    assert "remove it there" in await said(crew, "/schedules delete 1")
    await crew.stop()
    go_to(crew, "2027-03-13 03:00")
    await crew.start()
    await chat.wait_for("DONE1")
    await crew.restart(schedules={"daily": {"when": "0 18 * * *"}})
    assert "next Sat 13 Mar 2027 18:00 JST" in await said(crew, "/schedules")
    await crew.restart(schedules={"daily": None})
    assert "no schedules" in await said(crew, "/schedules")


async def test_a_runbook_runs_on_a_schedule_and_its_removal_is_reported_once(crew, chat):
    await crew.start(runbooks={"greet": {"description": "Greets", "command": ["echo", "hello there"]}})
    assert "Next runs" in (await ask(crew, "/schedule every hour /run greet")).text
    go_to(crew, "2027-03-12 08:00")
    await chat.wait_for("hello there")
    await crew.restart(runbooks={"greet": None})
    for hour in (10, 11):
        await beat(crew, f"2027-03-12 {hour}:00")
    await crew.quiet()
    assert len(chat.showing("could not run")) == 1


async def test_an_agent_plans_its_own_future_work_in_the_same_thread(crew, chat, model):
    vague, clear = (Call("schedule_task", when=when, text="look again TOK1") for when in ("at 9", "in 2 hours"))
    model.on("watch the deploy", vague, clear, echo)
    await crew.start()
    thread = chat.mention(ANN, "!task watch the deploy").thread
    await chat.wait_for("Fri 12 Mar 2027 09:10 UTC")
    assert "9am or 9pm" in model.requests[1].result
    crew.advance(hours=2)
    assert (await chat.wait_for("DONE1")).thread == thread


async def test_a_scheduled_task_cannot_multiply_recurring_schedules(crew, chat, model):
    model.on("breed", Call("schedule_task", when="every hour", text="breed"), echo)
    await crew.start()
    await ask(crew, "/schedule every hour breed")
    go_to(crew, "2027-03-12 08:00")
    await chat.wait_for("cannot start another recurring schedule")


async def test_a_run_takes_the_first_line_as_its_title(crew, chat, model):
    model.on("each morning", Call("schedule_task", when="every day 9am", text="List them\nWith links. TOK1"), "Set.")
    await crew.start()
    chat.mention(ANN, "each morning")
    await chat.wait_for("Set.")
    await ask(crew, "/schedules run 1")
    assert (await crew.task(1, "completed")).title == "List them"
