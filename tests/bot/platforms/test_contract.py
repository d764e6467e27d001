"""What every adapter does, checked through its stand-in.

A stand-in's class attribute `lacks` names what its platform does not have, and the cases that need it are not made:

    rooms       group chats, with mentions and pings
    bots        messages from other bots
    replies     replying to one message
    files       attachments, in and out
    edits       changing a sent message
    reactions   a reaction or typing indicator
    acks        events that wait at the platform until they are acknowledged
    redelivery  the same event offered twice
    bans        chats in which the bot may not post
    network     a server: tokens, faults, rate limits, dropped connections, malformed events
"""

import asyncio
import dataclasses
import re
import socket
import time
import traceback

import pytest

from router.failures import Misconfigured
from router.messages import Address, Button, Card, File
from router.platforms.protocol import Deletes, Forbidden, Gone, NotSent, Part, Rejected, Throttled, UnknownOutcome
from tests.bot.platforms.conftest import TITLES, RecordingInlet, answer, stand_in_class
from tests.standins.base import until

CARD = Card("#7 Fix <b> & *stars*", "working", (("Owner", "ada_lovelace"), ("Cost", "$0.12")), ("[x] read", "[ ] mend"))
BUTTONS = (Button("Cancel", "/cancel 7"), Button("Retry", "/retry 7"))


def needs(*abilities):
    def mark(test):
        test.needs = set(abilities)
        return test

    return mark


def lacks(platform):
    return set(getattr(stand_in_class(platform), "lacks", ()))


def pytest_generate_tests(metafunc):
    needed = getattr(metafunc.function, "needs", set())
    metafunc.parametrize("platform", [platform for platform in TITLES if not needed & lacks(platform)])


async def say(adapter, message, markdown, **fields):
    """Answer with Markdown that fits one part."""
    [text] = adapter.split(markdown)
    return await adapter.send(answer(message, text, **fields))


def tokens_of(chat):
    return {key: value for key, value in chat.settings().items() if key in ("token", "bot_token", "app_token")}


def assert_no_token(chat, error):
    told = "".join(traceback.format_exception(error)) + repr(error)
    assert not [key for key, token in tokens_of(chat).items() if token in told]


# Messages in


async def test_dm_is_direct_and_addressed(platform, chat, inlet):
    text = "is a < b && c > d? 你好 🙂\nsecond line"
    said = chat.dm(1, text)
    message = await inlet.wait_for("second line")
    assert (message.text, message.id, message.source) == (text, said.id, "message")
    assert (message.address.platform, message.address.chat) == (platform, chat.dm_chat(1))
    assert (message.sender.id, message.sender.bot, message.sender.outsider) == (chat.user(1), False, False)
    assert message.direct and message.addressed
    assert message.time == pytest.approx(chat.now(), abs=120)


async def test_messages_of_one_chat_are_handed_over_in_order(chat, inlet):
    texts = [f"number {n:02}" for n in range(20)]
    for text in texts:
        chat.dm(1, text)
    await until(lambda: len({message.id for message in inlet.messages}) == len(texts))
    assert list(dict.fromkeys(message.text for message in inlet.offered)) == texts


@needs("rooms")
async def test_mention_is_addressed_and_loses_the_bots_name(chat, inlet):
    chat.mention(2, "how is the build?", room=3)
    message = await inlet.wait_for("build")
    assert (message.text, message.address.chat, message.sender.id) == ("how is the build?", chat.room(3), chat.user(2))
    assert message.addressed and not message.direct
    assert message.address.account
    assert len({message.id for message in inlet.messages}) == 1


@needs("rooms")
async def test_chatter_is_never_addressed(chat, inlet):
    chat.chatter(2, "lunch anyone?")
    chat.mention(2, "afterwards")
    await inlet.wait_for("afterwards")
    assert not [message for message in inlet.having("lunch") if message.addressed]


async def test_command_in_a_dm_reads_as_typed(chat, inlet):
    chat.command(1, "/task water the plants", room=None)
    message = await inlet.wait_for("plants")
    assert (message.text, message.address.chat) == ("/task water the plants", chat.dm_chat(1))
    assert message.direct and message.addressed


