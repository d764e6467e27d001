"""Polling by itself, on GitHub's stand-in, which can be made to refuse."""

import asyncio
import time

import pytest

from agents.automation.pull_requests import polling, watching
from agents.repos import followed
from tests.standins.github import GitHubStandIn
from tests.support.crew import ANN
from tests.support.marks import on_both_stores


@pytest.fixture
async def forge(crew, chat):
    """Task 1 follows pull request 1. The node is no worker, so only the test polls."""
    async with GitHubStandIn({"app.py": "old\n"}) as server:
        await server.commit("topic", {"app.py": "new\n"})
        await server.open("topic")
        await crew.start(repos={"api": server.settings()}, node={"worker": False})
        chat.command(ANN, "/task follow it")
        await crew.task(1)
        client = crew.service.services.repos["api"].forge
        pull = await client.pull_request(1)
        async with crew.db.transaction() as tx:
            await followed.follow(tx, 1, 1, "api", pull, [])
        yield server
        await client.close()


async def poll(crew):
    await watching.poll_due(crew.service.services, {})
    return (await followed.of_task(crew.db, 1))[0]


async def test_a_rate_limit_is_waited_out_and_shown(crew, forge, monkeypatch):
    forge.used = forge.limit
    assert "rate limit" in (await poll(crew)).status
    crew.advance(120)
    assert "rate limit" in (await poll(crew)).status and forge.throttled == 1
    await forge.review(1, "Good.", "approved")
    monkeypatch.setattr(time, "time", lambda real=time.time: real() + 7200)
    crew.advance(hours=2)
    assert (await poll(crew)).status == "open, no CI result, approved"


async def test_a_quiet_pull_request_is_polled_less_often_and_then_no_more(crew, forge):
    crew.advance(days=2)
    assert (await poll(crew)).poll_at > crew.db.now() + 120
    crew.advance(days=29)
    assert "not followed after 30 quiet days" in (await poll(crew)).status
    requests = len(forge.requests)
    crew.advance(days=1)
    assert ((await poll(crew)).poll_at, len(forge.requests)) == (None, requests)


@on_both_stores
async def test_two_polls_at_once_look_once_and_an_overtaken_one_changes_nothing(crew, forge):
    forge.requests.clear()
    stale, _ = await asyncio.gather(poll(crew), poll(crew))
    assert sum(line.endswith("/pulls/1") for line in forge.requests) == 1
    await forge.merge(1)
    crew.advance(61)
    merged, services = await poll(crew), crew.service.services
    await polling.poll(services, services.repos["api"], stale)
    assert merged.merged_at and await poll(crew) == merged
    assert await crew.db.value("SELECT count(*) FROM outbox WHERE reply LIKE '%was merged%'") == 1
