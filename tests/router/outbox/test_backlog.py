"""What goes first, and what is not sent at all, when a chat is behind its rate limit."""

import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from router.messages import Address, Origin
from router.outbox import outbox
from router.outbox.lanes import Lane, Queued
from router.outbox.turns import ANSWER, CARD, URGENT, Turns
from router.platforms.pacing import Limit, Pacer
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scripts import Gate

LIMITS = [Limit("chat", 20, 60)]


class Slots:
    """A pacer whose room the test hands out."""

    def __init__(self, free):
        self.free = free

    def delay(self, limits, reserve):
        return 0 if self.free else 1e-6


async def order_of(entries, free, parts=1, step=1, begun=()):
    """Each part's id in the order of sending, if the limit has room for `free` at once and then `step` at a time."""
    sent, slots = [], Slots(free)
    turns = Turns(slots)

    async def drain(strand):
        while strand.queued:
            for _ in range(parts):
                await turns.take(LIMITS, strand)
                strand.take_floor()
                slots.free -= 1
                sent.append(strand.queued[0].id)
                await asyncio.sleep(0)
            strand.settled()
        del lane.strands[strand.key]

    async with asyncio.TaskGroup() as group:
        lane = Lane(lambda strand: group.create_task(drain(strand)))
        for entry in entries:
            lane.add(entry, begun=entry.id in begun)
        while len(sent) < len(entries) * parts:
            for _ in range(10):  # Lets every strand reach its place in the queue.
                await asyncio.sleep(0)
            slots.free = max(slots.free, step)
    return sent


BACKLOG = [
    Queued(1, CARD, 10, None),
    Queued(2, CARD, 20, None),
    Queued(3, ANSWER, None, None),
    Queued(4, ANSWER, 20, 2),
    Queued(5, CARD, 30, None),
    Queued(6, URGENT, 30, 5),
]


@pytest.mark.parametrize(("free", "order"), [(99, [1, 2, 3, 4, 5, 6]), (0, [5, 6, 2, 3, 4, 1])])
async def test_only_a_chat_that_is_behind_sends_the_urgent_first_then_answers_then_cards(free, order):
    assert await order_of(BACKLOG, free) == order


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 4)), max_size=20), st.integers(0, 5))
def test_everything_is_sent_once_and_in_order_within_a_task_or_the_conversation(drawn, free):
    entries, cards = [], {}
    for number, (rank, task) in enumerate(drawn, 1):
        # Task 4 is a subtask, whose card is in the thread of task 3.
        root = cards.get(task) or (cards.get(3) if task == 4 else None)
        entries.append(Queued(number, rank, task or None, root))
        if task:
            cards.setdefault(task, number)
    sent = asyncio.run(order_of(entries, free))
    assert sorted(sent) == [entry.id for entry in entries]
    assert all(sent.index(entry.root) < sent.index(entry.id) for entry in entries if entry.root)
    for task in (None, 1, 2, 3, 4):
        own = [entry.id for entry in entries if entry.subject == task]
        assert [number for number in sent if number in own] == own


@pytest.mark.parametrize("step", [1, 4])
async def test_parts_of_two_approvals_or_two_answers_are_not_mixed(step):
    entries = [Queued(number, rank, number, None) for number, rank in enumerate([ANSWER, URGENT] * 2, 1)]
    assert await order_of(entries, 0, parts=3, step=step) == [2, 2, 2, 4, 4, 4, 1, 1, 1, 3, 3, 3]


async def test_reply_that_a_restart_cut_short_is_finished_first_unless_another_is_urgent():
    entries = [Queued(1, ANSWER, 1, None), Queued(2, ANSWER, 2, None), Queued(3, URGENT, 3, None)]
    assert await order_of(entries, 0, parts=2, begun=[2]) == [3, 3, 2, 2, 1, 1]
    entries = [Queued(1, URGENT, 1, None), Queued(2, ANSWER, 2, None)]
    assert await order_of(entries, 9, parts=2, begun=[1, 2]) == [1, 1, 2, 2]


async def test_reply_that_has_lost_its_thread_keeps_its_place_in_its_task():
    assert await order_of([Queued(2, ANSWER, 10, None), Queued(3, URGENT, 10, 1)], 0) == [2, 3]


async def test_cards_and_answers_leave_part_of_a_slow_limit_for_what_is_urgent():
    pacer, room = Pacer(), dict.fromkeys((CARD, ANSWER, URGENT), 0)
    for _ in range(20):
        for rank in room:
            room[rank] += Turns(pacer).is_free([Limit("chat", 20, 6000)], rank)
        await pacer.wait([Limit("chat", 20, 6000)])
    assert room == {CARD: 15, ANSWER: 18, URGENT: 20}


