"""Outages, lost answers, rate limits, and servers that are not what the config says."""

import asyncio
from dataclasses import replace

import pytest

from agents.forges import api, cache
from agents.forges.protocol import LineComment, NewPullRequest, RateLimited
from benchmarks.watching import watch
from router.failures import Refused, Unavailable
from router.text import redaction
from tests.agents.forges.conftest import Server

NEW = NewPullRequest("work", "main", "Fix the rate", "It was off by one.")
TOKEN = "a-token-that-must-stay-home"


@pytest.fixture(params=["github", "gitlab"])
def hosted(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
async def forge(hosted, connect):
    await hosted.commit("work", {"new.py": "one\ntwo\n"})
    return connect(hosted.settings())


def table(server):
    return {"url": f"{server.url}/acme/api.git", "forge": "github", "token": TOKEN}


@pytest.mark.parametrize("fault", ["500", "drop", "drop-after"])
async def test_a_post_that_failed_or_lost_its_answer_is_made_once(hosted, forge, connect, fault):
    commit, lines = await hosted.head("work"), [LineComment("new.py", 1, "First"), LineComment("new.py", 2, "Second")]
    steps = [
        ("^POST", lambda client: client.open(NEW, "open")),
        ("^POST", lambda client: client.reply(1, "Done.", "reply")),
        ("^POST", lambda client: client.review(1, commit, "Summary", lines, "review")),
        ("^POST.*(reviews|publish)$", lambda client: client.review(1, commit, "Again", lines[:1], "second review")),
    ]
    for hosted.fault_on, step in steps:
        hosted.faults.start(fault, count=1)
        with pytest.raises(Unavailable, match="repository api"):
            await step(forge)
        await step(connect(hosted.settings()))

    assert len(hosted.pulls) == 1
    assert sorted(c.body for c in await forge.comments(1)) == ["Again", "Done.", "First", "First", "Second", "Summary"]


async def test_two_nodes_that_open_at_once_get_the_same_pull_request(hosted, forge, connect):
    pulls = await asyncio.gather(forge.open(NEW, "one"), connect(hosted.settings()).open(NEW, "two"))
    assert [pull.number for pull in pulls] == list(hosted.pulls) * 2


@pytest.mark.parametrize("limit", ["hourly", "burst"])
async def test_a_rate_limit_is_waited_out_by_everything_that_shares_the_token(hosted, forge, connect, advance, limit):
    other = connect(hosted.settings(url=hosted.url.replace("api.git", "web.git")))
    await forge.pull_requests()
    if limit == "hourly":
        hosted.used = hosted.limit
    else:
        hosted.faults.start("429", count=1, retry_after=90)
    with pytest.raises(RateLimited, match=r"rate limit\. Try again in") as refusal:
        await forge.pull_requests()
    assert refusal.value.seconds == pytest.approx(hosted.window if limit == "hourly" else 90, abs=1)

    hosted.requests.clear()
    with pytest.raises(RateLimited):
        await other.pull_requests()
    assert other.poll_wait() > 0 and hosted.requests == []
    advance(refusal.value.seconds + 1)
    assert await forge.pull_requests() == []


async def test_a_poll_that_finds_nothing_new_costs_nothing_on_github(on_github, connect):
    forge = connect(on_github.settings())
    commit = await on_github.commit("work", {"new.py": "one\n"})
    await on_github.comment(await on_github.open("work"), "Hello")

    async def poll():
        return await forge.pull_request(1), await forge.comments(1), await forge.checks(commit)

    first, used = await poll(), on_github.used
    assert await poll() == first and on_github.used == used
    await on_github.comment(1, "News")
    assert (await poll())[1][-1].body == "News" and on_github.used == used + 1


async def test_polls_leave_a_fifth_of_the_limit_for_other_work():
    """A twentieth of 500 pull requests and of the limit, in a busy repository, past the App's change of token."""
    usage = await watch(25, 1.2, app=True, busy=True, limit=250)
    assert usage.refused == 0
    assert 150 < usage.most_in_an_hour <= 210


async def test_a_comment_after_a_full_page_is_not_missed(hosted, forge):
    number = await hosted.open("work")
    for count in range(99 if hosted.kind == "gitlab" else 100):  # GitLab's first page also has a note of its own.
        await hosted.comment(number, f"Comment {count}")
    await forge.comments(number)
    await hosted.comment(number, "The last")
    assert (await forge.comments(number))[-1].body == "The last"


async def test_a_list_stops_at_its_limit_and_an_endless_one_is_refused(hosted, forge, monkeypatch):
    for _ in range(250):
        await hosted.open("work")
    assert [pull.number for pull in await forge.pull_requests(limit=120)] == list(range(250, 130, -1))
    assert len(hosted.requests) == 2
    monkeypatch.setattr(api, "MAX_ITEMS", 200)
    with pytest.raises(Refused, match="over 200 items"):
        await forge.pull_requests(limit=1000)


async def test_text_that_cannot_be_posted_is_refused_and_secrets_are_masked(hosted, forge, monkeypatch):
    for wrong in (replace(NEW, title=" "), replace(NEW, title="x" * 300), replace(NEW, body="x" * 70_000)):
        with pytest.raises(Refused, match="characters"):
            await forge.open(wrong, "open")
    with pytest.raises(Refused, match="50 line comments"):
        await forge.review(1, "0" * 40, "", [LineComment("new.py", 1, "No")] * 51, "review")
    with pytest.raises(Refused, match="cannot be the name"):
        await forge.checks("..")
    assert hosted.requests == []

    monkeypatch.setattr(redaction, "_secrets", [TOKEN])
    pull = await forge.open(replace(NEW, body=f"{TOKEN}\n/ap\rprove\n/usr/bin/env"), "open")
    assert pull.body == "[redacted]\n\\/approve\n/usr/bin/env"


async def test_a_token_does_not_follow_a_redirect(connect):
    async with Server() as elsewhere, Server(status=301, headers={"Location": elsewhere.url}) as moved:
        with pytest.raises(Refused, match=r"renamed or moved, update `url`"):
            await connect(table(moved)).pull_request(1)
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        ({"text": "<html>Sign in</html>"}, Unavailable, "check `forge` and `api_url`"),
        ({"text": '{"number": 1}'}, Unavailable, "check `forge` and `api_url`"),
        ({"text": "[" * 100_000}, Unavailable, "check `forge` and `api_url`"),
        ({"body": b" " * (17 << 20)}, Refused, "over 16 MB"),
        ({"status": 502, "text": "<html>Bad gateway</html>"}, Unavailable, r"\(HTTP 502\)\. Try again"),
        ({"status": 400, "text": f'{{"message": {{"base": ["{TOKEN}?"]}}}}'}, Refused, r"base.*\[redacted\]\?"),
    ],
    ids=["page", "shape", "nesting", "size", "gateway", "echo"],
)
async def test_a_strange_answer_is_explained(connect, answer, error, words):
    async with Server(**answer) as server:
        with pytest.raises(error, match=words):
            await connect(table(server)).pull_request(1)


@pytest.mark.parametrize("scheme", ["http", "https"])
async def test_calls_go_through_the_proxy(connect, monkeypatch, scheme):
    async def refuse(reader, writer):
        heads.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 407 Proxy Authentication Required\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    heads = []
    async with Server() as server, await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv(f"{scheme}_proxy", f"http://127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
        with pytest.raises(Unavailable, match="407"):
            await connect(table(server) | {"api_url": server.url.replace("http", scheme)}).pull_request(1)
    assert heads[0].startswith("CONNECT 127.0.0.1:" if scheme == "https" else f"GET {server.url}/repos/acme/api/")
    assert server.requests == [] and (scheme == "http" or TOKEN not in heads[0])


def test_the_cache_drops_what_was_least_recently_used(monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 700)
    kept = cache.AnswerCache()
    for url in "aab":
        kept.put(url, "etag", b"answer")
    kept.get("a")
    kept.put("c", "etag", b"answer")
    assert [url for url in "abc" if kept.get(url)] == ["a", "c"]
