import pytest

from agents.config.repos import RepoSettings
from agents.repos.repo import Repo
from tests.agents.repos.test_repos import Work, commit_to, git


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-q", "-b", "trunk", "origin")
    commit_to(tmp_path / "origin", {"app.py": "flaky\n"}, "Start")
    return tmp_path / "origin"


@pytest.fixture
def make(origin, sandbox, tmp_path):
    return lambda **table: Repo("api", RepoSettings(**{"url": str(origin)} | table), tmp_path / "mirrors", sandbox)


@pytest.fixture
def begin(sandbox, task):
    def prepare(repo, number=1, branch=None, **more):
        return Work(repo, sandbox, task.with_name(str(number)), branch or f"crewline/task-{number}", **more).prepare()

    return prepare


@pytest.fixture
async def work(make, begin):
    return await begin(make())
