"""Threads, repeats, files and set-up checks on Discord."""

import asyncio
import time
from contextlib import nullcontext
from dataclasses import replace

import pytest
from discord import Permissions
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.config.platforms import DiscordSettings
from bot.platforms.discord.adapter import Discord
from bot.platforms.discord.invite import invite_link
from bot.platforms.discord.render import body_of
from router.failures import Misconfigured
from router.messages import Address, Button, Card, File
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Forbidden, Gone, Part, Rejected, Throttled, UnknownOutcome
from tests.bot.platforms.conftest import answer, listening
from tests.standins import discord_rules
from tests.standins.base import until
from tests.standins.discord import DiscordStandIn
from tests.standins.discord_world import BOT, FORUM, PRIVATE_THREAD, TEXT, VOICE


@pytest.fixture
def platform():
    return "discord"


@pytest.fixture
async def mention(chat, inlet):
    chat.mention(1, "why  is\nit red? " + "🙂" * 100)
    return await inlet.wait_for("red")


def part_for(chat_id, thread="", text="words", **fields):
    return Part(f"key-{time.monotonic_ns()}", Address("discord", "", chat_id, thread), text, **fields)


async def test_thread_is_made_by_the_first_answer_and_named_for_the_question(chat, adapter, new_adapter, mention):
    assert mention.id not in chat.channels
    for sender in (adapter, adapter, new_adapter()):
        await sender.send(answer(mention, "because"))
    assert [shown.thread for shown in chat.shown] == [mention.id] * 3
    assert chat.channels[mention.id]["name"].startswith("why is it red? 🙂")
    assert chat.calls["POST /channels/{channel_id}/messages/{message_id}/threads"] == 1


async def test_thread_is_made_after_a_restart(chat, new_adapter, mention):
    assert (await new_adapter().send(answer(mention, "because"))).thread == mention.id


async def test_thread_that_another_process_made_is_used(chat, adapter, new_adapter):
    receipt = await adapter.send(part_for(chat.room(0)))
    for sender in (new_adapter(), adapter):
        await sender.send(part_for(receipt.chat, receipt.opens))
    assert [shown.thread for shown in chat.shown] == ["", receipt.opens, receipt.opens]


@pytest.mark.parametrize("lacking", ["create threads", "send in threads"])
async def test_thread_that_is_not_allowed_is_gone_and_the_chat_takes_the_answer(chat, adapter, mention, lacking):
    chat.permissions.remove(lacking)
    with pytest.raises(Gone):
        await adapter.send(answer(mention, "because"))
    await adapter.send(answer(mention, "because", address=replace(mention.address, thread="")))
    assert [(shown.thread, shown.reply_to) for shown in chat.shown] == [("", mention.id)]


async def test_voice_channel_and_dm_open_no_thread(chat, adapter):
    chat.add_channel("77", VOICE, "standup")
    assert [(await adapter.send(part_for(place))).opens for place in ("77", chat.dm_chat(1))] == ["", ""]
    with pytest.raises(Gone):
        await adapter.send(part_for("77", chat.shown[0].id))


async def test_thread_of_a_deleted_card_is_gone(chat, adapter):
    receipt = await adapter.send(part_for(chat.room(0)))
    await adapter.send(part_for(receipt.chat, receipt.opens))
    chat.delete(chat.shown[0])
    with pytest.raises(Gone):
        await adapter.send(part_for(receipt.chat, receipt.opens))


@pytest.mark.parametrize(("kind", "outcome"), [(11, Gone), (PRIVATE_THREAD, Forbidden)])
async def test_locked_thread_falls_back_to_its_channel_unless_it_is_private(chat, adapter, kind, outcome):
    thread = chat.add_thread(chat.room(0), kind=kind)
    chat.channels[thread]["thread_metadata"]["locked"] = True
    with pytest.raises(outcome):
        await adapter.send(part_for(chat.room(0), thread))


@pytest.mark.parametrize("heard", ["message", "command"])
@pytest.mark.parametrize("restarted", [False, True])
async def test_deleted_private_thread_never_falls_back_to_its_channel(
    chat, adapter, new_adapter, inlet, heard, restarted
):
    thread = chat.add_thread(chat.room(0), kind=PRIVATE_THREAD)
    if heard == "message":
        chat.say(1, thread, f"<@{BOT}> a secret")
    else:
        chat.command(1, "/task a secret", thread=thread)
    part = answer(await inlet.wait_for("a secret"), "hush", respond="", unsure_since=time.time() - 3600)
    await until(lambda: heard == "message" or all(known.response for known in chat.interactions.values()))
    del chat.channels[thread]
    sender = new_adapter() if restarted else adapter
    async with listening(sender, chat, inlet) if restarted else nullcontext():
        await asyncio.sleep(0)  # Let the listener start.
        with pytest.raises(Forbidden):
            await sender.send(part)


