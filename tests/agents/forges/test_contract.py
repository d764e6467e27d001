"""What every forge does. Each test covers several steps, since setting up a real Gitea's repository is slow."""

import time
from dataclasses import replace

import pytest

from agents.forges.protocol import CodePlace, Event, LineComment, NewPullRequest, NotFound, overall
from router.failures import Refused, Unavailable
from tests.agents.forges.conftest import APP, Server
from tests.standins.base import until
from tests.support.gitea import BOT, REVIEWER, STRANGER, WEBHOOK_SECRET

BRANCH = "crewline/fix-the-rate#1"
NEW = NewPullRequest(BRANCH, "main", "Fix the rate", "It was off by one.")
CHANGE = {"app.py": APP.replace("line 10\n", "ten\nand a half\n"), "naïve name.py": "new\n"}


@pytest.fixture(
    params=[pytest.param("gitea", marks=pytest.mark.xdist_group("gitea-test_contract")), "github", "gitlab"]
)
def hosted(request):
    return request.getfixturevalue(f"on_{request.param}")


@pytest.fixture
def forge(hosted, connect):
    return connect(hosted.settings(webhook_secret=WEBHOOK_SECRET))


@pytest.fixture
async def pull(hosted, forge):
    await hosted.commit(BRANCH, CHANGE, by=BOT)
    return await forge.open(NEW, "open-1")


async def test_a_branch_gets_exactly_one_pull_request(hosted, forge, connect):
    with pytest.raises(NotFound, match="has no branch crewline/fix"):
        await forge.open(NEW, "open-1")
    commit = await hosted.commit(BRANCH, CHANGE, by=BOT)
    assert await forge.find(BRANCH) is None

    pull = await forge.open(NEW, "open-1")
    assert (pull.title, pull.body, pull.state, pull.draft) == (NEW.title, NEW.body, "open", False)
    assert (pull.branch, pull.commit, pull.base, pull.from_fork) == (BRANCH, commit, "main", False)
    assert pull.author == (await forge.rights()).login
    assert pull.url.endswith(f"/{pull.number}") and 0 <= time.time() - pull.created_at < 600

    restarted = connect(hosted.settings())
    assert (await restarted.open(replace(NEW, title="Another"), "open-2")).title == NEW.title
    assert (await restarted.find(BRANCH)).number == pull.number
    await forge.describe(pull.number, "Now with checks.")
    edited = await forge.pull_request(pull.number)
    assert (edited.title, edited.body, edited.ours) == (NEW.title, "Now with checks.", True)
    await forge.describe(pull.number, "And the burst.\n/merge", "Fix both limits")
    edited = await forge.pull_request(pull.number)
    assert (edited.title, edited.body, edited.draft) == ("Fix both limits", "And the burst.\n\\/merge", False)

    await hosted.close(pull.number)
    assert await forge.find(BRANCH) is None
    assert (await restarted.open(NEW, "open-1")).state == "closed"
    second = await forge.open(replace(NEW, draft=True), "open-3")
    assert second.draft
    for title in (second.title.replace("rate", "burst"), "Fix the burst"):
        await forge.describe(second.number, "", title)
        edited = await forge.pull_request(second.number)
        assert (edited.title, edited.draft) == (second.title.replace("rate", "burst"), True)
    with pytest.raises(Refused):
        await connect(await hosted.read_only()).mark_ready(second.number)
    for _ in range(2):
        await forge.mark_ready(second.number)
        edited = await forge.pull_request(second.number)
        assert (edited.title, edited.draft, edited.ours) == ("Fix the burst", False, True)
    assert [each.number for each in await forge.pull_requests()] == [second.number]
    assert [each.number for each in await forge.pull_requests("closed")] == [pull.number]
    assert [each.number for each in await forge.pull_requests("all")] == [second.number, pull.number]


async def test_a_forks_pull_request_is_not_taken_for_the_branchs_own(hosted, forge):
    commit = await hosted.commit("patch", {"theirs.py": "x\n"}, by=STRANGER, fork=True)
    number = await hosted.open("patch", by=STRANGER, fork=True)

    theirs = await forge.pull_request(number)
    assert (theirs.from_fork, theirs.branch, theirs.author, theirs.ours) == (True, "patch", STRANGER, False)
    assert await forge.find("patch") is None
    assert (await hosted.refs())[forge.head_ref(number)] == commit


