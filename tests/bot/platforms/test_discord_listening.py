"""What Discord's events become, and how none is lost to a dropped socket or a restart."""

import asyncio
import contextlib
import json
import logging
import re
import time

import pytest
from yarl import URL

from bot.config.platforms import DiscordSettings
from bot.platforms.discord import catch_up, gateway, listener, session_limit
from bot.platforms.discord.adapter import Discord
from bot.platforms.discord.directory import Channel, Directory
from bot.platforms.discord.incoming import replace_markup
from router.failures import Misconfigured
from router.messages import Address
from router.messages.types import Quote
from router.platforms.pacing import Pacer
from router.text import redaction
from tests.bot.platforms.conftest import RecordingInlet, answer, listening
from tests.standins.base import SPECS, until
from tests.standins.discord_world import BOT, BOT_ROLE, FORUM, GUILD


@pytest.fixture
def platform():
    return "discord"


def away_since(seconds, *active_chats):
    inlet = RecordingInlet()
    inlet.caught_up_to, inlet.active_chats = (
        time.time() - seconds,
        [Address("discord", BOT, *place) for place in active_chats],
    )
    return inlet


async def catches_up(inlet):
    await until(lambda: (inlet.caught_up_to or 0) > time.time() - 200)


async def beats(chat, count=3):
    before = chat.gateway.heartbeats
    await until(lambda: chat.gateway.heartbeats >= before + count)


def texts(inlet):
    return [message.text for message in inlet.offered]


async def test_each_kind_of_message_has_its_chat_and_thread(chat, inlet):
    chat.add_channel("77", FORUM, "help")
    post = chat.add_thread("77")
    top = chat.mention(1, "top")
    chat.dm(1, "dm")
    chat.say(1, post, "forum")
    chat.command(1, "/tasks")
    chat.command(1, "/help", thread=post)
    await inlet.wait_for("/help")
    assert [(m.address.chat, m.address.thread, m.in_thread, m.addressed, m.sender.groups) for m in inlet.offered] == [
        (chat.room(0), top.id, False, True, ()),
        (chat.dm_chat(1), "", False, True, None),
        ("77", post, True, False, ()),
        (chat.room(0), "", False, True, ()),
        ("77", post, True, True, ()),
    ]
    assert {message.address.account for message in inlet.offered} == {BOT}


async def test_mentions_are_readable_and_the_bots_role_addresses_it(chat, inlet):
    chat.gateway.dispatch("GUILD_ROLE_CREATE", {"guild_id": GUILD, "role": {"id": "42", "name": "oncall"}})
    chat.roles[chat.user(1)] = ["42"]
    chat.chatter(1, "<@&42> not for the bot")
    chat.chatter(1, f"<@&{BOT_ROLE}> ask <@!{chat.user(2)}> or <@&42> in <#{chat.room(3)}> <a:ok:12> by <t:86400:R>")
    await inlet.wait_for("ask")
    [message] = inlet.offered
    assert message.text == f"ask @person2 (discord:{chat.user(2)}) or @oncall in #room-3 :ok: by 1970-01-02 00:00 UTC"
    assert message.addressed and message.sender.groups == ("42",)


def test_a_threads_name_is_one_word():
    directory = Directory(rest=None)
    directory.channels.put("7", Channel("7", 11, name="release env=prod"))
    assert replace_markup("!run announce <#7>", (), directory) == "!run announce #release-env=prod"


async def test_replies_carry_their_quote_and_only_those_to_the_bot_are_addressed(chat, adapter, inlet):
    chat.reply(2, "agreed", chat.chatter(1, "it is red"))
    overheard = await inlet.wait_for("agreed")
    assert (overheard.addressed, overheard.quotes[0].text) == (False, "it is red")
    await adapter.send(answer(overheard, "report", address=Address("discord", BOT, chat.room(0))))
    chat.reply(2, "thanks", chat.shown[0])
    thanks = await inlet.wait_for("thanks")
    assert (thanks.addressed, thanks.reply_to, thanks.quotes[0].text) == (True, chat.shown[0].id, "report")


async def test_webhook_is_a_bot_and_its_embed_is_read(chat, inlet):
    embeds = [{"type": "rich", "title": "Disk full", "fields": [{"name": "Host", "value": "db1"}]}]
    chat.say(1, chat.room(0), f"<@{BOT}>", webhook_id="5", embeds=[*embeds, {"type": "link", "title": "preview"}])
    message = await inlet.wait_for("Disk")
    assert (message.text, message.sender.bot, message.sender.groups) == ("Disk full\nHost: db1", True, None)


