"""What is particular to Telegram."""

import asyncio
import itertools
import logging
import time

import pytest
from aiohttp import web
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.platforms.cards import card_text
from bot.platforms.telegram import poller
from router.failures import Misconfigured, StoreError
from router.gateway.pieces import join
from router.markdown.dialects import TELEGRAM
from router.messages import Address, Button, Card, File
from router.platforms.pacing import Pacer
from router.platforms.protocol import Forbidden, Gone, NotSent, Part, Rejected, SendError, UnknownOutcome
from tests.bot.platforms.conftest import MENU, RecordingInlet, answer, listening
from tests.standins.base import until
from tests.standins.telegram import BOT, TOKEN
from tests.standins.telegram_rules import read_text

GROUP, SUPERGROUP = "-4001", "-1000000004001"


@pytest.fixture
def platform():
    return "telegram"


async def drained(chat, inlet):
    await until(lambda: chat.unacknowledged() == 0)
    return inlet.messages


# Reading


@pytest.mark.parametrize(
    ("typed", "text", "source", "addressed"),
    [
        ("/task@crew_BOT fix it", "/task fix it", "command", True),
        ("/Task\nfix it", "/Task\nfix it", "command", True),
        ("/start", "/start", "command", True),
        ("/tsak@Crew_bot", "/tsak", "command", True),
        ("@Crew_bot /tsak", "/tsak", "command", True),
        ("/weather Oslo", "/weather Oslo", "message", False),
        ("/task/notes.md is stale", "/task/notes.md is stale", "message", False),
        ("🙂 @crew_bot, look", "🙂 look", "message", True),
        ("ask @Crew_bot_two", "ask @Crew_bot_two", "message", False),
        ("@Crew_bot", "", "message", True),
    ],
)
async def test_group_text_is_read_as_meant(chat, inlet, typed, text, source, addressed):
    chat.chatter(1, typed)
    [message] = await drained(chat, inlet)
    assert (message.text, message.source, message.addressed) == (text, source, addressed)


async def test_updates_that_are_not_for_us_are_confirmed_and_dropped(chat, inlet):
    chat.chatter(1, "/task@other_bot fix it")
    chat.post(1, chat.room(0), "", new_chat_title="Ops")
    chat.post(1, chat.room(0), "@Crew_bot echo", **{"from": BOT})
    assert await drained(chat, inlet) == inlet.set_asides == []


async def test_link_keeps_its_target(chat, inlet):
    entities = [
        {"type": "text_link", "offset": 7, "length": 7, "url": "https://ci.example/7"},
        {"type": "bold", "offset": 11, "length": 3},
    ]
    chat.post(1, chat.dm_chat(1), "🙂 see the log now", entities=entities)
    assert (await inlet.wait_for("now")).text == "🙂 see the log (https://ci.example/7) now"


async def test_forwarded_command_is_only_text(chat, inlet):
    origin = {"type": "hidden_user", "date": 1, "sender_user_name": "Someone"}
    chat.post(1, chat.dm_chat(1), "/approve 3", forward_origin=origin)
    [message] = await drained(chat, inlet)
    assert (message.text, message.quoted, message.source) == ("", "Forwarded from Someone:\n/approve 3", "message")


async def test_anonymous_admin_is_an_outsider(chat, inlet):
    shared = {"from": {"id": 1087968824, "is_bot": True, "first_name": "Group"}}
    chat.post(1, chat.room(0), "/task x", sender_chat={"id": int(chat.room(0)), "type": "supergroup"}, **shared)
    [message] = await drained(chat, inlet)
    assert (message.sender.id, message.sender.outsider) == (chat.room(0), True)


async def test_reply_to_the_bot_is_addressed_and_its_chain_is_no_topic(chat, adapter, inlet):
    chat.mention(1, "question")
    receipt = await adapter.send(answer(await inlet.wait_for("question"), "the answer"))
    chat.reply(2, "why?", chat.shown[0])
    message = await inlet.wait_for("why?")
    assert (message.addressed, message.reply_to, message.quotes[0].text) == (True, receipt.message_id, "the answer")
    assert message.address.thread == receipt.opens == ""