@pytest.mark.parametrize("per_second", [None, 20])
async def test_a_backlog_of_answers_that_each_need_a_thread_is_sent_within_the_limits(chat, per_second):
    chat.enforce_limits = True
    rooms = [chat.add_channel(str(7000 + number), TEXT, "room")["id"] for number in range(55)]
    parts = [part_for(room, chat.say(1, room, "why?").id) for room in rooms[: 55 if per_second is None else 22]]
    adapter = Discord(DiscordSettings(**chat.settings()), pacer := Pacer(per_second))

    async def as_the_router_sends(part):
        await pacer.room(limits := adapter.limits("send", part.address))
        with pacer.calling(limits):
            await asyncio.sleep(0)  # It stores that the try has begun.
            await adapter.send(part)

    try:
        await asyncio.wait_for(asyncio.gather(*map(as_the_router_sends, parts)), 30)
    finally:
        await adapter.close()
    assert len(chat.shown) == len(parts)


async def test_the_router_is_told_to_wait_for_a_thread_before_it_begins_a_send(chat, adapter, mention):
    """Otherwise a burst in one channel would wait inside the adapter, using send slots that all channels share."""
    new_threads = Limit(f"discord:new thread:{chat.room(0)}", 5, 5)
    assert new_threads in adapter.limits("send", mention.address)
    await adapter.send(answer(mention, "because"))
    assert new_threads not in adapter.limits("send", mention.address)


async def test_forum_takes_answers_only_in_its_posts(chat, adapter):
    chat.add_channel("77", FORUM, "help")
    post = chat.add_thread("77")
    assert (await adapter.send(part_for("77", post))).thread == post
    with pytest.raises(Forbidden):
        await adapter.send(part_for("77"))


async def test_edit_reopens_an_archived_thread_unless_it_is_locked(chat, adapter, mention):
    receipt = await adapter.send(answer(mention, "before"))
    state = chat.channels[mention.id]["thread_metadata"]
    state["archived"] = True
    await adapter.edit(receipt, answer(mention, "after"))
    state.update(archived=True, locked=True)
    with pytest.raises(Gone):
        await adapter.edit(receipt, answer(mention, "too late"))
    assert chat.shown[0].text == "after"


async def test_answer_is_sent_unquoted_without_read_message_history(chat, adapter):
    chat.permissions.remove("history")
    await adapter.send(part_for(chat.room(0), reply_to=chat.mention(1, "hello").id))
    assert [shown.reply_to for shown in chat.shown] == [""]


@pytest.mark.parametrize("fault", ["drop", "drop-after"])
@pytest.mark.parametrize(
    "content",
    [{"text": "same"}, {"text": "", "card": Card("#1 *it*", "good")}, {"text": "", "file": File("a", "b/c", b"1")}],
)
async def test_unknown_outcome_is_looked_up_once_the_nonce_has_lapsed(chat, adapter, new_adapter, fault, content):
    chat.clock_offset = -7200
    await adapter.send(part_for(chat.room(0), **content))
    chat.clock_offset = -3600
    for _ in range(150):
        chat.chatter(1, "same")
    part = part_for(chat.room(0), **content)
    began = chat.now()
    chat.faults.start(fault, count=1)
    with pytest.raises(UnknownOutcome):
        await adapter.send(part)
    chat.clock_offset = 0
    receipt = await new_adapter().send(replace(part, unsure_since=began))
    _, shown = chat.shown
    assert (shown.id, shown.text) == (receipt.message_id, chat.shown[0].text)


async def test_channels_own_limit_is_reported_and_leaves_the_others_free(chat, adapter):
    chat.enforce_limits = True
    [_, limit] = adapter.limits("send", Address("discord", "", chat.room(0)))
    for _ in range(limit.count):
        await adapter.send(part_for(chat.room(0)))
    with pytest.raises(Throttled) as caught:
        for _ in range(20):
            await adapter.send(part_for(chat.room(0)))
    assert not caught.value.everywhere
    await adapter.send(part_for(chat.room(1)))


