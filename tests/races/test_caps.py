"""Calls on all nodes ask at once for the last room under a cap. Exactly one gets it."""

import pytest

from agents.model.ledger import CORRECTED
from tests.races.nodes import MEMBERS
from tests.standins.model import Call
from tests.support.marks import on_both_stores
from tests.support.scripts import Gate

USD = 1.5
"""What each call is booked at, and what it then costs."""
LOOK = Call("list_tasks")


async def start(nodes, cap, calls, **config):
    nodes.model.usage = {"output_tokens": 1500}
    prices = {"claude-test": {"input": 0, "output": 1000}}
    await nodes.start(model={"name": "claude-test"}, prices=prices, budget={cap: (calls + 0.5) * USD}, **config)


async def race(nodes, gate, racers, calls):
    """Each racer is in a call, and will want another."""
    await gate.reached(racers)
    assert nodes.model.calls == calls - 1
    async with nodes.starting_line():
        gate.open()
    await nodes.quiet()
    assert nodes.model.calls == calls
    assert await nodes.db.value("SELECT sum(usd) FROM ledger") == pytest.approx(calls * USD)
    assert await nodes.db.value(f"SELECT sum({CORRECTED}) FROM spend WHERE person = ''") == pytest.approx(calls * USD)


@on_both_stores
async def test_the_days_cap_holds_for_tasks_and_conversations_in_different_spaces(nodes, model):
    model.on("spend", gate := Gate(LOOK), "Spent.")
    await start(nodes, "daily_usd", calls=9)
    for number, (chat, person) in enumerate(nodes.spread(8)):
        chat.dm(person, "!task spend" if number % 2 else "spend")
    await race(nodes, gate, racers=8, calls=9)
    assert len(nodes.showing("Spent.")) == 1


async def test_a_persons_cap_holds_across_their_spaces(nodes, model):
    model.on("spend", gate := Gate(LOOK), "Spent.")
    await start(nodes, "per_person_daily_usd", calls=7)
    for room in range(6):
        nodes.chats[0].mention(MEMBERS[0], "!task spend", room=room)
    await race(nodes, gate, racers=6, calls=7)
    assert sorted(await nodes.states()) == ["completed", *["waiting"] * 5]


async def test_a_plans_cap_holds_for_its_steps_on_different_nodes(nodes, model):
    model.on("spend", gate := Gate(LOOK), "Spent.")
    steps = [{"name": f"step{number}", "agent": "spend", "after": []} for number in range(6)]
    await start(nodes, "per_plan_usd", calls=7, runbooks={"wide": {"steps": steps}})
    nodes.chats[0].mention(MEMBERS[0], "!run wide")
    await race(nodes, gate, racers=6, calls=7)
    assert await nodes.db.value("SELECT total_cost FROM tasks WHERE id = 1") == pytest.approx(7 * USD)


async def test_a_tasks_cap_holds_for_the_teammates_that_it_writes_to(nodes, model):
    others, gate = ("bob", "cy", "dee", "eve"), Gate(LOOK)
    model.on("ask around", [Call("send_message", to=name, content="spend") for name in others], gate, "Spent.")
    model.on("spend", gate, "Spent.")
    await start(nodes, "per_task_usd", calls=7, teammates={name: {"role": "helper"} for name in ("ada", *others)})
    nodes.chats[0].mention(MEMBERS[0], "!task to:ada ask around")
    await race(nodes, gate, racers=5, calls=7)
    assert (await nodes.task(1)).cost == pytest.approx(7 * USD)