async def test_mention_in_reply_to_a_file_brings_the_file(chat, inlet):
    chat.reply(2, "read this", chat.post(1, chat.room(0), "", files={"crash.log": b"boom"}), mention=True)
    assert [file.name for file in (await inlet.wait_for("read this")).attachments] == ["crash.log"]


@pytest.mark.parametrize(
    ("content", "text"),
    [
        ({"contact": {"first_name": "Kim", "phone_number": "+1555"}}, "Contact: Kim, +1555"),
        (
            {"checklist": {"title": "Release", "tasks": [{"id": 1, "text": "tag", "completion_date": 5}]}},
            "Release\n[x] tag",
        ),
        ({"story": {"chat": {"id": 1, "type": "private"}, "id": 1}}, "[story, which a bot cannot read]"),
    ],
)
async def test_what_is_not_text_is_described_or_named(chat, inlet, content, text):
    chat.post(1, chat.dm_chat(1), "", **content)
    assert [message.text for message in await drained(chat, inlet)] == [text]


async def test_photo_is_taken_at_its_largest(chat, adapter, inlet):
    files = [chat.keep_file("", data) for data in (b"small", b"the largest")]
    sizes = [{"file_id": file["file_id"], "file_unique_id": "u", "width": 9, "height": 9} for file in files]
    chat.post(1, chat.dm_chat(1), "", photo=sizes)
    [photo] = (await drained(chat, inlet))[0].attachments
    assert (photo.name, photo.media_type) == ("photo-1.jpg", "image/jpeg")
    assert await adapter.download(photo, 100) == b"the largest"


async def test_animation_is_one_file_wherever_it_stands(chat, inlet):
    file = chat.keep_file("crash.mp4", b"frames")
    animation = file | {"width": 9, "height": 9, "duration": 1}
    chat.post(1, chat.dm_chat(1), "", animation=animation, document=file)
    chat.post(2, chat.dm_chat(2), "", rich_message={"blocks": [{"type": "animation", "animation": animation}]})
    assert [[each.name for each in message.attachments] for message in await drained(chat, inlet)] == [
        ["crash.mp4"]
    ] * 2


async def test_file_over_telegrams_download_limit_is_rejected(chat, adapter, inlet):
    chat.dm(1, "big", files={"dump.bin": bytes(21 << 20)})
    with pytest.raises(Rejected, match="too big"):
        await adapter.download((await inlet.wait_for("big")).attachments[0], 100 << 20)


async def test_album_that_arrives_over_several_polls_is_one_message(chat, inlet, monkeypatch):
    chat.mention(1, "compare these", files={"a.txt": b"a", "b.txt": b"b", "c.txt": b"c"})
    late = chat.unconfirmed[1:]
    del chat.unconfirmed[1:]
    whole = chat._updates_for

    async def one_more_each_poll(request, given):
        if late:
            chat.unconfirmed.append(late.pop(0))
        return await whole(request, given)

    monkeypatch.setattr(chat, "_updates_for", one_more_each_poll)
    monkeypatch.setattr(poller, "PIECE_SECONDS", 0.01)
    assert [piece.final for piece in await drained(chat, inlet)] == [False, False, True]
    message = join(inlet.messages)
    assert (message.text, message.addressed) == ("compare these", True)
    assert [file.name for file in message.attachments] == ["a.txt", "b.txt", "c.txt"]


async def test_album_across_the_end_of_a_full_batch_is_one_message(chat, inlet):
    for n in range(99):
        chat.dm(1, f"number {n}")
    chat.dm(1, "album", files={"a.txt": b"a", "b.txt": b"b"})
    assert [message.final for message in await drained(chat, inlet)][98:] == [True, False, True]


async def test_text_that_cannot_be_stored_is_set_aside(chat, inlet):
    chat.dm(1, "half a pair: \ud83d")
    assert await drained(chat, inlet) == []
    assert inlet.set_asides[0][1].isascii()


# Polling


