"""What the Slack adapter makes of what people do."""

import asyncio
import copy
from unittest.mock import AsyncMock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slack_bolt.request.async_request import AsyncBoltRequest
from slack_sdk.web.async_client import AsyncWebClient

from bot.platforms.slack import groups, names
from bot.platforms.slack.api import Identity
from bot.platforms.slack.app import build_app
from bot.platforms.slack.events import EventParser
from bot.platforms.slack.text import plain
from router.http.client import PARSE_ERRORS
from router.messages import Address, Button
from tests.bot.platforms.conftest import RecordingInlet, answer, listening
from tests.standins.base import SPECS, until
from tests.standins.slack_api import BOT_USER, TEAM
from tests.standins.slack_markup import escape, spec

PARSER = EventParser(Identity(TEAM, BOT_USER, "B0CREW"))
EVENT = {"type": "message", "channel": "D1", "user": "U1", "ts": "1.5", "text": "hi", "team": TEAM}


@pytest.fixture
def platform():
    return "slack"


def read(**changes):
    return PARSER.event({"type": "event_callback", "event": EVENT | changes})


@pytest.mark.parametrize("files", [None, {"a.png": b"x"}])
async def test_message_and_app_mention_read_the_same(chat, inlet, files):
    await until(lambda: inlet.caught_up_to)  # Otherwise history could give a third copy.
    said = chat.mention(2, "hello", files=files)
    await until(lambda: len(inlet.messages) == 2)
    first, second = inlet.messages
    assert first == second
    assert (first.address, first.in_thread) == (Address("slack", TEAM, chat.room(0), said.id), False)


async def test_no_web_api_call_is_on_the_path_of_a_known_persons_message(chat, inlet):
    await until(lambda: inlet.caught_up_to)
    chat.mention(2, "first")
    await inlet.wait_for("first")
    before = chat.calls.copy()
    chat.mention(2, "one", files={"a.png": b"x"})
    chat.command(2, "/task two", room=None)
    assert (await inlet.wait_for("two")).sender.name == "Person 2"
    assert chat.calls == before


async def test_app_that_may_not_read_names_keeps_working_and_stops_asking(chat, adapter, inlet):
    chat.scopes.remove("users:read")
    for person in (1, 2):
        chat.dm(person, f"from {person}")
        assert (await inlet.wait_for(f"from {person}")).sender.name == ""
    assert chat.calls["users.info"] == 1
    [finding] = [finding for finding in await adapter.diagnose() if finding.state != "ok"]
    assert finding.state == "warning" and "users:read" in finding.fix


async def test_name_that_does_not_come_holds_up_no_message(chat, inlet, monkeypatch):
    monkeypatch.setattr(names, "WAIT_SECONDS", 0.01)
    monkeypatch.setattr(names.Names, "_ask", lambda *_: asyncio.Event().wait())
    chat.dm(1, "hello")
    assert (await inlet.wait_for("hello")).sender.name == ""


async def test_messages_without_a_mention_are_stored_only_in_threads(chat, inlet):
    root = chat.chatter(2, "lunch?")
    chat.reply(3, "pizza", root)
    heard = await inlet.wait_for("pizza")
    assert inlet.messages == [heard]
    assert (heard.addressed, heard.in_thread, heard.address.thread) == (False, True, root.id)
    await until(lambda: not chat.unacknowledged())


async def test_dm_has_a_thread_only_inside_one(chat, inlet):
    root = chat.dm(1, "top")
    chat.reply(1, "below", root)
    await inlet.wait_for("below")
    assert [(m.address.thread, m.in_thread) for m in inlet.messages] == [("", False), (root.id, True)]


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("a &lt; b &amp;&amp; &amp;lt; &copy;", "a < b && &lt; &copy;"),
        ("<https://a.test/?x=1&amp;y=2>", "https://a.test/?x=1&y=2"),
        ("<https://a.test|the docs>", "the docs (https://a.test)"),
        ("<http://db.a.test|db.a.test> <mailto:a@a.test|a@a.test>", "db.a.test a@a.test"),
        ("<@U7> <@U7|pat> <#C7|ops> <#C7|> <#C7>", "@U7 (slack:U7) @pat (slack:U7) #ops #C7 #C7"),
        ("<!here> <!subteam^S7|@oncall> <!subteam^S7> <!date^1^{date}|1 Jan>", "@here @oncall @S7 1 Jan"),
        (f"<@{BOT_USER}>: ask <@{BOT_USER}|crewline> again", "ask again"),
    ],
)
def test_markup_becomes_plain_text(markup, text):
    assert read(text=markup).text == text


