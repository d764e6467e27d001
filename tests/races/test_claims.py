"""Work that ends, or is taken away, just as something else happens to it."""

import asyncio

from agents.runtime import heartbeat
from tests.races.nodes import MEMBERS
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.scripts import Gate


async def test_workers_whose_claims_are_being_ended_write_nothing(nodes, model):
    gate = Gate(Call("save_note", text="stale"))
    model.on("think", lambda _: gate if len(gate.arrived) < 4 else "Fresh.", "Stale.")
    await nodes.start()
    for number, (chat, person) in enumerate(nodes.spread(4)):
        chat.dm(person, "!task think" if number % 2 else "think")
    await gate.reached(4)
    async with nodes.starting_line() as tx:
        await heartbeat.release_dead_nodes(tx, [service.node.name for service in nodes.services])
        gate.open()
    await until(lambda: len(nodes.showing("Fresh.") + nodes.showing("Stale.")) >= 4)
    await nodes.quiet()
    assert (len(nodes.showing("Fresh.")), await nodes.db.all("SELECT * FROM notes")) == (4, [])
    assert await nodes.db.all("SELECT * FROM steps WHERE content LIKE '%save_note%' AND kind <> 'prompt'") == []


async def test_a_task_is_cancelled_or_answered_but_never_both(nodes):
    gate, scripts = await nodes.start_and_hold_tasks(6)

    async def cancel(number):
        gate.open()
        return (await scripts[number % 3].request("POST", f"/api/tasks/{number}/cancel")).status

    statuses = await nodes.together(*map(cancel, range(1, 7)))
    await nodes.quiet()
    assert await nodes.states() == [{200: "cancelled", 422: "completed"}[status] for status in statuses]
    assert len(nodes.showing("Thought.")) == statuses.count(422)
    assert await nodes.db.all("SELECT * FROM teammates WHERE state = 'work'") == []


async def test_steps_that_end_together_start_the_next_once_and_close_their_plan_once(nodes, model):
    model.on("early part", early := Gate("Early."))
    model.on("late part", late := Gate("Late."))
    first = [{"name": f"early{number}", "agent": "early part", "after": []} for number in range(4)]
    last = [{"name": f"late{n}", "agent": "late part", "after": [step["name"] for step in first]} for n in range(4)]
    await nodes.start(runbooks={"wide": {"steps": first + last}})
    (slack := nodes.chats[0]).mention(MEMBERS[0], "!run wide")
    for gate in (early, late):
        await gate.reached(4)
        async with nodes.starting_line():
            gate.open()
    await nodes.task(1, "completed")
    await nodes.quiet()
    assert (model.calls, await nodes.states(), len(slack.showing("Late."))) == (8, ["completed"] * 9, 1)
    assert await nodes.db.column("SELECT DISTINCT blockers FROM tasks") == [0]


async def test_a_task_that_is_posted_to_follow_one_that_is_ending_still_starts(nodes):
    gate, scripts = await nodes.start_and_hold_tasks(6)

    async def follow(number):
        await asyncio.sleep(nodes.random.uniform(0, 0.05))
        body = {"text": "go on", "after": [number]}
        return (await scripts[number % 3].request("POST", "/api/tasks", json=body)).status

    gate.open()
    assert await asyncio.gather(*map(follow, range(1, 7))) == [201] * 6
    await nodes.quiet()
    assert await nodes.states() == ["completed"] * 12
