"""Where a real Gitea tells an ordinary account less than the others do."""

import asyncio

import pytest

from agents.forges.protocol import NewPullRequest
from router.failures import Refused
from tests.agents.repos.test_repos import git
from tests.support.gitea import BOT, OWNER, REVIEWER, STRANGER


async def test_a_team_that_only_reads_is_never_taken_for_writers(on_gitea, connect):
    repo, team = on_gitea, {"name": "readers", "permission": "read", "includes_all_repositories": True}
    await repo.call("POST", "/orgs", {"username": (org := f"org-{repo.name}")})
    team = await repo.call(
        "POST", f"/orgs/{org}/teams", team | {"units_map": {"repo.code": "read", "repo.pulls": "read"}}
    )
    await repo.call("PUT", f"/teams/{team['id']}/members/{STRANGER}")
    await repo.call("POST", f"{repo.path}/transfer", {"new_owner": org})
    repo.path, repo.url = repo.path.replace(OWNER, org), repo.url.replace(OWNER, org)
    await repo.commit("work", {"new.py": "one\n"})
    number = await repo.open("work", by=BOT)
    await repo.review(number, "Change it", "changes_requested", by=STRANGER)
    await repo.comment(number, "A remark")

    async def writers():
        return {comment.author for comment in await connect(repo.settings()).comments(number) if comment.can_write}

    assert await writers() == set()
    assert "an admin of the repository" in (await connect(repo.settings()).rights()).warnings[0]
    await repo.review(number, "Change it", "changes_requested")
    assert await writers() == {REVIEWER}

    await repo.comment(number, "Another remark", by=OWNER)
    await repo.allow(BOT, "admin")
    assert await writers() == {REVIEWER, OWNER}
    await repo.protect("release/*")
    await connect(repo.settings()).check_push("release/2/fix")
    with pytest.raises(Refused, match="protected"):
        await connect(repo.settings()).check_push("release/2")


async def test_a_pull_request_that_a_reader_pushed_counts_as_a_forks(on_gitea, connect, tmp_path):
    url = on_gitea.url.replace("://", f"://x:{await on_gitea.new_token(by=STRANGER)}@")
    await asyncio.to_thread(git, tmp_path, "clone", "-q", url, ".")
    git(tmp_path, "commit", "-qm", "From outside", "--allow-empty")
    await asyncio.to_thread(git, tmp_path, "push", "-q", "origin", "HEAD:refs/for/main/work")
    assert (await connect(on_gitea.settings()).pull_request(1)).from_fork


async def test_a_private_repositorys_logs_need_an_owners_token(on_gitea, connect):
    await on_gitea.call("PATCH", on_gitea.path, {"private": True})
    commit = await on_gitea.commit("work", {"new.py": "one\n"})
    writer = connect(on_gitea.settings())
    await writer.open(NewPullRequest("work", "main", "Title", ""), "open")
    await on_gitea.run_job(commit, "failed", "Error 1")
    (job,) = await writer.checks(commit)
    assert job.url.startswith(on_gitea.url.removesuffix(".git"))
    assert await writer.log(job) == ""
    assert "only for an owner" in (await writer.rights()).warnings[0]

    owner = connect(on_gitea.settings(token=await on_gitea.new_token(by=OWNER)))
    assert await owner.log(job) == "Error 1"
    assert (await owner.rights()).warnings == ()


async def test_an_approval_that_was_dismissed_does_not_become_a_remark(on_gitea, connect):
    await on_gitea.commit("work", {"new.py": "one\n"})
    number = await on_gitea.open("work", by=BOT)
    await on_gitea.review(number, "Looks good", "approved")
    await on_gitea.review(number, "On second thought", "changes_requested")
    assert [comment.body for comment in await connect(on_gitea.settings()).comments(number)] == ["On second thought"]