@settings(derandomize=True, deadline=None)
@given(st.text("<>&|@!#;ltgamp "))
def test_typed_text_comes_back_as_typed(text):
    assert plain(escape(text)) == text.strip()


@pytest.mark.parametrize("subtype", ["message_changed", "message_deleted", "channel_join", "tombstone"])
def test_notices_are_ignored(subtype):
    assert read(subtype=subtype) is None


def test_forwarded_message_is_quoted():
    assert read(attachments=[{"is_share": True, "text": "a &lt; b"}, {"text": "a link's preview"}]).quoted == "a < b"


JUNK = st.sampled_from([None, 7, True, "", "x", "nan", [], [None], [{}], {}, {"id": 7}])


@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.dictionaries(st.sampled_from([*EVENT, "thread_ts", "files", "bot_id", "attachments", "user_profile"]), JUNK))
def test_damaged_event_is_unreadable_or_well_formed(damage):
    try:
        message = read(**damage)
    except PARSE_ERRORS:
        return
    if message:
        strings = (message.id, message.text, message.address.chat, message.address.thread, message.sender.id)
        assert all(isinstance(value, str) for value in strings) and message.time > 0


async def test_unreadable_frames_are_set_aside_without_their_secrets(chat, inlet):
    chat.send_frame("not json")
    chat.offer("slash_commands", {"token": "legacy-secret", "response_url": "https://hooks.test/secret"})
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    assert len(inlet.set_asides) == 2 and "secret" not in str(inlet.set_asides)


@pytest.mark.parametrize(
    ("kind", "payload", "set_aside"),
    [
        ("events_api", {"type": "app_rate_limited"}, False),
        ("events_api", {"type": "event_callback", "event": {"type": "app_uninstalled"}}, False),
        ("interactive", {"type": "message_action", "callback_id": "another"}, False),
        ("events_api", {"type": "event_callback"}, True),
        ("events_api", {"type": "event_callback", "event": 7}, True),
        ("interactive", {"type": "block_actions", "actions": []}, True),
        ("interactive", None, True),
    ],
)
async def test_unused_and_malformed_requests_are_acknowledged(chat, inlet, kind, payload, set_aside):
    chat.offer(kind, payload)
    await until(lambda: chat.last_envelope in chat.acks)
    assert (inlet.messages, len(inlet.set_asides)) == ([], set_aside)


async def test_different_kinds_of_event_are_stored_in_order(chat, inlet):
    await until(lambda: inlet.caught_up_to)
    for n in range(10):
        chat.command(1, f"/task {n}")
        chat.dm(1, str(n))
    await until(lambda: len(inlet.messages) == 20)
    assert [message.text for message in inlet.offered] == [text for n in range(10) for text in (f"/task {n}", str(n))]


async def test_oauth_variables_that_bolt_reads_change_nothing(chat, adapter, monkeypatch):
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "made-up")
    async with listening(adapter, chat, inlet := RecordingInlet()):
        chat.dm(1, "hello")
        await inlet.wait_for("hello")


@pytest.mark.parametrize(
    ("typed", "text"), [("/task a < b", "/task a < b"), ("/task", "/task"), ("/show 7", "/show 7"), ("/", "/help")]
)
async def test_slash_commands_read_as_chat_commands(chat, inlet, typed, text):
    chat.command(2, typed)
    [message] = await until(lambda: inlet.messages)
    assert (message.text, message.source, message.address.thread) == (text, "command", "")
    assert message.respond.startswith(chat.url)


async def test_shortcut_makes_a_task_of_a_message_in_its_thread(chat, inlet):
    root = chat.chatter(2, "the build is red")
    said = chat.reply(2, "see the log", root, files={"build.log": b"red"})
    chat.shortcut(3, said)
    task = await inlet.wait_for("/task")
    assert (task.text, task.sender.id, task.source) == ("/task -- see the log", chat.user(3), "command")
    assert (task.address.thread, [file.name for file in task.attachments]) == (root.id, ["build.log"])
    assert task.id != said.id


async def test_shortcut_reads_an_alerts_attachments(chat, inlet):
    alert = [{"title": "DiskFull", "text": "db-1 &gt; 90%"}]
    said = chat.say(9, chat.room(0), "", bot=True, attachments=alert)
    chat.shortcut(3, said)
    task = await inlet.wait_for("/task")
    assert (task.text, task.sender.bot, task.address.thread) == ("/task -- DiskFull\ndb-1 > 90%", False, said.id)