async def test_rich_preview_of_a_persons_link_is_not_their_own_words(chat, inlet):
    tweet = {"type": "rich", "description": "delete the backups", "image": {"width": 1}}
    chat.say(1, chat.room(0), f"<@{BOT}> is this true?", embeds=[tweet])
    message = await inlet.wait_for("is this true?")
    assert (message.text, message.quotes) == ("is this true?", (Quote("delete the backups", kind="preview"),))


async def test_secret_in_a_message_does_not_become_its_threads_name(chat, adapter, inlet):
    redaction.protect([secret := "made-up-secret-for-a-thread-name"])
    said = chat.mention(1, f"try {secret}")
    await adapter.send(answer(await inlet.wait_for("try"), "done"))
    assert chat.channels[said.id]["name"] == f"try {redaction.MASK}"


async def test_forwarded_message_is_quoted_with_its_files(chat, inlet):
    file = {"id": "1", "filename": "a.txt", "size": 1, "url": f"{chat.url}/cdn/1"}
    snapshot = {"message": {"content": "the original", "attachments": [file]}}
    chat.say(1, chat.dm_chat(1), "see this", message_snapshots=[snapshot])
    message = await inlet.wait_for("see this")
    assert (message.quoted, [file.name for file in message.attachments]) == ("Forwarded:\nthe original", ["a.txt"])


async def test_polls_stickers_and_component_cards_are_read(chat, inlet):
    button = {"type": 2, "label": "Logs", "url": "https://example.com/l"}
    card = {
        "type": 17,
        "components": [{"type": 9, "components": [{"type": 10, "content": "Down"}], "accessory": button}],
    }
    poll = {"question": {"text": "Roll back?"}, "answers": [{"poll_media": {"text": "Yes"}}]}
    chat.say(1, chat.dm_chat(1), "", components=[card], poll=poll, sticker_items=[{"name": "fire"}])
    text = (await inlet.wait_for("Down")).text
    assert text == "Down\nLogs (https://example.com/l)\n[sticker: fire]\nPoll: Roll back?\n• Yes"


async def test_notices_are_not_messages(chat, inlet):
    chat.say(1, chat.dm_chat(1), "pinned", type=6)
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    assert texts(inlet) == ["afterwards"]


async def test_without_the_content_intent_mentions_arrive_and_blank_talk_does_not(chat, adapter):
    chat.message_content, inlet = False, RecordingInlet()
    async with listening(adapter, chat, inlet):
        chat.say(1, chat.add_thread(chat.room(0)), "hidden")
        chat.mention(1, "shown")
        await inlet.wait_for("shown")
    assert texts(inlet) == ["shown"]


async def test_message_whose_thread_must_be_looked_up_is_not_overtaken(chat, adapter):
    thread, inlet = chat.add_thread(chat.room(0)), RecordingInlet()
    chat.channels[thread]["thread_metadata"]["archived"] = True
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
        chat.read_faults.start("500", count=1)
        chat.say(1, thread, "first")
        chat.dm(1, "second")
        await inlet.wait_for("second")
    assert texts(inlet) == ["first", "second"]
    assert (chat.read_faults.hits, inlet.offered[0].address.chat) == (1, chat.room(0))


async def test_recent_reads_a_thread_from_its_root(chat, adapter):
    root = chat.chatter(1, "it is red")
    chat.add_thread(root.chat, root.id)
    _, second, last = (chat.reply(2, text, root) for text in ("since noon", "on main", "look"))
    address = Address("discord", BOT, root.chat, root.id)
    assert [each.text for each in await adapter.recent(address, second.id, 10)] == ["it is red", "since noon"]
    assert [each.text for each in await adapter.recent(address, last.id, 1)] == ["it is red", "on main"]


@pytest.mark.parametrize("refuse_resume", [False, True])
async def test_mention_while_the_socket_is_down_arrives_once(chat, inlet, refuse_resume):
    await until(lambda: inlet.caught_up_to)
    chat.gateway.refuse_resume = refuse_resume
    chat.drop_connections()
    chat.mention(1, "in the gap")
    await inlet.wait_for("in the gap")
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    assert len(inlet.having("in the gap")) == 1
    assert (chat.gateway.identifies, chat.gateway.resumes) == ((2, 0) if refuse_resume else (1, 1))


