"""What only GitHub has: Apps, rulesets, check runs and fine-grained tokens."""

import asyncio
import hmac
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from urllib.parse import urlencode

import pytest

from agents.automation.pull_requests.news import Snapshot
from agents.forges.protocol import Check, Event, NewPullRequest, Pattern, PushRules, RateLimited, overall
from router.failures import Refused, Unavailable
from tests.standins.github import APP_LOGIN
from tests.support.gitea import WEBHOOK_SECRET


async def test_an_app_gets_a_narrow_token_and_renews_it(on_github, connect, advance):
    forge = connect(on_github.app_settings())
    (login,) = set(await asyncio.gather(forge.git_login(), forge.git_login()))
    issued = on_github.issued[login.token]
    assert issued["repositories"] == ["api"] and "workflows" not in issued["permissions"]
    assert [name for name, level in issued["permissions"].items() if level == "write"] == ["contents", "pull_requests"]
    assert login.token not in repr(login)

    await on_github.commit("work", {"new.py": "one\n"})
    await forge.reply((await forge.open(NewPullRequest("work", "main", "Title", ""), "open")).number, "Hello", "reply")
    assert [(comment.author, comment.ours) for comment in await forge.comments(1)] == [(APP_LOGIN, True)]

    advance(45 * 60)
    assert await forge.git_login() == login
    advance(6 * 60)
    renewed = await forge.git_login()
    assert renewed != login

    del on_github.tokens[renewed.token]
    with pytest.raises(Unavailable, match="`app_id` and `app_key`"):
        await forge.pull_request(1)
    assert (await forge.pull_request(1)).author == APP_LOGIN


async def test_an_app_that_is_set_up_wrongly_says_how(on_github, connect):
    one_line = on_github.app_settings()["app_key"].replace("\n", "\\n")
    on_github.granted = {"contents": "read", "pull_requests": "write", "checks": "read", "statuses": "read"}
    rights = await connect(on_github.app_settings(app_key=one_line)).rights()
    assert "may not push" in rights.cannot_push
    assert [warning.split("permission ")[1].split(".")[0] for warning in rights.warnings] == [
        "contents: write",
        "actions: read",
    ]
    for wrong, words in (
        ({"app_key": "app.private-key.pem"}, "not an RSA private key"),
        ({"app_id": "12"}, "replace `app_id` and `app_key`"),
        ({"url": on_github.url.replace("api.git", "web.git")}, "not installed on acme/web"),
    ):
        with pytest.raises(Refused, match=words):
            await connect(on_github.app_settings(**wrong)).rights()


@pytest.mark.parametrize(
    ("rule", "refused"),
    [
        ("non_fast_forward", []),
        ("creation", ["bot/new"]),
        ("pull_request", ["bot/old"]),
        (("required_status_checks", {"do_not_enforce_on_create": True}), ["bot/old"]),
        ("required_signatures", ["bot/new", "bot/old"]),
    ],
)
async def test_a_ruleset_refuses_only_the_pushes_that_it_would_stop(on_github, connect, rule, refused):
    forge, on_github.rules = connect(on_github.settings()), {"bot/*": [rule]}
    await on_github.commit("bot/old", {"new.py": "one\n"})
    for branch in ("bot/new", "bot/old"):
        if branch in refused:
            with pytest.raises(Refused, match="protected"):
                await forge.check_push(branch)
        else:
            await forge.check_push(branch)


async def test_a_bypass_lets_the_token_push_but_is_not_used_to_skip_review(on_github, connect):
    forge, on_github.rules = connect(on_github.settings()), {"*": ["creation", "update"], "main": ["pull_request"]}
    await on_github.commit("old", {"new.py": "one\n"})
    on_github.bypass = "pull_requests_only"
    with pytest.raises(Refused, match="protected"):
        await forge.check_push("new")
    on_github.bypass = "always"
    await forge.check_push("new")
    await forge.check_push("old")
    with pytest.raises(Refused, match="protected"):
        await forge.check_push("main")


async def test_a_dismissed_approval_does_not_bring_back_an_earlier_objection(on_github, connect):
    await on_github.commit("work", {"new.py": "one\n"})
    await on_github.review(await on_github.open("work"), "Not yet", "changes_requested")
    await on_github.review(1, "Looks good", "dismissed")
    assert [(c.body, c.verdict) for c in await connect(on_github.settings()).comments(1)] == [("Not yet", None)]


async def test_replies_that_come_too_fast_are_a_rate_limit(on_github, connect, advance):
    forge, on_github.replies_left = connect(on_github.settings()), 0
    await on_github.commit("work", {"new.py": "one\n"})
    await on_github.review(await on_github.open("work"), "", lines=[("new.py", 1, "Why?")])
    (asked,) = await forge.comments(1)
    with pytest.raises(RateLimited) as refusal:
        await forge.reply(1, "Because.", "reply", asked.id)
    advance(refusal.value.seconds)
    on_github.replies_left = 1
    await forge.reply(1, "Because.", "reply", asked.id)
    assert [comment.body for comment in await forge.comments(1)] == ["Why?", "Because."]


