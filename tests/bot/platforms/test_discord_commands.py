"""Slash commands, the message command and buttons, and the replies that are made in place."""

import time
from dataclasses import replace

import pytest

from router.messages import Button, Card, File
from router.platforms.protocol import MenuEntry, Option, UnknownOutcome
from tests.bot.platforms.conftest import RecordingInlet, answer, listening
from tests.standins.base import until

TASK = MenuEntry(
    "task",
    "Post a task " * 20,
    (
        Option("priority", "How soon", prefix="p:", choices=("high", "low")),
        Option("text", "What to do", required=True),
        Option("to", "Who does it", "teammate", prefix="to:"),
    ),
)


@pytest.fixture
def platform():
    return "discord"


@pytest.fixture
async def inlet(adapter, chat):
    chat.interaction_seconds, inlet = 60, RecordingInlet()
    inlet.menu = (TASK, MenuEntry("tasks", "Show the board"))
    async with listening(adapter, chat, inlet):
        await until(lambda: chat.commands)
        yield inlet


async def deferred(chat, inlet, audience="chat"):
    inlet.audience = audience
    said = chat.command(2, "/task mend it")
    await until(lambda: chat.interaction(said).response)
    return inlet.messages[-1]


def seen(chat):
    return [(shown.text, shown.only_for) for shown in chat.shown]


async def test_menu_is_registered_with_typed_options(chat, inlet):
    assert [command["name"] for command in chat.commands] == ["task", "tasks", "Make this a task"]
    text, priority, to = chat.commands[0]["options"]
    assert (text["name"], text["type"], text["required"], text["autocomplete"]) == ("text", 3, True, False)
    assert [choice["value"] for choice in priority["choices"]] == ["high", "low"]
    assert to["autocomplete"]


async def test_prefixed_options_go_first_and_cannot_end_their_quotes(chat, inlet):
    chat.command(1, "/task", options={"text": "mend it", "to": 'ada" repo:"api', "priority": "high"})
    assert (await inlet.wait_for("mend")).text == """/task p:"high" to:"ada' repo:'api" mend it"""


async def test_autocomplete_offers_what_the_inlet_suggests(chat, inlet):
    async def suggest(asked, subject):
        return [(f"{subject} {asked.sender.id} " + "x" * 200, f"{asked.text}{n}") for n in range(30)]

    inlet.suggest = suggest
    said = chat.type_option(1, "task", "to", "ad")
    choices = (await until(lambda: chat.interaction(said).response))["data"]["choices"]
    assert [choice["value"] for choice in choices] == [f"ad{n}" for n in range(25)]
    assert choices[0]["name"] == f"teammate {chat.user(1)} ".ljust(100, "x")
    assert inlet.offered == []


async def test_make_this_a_task_takes_the_messages_text_and_files(chat, adapter, inlet):
    chat.make_a_task(2, chat.say(1, chat.room(0), "it is red", files={"ci.log": b"red"}))
    message = await inlet.wait_for("red")
    assert (message.quotes[0].text[:9], message.sender.id, message.source) == ("it is red", chat.user(2), "command")
    assert await adapter.download(message.attachments[0], 10) == b"red"


async def test_command_is_confirmed_only_once_stored(chat, inlet):
    inlet.open.clear()
    said = chat.command(1, "/tasks")
    chat.dm(1, "afterwards")
    await until(lambda: len(inlet.offered) == 2)
    assert chat.interaction(said).response is None
    inlet.open.set()
    await until(lambda: chat.interaction(said).response)


async def test_card_fills_the_response_roots_a_thread_and_is_edited_for_days(chat, adapter, inlet):
    message = await deferred(chat, inlet)
    receipt = await adapter.send(answer(message, card=Card("#1 mend it", "queued")))
    assert receipt.opens == receipt.message_id == chat.interaction(message).original["id"]
    chat.clock_offset = 3 * 86_400
    await adapter.send(answer(message, "mended", address=replace(message.address, thread=receipt.opens)))
    await adapter.edit(receipt, answer(message, card=Card("#1 done", "good")))
    assert [(shown.text, shown.thread) for shown in chat.shown] == [("#1 done", ""), ("mended", receipt.opens)]
    assert chat.channels[receipt.opens]["name"] == "#1 mend it"


@pytest.mark.parametrize("audience", ["chat", "asker"])
@pytest.mark.parametrize("senders", ["aaa", "aba", "baa", "bbb"])
async def test_only_the_first_reply_fills_the_response_whichever_process_sends(
    chat, adapter, new_adapter, inlet, audience, senders
):
    message, adapters = await deferred(chat, inlet, audience), {"a": adapter, "b": new_adapter()}
    for number, sender in enumerate(senders):
        await adapters[sender].send(answer(message, f"part {number}", audience=audience))
    assert seen(chat) == [(f"part {n}", chat.user(2) if audience == "asker" else "") for n in range(3)]
    assert chat.shown[0].id == chat.interaction(message).original["id"]