async def test_batch_is_offered_at_once_and_in_order(chat, inlet):
    inlet.open.clear()
    for n in range(30):
        chat.dm(n, str(n))
    await until(lambda: len(inlet.offered) == 30)
    assert [message.text for message in inlet.offered] == [str(n) for n in range(30)]


async def test_update_that_was_not_stored_is_offered_again(chat, adapter):
    class Failing(RecordingInlet):
        async def accept(self, message):
            self.offered.append(message)
            raise StoreError("disk full")

    failing, working = Failing(), RecordingInlet()
    chat.dm(1, "keep this")
    with pytest.raises(StoreError):
        await adapter.listen(failing)
    async with listening(adapter, chat, working):
        assert await drained(chat, working) == failing.offered


async def test_stalled_poll_is_replaced_while_sending_goes_on(chat, adapter, monkeypatch):
    monkeypatch.setattr(poller, "POLL_SECONDS", 1)
    monkeypatch.setattr(poller, "GRACE_SECONDS", 0.5)
    chat.stall_polls, inlet = 1, RecordingInlet()
    chat.dm(1, "waiting")
    async with listening(adapter, chat, inlet):
        await adapter.send(Part("key", Address("telegram", "", chat.dm_chat(1)), "still here"))
        await inlet.wait_for("waiting")
    assert chat.showing("still here") and inlet.contacts and chat.stall_polls == 0


async def test_update_ids_that_restart_lower_are_not_confirmed_unread(chat, adapter, monkeypatch):
    monkeypatch.setattr(poller, "POLL_SECONDS", 0)
    inlet = RecordingInlet()
    chat.dm(1, "before the idle week")
    task = asyncio.create_task(adapter.listen(inlet))
    await until(lambda: inlet.contacts > 3)
    chat.update_ids = itertools.count(7)
    chat.dm(1, "after it")
    await inlet.wait_for("after it")
    task.cancel()
    await asyncio.wait([task])


async def test_second_poller_is_named(chat, adapter, new_adapter):
    first = asyncio.create_task(adapter.listen(RecordingInlet()))
    await until(chat.listening)
    async with listening(new_adapter(), chat, RecordingInlet()):
        with pytest.raises(NotSent, match="another program"):
            await first


async def test_webhook_is_reported_and_left_alone(chat, adapter):
    chat.webhook = "https://elsewhere.example/hook"
    with pytest.raises(Misconfigured, match="deleteWebhook"):
        await adapter.listen(RecordingInlet())


async def test_menu_is_registered(chat, inlet):
    assert await until(lambda: chat.commands) == [{"command": e.name, "description": e.summary} for e in MENU]


async def test_press_is_answered_once_stored_and_a_late_one_still_counts(chat, adapter, inlet, dm):
    await adapter.send(answer(dm, "Go?", buttons=(Button("Yes", "/approve 1"),)))
    chat.press(1, chat.shown[0], "Yes")
    chat.unanswered_presses.clear()  # Too old to answer.
    await until(lambda: chat.calls["answerCallbackQuery"])
    inlet.open.clear()
    chat.press(1, chat.shown[0], "Yes")
    await until(lambda: len(inlet.offered) == 3)
    assert chat.unanswered_presses
    inlet.open.set()
    await until(lambda: not chat.unanswered_presses)
    await adapter.send(answer(inlet.messages[-1], "Approved"))
    assert chat.shown[1].reply_to == chat.shown[0].id


# Topics and migration


async def test_topic_is_the_thread_and_its_root_is_no_quote(chat, adapter, inlet):
    chat.post(1, chat.room(0), "@Crew_bot in a topic", topic="77")
    message = await inlet.wait_for("in a topic")
    assert (message.address.thread, message.reply_to, message.quoted) == ("77", "", "")
    receipt = await adapter.send(answer(message, "here", buttons=(Button("Stop", "/cancel 1"),)))
    await adapter.send(answer(message, file=File("a.txt", "text/plain", b"a")))
    assert [shown.thread for shown in chat.shown] == [receipt.thread] * 2 == ["77"] * 2
    chat.press(2, chat.shown[0], "Stop")
    assert (await inlet.wait_for("/cancel")).address == message.address