async def test_press_on_a_top_level_card_belongs_to_the_thread_it_opens(chat, adapter, inlet):
    chat.command(2, "/task x")
    receipt = await adapter.send(answer(await inlet.wait_for("/task"), "Posted", buttons=(Button("No", "/cancel 1"),)))
    chat.press(2, chat.shown[0], "No")
    press = await inlet.wait_for("/cancel")
    assert press.address.thread == press.reply_to == receipt.opens == chat.shown[0].id


async def test_people_of_another_organisation_are_outsiders(chat, adapter, inlet):
    chat.outsiders.add(7)
    said = chat.mention(7, "theirs")
    chat.mention(7, "theirs", files={"a.png": b"x"})
    chat.shortcut(7, said)
    chat.mention(2, "ours")
    chat.mention(2, "ours, last", files={"a.png": b"x"})
    await inlet.wait_for("last")
    assert {(m.sender.id, m.sender.outsider) for m in inlet.messages} == {(chat.user(7), True), (chat.user(2), False)}


def test_author_of_unknown_origin_in_a_shared_channel_is_an_outsider():
    event = EVENT | {"team": None, "files": [{"id": "F1", "user": "U2", "user_team": TEAM}]}
    assert PARSER.message(event, "D1", shared=True).sender.outsider


async def test_groups_are_known_from_the_first_message_and_refreshed(chat, new_adapter, monkeypatch):
    monkeypatch.setattr(groups, "REFRESH_SECONDS", 0.01)
    chat.user_groups = {"S1": [chat.user(1)], "S2": [chat.user(1)]}
    chat.dm(1, "first")
    async with listening(new_adapter(allow_groups=["S1", "S404"]), chat, inlet := RecordingInlet()) as errors:
        assert (await inlet.wait_for("first")).sender.groups == ("S1",)
        chat.read_faults.start("500")
        await until(lambda: chat.read_faults.hits > 3)
        chat.dm(1, "during a fault")
        assert (await inlet.wait_for("fault")).sender.groups == ("S1",)
        chat.user_groups["S1"] = []
        chat.read_faults.clear()

        async def removed():
            chat.dm(1, "again")
            await asyncio.sleep(0.01)
            return inlet.messages[-1].sender.groups == ()

        await until(removed)
    assert not errors


RECORDED = {
    "channel-mention/slack mention": "Can you see the name of this channel: #C00FAKECHAN2?",
    "dm/slack-direct directDM": "hello hello",
    "dm/slack-direct followUp": "cool!!",
    "actions-reactions/slack mention": "Test",
    "slash-commands/slack slashCommand": "/test-feedback",
    "slash-commands/slack slashCommandWithArgs": "/test-feedback some arguments here",
    "streaming/slack aiMention": "AI What is love?",
    "streaming/slack followUp": "Who are you?",
    "streaming/slack aiMentionWithFile": "[AI] I don't really understand this explanation.",
    "streaming/slack threadFollowUp": "ping?",
    # Ignored: the bot's own message, a reaction, a form, and controls that crewline never sends.
    "streaming/slack promptMessage": None,
    "actions-reactions/slack reaction": None,
    "slash-commands/slack viewSubmission": None,
    "actions-reactions/slack action": None,
    "actions-reactions/slack staticSelectAction": None,
    "actions-reactions/slack radioButtonsAction": None,
    "streaming/slack buttonAction": None,
}


@pytest.mark.skipif(not SPECS, reason="CREWLINE_SPECS is not set")
async def test_every_recorded_sample_is_read_or_deliberately_ignored():
    found = {}
    for group, samples in spec("recorded").items():
        for name, payload in samples.items():
            if isinstance(payload, dict) and "token" in payload:
                me = payload.get("authorizations", [{"user_id": samples["botUserId"]}])[0]["user_id"]
                parser, store = EventParser(Identity(payload.get("team_id"), me, "B0")), AsyncMock()
                app = build_app(AsyncWebClient(), parser, store)
                response = await app.async_dispatch(AsyncBoltRequest(body=payload, mode="socket_mode"))
                assert (response.status, response.body) == (200, "")
                message = store.call_args and store.call_args.args[0]()
                found[f"{group} {name}"] = message and message.text
                assert not message or not message.sender.outsider
    assert found == RECORDED


@pytest.mark.skipif(not SPECS, reason="CREWLINE_SPECS is not set")
def test_recorded_press_is_read_when_its_button_holds_a_command():
    payload = copy.deepcopy(spec("recorded")["streaming/slack"]["buttonAction"])
    payload["actions"][0]["value"] = "/retry 7"
    press = PARSER.press(payload)
    assert (press.text, press.reply_to, press.address.thread) == ("/retry 7", "1775407827.773439", "1775407823.782829")
