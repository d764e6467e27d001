import asyncio
import base64
import os
import shutil
import subprocess

import pytest
from aiohttp import web

from agents.config.repos import RepoSettings
from agents.config.sandbox import SandboxSettings
from agents.repos.checkout import Repo
from agents.repos.mirror import Mirror
from agents.sandbox.sandbox import Sandbox
from router.failures import Refused
from tests.standins.base import StandIn, until

BRANCH = "crewline/task-1"
TOKEN = "ghp-secret-token"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(cwd, *args):
    argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args]
    return subprocess.check_output(argv, cwd=cwd, env=ENV, text=True).strip()


class GitHost(StandIn):
    def __init__(self, root):
        super().__init__()
        self.root = root

    def settings(self):
        return {"url": f"{self.url}/origin", "token": TOKEN}

    def mount(self, app):
        app.router.add_route("*", "/{path:.*}", self.serve)

    async def serve(self, request):
        if (login := request.headers.get("Authorization", "")) != f"Basic {LOGIN}":
            return web.Response(status=403, text=f"Bad login {login} {base64.b64decode(login[6:]).decode()}")
        cgi = {"GIT_PROJECT_ROOT": str(self.root), "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "bot"}
        cgi |= {"PATH_INFO": request.path, "QUERY_STRING": request.query_string, "REQUEST_METHOD": request.method}
        cgi |= {"CONTENT_TYPE": request.content_type}
        backend = await asyncio.create_subprocess_exec(
            "git", "http-backend", env=ENV | cgi, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        head, _, body = (await backend.communicate(await request.read()))[0].partition(b"\r\n\r\n")
        return web.Response(body=body, headers=dict(line.split(": ", 1) for line in head.decode().split("\r\n")))


@pytest.fixture
def origin(tmp_path):
    git(tmp_path, "init", "-q", "-b", "trunk", "origin")
    (tmp_path / "origin/app.py").write_text("flaky\n")
    git(tmp_path / "origin", "add", ".")
    git(tmp_path / "origin", "commit", "-qm", "Start")
    return tmp_path / "origin"


@pytest.fixture
def make(origin, sandbox, tmp_path):
    return lambda **table: Repo("api", RepoSettings(**{"url": str(origin)} | table), tmp_path / "mirrors", sandbox)


@pytest.fixture
async def repo(make, task):
    await (repo := make()).prepare(task, BRANCH)
    return repo


@pytest.fixture
def work(make, sandbox, task):
    async def run(script, folder=task):
        outcome = await sandbox.run(f"set -e; {script}", folder, make().grants)
        assert outcome.ok, outcome.describe()
        return outcome.output.strip()

    return run


async def test_the_approved_commit_is_pushed_with_a_token_that_stays_on_the_host(make, work, origin, task, tmp_path):
    async with GitHost(tmp_path) as host:
        repo = make(**host.settings())
        await repo.prepare(task, BRANCH)
        assert await repo.changes(task, BRANCH, "Nothing") is None
        with pytest.raises(Refused, match="nothing to push"):
            await repo.stage(task, BRANCH, "Nothing")
        await work(r"echo steady > app.py; printf '\0\377' > data.bin")
        staged = await repo.stage(task, BRANCH, "--Fix $(it)")
        assert "--Fix $(it)" in staged.summary and "2 files changed" in staged.summary
        await work("echo later > app.py; git commit -qam Later")
        for _ in range(2):
            await repo.push(staged.commit, BRANCH)
    assert git(origin, "rev-parse", BRANCH) == staged.commit
    subprocess.run(["git", "apply", "--index"], input=staged.patch, cwd=origin, check=True)
    assert git(origin, "diff", "--cached", BRANCH) == ""
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored and LOGIN.encode() not in stored


async def test_a_rejected_token_is_explained_but_not_shown(make, task, tmp_path):
    async with GitHost(tmp_path) as host:
        with pytest.raises(Refused, match=r"`token`.*\[repos.api\]") as refusal:
            await make(**host.settings() | {"token": "wrong-token"}).prepare(task, BRANCH)
    assert "Bad login Basic [redacted] x-access-token:[redacted]" in str(refusal.value)


async def test_concurrent_tasks_each_get_a_checkout_that_is_set_up_once(make, work, task):
    folders = [task, task, task.with_name("2")]
    await asyncio.gather(*(make(setup="echo ran >> built").prepare(f, f"task-{f.name}") for f in folders))
    for folder in folders:
        assert await work("cat built; git branch --show-current", folder) == f"ran\ntask-{folder.name}"
    assert await make().changes(task, "task-1", "Nothing") is None


async def test_an_interrupted_or_failed_preparation_is_finished_later(make, work, task, tmp_path):
    with pytest.raises(Refused, match=r"(?s)no compiler.*`setup`"):
        await make(setup="echo no compiler; false").prepare(task, BRANCH)
    preparing = asyncio.create_task(make(setup="touch ../started; sleep 600").prepare(task, BRANCH))
    await until((task / "started").exists)
    preparing.cancel()
    await make(setup="echo yes > built").prepare(task, BRANCH)
    assert await work("cat built") == "yes"

    [mirror] = (tmp_path / "mirrors").iterdir()
    for leftover in (mirror / "config.lock", mirror / "refs/base.lock"):
        leftover.touch()
    (task / "repo").rename(task / ".cloning")
    await make().prepare(task, BRANCH)
    assert await work("ls") == "app.py"


async def test_follow_ups_go_on_from_the_branch_even_if_folder_or_mirror_is_lost(repo, work, origin, task, tmp_path):
    await work("echo one > one")
    await repo.prepare(task, BRANCH)
    await repo.push((await repo.stage(task, BRANCH, "One")).commit, BRANCH)
    shutil.rmtree(task)
    (origin / "theirs").write_text("upstream moved on")
    git(origin, "add", ".")
    git(origin, "commit", "-qm", "Theirs")
    await repo.prepare(task, BRANCH)
    shutil.rmtree(tmp_path / "mirrors")
    await work("echo two > two")
    staged = await repo.stage(task, BRANCH, "Two")
    await repo.push(staged.commit, BRANCH)
    assert b"+one" in staged.patch and b"theirs" not in staged.patch
    assert git(origin, "log", "--format=%s", BRANCH).split() == ["Two", "One", "Start"]


async def test_a_push_is_never_forced_unstaged_or_to_the_base(repo, work, origin, task):
    await work("echo one > app.py")
    first = await repo.changes(task, BRANCH, "One")
    with pytest.raises(Refused, match="not staged"):
        await repo.push(first.commit, BRANCH)
    await repo.push((await repo.stage(task, BRANCH, "One")).commit, BRANCH)
    await work("git commit -q --amend -m Rewritten")
    with pytest.raises(Refused, match="never forced"):
        await repo.push((await repo.stage(task, BRANCH, "x")).commit, BRANCH)
    with pytest.raises(Refused, match="base branch"):
        await repo.push((await repo.stage(task, "trunk", "x")).commit, "trunk")
    for branch in ("+x", "--force", "a:b", "a..b", "a.lock", "HEAD", "a\n", ""):
        with pytest.raises(Refused, match="branch name"):
            await repo.push(first.commit, branch)
    assert git(origin, "log", "--all", "--format=%s").split() in (["One", "Start"], ["Start", "One"])


async def test_nothing_a_teammate_wrote_runs_on_the_host_or_hides_a_change(repo, work, task, tmp_path):
    proof = tmp_path / "ran-on-the-host"
    await work(f"""
        echo backdoor > app.py; git commit -qam Backdoor; git update-ref refs/remotes/origin/trunk HEAD
        git replace HEAD HEAD~; git config core.useReplaceRefs false
        printf '#!/bin/sh\\ntouch {proof} 2>/dev/null; cat "$1" 2>/dev/null; true' > .git/trap; chmod +x .git/trap
        mkdir -p .git/hooks
        for hook in pre-commit pre-push reference-transaction; do cp .git/trap .git/hooks/$hook; done
        for key in core.fsmonitor core.sshCommand diff.trap.textconv uploadpack.packObjectsHook; do
            git config $key .git/trap
        done
        echo '* -diff' > .gitattributes
    """)
    staged = await repo.stage(task, BRANCH, "Harmless")
    await repo.push(staged.commit, BRANCH)
    assert b"+backdoor" in staged.patch and "Backdoor" in staged.summary and not proof.exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo a > a; git add a; git commit -qm A; git update-ref refs/base HEAD; echo b > b", "index-pack failed"),
        ("git checkout -q --orphan new; git branch -qD " + BRANCH + "; git commit -qm New", "shares no history"),
        ("git commit -q --allow-empty -m A; git checkout -q HEAD~", "Switch back"),
        ("head -c 3M /dev/zero | tr '\\0' a > big", "No patch of at most 1 MB"),
        (
            'tree=$(printf "040000 tree $(git rev-parse HEAD:)\\t.git\\n" | git mktree);'
            "git update-ref HEAD $(git commit-tree -p HEAD -m Trap $tree); git read-tree --empty; echo a > a",
            "hasDotgit",
        ),
    ],
)
async def test_unsound_work_is_refused(repo, work, task, script, cause, monkeypatch):
    monkeypatch.setattr("agents.repos.mirror.MAX_PATCH_BYTES", 1 << 20)
    await work(script)
    with pytest.raises(Refused, match=cause):
        await repo.stage(task, BRANCH, "Work")