@pytest.mark.parametrize(("topic", "outcome"), [("77", Gone), ("78", Gone), ("", Forbidden)])
async def test_closed_or_deleted_topic(chat, adapter, topic, outcome):
    chat.closed_topics |= {(chat.room(0), "77"), (chat.room(0), "")}
    with pytest.raises(outcome):
        await adapter.send(Part("key", Address("telegram", "", chat.room(0), topic), "hello"))


async def test_migrated_group_keeps_its_id_across_a_restart(chat, new_adapter):
    inlet = RecordingInlet()
    async with listening(new_adapter(), chat, inlet):
        for n in range(3):
            chat.post(1, GROUP, f"/task before {n}")
        chat.migrate(GROUP, SUPERGROUP)
        await drained(chat, inlet)
    async with listening(adapter := new_adapter(), chat, inlet):
        said = chat.post(1, SUPERGROUP, "/task after")
        message = await inlet.wait_for("after")
        assert message.address.chat == GROUP
        assert len({message.id for message in inlet.messages}) == 4  # Telegram has used the number before.
        receipt = await adapter.send(answer(message, "posted"))
        await adapter.send(answer(inlet.messages[1], "about an old one"))
        assert [(shown.chat, shown.reply_to) for shown in chat.shown] == [(SUPERGROUP, said.id), (SUPERGROUP, "")]
        chat.reply(1, "thanks", chat.shown[0])
        assert ((await inlet.wait_for("thanks")).reply_to, receipt.chat) == (receipt.message_id, GROUP)
    await new_adapter().edit(receipt, answer(message, "edited by a node that does not listen"))
    assert "edited" in chat.shown[0].text


async def test_send_follows_a_migration_and_old_messages_are_gone(chat, adapter):
    part = Part("key", Address("telegram", "", GROUP), "hello")
    old = await adapter.send(part)
    chat.migrate(GROUP, SUPERGROUP, announce=False)
    with pytest.raises(Gone):
        await adapter.edit(old, part)
    assert (await adapter.send(part)).chat == GROUP
    assert [shown.chat for shown in chat.shown] == [GROUP, SUPERGROUP]


async def test_config_may_name_the_supergroup_instead(chat, new_adapter):
    async with listening(new_adapter(allow_chats=SUPERGROUP), chat, inlet := RecordingInlet()):
        chat.migrate(GROUP, SUPERGROUP)
        chat.post(1, SUPERGROUP, "/task after")
        assert (await inlet.wait_for("after")).address.chat == SUPERGROUP


# Sending


async def test_mention_shows_a_name_as_text(chat, adapter, inlet):
    chat.post(1, chat.room(0), "/task x", **{"from": {"id": 100001, "is_bot": False, "first_name": "</a>@boss_man"}})
    await adapter.send(answer(await inlet.wait_for("/task"), "done", notify=True))
    assert (chat.shown[0].text, chat.shown[0].pings) == ("</a>boss_man\ndone", {"100001"})


async def test_message_that_the_library_cannot_parse_is_read_and_answered(chat, adapter, inlet):
    chat.mention(1, "what is this?")
    chat.unconfirmed[-1]["message"]["dice"] = {"shape": "new"}
    receipt = await adapter.send(answer(await inlet.wait_for("what is this?"), "a die"))
    assert receipt.message_id == chat.shown[0].id and chat.shown[0].reply_to


async def test_repeated_file_is_marked(chat, adapter, dm):
    await adapter.send(answer(dm, file=File("отчёт 1.csv", "text/csv", b"a,b"), unsure_since=time.time()))
    assert (chat.shown[0].text, chat.shown[0].files) == ("(possible repeat)", {"отчёт 1.csv": b"a,b"})


async def test_file_name_stays_a_name(chat, adapter, dm):
    await adapter.send(answer(dm, file=File('a"\r\nX-Header: b.txt', "text/plain", b"data")))
    assert chat.shown[0].files == {'a"__X-Header: b.txt': b"data"}


