"""Cloning, fetching and pushing through a real sshd."""

from agents.config.repos import RepoSettings
from agents.repos.repo import Repo
from tests.agents.repos.test_repos import BRANCH, Work, commit_to, git
from tests.support.sshd import known_hosts, sshd


async def test_a_task_clones_and_pushes_over_ssh_and_never_sees_the_key(make_origin, sandbox, task, tmp_path):
    origin = make_origin(README="An API.\n")
    git(origin, "branch", "-m", "trunk")
    (keys := tmp_path / "the service's keys").mkdir()
    async with sshd(tmp_path) as (port, server):
        key, hosts = (tmp_path / "client").rename(keys / "id"), known_hosts(keys / "hosts", port, tmp_path / "host")
        settings = RepoSettings(url=f"{server}{origin}", ssh_key=key, known_hosts=hosts)
        repo = Repo("api", settings, tmp_path / "mirrors", sandbox)
        work = await Work(repo, sandbox, task, BRANCH).prepare()
        assert await work(f'cat README; test ! -e "{key}"; echo fixed > app.py') == "An API."
        await work.push()
        assert git(origin, "show", f"{BRANCH}:app.py") == "fixed"

        commit_to(origin, {"news.txt": "Moved on.\n"})
        await work.prepare()
        assert await work("git show origin/trunk:news.txt") == "Moved on."
