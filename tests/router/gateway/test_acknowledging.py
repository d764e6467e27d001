"""In a chat that is behind its rate limit, whoever asked gets a sign that lasts."""

import asyncio
from types import SimpleNamespace

import pytest

from bot.platforms.slack.adapter import HEARD
from router.gateway import acknowledger
from router.messages import Address
from router.outbox.channel import Channel
from router.platforms.pacing import Limit, Pacer
from tests.standins.base import until
from tests.standins.discord_world import BOT
from tests.support.crew import ANN, BEN, STRANGER
from tests.support.marks import on_both_stores

with_whatsapp = pytest.mark.parametrize("platform", ["slack", "telegram", "discord", "whatsapp"])
on_telegram = pytest.mark.parametrize("platform", ["telegram"])


@pytest.fixture(autouse=True)
def quick(monkeypatch):
    monkeypatch.setattr(acknowledger, "ACKNOWLEDGE_AFTER", 0.01)
    monkeypatch.setattr(acknowledger, "REACT_EVERY", 0.01)


@pytest.fixture
def limit(monkeypatch, crew, chat):
    """The platform's real limits. While `limit.full` is true, only what is kept for urgent messages is left of them."""
    limit, delay = SimpleNamespace(full=True), Pacer.delay

    def longer(self, limits, reserve):
        return 0.01 if limit.full and reserve else delay(self, limits, reserve)

    monkeypatch.setattr(Pacer, "delay", longer)
    del crew.tables[chat.name]["sends_per_second"]
    chat.enforce_limits = True
    return limit


def reacted(chat):
    if chat.name == "slack":
        return [ts for history in chat.history.values() for ts, message in history.items() if "reactions" in message]
    return chat.reactions


async def some_rounds():
    await asyncio.sleep(0.2)


@with_whatsapp
async def test_message_and_typed_command_get_one_reaction_each_and_then_their_answers(crew, chat, limit):
    await crew.start()
    asked = [chat.dm(ANN, "hello TOK1"), chat.dm(BEN, "!task count the hosts TOK2")]
    await until(lambda: len(reacted(chat)) == 2)
    await some_rounds()
    assert sorted(reacted(chat)) == sorted(said.id for said in asked) and not chat.shown
    assert chat.calls["reactions.add"] == 2 * (chat.name == "slack")
    limit.full = False
    await chat.wait_for("DONE2")
    assert not chat.throttled


@on_both_stores
@pytest.mark.parametrize("platform", ["telegram", "discord"])
async def test_chat_that_falls_behind_later_gets_reactions_only_where_no_answer_is_shown(crew, chat, limit, gate):
    limit.full = False
    await crew.start()
    chat.mention(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    waits = chat.mention(BEN, "slow work")
    await until(lambda: crew.db.all("SELECT 1 FROM inbox WHERE content = 'slow work'"))
    await some_rounds()
    assert chat.shown and not chat.reactions
    limit.full = True
    await until(lambda: chat.reactions)
    await some_rounds()
    assert chat.reactions == [waits.id]


@on_telegram
async def test_chat_that_is_not_behind_costs_no_call_and_no_statement(crew, chat, gate, monkeypatch):
    async def noted(sql, **params):
        statements.append(sql)
        return await column(sql, **params)

    await crew.start()
    statements, column = [], crew.service.db.column
    monkeypatch.setattr(crew.service.db, "column", noted)
    chat.mention(ANN, "slow work")
    await crew.ask("/tasks")
    await some_rounds()
    assert not chat.calls["setMessageReaction"] and acknowledger.ANSWERED not in statements


@on_telegram
async def test_burst_in_a_group_is_acknowledged_within_the_real_limits(crew, chat, gate):
    chat.enforce_limits = True
    await crew.start(telegram={"sends_per_second": None})
    asked = [chat.command(ANN, f"/task slow work {number}").id for number in range(6)]
    await until(lambda: {*chat.reactions, *(shown.reply_to for shown in chat.shown)} >= set(asked))
    assert chat.reactions and not chat.throttled


async def test_slack_command_is_acknowledged_to_its_sender_alone(crew, chat, limit):
    await crew.start()
    chat.command(ANN, "/task count the hosts TOK1")
    note = await chat.wait_for(HEARD)
    await some_rounds()
    assert chat.shown == [note] and note.only_for == chat.user(ANN)


@pytest.mark.parametrize("platform", ["discord"])
async def test_discord_command_keeps_its_placeholder_and_a_message_in_a_thread_gets_a_reaction(crew, chat, limit):
    await crew.start()
    chat.command(ANN, "/task count the hosts TOK1")
    said = chat.say(ANN, chat.add_thread(chat.room(0)), f"<@{BOT}> hello")
    await until(lambda: chat.reactions and chat.thinking())
    assert chat.reactions == [said.id]


@pytest.mark.parametrize("platform", ["telegram", "discord"])
async def test_refused_reaction_is_tried_once_and_the_answer_still_comes(crew, chat, limit):
    def tries():
        return sum(count for call, count in chat.calls.items() if "reaction" in call.lower())

    (chat.allowed_reactions if chat.name == "telegram" else chat.permissions).difference_update({"👍", "👀", "react"})
    await crew.start()
    chat.mention(ANN, "hello")
    await until(tries)
    await some_rounds()
    limit.full = False
    await until(lambda: chat.shown)
    assert tries() == 1 and not chat.reactions


@on_telegram
@pytest.mark.parametrize(("seconds", "tries"), [(0, 2), (600, 1)])
async def test_429_holds_reactions_and_no_answer(crew, chat, limit, seconds, tries):
    chat.reaction_faults.start("429", count=1, retry_after=seconds)
    await crew.start()
    chat.mention(ANN, "hello")
    await until(lambda: chat.calls["setMessageReaction"] >= tries)
    await some_rounds()
    limit.full = False
    await until(lambda: chat.shown)
    assert (chat.calls["setMessageReaction"], len(chat.reactions)) == (tries, tries - 1)


@on_telegram
async def test_stranger_and_overheard_talk_get_no_reaction(crew, chat, limit):
    await crew.start()
    chat.dm(STRANGER, "hello")
    chat.chatter(BEN, "lunch?")
    said = chat.mention(ANN, "hello")
    await until(lambda: chat.reactions)
    await some_rounds()
    assert chat.reactions == [said.id] and chat.calls["setMessageReaction"] == 1


@pytest.mark.parametrize(("shared", "allowed"), [(True, 5), (False, 10)])
async def test_reactions_leave_half_of_a_limit_that_answers_need(db, shared, allowed):
    class Platform:
        def limits(self, action, address):
            return [Limit("all" if shared else action, 10, 6000)]

    channel, address, made = Channel(db, "chat", Platform(), Pacer()), Address("chat", "", "room"), 0
    while channel.may_react(address):
        with channel.calling("react", address):
            made += 1
    assert made == allowed