async def test_a_jobs_log_ends_at_its_failure_and_not_with_the_clean_up(on_github, connect):
    lines = ["FAILED test_rate", "##[error]Process completed with exit code 1.", "Post job cleanup."]
    lines += ["[command]/usr/bin/git config --local --unset-all core.sshCommand"] * 100
    commit, forge = await on_github.head("main"), connect(on_github.settings())
    await on_github.run_job(commit, "failed", "".join(f"2027-01-04T10:00:00.1234567Z {line}\r\n" for line in lines))
    assert await forge.log(*await forge.checks(commit)) == "\n".join(lines[:2])


async def test_rules_about_commits_are_read(on_github, connect):
    on_github.rules["bot/*"] = [
        "required_linear_history",
        ("max_file_size", {"max_file_size": 5}),
        ("commit_message_pattern", {"operator": "starts_with", "pattern": "[wip]", "negate": True}),
        ("committer_email_pattern", {"operator": "regex", "pattern": "@example.com$"}),
    ]
    forge = connect(on_github.settings())
    patterns = (Pattern("commit message", r"^\[wip\]", True), Pattern("committer's address", "@example.com$"))
    assert await forge.push_rules("bot/new") == PushRules(patterns, 5 << 20, no_merges=True, no_workflows=True)
    assert await connect(on_github.app_settings()).push_rules("other") == PushRules(no_workflows=True)
    for on_github.scopes, on_github.fine_grained in (("repo, workflow", False), ("repo", True)):
        assert await forge.push_rules("other") == PushRules()


@pytest.mark.parametrize("fine_grained", [False, True])
async def test_only_the_latest_run_of_a_workflow_counts(on_github, connect, fine_grained):
    forge, on_github.fine_grained = connect(on_github.settings()), fine_grained
    commit = await on_github.head("main")
    await on_github.run_job(commit, "timed_out", "Stuck")
    (stuck,) = await forge.checks(commit)
    assert (stuck.state, stuck.summary, await forge.log(stuck)) == ("failed", "timed out", "Stuck")

    await on_github.run_job(commit, "passed", run=2)
    await on_github.run_job(commit, "skipped", name="deploy", run=2)
    assert [(check.name, check.state) for check in await forge.checks(commit)] == [("tests", "passed")]
    shown = Snapshot(SimpleNamespace(state="open", draft=False), await forge.checks(commit)).columns["ci"]
    assert shown == ("passed as far as the token can see" if fine_grained else "passed")
    await on_github.run_job(commit, "action_required", name="preview", run=2)
    assert overall(await forge.checks(commit)) == "pending"
    assert await forge.log(Check("job-1", "expired", "failed")) == ""


@pytest.mark.parametrize("fine_grained", [False, True])
@pytest.mark.parametrize(
    ("conclusion", "state"),
    [("startup_failure", "failed"), ("failure", "failed"), ("action_required", "pending"), ("skipped", "passed")],
)
async def test_a_workflow_that_has_no_jobs_counts_as_one_check(on_github, connect, fine_grained, conclusion, state):
    forge, on_github.fine_grained = connect(on_github.settings()), fine_grained
    await on_github.run_job(commit := await on_github.head("main"), "passed")
    on_github.jobless_runs[commit] = conclusion
    checks = await forge.checks(commit)
    assert overall(checks) == state
    assert [(check.name, check.summary, await forge.log(check)) for check in checks[1:]] == [
        ("Release", conclusion.replace("_", " "), "")
    ] * (conclusion != "skipped")


async def test_a_tokens_limits_and_near_expiry_are_reported(on_github, connect):
    tomorrow = f"{datetime.now(UTC) + timedelta(days=1):%Y-%m-%d}"
    on_github.fine_grained, on_github.token_expires = True, f"{tomorrow} 12:00:00 UTC"
    expiry, check_runs = (await connect(on_github.settings()).rights()).warnings
    assert tomorrow in expiry and "only Actions" in check_runs


def signed(body):
    return {"X-Hub-Signature-256": "sha256=" + hmac.new(WEBHOOK_SECRET.encode(), body, "sha256").hexdigest()}, body


async def test_a_webhook_may_be_a_form_but_not_altered_or_malformed(on_github, connect):
    forge = connect(on_github.settings(webhook_secret=WEBHOOK_SECRET))
    event = json.dumps({"repository": {"full_name": "Acme/API"}, "pull_request": {"number": 3}})
    assert forge.event(*signed(urlencode({"payload": event}).encode())) == Event((3,))
    for headers in (signed(event.encode())[0], {"X-Hub-Signature-256": "naïve\udcff"}):
        with pytest.raises(Refused, match="secret"):
            forge.event(headers, event.replace("3", "4").encode())
    for body in (b"", b"[]", b"payload=", b'{"pull_request": {"number": []}}', b"\xff"):
        with pytest.raises(Refused, match="not an event"):
            forge.event(*signed(body))