async def test_oversized_file_is_rejected(chat, adapter):
    with pytest.raises(Rejected, match="too large"):
        await adapter.send(part_for(chat.room(0), file=File("big", "b/c", bytes(discord_rules.FILE_LIMIT + 1))))


async def test_expired_link_is_renewed_while_its_message_lasts(chat, adapter, inlet):
    said = chat.dm(1, "see the log", files={"ci.log": b"red"})
    [attachment] = (await inlet.wait_for("log")).attachments
    chat.clock_offset = 2 * chat.link_seconds
    assert await adapter.download(attachment, 10) == b"red"
    del chat.history[said.chat][said.id]
    with pytest.raises(Rejected):
        await adapter.download(attachment, 10)


def hard_text(size):
    full = st.sampled_from("*_🙂\\ ").map(lambda character: character * size)
    return full | st.text("a *_`@<>#🙂\n", max_size=size)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(
    hard_text(200),
    st.lists(st.tuples(hard_text(200), hard_text(200)), max_size=8)
    | hard_text(200).map(lambda text: [(text,) * 2] * 8),
    hard_text(100).map(lambda line: (line,) * 21),
    st.lists(st.builds(Button, st.just("🙂" * 80), st.sampled_from(["/a", "/b"])), max_size=5),
)
def test_any_card_is_within_discords_limits(title, fields, checklist, buttons):
    part = part_for("1", text="", card=Card(title, "good", tuple(fields), checklist), buttons=tuple(buttons))
    discord_rules.check_message(body_of(part), {})
    assert discord_rules.pings_of(body_of(part), None) == set()


def test_invite_link_names_the_application_and_asks_for_no_more_than_is_used():
    needed = Permissions(
        add_reactions=True,
        view_channel=True,
        send_messages=True,
        embed_links=True,
        attach_files=True,
        read_message_history=True,
        create_public_threads=True,
        send_messages_in_threads=True,
    )
    assert invite_link(f" {DiscordStandIn.token}\n") == (
        f"https://discord.com/oauth2/authorize?client_id={BOT}&scope=bot+applications.commands&permissions={needed.value}"
    )


@pytest.mark.parametrize("token", ["", "a-client-secret", "é.x.y"])
def test_invite_link_refuses_what_is_not_a_bot_token(token):
    with pytest.raises(Misconfigured, match="token"):
        invite_link(token)


async def test_diagnosis_of_a_good_set_up_is_all_ok_and_opens_no_session(chat, adapter):
    assert [finding.state for finding in await adapter.diagnose()] == ["ok"] * 3
    assert chat.gateway.identifies == 0


async def test_diagnosis_gives_a_fix_for_each_failure(chat, adapter, new_adapter):
    chat.message_content = False
    chat.permissions -= {"history", "embed"}
    _, intents, permissions = await adapter.diagnose()
    assert intents.state == "warning" and "Message Content Intent" in intents.fix
    assert (permissions.state, permissions.detail) == ("failed", "The bot lacks Embed Links, Read Message History.")
    assert invite_link(chat.token) in permissions.fix
    chat.guild_available = False
    assert "no server" in (await adapter.diagnose())[-1].detail
    [token] = await new_adapter(token="wrong").diagnose()
    assert token.state == "failed" and "DISCORD_BOT_TOKEN" in token.fix


async def test_diagnosis_only_warns_of_a_bot_that_may_not_react(chat, adapter):
    chat.permissions.remove("react")
    *_, permissions = await adapter.diagnose()
    assert permissions.state == "warning" and "Add Reactions" in permissions.detail


async def test_empty_bucket_stops_calls_to_its_channel_before_discord_has_to(chat, adapter):
    headers = {"X-RateLimit-Bucket": "b", "X-RateLimit-Remaining": "0", "X-RateLimit-Reset-After": "600.5"}
    chat.limit_headers["POST /channels/{channel_id}/messages"] = headers
    channel, thread = (Address("discord", "", chat.room(0), each) for each in ("", chat.add_thread(chat.room(0))))
    await adapter.send(Part("a", channel, "first"))
    with pytest.raises(Throttled) as caught:
        await adapter.send(Part("b", channel, "second"))
    await adapter.send(Part("c", thread, "third"))
    assert caught.value.only_here and 300 < caught.value.seconds <= 600.5
    assert [shown.text for shown in chat.shown] == ["first", "third"]