@pytest.mark.parametrize("elsewhere", [False, True])
async def test_reply_may_be_sent_before_accept_has_returned(chat, adapter, new_adapter, inlet, elsewhere, monkeypatch):
    monkeypatch.setattr("bot.platforms.discord.interactions.FIRST_RESPONSE_SECONDS", 60)
    inlet.open.clear()
    chat.command(2, "/tasks")
    [message] = await until(lambda: inlet.offered)
    receipt = await (new_adapter() if elsewhere else adapter).send(answer(message, "early"))
    inlet.open.set()
    await inlet.wait_for("/tasks")
    assert (seen(chat), receipt.message_id) == ([("early", "")], chat.interaction(message).original["id"])


@pytest.mark.parametrize("fault", ["500", "drop", "drop-after"])
@pytest.mark.parametrize("restart", [False, True])
async def test_first_reply_with_an_unknown_outcome_shows_once(chat, adapter, new_adapter, inlet, fault, restart):
    part = answer(await deferred(chat, inlet), card=Card("#1 mend it", "queued"))
    chat.faults.start(fault, count=1)
    with pytest.raises(UnknownOutcome):
        await adapter.send(part)
    receipt = await (new_adapter() if restart else adapter).send(replace(part, unsure_since=time.time()))
    assert [shown.id for shown in chat.shown] == [receipt.message_id] == [receipt.opens]
    assert not chat.thinking()


async def test_ephemeral_follow_up_with_an_unknown_outcome_is_marked(chat, adapter, inlet):
    message = await deferred(chat, inlet, "asker")
    await adapter.send(answer(message, "first", audience="asker"))
    receipt = await adapter.send(answer(message, "second", audience="asker", unsure_since=time.time()))
    assert (seen(chat)[1], receipt.message_id) == (("(possible repeat)\nsecond", chat.user(2)), "")


async def test_file_can_be_the_first_reply(chat, adapter, inlet):
    await adapter.send(answer(await deferred(chat, inlet), file=File('a "b"\n.csv', "text/csv", b"1,2")))
    assert chat.shown[0].files == {'a "b"\n.csv': b"1,2"} and not chat.thinking()


@pytest.mark.parametrize(("promised", "audience"), [("chat", "asker"), ("asker", "chat")])
async def test_reply_keeps_its_audience_when_the_placeholder_has_another(chat, adapter, inlet, promised, audience):
    await adapter.send(answer(await deferred(chat, inlet, promised), "words", audience=audience))
    assert seen(chat) == [("words", chat.user(2) if audience == "asker" else "")]
    assert not chat.thinking()


@pytest.mark.parametrize("audience", ["chat", "asker"])
@pytest.mark.parametrize("switch", ["token_seconds", "interaction_seconds"])
async def test_late_reply_is_posted_but_a_private_one_never_in_the_channel(chat, adapter, inlet, audience, switch):
    setattr(chat, switch, -1)
    inlet.audience = audience
    chat.command(2, "/tasks")
    await adapter.send(answer(await inlet.wait_for("/tasks"), "late", audience=audience))
    assert [shown.chat for shown in chat.shown] == [chat.room(0) if audience == "chat" else chat.dm_chat(2)]


async def test_direct_reply_goes_to_the_dm_and_the_placeholder_says_so(chat, adapter, inlet):
    await adapter.send(answer(await deferred(chat, inlet, "direct"), "secret", audience="direct"))
    assert seen(chat) == [("secret", ""), ("I sent you a direct message.", chat.user(2))]
    assert chat.shown[0].chat == chat.dm_chat(2)


async def test_direct_reply_is_ephemeral_for_someone_who_refuses_dms(chat, adapter, inlet):
    chat.forbidden.add(chat.dm_chat(2))
    await adapter.send(answer(await deferred(chat, inlet, "direct"), "secret", audience="direct"))
    assert seen(chat) == [("secret", chat.user(2))]


async def test_command_that_gets_no_reply_leaves_no_placeholder(chat, inlet):
    await deferred(chat, inlet, None)
    await until(lambda: not chat.thinking())
    assert chat.shown == []


async def test_reply_to_a_dismissed_press_never_overwrites_the_pressed_message(chat, adapter, new_adapter, inlet, dm):
    await adapter.send(answer(dm, "Go on?", buttons=(Button("Yes", "/approve 1"),)))
    inlet.audience = None
    said = chat.press(1, chat.shown[0], "Yes")
    assert await until(lambda: chat.interaction(said).response) == {"type": 6}
    for sender in (adapter, new_adapter()):
        await sender.send(answer(inlet.messages[-1], "Approved"))
    assert [shown.text for shown in chat.shown] == ["Go on?", "Approved", "Approved"]