@needs("rooms")
async def test_command_in_a_room_is_answered_there(chat, adapter, inlet):
    chat.command(2, "/task water the plants", room=4)
    message = await inlet.wait_for("plants")
    assert (message.text, message.source, message.sender.id) == ("/task water the plants", "command", chat.user(2))
    assert message.addressed and not message.direct
    receipt = await say(adapter, message, "Posted")
    shown = await chat.wait_for("Posted")
    assert (shown.chat, shown.only_for) == (chat.room(4), "")
    assert (receipt.chat, receipt.message_id) == (shown.chat, shown.id)


@needs("rooms", "replies")
async def test_reply_to_an_answer_can_be_traced_to_it(chat, adapter, inlet):
    chat.mention(2, "first question")
    receipt = await say(adapter, await inlet.wait_for("first question"), "first answer")
    chat.reply(3, "and then?", await chat.wait_for("first answer"))
    message = await inlet.wait_for("and then?")
    assert (message.address.chat, message.sender.id) == (chat.room(0), chat.user(3))
    if receipt.thread:
        assert message.address.thread == receipt.thread
    else:
        assert message.reply_to == receipt.message_id


@needs("rooms", "replies")
async def test_reply_with_a_mention_is_addressed_and_answered_in_its_thread(chat, adapter, inlet):
    said = chat.reply(3, "look at this", chat.chatter(2, "the build is red"), mention=True)
    message = await inlet.wait_for("look at this")
    assert message.addressed and message.text == "look at this"
    assert message.in_thread or message.quotes[0].text == "the build is red"
    await say(adapter, message, "looking")
    shown = await chat.wait_for("looking")
    assert (shown.chat, shown.thread) == (said.chat, said.thread)


async def test_press_sends_the_buttons_command(chat, adapter, inlet, dm):
    receipt = await say(adapter, dm, "Go on?", buttons=BUTTONS)
    shown = await chat.wait_for("Go on?")
    assert list(shown.buttons) == ["Cancel", "Retry"]
    chat.press(1, shown, "Retry")
    press = await inlet.wait_for("/retry")
    assert (press.text, press.source, press.sender.id) == ("/retry 7", "button", chat.user(1))
    assert (press.address.chat, press.reply_to) == (dm.address.chat, receipt.message_id)
    assert press.addressed and press.direct
    chat.press(1, shown, "Retry")
    await until(lambda: len({message.id for message in inlet.having("/retry")}) == 2)


@needs("rooms")
async def test_press_in_a_room_is_in_the_pressers_name_and_can_be_answered(chat, adapter, inlet):
    chat.mention(2, "deploy")
    await say(adapter, await inlet.wait_for("deploy"), "Go on?", buttons=BUTTONS)
    question = await chat.wait_for("Go on?")
    chat.press(5, question, "Cancel")
    press = await inlet.wait_for("/cancel")
    assert (press.sender.id, press.direct) == (chat.user(5), False)
    await say(adapter, press, "Stopped")
    shown = await chat.wait_for("Stopped")
    assert (shown.chat, shown.thread) == (question.chat, question.thread)


@needs("files")
async def test_attachment_is_downloaded_within_a_cap(chat, adapter, inlet):
    data = bytes(range(256)) * 40
    chat.dm(1, "see the log", files={"build.log": data})
    [attachment] = (await inlet.wait_for("see the log")).attachments
    assert attachment.name == "build.log" and attachment.size in (0, len(data))
    assert await adapter.download(attachment, len(data)) == data
    with pytest.raises(Rejected):
        await adapter.download(dataclasses.replace(attachment, size=0), len(data) - 1)


@needs("files", "network")
async def test_attachment_is_downloaded_after_a_restart(chat, inlet, new_adapter):
    chat.dm(1, "see the log", files={"build.log": b"red"})
    [attachment] = (await inlet.wait_for("see the log")).attachments
    assert not [token for token in tokens_of(chat).values() if token in attachment.ref]
    assert await new_adapter().download(attachment, 100) == b"red"


@needs("rooms", "bots")
async def test_other_bots_are_passed_on_as_bots(chat, inlet):
    chat.mention(9, "beep", bot=True)
    assert (await inlet.wait_for("beep")).sender.bot


async def test_our_own_messages_are_dropped(chat, adapter, inlet, dm):
    await say(adapter, dm, "my own words")
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    assert not inlet.having("my own words")


# Nothing accepted is lost


@needs("acks")
async def test_event_is_acknowledged_only_once_stored(chat, inlet):
    inlet.open.clear()
    chat.dm(1, "keep this")
    await until(lambda: inlet.offered)
    await asyncio.sleep(0.2)  # Time for an early acknowledgement to show itself.
    assert chat.unacknowledged() > 0
    inlet.open.set()
    await until(lambda: chat.unacknowledged() == 0)


