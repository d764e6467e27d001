"""What reaches the chat: whole, valid, in order, within the limits, and at the next best place if need be."""

import asyncio
import contextlib

import pytest

from bot.platforms.telegram import poller
from bot.platforms.whatsapp.arrivals import check_webhook
from router.messages import Address, Origin
from router.outbox import outbox
from tests.standins.base import until
from tests.standins.model import Call, Slowly
from tests.support.crew import ADMIN, ANN, BEN, stand_in
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.ports import free_port


@on_both_stores
async def test_a_mention_delivered_twice_and_again_is_one_entry_and_one_reply(crew, chat, model):
    await crew.start()
    chat.redeliver(chat.mention(ANN, "TOK1"))
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert (await crew.db.value("SELECT count(*) FROM inbox"), len(chat.shown), model.calls) == (1, 1, 1)


@on_every_platform
async def test_no_conversation_sees_anothers_words(crew, chat, model):
    await crew.start()
    chat.mention(ANN, "the codeword is plum TOK1")
    await chat.wait_for("DONE1")
    chat.dm(ANN, "mine is pear TOK2")
    await chat.wait_for("DONE2")
    chat.dm(BEN, "what time is it TOK3")
    chat.mention(ANN, "and here TOK4")
    await chat.wait_for("DONE3"), await chat.wait_for("DONE4")
    heard = {n: [word for word in ("plum", "pear") if word in model.asked(f"TOK{n}")[0].text] for n in (2, 3, 4)}
    assert (heard[2], heard[3], "pear" in heard[4]) == (["pear"], [], False)


@on_every_platform
async def test_a_long_code_block_arrives_whole_and_in_order(crew, chat, model):
    lines = [f"if (a < b && c) line{number:04}();" for number in range(450)]
    model.on("code", "```c\n" + "\n".join(lines) + "\n```\nThe end.")
    await crew.start()
    chat.faults.start("drop", count=1)
    chat.dm(ANN, "code")
    await chat.wait_for("The end.")
    assert len(chat.shown) > 1
    assert [line for shown in chat.shown for line in shown.text.splitlines() if "line" in line] == lines


@on_every_platform
async def test_no_one_is_pinged_by_a_models_or_a_persons_words(crew, chat, model):
    words = f"@everyone @here <@&42> <!channel> <@{chat.user(BEN)}> @somebody"
    model.on("shout", f"Hear this: {words}")
    await crew.start()
    chat.command(ANN, f"/task shout {words}")
    assert "everyone" in (await chat.wait_for("Hear this")).text
    await crew.ask("/tasks"), await crew.ask("/show 1")
    assert set().union(*(shown.pings for shown in chat.shown)) == {chat.user(ANN)}


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_stalled_poll_is_replaced_and_status_shows_the_last_good_one(crew, chat, monkeypatch):
    monkeypatch.setattr(poller, "POLL_SECONDS", 1)
    monkeypatch.setattr(poller, "GRACE_SECONDS", 0.3)
    chat.stall_polls = 1
    chat.dm(ANN, "TOK1")
    await crew.start()
    await chat.wait_for("DONE1")

    async def reported():
        return "telegram: connected" in (await crew.operator("/status")).text

    await until(reported)
    assert chat.stall_polls == 0


@on_every_platform
async def test_default_pacing_stays_within_the_real_limits(crew, chat):
    chat.enforce_limits = True
    people = [chat.user(person) for person in range(10, 80)]
    await crew.start(team={"max_active": 100}, **{chat.name: {"sends_per_second": None, "allow": people}})
    for person in range(10, 80):
        chat.dm(person, f"TOK{person}")
    for number in range(100, 107):
        chat.dm(10, f"TOK{number}")
    await until(lambda: len(chat.showing("DONE")) == 77, 60)
    assert chat.throttled == 0
    assert [shown.text for shown in chat.shown if shown.chat == chat.dm_chat(10)][1:] == [
        f"DONE{n}" for n in range(100, 107)
    ]


@on_both_stores
@on_every_platform
async def test_where_the_bot_may_not_post_the_requester_gets_the_answer_privately(crew, chat):
    await crew.start()
    chat.forbidden.add(chat.room(0))
    chat.mention(ANN, "TOK1")
    assert (await chat.wait_for("DONE1")).chat == chat.dm_chat(ANN)


@on_both_stores
async def test_what_can_never_be_sent_is_set_aside_in_sight_and_holds_nothing_up(crew, chat):
    await crew.start()
    chat.forbidden.add(chat.dm_chat(ANN))
    chat.dm(ANN, "TOK1")
    assert (await chat.wait_for("could not deliver")).chat == chat.dm_chat(ADMIN)
    assert "DONE1" in (await crew.operator("/outbox")).text
    chat.forbidden.clear()
    chat.dm(ANN, "TOK2")
    await chat.wait_for("DONE2")
    assert [entry.content for entry in await outbox.latest(crew.db, 10, dead=True)] == ["DONE1"]


