"""Limits on teammates, on running tasks and on runbooks."""

import re

from tests.races.nodes import ADMINS, AT_ONCE, MEMBERS
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.marks import on_both_stores
from tests.support.scripts import PAIR, Gate, echo

SPAWNED = "SELECT name FROM teammates WHERE source = 'spawned'"
ALONE = {"steps": [{"name": "ask", "question": "Go on?"}], "one_at_a_time": True}


async def spawn_together(nodes, wanted):
    """For each room and name, the lead has a conversation in which it spawns that teammate."""

    def spawn(request):
        return Call("spawn_teammate", name=re.findall(r"hire (\w+)", request.text)[-1], role="writer")

    nodes.model.on("hire", gate := Gate(spawn), echo)
    for person, (room, name) in zip(MEMBERS, wanted, strict=False):
        nodes.chats[0].mention(person, f"hire {name}", room=room)
    await gate.reached(len(wanted))
    async with nodes.starting_line():
        gate.open()
    await nodes.quiet()


async def test_a_space_gets_no_more_teammates_than_it_may_have(nodes):
    await nodes.start(team={"max_spawned": 1})
    await spawn_together(nodes, [(0, f"writer{number}") for number in range(6)])
    assert (len(await nodes.db.all(SPAWNED)), len(nodes.showing("the most it can"))) == (1, 5)


async def test_a_name_goes_to_one_of_the_spaces_that_want_it(nodes):
    await nodes.start()
    await spawn_together(nodes, [(room, "scribe") for room in range(6)])
    assert (await nodes.db.column(SPAWNED), len(nodes.showing("is taken"))) == (["scribe"], 5)


async def test_no_node_runs_more_than_it_may_and_each_task_runs_once(nodes, model):
    model.on("TOK", gate := Gate(lambda request: f"DONE{re.findall(r'TOK([0-9]+)', request.text)[-1]}."))
    await nodes.start()
    async with nodes.starting_line():
        for chat, person in nodes.spread(12):
            chat.dm(person, f"!task TOK{person}")
    await gate.reached(3 * AT_ONCE)
    await until(lambda: len(nodes.showing("TOK")) == 12)
    running = await nodes.db.column("SELECT count(*) FROM tasks WHERE lease_until IS NOT NULL GROUP BY node")
    assert running == [AT_ONCE] * 3
    gate.open()
    await nodes.quiet()
    assert [len(nodes.showing(f"DONE{person}.")) for person in MEMBERS] == [1] * 12
    assert (model.calls, model.most_active, await nodes.db.all("SELECT * FROM attempts")) == (12, 3 * AT_ONCE, [])


async def test_each_teammate_has_one_task_and_only_two_reliefs_join_them(nodes, model):
    model.on("hurry", gate := Gate("Hurried."))
    await nodes.start(teammates=PAIR)
    async with nodes.starting_line():
        for chat, person in nodes.spread(6):
            chat.dm(person, "!task p:urgent hurry")
    await gate.reached(4)
    await until(lambda: len(nodes.showing("hurry")) == 6)
    gate.open()
    await nodes.quiet()
    assert (model.calls, model.most_active, await nodes.states()) == (6, 4, ["completed"] * 6)


@on_both_stores
async def test_a_one_at_a_time_runbook_starts_once_for_three_spaces_and_a_schedule(nodes):
    yearly = {"when": "0 0 1 1 *", "runbook": "alone", "chat": f"slack:{nodes.chats[0].room(9)}"}
    await nodes.start(runbooks={"alone": ALONE}, schedules={"yearly": yearly})
    async with nodes.starting_line() as tx:
        await tx.run("UPDATE schedules SET next_at = :now")
        for service in nodes.services:
            service.db.signals.fire(None)
        for chat, person in nodes.spread(3):
            chat.dm(person, "!run alone")
    await until(lambda: nodes.db.all("SELECT 1 FROM ticks"))
    await nodes.quiet()
    assert await nodes.db.column("SELECT exclusive FROM tasks WHERE parent_id IS NULL") == ["alone"]
    assert len(nodes.showing("runs one at a time")) == 3
    assert await nodes.db.value("SELECT count(*) FROM ticks") == 1


async def test_a_retry_and_new_runs_of_a_one_at_a_time_runbook_leave_one_unfinished(nodes):
    await nodes.start(runbooks={"alone": ALONE})
    slack, *others = nodes.chats
    slack.mention(MEMBERS[0], "!run alone")
    await slack.wait_for("Go on?")
    await nodes.operator("/cancel 1")
    async with nodes.starting_line():
        slack.dm(ADMINS[0], "!retry 1")
        for chat in others:
            chat.dm(MEMBERS[1], "!run alone")
    await nodes.quiet()
    assert await nodes.db.value("SELECT count(*) FROM tasks WHERE parent_id IS NULL AND ended_at IS NULL") == 1
    assert len(nodes.showing("runs one at a time")) == 2