@needs("redelivery")
async def test_redelivery_has_the_same_id(chat, inlet):
    said = chat.dm(1, "once")
    first = await inlet.wait_for("once")
    chat.redeliver(said)
    chat.dm(1, "afterwards")
    later = await inlet.wait_for("afterwards")
    assert {(message.id, message.address) for message in inlet.having("once")} == {(first.id, first.address)}
    assert later.id != first.id


@needs("network")
async def test_malformed_event_is_set_aside_and_the_next_is_served(chat, inlet):
    chat.malformed()
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    event_id, raw, why = (await until(lambda: inlet.set_asides))[0]
    assert event_id and raw and why
    await until(lambda: chat.unacknowledged() == 0)


@needs("network")
async def test_message_sent_while_the_connection_is_down_arrives(chat, inlet, dm):
    chat.drop_connections()
    chat.dm(1, "in the gap")
    await inlet.wait_for("in the gap")
    await until(lambda: inlet.contacts)


@needs("network")
async def test_rejected_token_stops_listening_and_names_the_setting(platform, chat, new_adapter):
    assert tokens_of(chat)
    for key, token in tokens_of(chat).items():
        with pytest.raises(Misconfigured) as caught:
            await asyncio.wait_for(new_adapter(**{key: token + "x"}).listen(RecordingInlet()), 30)
        assert platform in str(caught.value).lower() and key in str(caught.value)
        assert_no_token(chat, caught.value)


# Messages out


async def test_answer_lands_in_the_dm(chat, adapter, dm):
    receipt = await say(adapter, dm, "**Done:** a < b && c")
    [shown] = chat.shown
    assert (shown.chat, shown.text.strip()) == (chat.dm_chat(1), "Done: a < b && c")
    assert (receipt.chat, receipt.thread, receipt.message_id) == (shown.chat, shown.thread, shown.id)