@pytest.fixture
def slots(monkeypatch):
    slots = Slots(free=False)
    monkeypatch.setattr(Pacer, "delay", lambda *_: 0 if slots.free else 0.01)
    return slots


@on_every_platform
async def test_card_of_a_task_that_has_ended_goes_out_with_its_answer(crew, chat, slots):
    await crew.start()
    chat.command(ANN, "/task count the hosts TOK1")
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE merged_into IS NOT NULL"))
    await crew.restart()
    slots.free = True
    await crew.quiet()
    [both] = chat.shown
    assert "#1 count the hosts" in both.text and both.text.endswith("DONE1") and both.pings == {chat.user(ANN)}
    if chat.name == "discord":
        assert not chat.thinking()
    chat.reply(ANN, "again TOK2", both, mention=True)
    later = await chat.wait_for("DONE2")
    assert both.id in (later.thread, later.reply_to) or chat.name == "telegram"
    assert both.edits == 0 and await crew.db.value("SELECT count(*) FROM tasks WHERE kind = 'agent'") == 1
    await until(lambda: [card for card in chat.showing("State") if "completed" in card.text] or chat.name == "whatsapp")


async def test_what_follows_a_merged_card_keeps_its_order_and_thread_across_a_restart_and_a_429(crew, chat, slots):
    await crew.start()
    chat.command(ANN, "/task count the hosts TOK1")
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE merged_into IS NOT NULL"))
    task = await crew.task(1)
    async with crew.db.transaction() as tx:
        await outbox.add(tx, task.origin, task.origin.reply("Approve?", urgent=True), subject=2, root=task.card_id)
    await crew.restart()
    chat.faults.start("429", count=1, retry_after=0)
    slots.free = True
    await chat.wait_for("Approve?")
    both, approval = chat.shown
    assert both.text.endswith("DONE1") and approval.thread == both.id
    assert (await outbox.get(crew.db, task.card_id)).link.endswith(both.id.replace(".", ""))


async def test_late_card_shows_the_present_and_a_late_draft_is_not_sent(crew, chat, slots, gate):
    await crew.start()
    chat.command(ANN, "/task slow work")
    await crew.task(1, "in_progress")
    origin = Origin(Address("slack", "", chat.room(1)), "", "")
    async with crew.db.transaction() as tx:
        draft = await outbox.add(tx, origin, origin.reply("The …"), draft=True)
        await outbox.add(tx, origin, origin.reply("The whole."), replaces=draft)
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE draft = 1 AND state = 'sent'"))
    first_texts = []
    chat.on_shown, slots.free = lambda shown: shown.edits or first_texts.append(shown.text), True
    await until(lambda: len(first_texts) == 2)
    card, answer = sorted(first_texts, reverse=True)
    assert "Owner" in card and answer == "The whole."


@pytest.fixture
def held(crew, chat):
    """Holds the chat as a 429 does. Returns what ends that."""

    def hold():
        holds = crew.service.gateways[0].channel.holds
        holds.hold(chat.room(0), 3600)
        return lambda: crew.advance(3601)

    return hold


@on_both_stores
async def test_card_that_a_429_held_goes_out_with_its_answer(crew, chat, held):
    await crew.start()
    release = held()
    chat.mention(ANN, "!task TOK1")
    await crew.task(1, "completed")
    release()
    await chat.wait_for("DONE1")
    assert [("#1" in shown.text, "DONE1" in shown.text) for shown in chat.shown] == [(True, True)]


@on_both_stores
@pytest.mark.parametrize("card_is_shown", [False, True])
async def test_question_is_urgent_and_is_not_sent_once_its_task_is_cancelled(crew, chat, model, held, card_is_shown):
    model.on("job", gate := Gate(Call("ask_person", question="Which one?")))
    await crew.start()
    release = None if card_is_shown else held()
    chat.mention(ANN, "!task job")
    if card_is_shown:
        await chat.wait_for("#1")
        release = held()
    gate.open()
    await crew.task(1, "waiting")
    assert await crew.db.column("SELECT rank FROM outbox ORDER BY id") == [CARD, URGENT]
    await crew.operator("/cancel 1")
    release()
    await chat.wait_for("cancelled it")
    assert (len(chat.shown), chat.showing("Which one?")) == (1 + card_is_shown, [])