async def test_any_mix_of_platforms_runs_in_one_process_although_one_is_down(crew, chat):
    async with contextlib.AsyncExitStack() as stack:
        others = [await stack.enter_async_context(stand_in(name)) for name in ("telegram", "whatsapp")]
        for other in others:
            crew.add_chat(other)
        nowhere = f"127.0.0.1:{free_port()}"
        await crew.start(
            discord={"token": "made.up.token", "api_url": f"http://{nowhere}", "gateway_url": f"ws://{nowhere}"}
        )
        for number, each in enumerate((chat, *others)):
            each.dm(ANN, f"TOK{number}")
            await each.wait_for(f"DONE{number}")
        assert [len(each.shown) for each in (chat, *others)] == [1, 1, 1]
        await crew.stop()


@pytest.mark.parametrize("platform", ["whatsapp"])
@pytest.mark.parametrize("reported_late", [False, True])
async def test_outside_whatsapps_window_the_template_goes_and_the_answer_waits(crew, chat, model, reported_late):
    def a_day_later(request):
        chat.last_wrote[chat.dm_chat(ANN)] -= 25 * 3600
        return "The answer."

    chat.fail_late = reported_late
    model.on("job", a_day_later)
    await crew.start(whatsapp={"template": "answer_ready"})
    chat.dm(ANN, "job")
    await until(lambda: chat.templates and crew.db.all("SELECT 1 FROM holds"))
    await crew.restart()
    assert not chat.showing("The answer.")
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    assert [shown.text for shown in chat.shown][-2:] == ["The answer.", "DONE1"]
    assert chat.templates == [(chat.dm_chat(ANN), "answer_ready")]


@pytest.mark.parametrize("platform", ["whatsapp"])
async def test_a_whatsapp_task_asks_with_reply_buttons_and_finishes(crew, chat, model):
    model.on("job", Call("ask_person", question="Which one?", choices=["red", "blue"]), lambda r: f"Took {r.result}.")
    await crew.start()
    chat.command(ANN, "/task job", room=None)
    await chat.wait_for("Which one?")
    chat.press(ANN, (await until(lambda: [shown for shown in chat.shown if "blue" in shown.buttons]))[0], "blue")
    await chat.wait_for("Took blue.")


@on_every_platform
async def test_a_slow_answer_is_acknowledged_and_streams_into_one_message(crew, chat, model, monkeypatch):
    async def once_seen():
        await asyncio.sleep(0.01)
        if next(calls):
            await until(lambda: chat.acknowledged and chat.shown)

    calls = iter((False, True))
    monkeypatch.setattr("agents.runtime.lead.STREAM_AFTER_SECONDS", 0)
    model.on("explain", Slowly(["It starts ", "slowly, ", "and then ends."], once_seen))
    await crew.start()
    chat.dm(ANN, "explain")
    answer = await chat.wait_for("and then ends.")
    await crew.quiet()
    assert (chat.shown, answer.text, answer.edits > 0) == ([answer], "It starts slowly, and then ends.", True)


async def test_dead_letter_keeps_its_first_address_and_is_sent_there_again(crew, chat):
    await crew.start()
    chat.forbidden |= {chat.room(0), chat.dm_chat(ANN)}
    said = chat.mention(ANN, "TOK1")
    [dead] = await until(lambda: outbox.latest(crew.db, 10, dead=True))
    assert (dead.reply.address.thread, dead.reply.audience, dead.content) == (said.id, "chat", "DONE1")
    assert "then, by DM" in dead.error
    chat.forbidden.clear()
    await crew.operator(f"/outbox resend {dead.id}")
    assert (await chat.wait_for("DONE1")).thread == said.id


@pytest.mark.parametrize("platform", ["discord"])
async def test_429_on_discord_holds_one_thread_and_not_its_neighbours(crew, chat):
    await crew.start()
    chat.faults.start("429", count=1, retry_after=600)
    chat.mention(ANN, "TOK1")
    await until(lambda: crew.db.all("SELECT 1 FROM holds"))
    chat.mention(ANN, "TOK2")
    await chat.wait_for("DONE2")
    assert not chat.showing("DONE1")


async def test_pings_follow_an_answer_that_overwrites_its_draft(crew, chat):
    await crew.start()
    origin = Origin(Address("slack", "", chat.room(0)), "", "")
    async with crew.db.transaction() as tx:
        draft = await outbox.add(tx, origin, origin.reply("Ask …"), draft=True)
        await outbox.add(tx, origin, origin.reply("Ask Ann.", mentions=(chat.user(ANN),)), replaces=draft)
    await crew.quiet()
    assert [(shown.edits, shown.pings) for shown in chat.shown] == [(1, set()), (0, {chat.user(ANN)})]


@pytest.mark.parametrize("platform", ["whatsapp"])
async def test_whatsapps_webhook_is_fine_only_once_a_message_has_arrived(crew, chat):
    async def finding():
        return await check_webhook(crew.db, chat.settings()["phone_number_id"])

    await crew.configure()
    assert "never called" in (await finding()).detail
    await crew.start()
    assert "subscribed_apps" in (await finding()).fix
    chat.dm(ANN, "hello")
    await crew.quiet()
    assert (await finding()).state == "ok"
