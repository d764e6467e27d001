"""What only GitLab has: optional jobs, merged results, and verdicts as notes."""

import pytest

from agents.forges.protocol import Pattern, PushRules, overall
from router.failures import Refused
from tests.support.gitea import BOT, OWNER, REVIEWER


@pytest.fixture
async def forge(on_gitlab, connect):
    await on_gitlab.commit("work", {"new.py": "one\n"})
    await on_gitlab.open("work")
    return connect(on_gitlab.settings())


async def test_a_job_that_may_fail_or_is_started_by_hand_holds_nothing_up(on_gitlab, forge):
    commit = await on_gitlab.head("work")
    for name, state in {"tests": "passed", "audit": "failed", "deploy": "manual", "docs": "skipped"}.items():
        await on_gitlab.run_job(commit, state, name=name, optional=name in ("audit", "deploy"))
    assert [(check.name, check.state) for check in await forge.checks(commit)] == [("tests", "passed")]
    await on_gitlab.run_job(commit, "manual", name="gate")
    assert overall(await forge.checks(commit)) == "pending"


async def test_a_merged_results_pipeline_counts_only_for_the_commit_that_it_merged(on_gitlab, forge):
    commit = await on_gitlab.head("work")
    merge = on_gitlab.merged_results[1] = on_gitlab.add_commit({}, await on_gitlab.head("main"), commit)
    await on_gitlab.run_job(merge, "failed", "section_start:1700000000:step_script\r\x1b[0K$ make\r\nError 1")
    (job,) = await forge.checks(commit)
    assert (job.state, await forge.log(job)) == ("failed", "$ make\nError 1")
    assert await forge.checks(await on_gitlab.commit("work", {"new.py": "two\n"})) == []


async def test_only_gitlabs_own_note_is_an_approval_and_it_can_be_withdrawn(on_gitlab, forge):
    await on_gitlab.comment(1, "approved this merge request")
    for by, verdict in ((REVIEWER, "approved"), (OWNER, "approved"), (REVIEWER, "withdrawn")):
        await on_gitlab.review(1, "", verdict, by=by)
    assert [(c.author, c.verdict) for c in await forge.comments(1)] == [(REVIEWER, None), (OWNER, "approved")]


async def test_a_new_branch_under_a_wildcard_is_protected_and_a_missing_scope_is_reported(on_gitlab, forge):
    await on_gitlab.protect("release/*")
    await forge.check_push("releases")
    with pytest.raises(Refused, match="protected"):
        await forge.check_push("release/2/fix")
    on_gitlab.scopes = ["read_api", "write_repository"]
    (warning,) = (await forge.rights()).warnings
    assert "scope `api`" in warning


async def test_push_rules_are_read_where_the_plan_has_them(on_gitlab, connect):
    forge = connect(on_gitlab.settings())
    assert await forge.push_rules("topic") == PushRules()
    rule = {"commit_message_regex": "^Fixes", "branch_name_regex": "", "file_name_regex": "exe$", "max_file_size": 5}
    on_gitlab.rule_for_pushes = rule
    patterns = (Pattern("commit message", "(?m)^Fixes"), Pattern("path", "exe$", forbidden=True))
    assert await forge.push_rules("topic") == PushRules(patterns, 5 << 20)
    await forge.check_push("topic")
    rule["reject_unsigned_commits"] = True
    with pytest.raises(Refused, match="protected"):
        await forge.check_push("topic")


async def test_comments_after_a_page_that_gitlab_has_thinned_are_not_missed(on_gitlab, forge):
    for _ in range(200):  # Such as mentions in a private project. They fill the second page.
        on_gitlab.add_note(on_gitlab.pulls[1], "unreadable", OWNER, "")
    await on_gitlab.comment(1, "The last")
    for _ in ("asked afresh", "answered with 304"):
        assert [comment.body for comment in await forge.comments(1)] == ["The last"]


async def test_a_push_resets_only_the_approvals_it_names_and_no_objection_comes_back(on_gitlab, forge):
    for by, verdict in ((REVIEWER, "changes_requested"), (REVIEWER, "approved"), (OWNER, "approved")):
        await on_gitlab.review(1, "", verdict, by=by)
    on_gitlab.add_note(on_gitlab.pulls[1], "system", BOT, f"reset approvals from @{REVIEWER} by pushing to the branch")
    assert [(c.author, c.verdict) for c in await forge.comments(1)] == [(OWNER, "approved")]


async def test_a_pipeline_whose_jobs_cannot_be_seen_counts_by_itself(on_gitlab, forge):
    commit = await on_gitlab.head("work")
    on_gitlab.pipelines[1] = {"status": "running"}
    assert overall(await forge.checks(commit)) == "pending"

    await on_gitlab.status(commit, "passed", "outside CI")
    on_gitlab.pipelines[1] = {"status": "failed", "yaml_errors": "jobs:test config contains unknown keys: scrpt"}
    _, broken = await forge.checks(commit)
    assert (broken.state, broken.summary[-5:], await forge.log(broken)) == ("failed", "scrpt", "")

    on_gitlab.pipelines[1] |= {"sha": await on_gitlab.head("main")}  # The push's own pipeline is not made yet.
    assert overall(await forge.checks(commit)) == "passed"


async def test_a_runners_times_and_stream_names_are_taken_out_of_a_log(on_gitlab, forge):
    lines = ["00O section_start:1700000000:step_script\r", "00O+\x1b[0K$ make", "01E Err", "01E+or 1"]
    commit = await on_gitlab.head("work")
    await on_gitlab.run_job(commit, "failed", "".join(f"2027-01-04T10:00:00.123456Z {line}\n" for line in lines))
    assert await forge.log(*await forge.checks(commit)) == "$ make\nError 1"
