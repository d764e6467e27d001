"""What only GitLab has: optional jobs, merged results, and verdicts as notes."""

import pytest

from agents.forges.protocol import Pattern, PushRules, overall
from router.failures import Refused
from tests.support.gitea import OWNER, REVIEWER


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