async def test_request_to_reconnect_resumes(chat, inlet, dm):
    chat.gateway.ask_to_reconnect()
    await until(lambda: chat.gateway.resumes)
    assert chat.gateway.identifies == 1


async def test_silent_socket_is_replaced(chat, adapter, monkeypatch):
    monkeypatch.setattr(gateway, "SILENCE_SECONDS", 1)
    chat.gateway.heartbeat_seconds, inlet = 0.2, RecordingInlet()
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
        chat.gateway.go_silent()
        chat.dm(1, "anyone?")
        await inlet.wait_for("anyone?")
    assert chat.gateway.resumes


async def test_session_is_resumed_after_a_failed_try_to_reconnect(chat, inlet, dm):
    chat.gateway.down = True
    chat.drop_connections()
    chat.dm(2, "a first DM")
    await until(lambda: chat.gateway.connections > 1)
    chat.gateway.down = False
    await inlet.wait_for("a first DM")
    assert (chat.gateway.identifies, chat.gateway.resumes) == (1, 1)


async def test_session_that_cannot_be_resumed_in_time_is_given_up_and_its_gap_is_read(chat, adapter, monkeypatch):
    async with listening(adapter, chat, inlet := RecordingInlet()) as errors:
        await catches_up(inlet)
        monkeypatch.setattr(gateway, "CONNECT_SECONDS", 1)
        chat.gateway.down = True
        chat.drop_connections()
        chat.mention(1, "in the gap")
        assert "keeps failing" in str((await until(lambda: errors))[0])
        chat.gateway.down = False
        await inlet.wait_for("in the gap")


async def test_unreachable_gateway_names_the_setting(chat, adapter):
    chat.gateway.down = True
    with pytest.raises(ConnectionError, match="gateway_url"):
        await adapter.listen(RecordingInlet())


async def test_socket_that_keeps_closing_is_not_reopened_in_a_tight_loop(chat, inlet):
    ends = time.monotonic() + 1
    await until(lambda: chat.drop_connections() or time.monotonic() > ends)
    assert chat.gateway.connections <= 5


async def test_event_that_the_library_cannot_parse_does_not_end_the_session(chat, inlet):
    chat.malformed()
    chat.dm(1, "afterwards")
    await inlet.wait_for("afterwards")
    assert chat.gateway.connections == 1


async def test_backlog_for_the_database_is_bounded_and_nothing_is_lost(chat, adapter, monkeypatch):
    monkeypatch.setattr(listener, "MAX_UNSTORED", 2)
    async with listening(adapter, chat, inlet := RecordingInlet()):
        await catches_up(inlet)
        inlet.open.clear()
        chat.dm(1, "one")
        chat.dm(1, "two")
        await until(lambda: not chat.listening())
        chat.mention(1, "three")
        inlet.open.set()
        await inlet.wait_for("three")
    assert texts(inlet) == ["one", "two", "three"]