async def test_file_over_the_limit_is_rejected_unsent(chat, adapter, dm):
    with pytest.raises(Rejected):
        await adapter.send(answer(dm, file=File("big.bin", "application/octet-stream", bytes((50 << 20) + 1))))
    assert not chat.calls["sendDocument"]


async def test_pacing_by_the_stated_limits_is_never_throttled(chat, adapter):
    chat.enforce_limits, pacer = True, Pacer()

    async def send(person):
        address = Address("telegram", "", chat.dm_chat(person))
        await pacer.room(limits := adapter.limits("send", address))
        with pacer.calling(limits):
            await adapter.send(Part("key", address, "hello"))

    for person in [0] * 4 + list(range(1, 6)):
        await send(person)
    assert (len(chat.shown), chat.throttled) == (9, 0)
    group = adapter.limits("send", Address("telegram", "", chat.room(0)))
    assert {(limit.count, limit.seconds) for limit in group} == {(30, 1), (3, 3), (20, 60)}


lines = st.text(st.sampled_from("a <>&@🙂\n\u202e"), max_size=5).map(lambda text: (text * 200)[:200])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(lines, st.lists(st.tuples(lines, lines), max_size=8), st.lists(lines, max_size=21))
def test_any_card_is_valid_within_the_limit_and_pings_no_one(title, fields, checklist):
    card = Card(title, "good", tuple(fields), tuple(checklist))
    text, pings = read_text(card_text(card, TELEGRAM.escape, "<b>{}</b>", 4000), "HTML", 4000)
    assert text and not pings


async def test_token_is_in_no_log(chat, new_adapter, caplog, capsys):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "telegram.Bot")
    chat.faults.start("500")
    with pytest.raises(UnknownOutcome):
        await new_adapter().send(Part("key", Address("telegram", "", chat.dm_chat(1)), "hello"))
    assert TOKEN not in caplog.text + "".join(capsys.readouterr())


@pytest.mark.parametrize("status", [200, 400, 502])
async def test_proxy_page_that_shows_the_url_leaks_no_token(chat, adapter, monkeypatch, caplog, status):
    monkeypatch.setattr(chat, "_call", lambda request, _: web.Response(status=status, text=f"No {request.path}"))
    with pytest.raises(SendError) as caught:
        await adapter.send(Part("key", Address("telegram", "", chat.dm_chat(1)), "hello"))
    logged = [record.getMessage() for record in caplog.records if record.name.startswith("telegram")]
    assert TOKEN not in f"{caught.value} {caught.value.__context__} {logged}"


async def test_doctor_names_each_problem_without_polling(chat, new_adapter):
    assert {finding.state for finding in await new_adapter().diagnose()} == {"ok"}
    assert [finding.state for finding in await new_adapter(token="1:wrong").diagnose()] == ["failed"]
    chat.privacy_mode, chat.webhook = True, "https://elsewhere.example/hook"
    problems = [finding for finding in await new_adapter(allow="@ada").diagnose() if finding.fix]
    assert [(finding.subject, finding.state) for finding in problems] == [
        ("Telegram webhook", "failed"),
        ("Telegram privacy mode", "warning"),
        ("Telegram people", "warning"),
    ]
    assert not chat.calls["getUpdates"]


async def test_doctor_warns_of_an_allowed_group_in_which_the_bot_is_no_admin(chat, new_adapter):
    chat.migrate("-5", chat.room(0), announce=False)
    adapter = new_adapter(allow_chats=["-5", chat.dm_chat(1)])
    assert {finding.state for finding in await adapter.diagnose()} == {"ok"}
    chat.is_admin = False
    [warning] = [finding for finding in await adapter.diagnose() if finding.fix]
    assert "not an admin in -5," in warning.detail


async def test_someone_who_leaves_and_writes_again_in_one_batch_has_not_left(chat, adapter):
    chat.is_admin = False
    for person in (1, 2):
        chat.leave(person)
    chat.mention(1, "I am back")
    async with listening(adapter, chat, inlet := RecordingInlet()):
        await drained(chat, inlet)
    assert [departure.user for departure in inlet.departures] == [chat.user(2)]