@needs("rooms")
async def test_answers_land_each_in_their_own_thread(chat, adapter, inlet):
    asked = {f"question {n}": chat.mention(n, f"question {n}", room=n // 2) for n in range(4)}
    for text, said in reversed(asked.items()):
        receipt = await say(adapter, await inlet.wait_for(text), f"about {text}")
        shown = await chat.wait_for(f"about {text}")
        assert (shown.chat, shown.thread) == (said.chat, said.thread) == (receipt.chat, receipt.thread)
        assert shown.thread or shown.reply_to == said.id


@needs("rooms")
async def test_address_from_the_config_is_reached_without_listening(platform, chat, adapter):
    [text] = adapter.split("nightly report")
    await adapter.send(Part("nightly-1", Address(platform, "", chat.room(2)), text))
    assert (await chat.wait_for("nightly report")).chat == chat.room(2)


async def test_long_markdown_arrives_whole_and_in_order(chat, adapter, dm):
    lines = [f"if a < b && c: step_{n:04}() # 🙂" for n in range(500)]
    for text in adapter.split("Here it is:\n\n```python\n" + "\n".join(lines) + "\n```\n\nThe **end**."):
        await adapter.send(answer(dm, text))
    read = "\n".join(shown.text for shown in chat.shown)
    active_chats = [read.find(line) for line in ["Here it is:", *lines, "The end."]]
    assert -1 not in active_chats and active_chats == sorted(active_chats)


@needs("rooms")
async def test_full_part_has_room_for_a_mention_and_a_repeat_mark(chat, adapter, inlet):
    chat.mention(2, "write a lot")
    message = await inlet.wait_for("write a lot")
    text = adapter.split("x" * 50_000)[0]
    others = tuple(map(chat.user, range(10, 15)))
    await adapter.send(answer(message, text, notify=True, mentions=others, buttons=BUTTONS, unsure_since=time.time()))
    assert sum(shown.text.count("x") for shown in chat.shown) >= text.count("x")


@needs("rooms")
@pytest.mark.parametrize("notify", [False, True])
async def test_no_one_is_pinged_but_the_person_to_notify(chat, adapter, inlet, notify):
    other = chat.user(3)
    bait = f"@everyone @here <!channel> <@&42> <@{other}> @someone_else [you](tg://user?id={other})"
    chat.mention(2, "shout")
    message = await inlet.wait_for("shout")
    await say(adapter, message, bait, notify=notify)
    await adapter.send(answer(message, card=Card(bait, "good", (("Step", bait),), (bait[:100],)), notify=notify))
    assert [shown.pings for shown in chat.shown] == [{chat.user(2)} if notify else set()] * 2
    assert all("everyone" in shown.text for shown in chat.shown)


@needs("rooms")
@pytest.mark.parametrize("content", [{"text": "hi"}, {"card": CARD}, {"file": File("a.txt", "text/plain", b"a")}])
async def test_mentions_ping_those_people_and_never_a_group(platform, chat, adapter, content):
    groups = ("everyone", "!channel", "&42", "S0123", "C0123", "-1001", "U1> <!here")
    for mentions in ((chat.user(3), chat.user(4)), groups[:5], groups[5:]):
        await adapter.send(
            Part(f"k{len(chat.shown)}", Address(platform, "", chat.room(0)), mentions=mentions, **content)
        )
    assert [shown.pings for shown in chat.shown] == [{chat.user(3), chat.user(4)}, set(), set()]


@needs("rooms")
async def test_people_and_the_chat_have_names(platform, chat, inlet):
    kim = chat.user(3)
    chat.chatter(3, "hello")
    if platform == "slack":
        chat.say(2, chat.room(1), f"<@U0CREW> ask <@{kim}> now")
    else:
        chat.mention(2, f"ask {'@person3' if platform == 'telegram' else f'<@{kim}>'} now", room=1)
    message = await inlet.wait_for("now")
    assert re.fullmatch(rf"ask @[Pp]erson ?3 \({platform}:{kim}\) now", message.text)
    assert re.fullmatch("[Pp]erson ?2", message.sender.name) and message.chat_name.lstrip("#") == "room-1"


async def test_card_shows_its_strings_as_plain_text(chat, adapter, dm):
    await adapter.send(answer(dm, card=CARD, buttons=BUTTONS))
    [shown] = chat.shown
    read = shown.text.translate(dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060")))
    assert not [text for text in (CARD.title, "Owner", "ada_lovelace", "$0.12", "read", "mend") if text not in read]
    assert list(shown.buttons) == ["Cancel", "Retry"]


async def test_largest_card_and_five_buttons_fit(chat, adapter, dm):
    card = Card("t" * 200, "bad", tuple((f"Label {n}", "v" * 200) for n in range(8)), ("c" * 100,) * 21)
    buttons = tuple(Button(f"Choice {n}", f"/answer {n} ".ljust(64, "x")) for n in range(5))
    await adapter.send(answer(dm, card=card, buttons=buttons))
    assert "t" * 200 in chat.shown[0].text
    assert list(chat.shown[-1].buttons) == [button.label for button in buttons]


@needs("edits")
async def test_card_is_edited_in_place_and_an_edit_is_safe_to_repeat(chat, adapter, dm):
    receipt = await adapter.send(answer(dm, card=CARD, buttons=BUTTONS))
    done = answer(dm, card=Card("#7 Finished", "good"))
    await adapter.edit(receipt, done)
    await adapter.edit(receipt, done)
    [shown] = chat.shown
    assert "Finished" in shown.text and "Owner" not in shown.text
    assert shown.buttons == {}


@needs("edits")
async def test_text_is_edited_in_place(chat, adapter, dm):
    receipt = await say(adapter, dm, "Thinking")
    await adapter.edit(receipt, answer(dm, adapter.split("It is **42**")[0], buttons=BUTTONS))
    [shown] = chat.shown
    assert (shown.text.strip(), list(shown.buttons)) == ("It is 42", ["Cancel", "Retry"])


@needs("files")
async def test_file_is_sent(chat, adapter, dm):
    data = bytes(range(256)) * 40
    await adapter.send(answer(dm, file=File("report 1.pdf", "application/pdf", data)))
    [shown] = [shown for shown in chat.shown if shown.files]
    assert (shown.chat, list(shown.files.values())) == (chat.dm_chat(1), [data])
    assert next(iter(shown.files)) in ("report 1.pdf", "report_1.pdf")


@needs("files", "network")
async def test_sent_file_can_be_read_back_and_what_was_sent_can_be_deleted(chat, adapter, dm):
    receipts = [await adapter.send(answer(dm, file=File("a.txt", "text/plain", b"abc"))), await say(adapter, dm, "hi")]
    assert await adapter.download(receipts[0].attachment, 100) == b"abc"
    if isinstance(adapter, Deletes):
        for receipt in receipts:
            await adapter.delete(receipt)
        assert chat.shown == []


@needs("reactions")
async def test_acknowledgement_shows_in_the_chat(chat, adapter, dm):
    await adapter.acknowledge(dm)
    assert chat.acknowledged == [chat.dm_chat(1)]


@needs("rooms")
async def test_direct_audience_reaches_only_the_persons_dm(chat, adapter, inlet, dm):
    chat.mention(1, "tell me privately")
    receipt = await say(adapter, await inlet.wait_for("privately"), "the secret", audience="direct")
    [shown] = chat.shown
    assert (shown.chat, shown.thread) == (chat.dm_chat(1), "") == (receipt.chat, receipt.thread)


@needs("rooms")
async def test_asker_audience_reaches_the_asker(chat, adapter, inlet):
    inlet.audience = "asker"
    chat.command(2, "/task oops")
    await say(adapter, await inlet.wait_for("oops"), "Usage", audience="asker")
    shown = await chat.wait_for("Usage")
    assert shown.chat == chat.room(0) and shown.only_for in ("", chat.user(2))


@needs("network")
async def test_sends_count_against_some_limit(adapter, dm):
    limits = adapter.limits("send", dm.address)
    assert limits and all(limit.count > 0 and limit.seconds > 0 for limit in limits)


# Faults


@needs("network")
@pytest.mark.parametrize(
    ("fault", "outcome"),
    [("429", Throttled), ("500", UnknownOutcome), ("drop", UnknownOutcome), ("drop-after", UnknownOutcome)],
)
async def test_fault_is_reported_after_one_try_without_the_token(chat, adapter, dm, fault, outcome):
    await say(adapter, dm, "on a connection that will be used again")
    chat.faults.start(fault, retry_after=5)
    with pytest.raises(outcome) as caught:
        await say(adapter, dm, "hello")
    assert chat.faults.hits == 1
    assert len(chat.showing("hello")) == (fault == "drop-after")
    assert fault != "429" or caught.value.seconds >= 5
    assert_no_token(chat, caught.value)


@needs("network")
async def test_unreachable_server_means_not_sent(chat, dm, new_adapter):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = chat.settings()["api_url"].replace(chat.url, f"http://127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(NotSent) as caught:
            await say(new_adapter(api_url=url), dm, "hello")
    assert_no_token(chat, caught.value)


@needs("network")
async def test_rejected_token_on_a_send_names_the_setting(platform, chat, dm, new_adapter):
    adapter = new_adapter(**{key: token + "x" for key, token in tokens_of(chat).items()})
    with pytest.raises(Misconfigured, match=rf"(?is){platform}.*token") as caught:
        await say(adapter, dm, "hello")
    assert_no_token(chat, caught.value)


@needs("network")
@pytest.mark.parametrize("fault", ["drop", "drop-after"])
async def test_unknown_outcome_is_reconciled_or_marked(chat, adapter, dm, fault):
    part, began = answer(dm, adapter.split("the result")[0]), time.time()
    chat.faults.start(fault, count=1)
    with pytest.raises(UnknownOutcome):
        await adapter.send(part)
    receipt = await adapter.send(dataclasses.replace(part, unsure_since=began))
    first, *repeats = chat.showing("the result")
    assert receipt.message_id == (repeats or [first])[-1].id
    assert ["possible repeat" in shown.text for shown in repeats] in ([], [True])


@needs("rooms", "bans")
async def test_chat_that_bars_the_bot_is_forbidden(chat, adapter, inlet):
    chat.mention(2, "anyone there?")
    message = await inlet.wait_for("anyone there?")
    chat.forbidden.add(chat.room(0))
    with pytest.raises(Forbidden):
        await say(adapter, message, "hello")


@needs("bans")
async def test_person_who_blocked_the_bot_is_forbidden(chat, adapter, dm):
    chat.forbidden.add(chat.dm_chat(1))
    with pytest.raises(Forbidden):
        await say(adapter, dm, "hello")


@needs("edits", "network")
async def test_editing_a_deleted_message_is_gone(chat, adapter, dm):
    receipt = await adapter.send(answer(dm, card=CARD))
    chat.delete(chat.shown[0])
    with pytest.raises(Gone):
        await adapter.edit(receipt, answer(dm, card=Card("#7 Finished", "good")))