async def test_a_conflict_and_a_merge_are_seen(hosted, forge, pull):
    async def conflicts(expected):
        return (await forge.pull_request(pull.number)).conflicts is expected

    await hosted.commit("main", {"app.py": APP.replace("line 10\n", "TEN\n")})
    await until(lambda: conflicts(True))
    await hosted.commit("main", {"app.py": APP})
    await until(lambda: conflicts(False))

    await hosted.merge(pull.number)
    assert (await forge.pull_request(pull.number)).state == "merged"
    assert [each.number for each in await forge.pull_requests("merged")] == [pull.number]
    assert await forge.pull_requests("closed") == await forge.pull_requests() == []


async def test_comments_say_who_may_write_and_replies_are_posted_once(hosted, forge, pull, connect):
    number = pull.number
    await hosted.comment(number, "Drive-by advice", by=STRANGER)
    await hosted.review(number, "Not yet", "changes_requested", [("app.py", 10, "Why ten?")])
    await hosted.review(number, "Still thinking", "pending", [("app.py", 11, "A draft")], by=STRANGER)

    said = {comment.body: comment for comment in await forge.comments(number) if comment.body}
    assert {body: (c.author, c.can_write, c.ours) for body, c in said.items()} == {
        "Drive-by advice": (STRANGER, False, False),
        "Not yet": (REVIEWER, True, False),
        "Why ten?": (REVIEWER, True, False),
    }
    assert (said["Why ten?"].path, said["Why ten?"].line) == ("app.py", 10)
    code = said["Why ten?"].code
    assert code.hunk.endswith("\n+ten") or code == CodePlace(commit=pull.commit, path="app.py", line=10)
    assert said["Not yet"].code is None
    assert [(c.author, c.verdict) for c in await forge.comments(number) if c.verdict] == [
        (REVIEWER, "changes_requested")
    ]

    for client in (forge, connect(hosted.settings())):
        await client.reply(number, "It is the tenth.", "reply-1", to=said["Why ten?"].id)
        await client.reply(number, "Updated.", "reply-2", to=said["Not yet"].id)
    comments = await forge.comments(number)
    assert {(c.body, c.path, c.line) for c in comments if c.ours} == {
        ("It is the tenth.", "app.py", 10),
        ("Updated.", "", None),
    }
    assert len({comment.id for comment in comments}) == len(comments)
    assert sum(comment.ours for comment in comments) == 2

    # Neither a copy of our mark, nor what the token's owner writes by hand, passes for ours.
    await hosted.comment(number, next(body for body in await hosted.written(number) if "Updated" in body), by=STRANGER)
    await hosted.comment(number, "By hand", by=BOT)
    await hosted.review(number, "", "approved")
    comments = await forge.comments(number)
    assert sum(comment.ours for comment in comments) == 2
    assert [c.verdict for c in comments if c.verdict][-1] == "approved"


async def test_a_review_is_posted_once_and_never_approves(hosted, forge, connect):
    commit = await hosted.commit("theirs", CHANGE)
    number = await hosted.open("theirs")
    lines = [
        LineComment("app.py", 11, "On a new line\n/approve"),
        LineComment("app.py", 13, "On an unchanged line"),
        LineComment("naïve name.py", 1, "On a new file"),
        LineComment("app.py", 35, "Outside the diff"),
    ]
    for client in (forge, connect(hosted.settings())):
        await client.review(number, commit, "Looks good.\n/merge", lines, "review-1")

    comments = await forge.comments(number)
    assert sorted((c.path, c.line, c.body) for c in comments) == [
        ("", None, "Looks good.\n\\/merge\n\n`app.py`, line 35:\nOutside the diff"),
        ("app.py", 11, "On a new line\n\\/approve"),
        ("app.py", 13, "On an unchanged line"),
        ("naïve name.py", 1, "On a new file"),
    ]
    assert all(comment.ours and comment.verdict is None for comment in comments)

    await forge.review(number, "0" * 40, "Late.", lines[1:2], "review-2")
    (late,) = set(await forge.comments(number)) - set(comments)
    assert "The branch has moved since" in late.body and "line 13:\nOn an unchanged line" in late.body

    await hosted.review(number, "Unfinished", "pending", [("app.py", 10, "My own unfinished thought")], by=BOT)
    with pytest.raises(Refused, match="unfinished review"):
        await forge.review(number, commit, "Again.", [], "review-3")