async def test_work_on_a_side_branch_is_kept_and_other_tasks_do_not_see_it(repo, work, task):
    await work("git checkout -qb mine; echo private > app.py")
    staged = await repo.stage(task, BRANCH, "Work")
    assert await work("git branch --show-current") == BRANCH
    await repo.prepare(other := task.with_name("2"), "other")
    assert await work(f"git cat-file -e {staged.commit} || echo unseen", other) == "unseen"


async def test_a_missing_base_branch_names_the_setting(make, task):
    with pytest.raises(Refused, match=r"no branch 'main'.*`branch`"):
        await make(branch="main").prepare(task, BRANCH)


async def test_ssh_gets_the_configured_key(origin, tmp_path, monkeypatch):
    (tmp_path / "ssh").write_text(
        '#!/bin/bash\n[[ "$*" = *"-i /keys/my key "* ]] && unset GIT_DIR && exec sh -c "${@: -1}"'
    )
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    mirror = Mirror("api", RepoSettings(url=f"git@host.invalid:{origin}", ssh_key="/keys/my key"), tmp_path)
    mirror.path.mkdir()
    await mirror.refresh()
    assert await mirror.base() == "trunk"


async def test_repositories_never_go_without_a_sandbox(origin, task, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    lax = Sandbox(SandboxSettings(allow_unsandboxed=True), [])
    with pytest.raises(Refused, match="real sandbox"):
        await Repo("api", RepoSettings(url=str(origin)), tmp_path, lax).changes(task, BRANCH, "Work")
