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


async def test_messages_without_a_mention_are_overheard(chat, inlet):
    root = chat.chatter(2, "lunch?")
    chat.reply(3, "pizza", root)
    heard = await inlet.wait_for("pizza")
    assert not any(message.addressed for message in inlet.messages)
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
    shared = {"is_share": True, "author_name": "Kim", "text": "a &lt; b", "files": [{"id": "F1", "name": "a.log"}]}
    preview = {"from_url": "https://ci.example.com/7", "service_name": "CI", "title": "Build 7", "text": "failed"}
    message = read(attachments=[shared, preview])
    assert message.quoted == "Forwarded from Kim:\na < b\n[file: a.log]\n\nA link's preview from CI:\nBuild 7\nfailed"
    assert (message.text, [file.ref for file in message.attachments]) == ("hi", ["F1"])


def test_apps_card_is_read_whole():
    def text(words):
        return {"type": "mrkdwn", "text": words}

    items = [{"type": "text", "text": "a < b "}, {"type": "user", "user_id": "U7"}]
    blocks = [
        {"type": "section", "text": text("Disk full"), "fields": [text("db-1")]},
        {
            "type": "rich_text",
            "elements": [{"type": "rich_text_list", "elements": [{"type": "rich_text_section", "elements": items}]}],
        },
        {"type": "image", "alt_text": "usage", "image_url": "https://example.com/g.png"},
        {
            "type": "actions",
            "elements": [
                {"type": "button", "text": text("Runbook"), "url": "https://example.com/r"},
                {"type": "button", "text": text("Mute"), "value": "m"},
            ],
        },
    ]
    card = {"title": "Alert", "title_link": "https://example.com/a", "fields": [{"title": "Used", "value": "97%"}]}
    assert read(bot_id="B9", text="Disk full", blocks=blocks, attachments=[card]).text.splitlines() == [
        *("Disk full", "db-1", "• a < b @U7 (slack:U7)", "[image: usage (https://example.com/g.png)]"),
        *("Runbook (https://example.com/r)", "Alert (https://example.com/a)", "Used: 97%"),
    ]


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
    assert (task.sender.id, task.source) == (chat.user(3), "command")
    assert task.quoted == f"In reply to a message from Person 2 (slack:{chat.user(2)}):\nsee the log\n[file: build.log]"
    assert (task.address.thread, [file.name for file in task.attachments]) == (root.id, ["build.log"])
    assert task.id != said.id


async def test_shortcut_reads_an_alerts_attachments(chat, inlet):
    alert = [{"title": "DiskFull", "text": "db-1 &gt; 90%"}]
    said = chat.say(9, chat.room(0), "", bot=True, attachments=alert)
    chat.shortcut(3, said)
    task = await inlet.wait_for("/task")
    assert (task.quotes[0].text, task.sender.bot, task.address.thread) == ("DiskFull\ndb-1 > 90%", False, said.id)
    assert task.text == "/task -- Deal with this message: “DiskFull db-1 > 90%”"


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


@pytest.mark.parametrize("shared_with_outsiders", [False, True])
async def test_on_enterprise_grid_people_of_other_workspaces_are_colleagues(chat, adapter, shared_with_outsiders):
    chat.organisation, chat.colleagues, chat.outsiders = "E1", {chat.user(2)}, {7}
    if not shared_with_outsiders:
        chat.scopes.remove("users:read")
    async with listening(adapter, chat, inlet := RecordingInlet()):
        for person in (7, 2) if shared_with_outsiders else (2,):
            chat.shortcut(person, chat.mention(person, f"from {person}"))
        await inlet.wait_for("/task -- from 2")
    assert all(message.sender.outsider == (message.sender.id == chat.user(7)) for message in inlet.messages)


async def test_renamed_commands_are_read_and_suggested_by_their_names(new_adapter):
    parser = EventParser(Identity(TEAM, BOT_USER, "B0"), commands=("/stage-task", "/stage"))
    payload = {
        "text": "show 7",
        "channel_id": "C1",
        "user_id": "U1",
        "team_id": TEAM,
        "trigger_id": "t",
        "response_url": "u",
    }
    assert [parser.command(payload | {"command": name}).text for name in ("/stage", "/stage-task")] == [
        "/show 7",
        "/task show 7",
    ]
    adapter = new_adapter(command="Stage", task_command="/stage-task")
    assert [adapter.spelled(command, False) for command in ("/show 7", "/task x")] == ["/stage show 7", "/stage-task x"]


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