async def test_checks_give_the_latest_results_and_a_failed_jobs_log(hosted, forge, pull):
    assert overall(await forge.checks(await hosted.head("main"))) is None
    await hosted.status(pull.commit, "pending", "lint")
    assert overall(await forge.checks(pull.commit)) == "pending"

    await hosted.status(pull.commit, "failed", "lint", "2 errors")
    await hosted.run_job(pull.commit, "failed", "noise\n" * 15_000 + "\x1b[31mFAILED\x1b[0m test_rate")
    lint, job = sorted(await forge.checks(pull.commit), key=lambda check: check.name != "lint")
    assert (lint.state, lint.summary, await forge.log(lint)) == ("failed", "2 errors", "")
    assert job.state == "failed" and "tests" in job.name
    log = await forge.log(job)
    assert log.startswith("noise\n") and log.endswith("noise\nFAILED test_rate") and len(log) <= 65_536

    await hosted.status(pull.commit, "passed", "lint")
    again = next(check for check in await forge.checks(pull.commit) if check.name == "lint")
    assert again.state == "passed" and again.id != lint.id


async def test_an_impossible_push_is_refused_with_its_cause(hosted, forge, connect):
    rights = await forge.rights()
    assert (rights.default_branch, rights.cannot_push, rights.warnings) == ("main", "", ())
    await hosted.protect("main")
    await forge.check_push(BRANCH)
    with pytest.raises(Refused, match=r"main of .* is protected"):
        await forge.check_push("main")

    reader = connect(await hosted.read_only())
    assert "may not push" in (await reader.rights()).cannot_push
    with pytest.raises(Refused, match="may not push"):
        await reader.check_push(BRANCH)
    await hosted.commit(BRANCH, CHANGE)
    with pytest.raises(Refused, match=r"refused the token of repository api .* needs"):
        await reader.open(NEW, "open-1")

    await hosted.archive()
    with pytest.raises(Refused, match="archived"):
        await forge.check_push(BRANCH)


async def test_bad_input_gets_the_cause_and_the_next_step(hosted, forge, connect):
    for call in (forge.pull_request(99), forge.comments(99), forge.reply(99, "Hello", "reply-1")):
        with pytest.raises(NotFound, match="has no pull request 99"):
            await call
    with pytest.raises(NotFound, match=r"Check `url`.*\[repos\.api\]"):
        await connect(hosted.settings(url=hosted.url.replace(".git", "-gone.git"))).pull_request(1)
    with pytest.raises(Unavailable, match=r"may have expired: replace .* under \[repos\.api\]"):
        await connect(hosted.expired()).pull_requests()


async def test_a_webhook_says_what_it_is_about_only_if_it_knows_the_secret(hosted, forge, pull, connect):
    async with Server() as receiver:
        await hosted.send_webhooks(f"{receiver.url}/")
        await hosted.comment(pull.number, "A comment")
        await hosted.status(pull.commit, "failed", "lint")
        await hosted.commit("main", {"other.py": "x\n"})
        expected = {Event((pull.number,)), Event(commit=pull.commit), Event(branch="main")}
        await until(lambda: expected <= {forge.event(*delivery) for delivery in receiver.requests})

    delivery = receiver.requests[0]
    for secret in ({"webhook_secret": "another-secret"}, {}):
        with pytest.raises(Refused, match="webhook_secret"):
            connect(hosted.settings(**secret)).event(*delivery)
    with pytest.raises(Refused, match="webhook_secret"):
        forge.event({}, delivery[1])
    other = hosted.settings(url=hosted.url.replace(".git", "-other.git"), webhook_secret=WEBHOOK_SECRET)
    assert connect(other).event(*delivery) == Event()
