"""Sends whose answer never came, and sends that can never work."""

import asyncio
import signal

import pytest

from bot.platforms.discord import posting
from tests.standins.base import until
from tests.standins.slack_api import SlackApi
from tests.support.crew import ADMIN, ANN
from tests.support.marks import on_every_platform


@on_every_platform
@pytest.mark.parametrize("fault", ["drop", "drop-after"])
async def test_a_send_without_a_response_shows_once_or_on_telegram_is_marked(crew, chat, fault):
    await crew.start()
    chat.faults.start(fault, count=1)
    chat.mention(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    marks = ["possible repeat" in shown.text for shown in chat.showing("DONE1")]
    assert chat.faults.hits == 1
    assert marks == ([False] * (fault == "drop-after") + [True] if chat.name == "telegram" else [False])


@pytest.mark.parametrize("platform", ["discord"])
async def test_once_discord_has_forgotten_the_nonce_history_settles_it(crew, chat, monkeypatch):
    monkeypatch.setattr(posting, "NONCE_SECONDS", 0)
    chat.nonce_seconds = 0
    await crew.start()
    chat.faults.start("drop-after", count=1)
    chat.dm(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert [shown.text for shown in chat.shown] == ["DONE1"]


@pytest.fixture
def lookups(monkeypatch):
    """Slack answers each lookup as things stood when it came, but only once the test lets the queued event go."""
    waiting, call = asyncio.Queue(), SlackApi._call

    async def held_back(slack, request):
        response = await call(slack, request)
        if request.match_info["method"].startswith("conversations.") and "include_all_metadata" in await request.post():
            waiting.put_nowait(go := asyncio.Event())
            await go.wait()
        return response

    monkeypatch.setattr(SlackApi, "_call", held_back)
    return waiting


async def test_a_sender_frozen_in_mid_send_does_not_post_after_its_successor(lookups, cluster, chat):
    await cluster.configure()
    stale = cluster.add()
    await cluster.listening()
    chat.faults.start("drop", count=1)
    chat.dm(ANN, "hello TOK1")
    nothing_found = await lookups.get()
    await cluster.freeze(stale)
    nothing_found.set()
    cluster.add()
    (await lookups.get()).set()
    await chat.wait_for("DONE1")
    async with cluster.db.transaction():  # So that it cannot learn from the database that it has been replaced.
        stale.send(signal.SIGCONT)
        await until(lambda: stale.log.read_text().count("send failed") > 1 or len(chat.shown) > 1)
    assert len(chat.shown) == 1


@on_every_platform
async def test_a_dead_letter_is_reported_to_admins_listed_and_sent_again(crew, chat):
    await crew.start()
    chat.forbidden.add(chat.dm_chat(ANN))
    chat.dm(ANN, "hello TOK1")
    notice = await chat.wait_for("could not deliver")
    assert notice.chat == chat.dm_chat(ADMIN)
    assert "outbox resend 1" in notice.text
    assert "DONE1" in (await crew.ask("/outbox", ADMIN, room=None)).text
    chat.forbidden.clear()
    chat.command(ADMIN, "/outbox resend 1", room=None)
    await until(lambda: [shown for shown in chat.showing("DONE1") if shown.chat == chat.dm_chat(ANN)])
    assert "no dead letters" in (await crew.operator("/outbox")).text