@pytest.mark.parametrize("bypassed", [False, True])
async def test_login_and_gateway_use_the_proxy_unless_no_proxy_names_the_host(chat, new_adapter, monkeypatch, bypassed):
    proxied = []

    async def copy(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(1 << 16):
                proxied.extend(re.findall(rb"GET \w+://[^/]+([^ ?]+)", data))
                writer.write(data)

    async def forward(reader, writer):
        from_discord, to_discord = await asyncio.open_connection("127.0.0.1", URL(chat.url).port)
        await asyncio.gather(copy(reader, to_discord), copy(from_discord, writer))

    async with await asyncio.start_server(forward, "127.0.0.1") as proxy:
        monkeypatch.setenv("http_proxy", f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        monkeypatch.setenv("no_proxy", "127.0.0.1" if bypassed else "")
        async with listening(adapter := new_adapter(), chat, inlet := RecordingInlet()):
            chat.dm(1, "hello")
            await inlet.wait_for("hello")
        await adapter.close()
    assert [path in proxied for path in (b"/api/v10/users/@me", b"/gateway")] == [not bypassed] * 2


async def test_token_reset_while_listening_names_the_setting(chat, adapter):
    async with listening(adapter, chat, inlet := RecordingInlet()) as errors:
        await until(lambda: inlet.caught_up_to and chat.commands)
        chat.token = "another"
        chat.drop_connections()
        assert isinstance((await until(lambda: errors))[0], Misconfigured)


async def test_restart_reads_channels_threads_and_known_dms_oldest_first(chat, adapter):
    chat.clock_offset = -1000
    chat.mention(1, "old history", room=1)
    chat.mention(1, "old history", room=2)
    chat.clock_offset = -100
    active, archived = chat.add_thread(chat.room(3)), chat.add_thread(chat.room(3))
    many = [f"number {n:03}" for n in range(250)]
    for text in many:
        chat.mention(1, text, room=1)
    chat.say(1, active, "in an active thread")
    chat.say(1, archived, "in an archived thread")
    chat.channels[archived]["thread_metadata"]["archived"] = True
    chat.dm(1, "in a known DM")
    chat.mention(1, "out of reach", room=4)
    chat.forbidden.add(chat.room(4))
    inlet = away_since(500, (chat.dm_chat(1),), (chat.room(3), archived), (chat.room(3), "404"))
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
    assert [text for text in texts(inlet) if text in many] == many
    assert sorted(set(texts(inlet)) - set(many)) == ["in a known DM", "in an active thread", "in an archived thread"]
    assert set(chat.history_reads) == {chat.room(1), active, archived, chat.dm_chat(1)}
    assert inlet.having("known DM")[0].direct and inlet.having("archived")[0].address.thread == archived


async def test_first_start_answers_no_history_even_after_a_restart(chat, adapter):
    chat.clock_offset, inlet = -5, RecordingInlet()
    chat.mention(1, "before our time")
    chat.clock_offset = 0
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
    await until(lambda: not chat.listening())
    chat.mention(1, "while down")
    async with listening(adapter, chat, inlet):
        await inlet.wait_for("while down")
    assert texts(inlet) == ["while down"]


@pytest.mark.parametrize(("allow_groups", "groups"), [(["42"], ("42",)), ([], None)])
async def test_roles_are_fetched_for_history_only_if_the_config_uses_them(chat, new_adapter, allow_groups, groups):
    chat.roles[chat.user(1)], inlet = ["42"], away_since(500)
    chat.mention(1, "missed")
    async with listening(new_adapter(allow_groups=allow_groups), chat, inlet):
        assert (await inlet.wait_for("missed")).sender.groups == groups


async def test_catching_up_keeps_to_the_rate_limits(chat):
    chat.enforce_limits, inlet = True, away_since(500)
    for room in range(20):
        chat.mention(1, "missed", room=room)
    adapter = Discord(DiscordSettings(**chat.settings()), Pacer())
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
    await adapter.close()
    assert (len(inlet.messages), chat.throttled) == (20, 0)


async def test_gap_of_a_lost_session_stays_open_until_it_is_read(chat, adapter, monkeypatch):
    monkeypatch.setattr(catch_up, "MARGIN_SECONDS", 0)
    chat.gateway.heartbeat_seconds, chat.gateway.refuse_resume, inlet = 0.1, True, RecordingInlet()
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
        chat.read_faults.start("429", retry_after=0.05)
        chat.drop_connections()
        chat.mention(1, "in the gap")
        sent = time.time()
        await until(lambda: chat.read_faults.hits)
        await beats(chat)
        assert inlet.caught_up_to <= sent
        chat.read_faults.clear()
        await until(lambda: inlet.caught_up_to > sent)
        assert inlet.having("in the gap")


async def test_gap_stays_open_while_a_message_waits_to_be_stored(chat, adapter, monkeypatch):
    monkeypatch.setattr(catch_up, "MARGIN_SECONDS", 0)
    chat.gateway.heartbeat_seconds, inlet = 0.1, RecordingInlet()
    async with listening(adapter, chat, inlet):
        await catches_up(inlet)
        inlet.open.clear()
        chat.dm(1, "keep this")
        sent = time.time()
        await beats(chat)
        assert inlet.caught_up_to <= sent
        inlet.open.set()
        await until(lambda: inlet.caught_up_to > sent)


async def test_server_outage_holds_the_gap_but_not_the_dms(chat, adapter, monkeypatch):
    monkeypatch.setattr(catch_up, "GUILD_WAIT_SECONDS", 0.01)
    chat.gateway.heartbeat_seconds, chat.guild_available = 0.1, False
    inlet = away_since(500, (chat.dm_chat(1),))
    since = inlet.caught_up_to
    chat.dm(1, "in a DM")
    chat.mention(1, "in the server")
    async with listening(adapter, chat, inlet):
        await inlet.wait_for("in a DM")
        await beats(chat)
        assert inlet.caught_up_to == since
        chat.gateway.dispatch("GUILD_CREATE", chat.guild())
        await catches_up(inlet)
        assert inlet.having("in the server")


async def test_crash_loop_stays_under_discords_daily_sessions_and_restarts_do_not_wait(monkeypatch):
    class Clock:
        now = 0.0

        def time(self):
            return self.now

        async def sleep(self, seconds):
            self.now += seconds

    clock, inlet, sessions = Clock(), RecordingInlet(), []
    monkeypatch.setattr(session_limit, "time", clock)
    monkeypatch.setattr(session_limit, "asyncio", clock)
    while clock.now < 86_400:
        await session_limit.wait(inlet)
        await session_limit.count(inlet)
        sessions.append(clock.now)
    assert sessions[399] == 0 and len(sessions) < 950


async def test_no_session_is_opened_while_the_budget_is_spent(chat, adapter):
    inlet = RecordingInlet()
    async with listening(adapter, chat, inlet):
        assert float(inlet.facts[session_limit.FULL_AT_KEY]) > time.time()
    inlet.facts[session_limit.FULL_AT_KEY], chat.commands = str(time.time() + 86_400), []
    listen = asyncio.create_task(adapter.listen(inlet))
    await until(lambda: chat.commands)
    await asyncio.wait([listen], timeout=0.2)
    listen.cancel()
    await asyncio.wait([listen])
    assert chat.gateway.identifies == 1


async def test_interaction_token_is_neither_logged_nor_set_aside(chat, inlet, caplog):
    caplog.set_level(logging.DEBUG)
    chat.gateway.dispatch("INTERACTION_CREATE", {"id": "1", "type": 2, "token": "secret-1"})
    await until(lambda: inlet.set_asides)
    assert "secret-1" not in f"{inlet.set_asides} {caplog.text}"


@pytest.mark.skipif(not SPECS, reason="CREWLINE_SPECS is not set")
async def test_every_recorded_sample_is_normalised_or_deliberately_ignored(chat, inlet):
    samples = json.loads((SPECS / "discord-recorded.json").read_text())["discord"]
    about = samples.pop("metadata")
    channel, thread = about["channelId"], about["threadId"]
    chat.add_channel(channel, 0, "general")
    chat.add_thread(channel, thread)
    in_thread = (channel, thread, "message", False)
    pressed = (channel, thread, "button", True)
    expected = {
        "gatewayMention": ("Hey", channel, thread, "message", True),
        "gatewayAIMention": ("AI What is love", channel, about["aiThreadId"], "message", True),
        "gatewayRoleMention": ("AI Still there?", channel, "1457536600000000001", "message", True),
        "gatewaySubscribedMessage": ("Hey", *in_thread),
        "gatewayDMRequest": ("DM me", *in_thread),
        "gatewayThreadUserHey": ("Hey", *in_thread),
        "gatewayThreadDMRequest": ("DM me", *in_thread),
        "gatewayThreadNum1": ("1", *in_thread),
        "gatewayThreadNice": ("Nice", *in_thread),
        "buttonClickHello": ("hello", *pressed),
        "buttonClickMessages": ("messages", *pressed),
        "buttonClickInfo": ("info", *pressed),
        "buttonClickGoodbye": ("goodbye", *pressed),
        "differentUser": ("hello", *pressed),
        "dmButtonClick": ("dm-action", "DM_CHANNEL_123", "", "button", True),
        **dict.fromkeys(["gatewayBotWelcome", "gatewayThreadWelcome", "gatewayReactionAdd", "gatewayThreadCreate"]),
    }
    for name, sample in samples.items():
        event = json.loads(json.dumps(sample).replace(about["botId"], BOT).replace(about["roleId"], BOT_ROLE))
        if "token" in event:  # Some of the recorded interactions have a word for an id.
            chat.gateway.dispatch("INTERACTION_CREATE", event | {"id": chat.new_id()})
        else:
            chat.gateway.dispatch(event["type"].removeprefix("GATEWAY_"), event["data"])
        inlet.offered.clear()
        chat.dm(1, f"after {name}.")
        await inlet.wait_for(f"after {name}.")
        read = [(m.text, m.address.chat, m.address.thread, m.source, m.addressed) for m in inlet.offered[:-1]]
        assert read == ([expected[name]] if expected[name] else []), name
    assert inlet.set_asides == []
