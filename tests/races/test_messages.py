"""No message is stranded or stored twice."""

import asyncio
import re
import time

from router.messages import Address, Message
from router.messages.types import Sender
from tests.races.nodes import MEMBERS
from tests.standins.telegram import TOKEN
from tests.support.marks import on_both_stores
from tests.support.scripts import Gate


async def write_as_the_answers_come(nodes, gate, writers):
    """Each writes at another point of the transaction that saves its answer."""

    async def write(writer):
        await asyncio.sleep(nodes.random.uniform(0, 0.04))
        writer()

    await gate.reached(len(writers))
    gate.open()
    await asyncio.gather(*map(write, writers))
    await nodes.quiet()
    assert await nodes.db.column("SELECT content FROM inbox WHERE state = 'unread' AND kind = 'person'") == []


async def test_a_message_that_comes_as_a_turn_ends_is_answered(nodes, model):
    model.on("think", gate := Gate("Thought."))
    await nodes.start()
    for chat, person in (people := nodes.spread(6)):
        chat.dm(person, "think")
    await write_as_the_answers_come(nodes, gate, [lambda c=c, p=p: c.dm(p, f"and TOK{p}") for c, p in people])
    assert [len(chat.showing(f"DONE{person}")) for chat, person in people] == [1] * 6


async def test_a_reply_that_comes_as_its_task_ends_is_read(nodes, model):
    gate = Gate("Thought.")
    model.everything = lambda request: f"DONE{found[1]}" if (found := re.search(r"TOK(\d+)", request.text)) else gate
    await nodes.start()
    writers = []
    for chat, person in (people := nodes.spread(6)):
        chat.mention(person, f"!task think {person}", room=person)
    for chat, person in people:
        card = await chat.wait_for(f"think {person}")
        writers.append(lambda c=chat, p=person, card=card: c.reply(p, f"and TOK{p}", card, mention=True))
    await write_as_the_answers_come(nodes, gate, writers)
    assert [len(chat.showing(f"DONE{person}")) for chat, person in people] == [1] * 6
    assert await nodes.states() == ["completed"] * 6


@on_both_stores
async def test_what_is_delivered_to_every_node_is_stored_once(nodes, model):
    """As when a platform offers a message again to a new listener, while the old one is still storing it."""
    await nodes.start()
    chat, deliveries = nodes.chats[1], []
    for person, text in zip(MEMBERS, ("hello TOK1", "/task TOK2"), strict=False):
        address, sender = Address(chat.name, TOKEN.partition(":")[0], chat.dm_chat(person)), Sender(chat.user(person))
        message = Message(chat.dm(person, text).id, address, sender, time.time(), text, direct=True)
        deliveries += [intakes[chat.name].accept(message) for intakes in nodes.intakes]
    once = {"json": {"text": "TOK3"}, "headers": {"Idempotency-Key": "once"}}
    posts = [dashboard.script().request("POST", "/api/tasks", **once) for dashboard in nodes.dashboards]
    answers = await nodes.together(*posts, *deliveries)
    await nodes.quiet()
    assert sorted(answer.status for answer in answers[:3]) == [200, 200, 201]
    assert await nodes.db.value("SELECT count(*) FROM inbox WHERE kind = 'person'") == model.calls == 3
    assert (len(chat.showing("DONE1")), len(chat.showing("DONE2"))) == (1, 1)
