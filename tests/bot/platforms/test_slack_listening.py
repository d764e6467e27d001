"""Slack's connections, and catching up on the gaps between them."""

import asyncio
import json
import logging
import time

import pytest

from bot.platforms import retrying
from bot.platforms.slack import connection, listener
from router.failures import Backoff, Misconfigured
from router.messages import Address
from tests.bot.platforms.conftest import RecordingInlet, listening
from tests.standins.base import until


@pytest.fixture
def platform():
    return "slack"


@pytest.fixture
def short_timers(monkeypatch):
    monkeypatch.setattr(connection, "PING_SECONDS", 0.5)
    monkeypatch.setattr(connection, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(retrying, "RETRY", Backoff(0.01, 30))
    monkeypatch.setattr(listener, "MARGIN_SECONDS", 0)


@pytest.fixture
def away():
    """An inlet whose last run ended just now."""
    inlet = RecordingInlet()
    inlet.caught_up_to = time.time()
    return inlet


async def come_back(adapter, chat, inlet):
    """Listen, after Slack has given up on its retries, until the gap is closed. Returns what was said in it."""
    chat.give_up_on_events()
    since = inlet.caught_up_to
    async with listening(adapter, chat, inlet) as errors:
        await until(lambda: errors or inlet.caught_up_to > since)
    assert not errors
    return [message.text for message in inlet.messages if message.addressed or message.in_thread]


def address_of(said):
    return Address("slack", "", said.chat, said.thread)


async def test_gap_is_read_from_channels_known_chats_and_new_threads_oldest_first(chat, adapter, away, short_timers):
    chat.page_size, chat.clock_offset = 2, -3600
    old = chat.mention(2, "old task")
    chat.reply(2, "old reply", old)
    chat.dm(1, "old dm")
    chat.clock_offset = 0
    fresh = chat.mention(2, "1")
    chat.reply(2, "2", old)
    chat.reply(3, "3", fresh)
    chat.reply(3, "4", chat.chatter(4, "not for the bot"), mention=True)
    for n in range(5, 10):
        chat.mention(2, str(n))
    chat.mention(2, "elsewhere", room=1)
    away.active_chats = [address_of(old), address_of(chat.dm(1, "dm"))]
    assert await come_back(adapter, chat, away) == [*"123456789", "dm", "elsewhere"]


async def test_history_reads_as_the_events_did(chat, adapter, away, short_timers):
    since, chat.outsiders = away.caught_up_to, {7}
    async with listening(adapter, chat, live := RecordingInlet()):
        await until(lambda: live.caught_up_to)
        dm = chat.dm(1, "a root to be", files={"a.png": b"x"})
        chat.reply(1, "below it", dm)
        chat.reply(7, "last", chat.mention(2, "another root to be"))
        await live.wait_for("last")
    away.active_chats, away.caught_up_to = [address_of(dm)], since
    await until(lambda: not chat.listening())
    await come_back(adapter, chat, away)
    assert set(away.messages) == set(live.messages) and len(away.messages) == 4


async def test_first_start_never_reads_old_history_even_after_a_reconnect(chat, adapter):
    chat.clock_offset = -5
    chat.mention(2, "before the first start")
    chat.give_up_on_events()
    chat.clock_offset = 0
    async with listening(adapter, chat, inlet := RecordingInlet()):
        await until(lambda: inlet.caught_up_to)
        chat.drop_connections()
        chat.mention(2, "in the gap")
        chat.give_up_on_events()
        await inlet.wait_for("in the gap")
    assert not inlet.having("before")


@pytest.mark.parametrize("fault", ["500", "429", "drop"])
async def test_gap_stays_open_through_faults_and_further_reconnects(short_timers, chat, inlet, fault):
    await until(lambda: inlet.caught_up_to)
    chat.read_faults.start(fault, chat=chat.room(0))
    chat.drop_connections()
    said_at = time.time()
    chat.mention(2, "in the gap")
    chat.give_up_on_events()
    await until(lambda: chat.read_faults.hits)
    chat.drop_connections()
    await until(chat.listening)
    contacts = inlet.contacts
    await until(lambda: inlet.contacts > contacts + 2)
    assert inlet.caught_up_to <= said_at and not inlet.messages
    chat.read_faults.clear()
    await until(lambda: inlet.caught_up_to > said_at)
    assert inlet.having("in the gap")


async def test_chats_and_threads_that_cannot_be_read_do_not_hold_up_the_rest(chat, adapter, away, short_timers):
    left, deleted = chat.mention(2, "left", room=1), chat.mention(2, "deleted")
    chat.absent.add(left.chat)
    chat.delete(deleted)
    chat.scopes.remove("im:history")
    away.active_chats = [address_of(left), address_of(deleted), address_of(chat.dm(1, "unreadable"))]
    chat.mention(2, "readable")
    assert await come_back(adapter, chat, away) == ["readable"]


async def test_caught_up_never_passes_a_message_that_is_not_yet_stored(short_timers, chat, inlet):
    await until(lambda: inlet.caught_up_to)
    inlet.open.clear()
    chat.dm(1, "slow to store")
    [message, *_] = await until(lambda: inlet.offered)
    contacts = inlet.contacts
    await until(lambda: inlet.contacts > contacts + 2)
    assert inlet.caught_up_to <= message.time
    inlet.open.set()
    await until(lambda: inlet.caught_up_to > message.time)


async def test_silent_socket_is_replaced(short_timers, chat, inlet):
    chat.go_silent()
    chat.dm(1, "anyone?")
    await inlet.wait_for("anyone?")
    assert chat.connections > 1


async def test_planned_disconnect_leaves_no_moment_without_a_connection(chat, inlet):
    inlet.open.clear()
    chat.send_frame(json.dumps({"type": "disconnect", "reason": "warning"}))
    chat.command(2, "/task during the handover")
    await until(lambda: chat.connections == 2)
    inlet.open.set()
    await until(lambda: chat.acks)
    assert inlet.having("handover")


async def test_socket_mode_switched_off_is_for_the_operator(chat, adapter):
    task = asyncio.create_task(adapter.listen(RecordingInlet()))
    await until(chat.listening)
    chat.send_frame(json.dumps({"type": "disconnect", "reason": "link_disabled"}))
    with pytest.raises(Misconfigured, match="Socket Mode"):
        await task


@pytest.mark.parametrize("failure", [RuntimeError, ValueError, ConnectionError])
async def test_event_that_could_not_be_stored_is_offered_again(chat, adapter, failure):
    class FailsOnce(RecordingInlet):
        async def accept(self, message):
            if not self.failures:
                self.failures.append(message)
                raise failure("no room")
            return await super().accept(message)

    async with listening(adapter, chat, inlet := FailsOnce()) as errors:
        chat.dm(1, "keep this")
        await inlet.wait_for("keep this")
    assert [str(error) for error in errors] == ["no room"]
    assert not inlet.set_asides


async def test_stopping_leaves_no_task_and_debug_logs_hold_no_event(chat, adapter, caplog):
    caplog.set_level(logging.DEBUG)
    async with listening(adapter, chat, inlet := RecordingInlet()):
        chat.command(2, "/task private words")
        await inlet.wait_for("private words")
    await until(lambda: not chat.listening() and not [t for t in asyncio.all_tasks() if "slack" in repr(t.get_coro())])
    assert "private words" not in caplog.text and "/respond/" not in caplog.text
