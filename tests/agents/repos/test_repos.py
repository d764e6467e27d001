"""Mirrors, prepared checkouts and tasks' checkouts, below the service."""

import asyncio
import base64
import os
import shutil
import subprocess
from functools import partial

import pytest
from aiohttp import web

from agents.config.repos import RepoSettings
from agents.config.sandbox import SandboxSettings
from agents.repos import checkout, diffs, names
from agents.repos.checkout import Checkout
from agents.repos.host import locked
from agents.repos.records import Record
from agents.repos.repo import Repo
from agents.sandbox.folder import Folder
from agents.sandbox.grants import Grants
from agents.sandbox.sandbox import Sandbox
from agents.upkeep import folders
from router.failures import Refused, Unavailable
from tests.standins.base import StandIn, until
from tests.support.marks import need

BRANCH = "crewline/task-1"
TOKEN = "ghp-secret-token"
LOGIN = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(cwd, *args):
    need(shutil.which("git"), "git")
    argv = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args]
    return subprocess.check_output(argv, cwd=cwd, env=ENV, text=True).strip()


class GitHost(StandIn):
    def __init__(self, root):
        super().__init__()
        self.root, self.redirects, self.requests = root, {}, 0

    def settings(self):
        return {"url": f"{self.url}/origin", "token": TOKEN}

    def mount(self, app):
        app.router.add_route("*", "/{path:.*}", self.serve)

    async def serve(self, request):
        self.requests += 1
        for old, new in self.redirects.items():
            if request.path.startswith(old):
                raise web.HTTPMovedPermanently(request.path_qs.replace(old, new, 1))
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


def commit_to(origin, files, message="Theirs"):
    for name, text in files.items():
        (origin / name).parent.mkdir(parents=True, exist_ok=True)
        (origin / name).write_text(text)
    git(origin, "add", ".")
    git(origin, "commit", "-qm", message)


class Work:
    """One task's checkout, driven as the tools drive it."""

    def __init__(self, repo, sandbox, folder, branch, directory="repo"):
        self.repo, self.sandbox, self.folder, self.setups = repo, sandbox, folder, 0
        self.checkout = Checkout(repo, Folder(folder), Record(1, "api", directory, branch, "trunk"))

    async def _set_up(self, folder=None):
        self.setups += 1
        grants = Grants(workdir=self.checkout.record.directory)
        return await self.sandbox.run(self.repo.settings.setup, folder.path if folder else self.folder, grants)

    async def prepare(self, start=""):
        refs = await self.repo.mirror.refresh()
        await self.checkout.bring_copy(refs, self._set_up)
        await self.checkout.update(refs, self._set_up, "Ann", start)
        return self

    async def outcome(self, script):
        return await self.sandbox.run(f"set -e; {script}", self.folder, Grants(workdir=self.checkout.record.directory))

    async def __call__(self, script):
        outcome = await self.outcome(script)
        assert outcome.ok, outcome.describe()
        return outcome.output.strip()

    async def diff(self, message="Work"):
        commit, self.pack = await self.checkout.commit(message)
        return await self.checkout.diff(commit)

    async def push(self, message="Work"):
        await self.repo.mirror.push((diff := await self.diff(message)).commit, self.checkout.record.branch)
        return diff


async def test_the_approved_commit_is_pushed_with_a_token_that_stays_on_the_host(make, begin, origin, tmp_path):
    async with GitHost(tmp_path) as host:
        work = await begin(make(**host.settings()))
        assert not (await work.diff()).patch
        await work(r"echo steady > app.py; printf '\0\377' > data.bin")
        staged = await work.diff("--Fix $(it)")
        assert "--Fix $(it)" in staged.summary and "2 files changed" in staged.summary
        await work("echo later > app.py; git commit -qam Later")
        for _ in range(2):
            await work.repo.mirror.push(staged.commit, BRANCH)
    assert git(origin, "log", "-1", "--format=%H %an", BRANCH) == f"{staged.commit} Ann via crewline"
    subprocess.run(["git", "apply", "--index"], input=staged.patch, cwd=origin, check=True)
    assert git(origin, "diff", "--cached", BRANCH) == ""
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert TOKEN.encode() not in stored and LOGIN.encode() not in stored


async def test_a_rejected_token_is_explained_but_not_shown(make, tmp_path):
    async with GitHost(tmp_path) as host:
        with pytest.raises(Unavailable, match=r"expired.*`token`.*\[repos.api\]") as refusal:
            await make(**host.settings() | {"token": "wrong-token"}).mirror.refresh()
    assert "Bad login Basic [redacted] x-access-token:[redacted]" in str(refusal.value)


async def test_a_token_follows_a_redirect_only_within_its_server(make, tmp_path):
    async with GitHost(tmp_path) as host, GitHost(tmp_path) as other:
        host.redirects = {"/renamed": "/origin", "/moved": f"{other.url}/origin"}
        assert (await make(url=f"{host.url}/renamed", token=TOKEN).mirror.refresh()).base == "trunk"
        with pytest.raises(Unavailable, match=rf"redirects to {other.url}/origin,.*change `url`"):
            await make(url=f"{host.url}/moved", token=TOKEN).mirror.refresh()
        assert other.requests == 0


async def test_a_local_repository_of_another_user_is_read(make, origin):
    if os.geteuid():
        pytest.skip("only root can give a folder away")
    subprocess.run(["chown", "-R", "nobody", origin], check=True)
    assert (await make().mirror.refresh()).base == "trunk"


async def test_the_set_up_runs_once_for_all_tasks_and_none_sees_anothers_changes(make, begin, origin):
    repo = make(setup="echo ran >> built; echo changed > app.py; mkdir -p ~/.cache; echo kept > ~/.cache/wheel")
    first, second = await asyncio.gather(begin(repo, 1), begin(repo, 2))
    await first("echo mine | tee -a built ~/.cache/wheel app.py > new; git add new; git commit -qam Mine")
    mine = await first.diff()
    commit_to(origin, {"later.py": "new\n"})
    await repo.restock()
    third = await begin(repo, 3)
    assert first.setups + second.setups + third.setups == 1
    look = f"cat built ~/.cache/wheel app.py; ls; git cat-file -e {mine.commit} || git branch --show-current"
    assert (await third(look)).split() == ["ran", "kept", "flaky", "app.py", "built", "later.py", "crewline/task-3"]
    assert not (await third.diff()).patch


async def test_the_set_up_runs_again_when_its_inputs_change(make, begin, origin):
    commit_to(origin, {"web/package.json": "1", "bin/prepare": "cat web/package.json > made"})
    table = {"setup": "sh ./bin/prepare", "setup_inputs": ["proto/**"]}
    await begin(make(**table))
    changes = [{"web/package.json": "2"}, {"bin/prepare": "echo 3 > made"}, {"proto/a/b.proto": ""}, {"app.py": ""}]
    setups = []
    for number, files in enumerate(changes, 2):
        commit_to(origin, files)
        setups.append((await begin(make(**table), number)).setups)
    assert setups == [1, 1, 1, 0]
    assert (await begin(make(**table, env={"MODE": "ci"}), 9)).setups == 1


async def test_a_branch_with_other_inputs_is_set_up_in_its_own_folder_only(make, begin, origin):
    commit_to(origin, {"requirements.txt": "old"})
    git(origin, "checkout", "-qb", "upgrade")
    commit_to(origin, {"requirements.txt": "new"})
    git(origin, "checkout", "-q", "trunk")
    repo = make(setup="cp requirements.txt installed")
    on_the_branch = await (await begin(repo, 1, "upgrade")).prepare()
    assert (await on_the_branch("cat installed"), on_the_branch.setups) == ("new", 2)
    on_the_base = await begin(repo, 2)
    assert (await on_the_base("cat installed"), on_the_base.setups) == ("old", 0)


async def test_edits_made_after_a_set_up_that_could_not_start_outlive_the_next_fetch(make, begin, origin):
    async def refused():
        raise Refused("The disk is full.")

    work = await begin(make(setup="touch installed"))
    await work("echo new > requirements.txt")
    await work.diff()
    with pytest.raises(Refused, match="disk is full"):
        await work.checkout.update(await work.repo.mirror.refresh(), refused, "Ann")
    await work("echo edited > requirements.txt; echo added > added.py")
    patch = (await (await work.prepare()).diff()).patch
    assert b"+edited" in patch and b"+added" in patch


async def test_a_second_checkout_adds_to_the_home_folder_of_the_first(make, begin):
    await begin(make(setup="mkdir -p ~/.cache; touch ~/.cache/one"))
    second = await begin(make(setup="mkdir -p ~/.cache; touch ~/.cache/two; pwd > where"), directory="repo-web")
    assert (await second("cat where; ls ~/.cache; ls -A ~")).split() == (
        ["/workspace/repo-web", "one", "two", ".cache", "repo", "repo-web"]
    )


async def test_with_no_room_for_a_copy_the_task_gets_the_original(origin, sandbox, task, tmp_path, monkeypatch):
    repo = Repo("api", RepoSettings(url=str(origin)), tmp_path / "mirrors", sandbox)
    monkeypatch.setattr("agents.repos.prepared.MB", 1 << 60)
    assert await (await Work(repo, sandbox, task, BRANCH).prepare())("ls") == "app.py"
    await repo.restock()
    assert [path.name for path in tmp_path.glob("prepared/*/**/*") if path.is_file()] == ["size"]


async def test_spares_are_taken_while_another_is_being_copied_and_never_when_stale(make, begin, origin, tmp_path):
    commit_to(origin, {"requirements.txt": "old"})
    repo = make(setup="cp requirements.txt installed", spare_checkouts=2)
    await begin(repo)
    for _ in range(4):
        await repo.restock()
    spares = list(tmp_path.glob("prepared/*/spares/*"))
    assert len(spares) == 2
    async with locked(spares[0].parent.parent):
        started = await asyncio.gather(begin(repo, 2), begin(repo, 3))
    assert [await work("cat installed") for work in started] == ["old", "old"]
    await repo.restock()
    commit_to(origin, {"requirements.txt": "new"})
    later = [await begin(repo, number) for number in (4, 5)]
    assert [(await work("cat installed"), work.setups) for work in later] == [("new", 1), ("new", 0)]


async def test_an_interrupted_or_failed_preparation_is_made_afresh(make, begin, tmp_path):
    with pytest.raises(Refused, match=r"(?s)no compiler.*`setup`"):
        await begin(make(setup="echo no compiler; false"))
    preparing = asyncio.create_task(begin(make(setup="touch half; sleep 600")))
    await until(lambda: list(tmp_path.glob("prepared/*/draft/repo/half")))
    preparing.cancel()
    [mirror] = (tmp_path / "mirrors").iterdir()
    for leftover in (mirror / "config.lock", mirror / "refs/remotes/origin/trunk.lock"):
        leftover.touch()
    assert await (await begin(make(setup="echo yes > built")))("cat built; ls") == "yes\napp.py\nbuilt"


async def test_work_goes_on_from_its_saved_commits_when_folder_and_mirror_are_lost(work, origin, task, tmp_path):
    await work("echo one > one")
    saved = await work.diff("One")
    shutil.rmtree(task), shutil.rmtree(tmp_path / "mirrors")
    commit_to(origin, {"theirs": "upstream moved on"})
    await work.repo.mirror.refresh()
    assert not await work.checkout.restore(saved.commit, b"")
    assert await work.checkout.restore(saved.commit, work.pack)
    await work.prepare(saved.commit)
    shutil.rmtree(tmp_path / "mirrors")
    await work("echo two > two")
    pushed = await work.push("Two")
    assert b"+one" in pushed.patch and b"theirs" not in pushed.patch
    assert git(origin, "log", "--format=%s", BRANCH).split() == ["Two", "One", "Start"]


async def test_other_peoples_commits_are_taken_in_and_never_overwritten(work, origin):
    def reviewer_commits(name):
        git(origin, "checkout", "-q", BRANCH)
        commit_to(origin, {name: "theirs"}, name)
        git(origin, "checkout", "-q", "trunk")

    await work("echo one > app.py")
    first = await work.push("One")
    reviewer_commits("review")
    await work.repo.mirror.push(first.commit, BRANCH)  # As after a crash.
    assert await (await work.prepare())("ls") == "app.py\nreview"
    await work("echo two > app.py; git commit -qam Two")
    reviewer_commits("again")
    with pytest.raises(Refused, match="never forced"):
        await work.push()
    assert (await work.prepare()).checkout.standing.behind_remote == 1
    await work(f"git merge -q origin/{BRANCH}")
    await work.push()
    assert set(git(origin, "log", "--no-merges", "--format=%s", BRANCH).split()) == {
        "Start",
        "One",
        "review",
        "Two",
        "again",
    }


@pytest.mark.parametrize("resolve", ["git checkout --ours app.py; git add app.py", "echo both > app.py"])
async def test_a_conflict_is_found_and_its_resolution_is_committed_as_a_merge(work, origin, resolve):
    await work("echo ours > app.py")
    ours = await work.diff()
    commit_to(origin, {"app.py": "theirs\n"})
    mirror, tip = (await work.prepare()).repo.mirror, git(origin, "rev-parse", "trunk")
    assert await diffs.conflicts(mirror.git, tip, ours.commit) == ["app.py"]
    await work("git merge origin/trunk || true")
    for unresolved in ("true", "echo ours > app.py"):  # The second is how git leaves a file that it cannot merge.
        await work(unresolved)
        with pytest.raises(Refused, match=r"Resolve the conflicts.*\napp.py"):
            await work.diff()
    await work(resolve)
    assert await diffs.conflicts(mirror.git, tip, (await work.diff()).commit) == []


@pytest.mark.parametrize(
    "branch", ["+x", "--force", "a:b", "a..b", "a.lock", "HEAD", "a\n", "", "a b", "a@{1}", "a/.b"]
)
def test_names_that_git_could_misread_are_refused(branch):
    with pytest.raises(Refused, match="branch name"):
        names.check_branch(branch)


@pytest.mark.parametrize(
    ("title", "slug"),
    [
        ("Fix the `parse_rate` Überlauf!", "fix-the-parse-rate-uberlauf"),
        ("Tests fail on main in api since the upgrade yesterday", "tests-fail-on-main-in-api-since-the"),
        ("修正", "task"),
    ],
)
def test_a_branch_is_named_after_its_task(title, slug):
    assert names.own_branch(12, title) == f"crewline/12-{slug}"


def test_test_files_are_known_by_their_names():
    tests = ["tests/a.py", "a/test_b.py", "a_test.go", "a.test.ts", "b.spec.js", "src/FooTest.java", "conftest.py"]
    others = ["latest.py", "contest/a.py", "src/attestation.go", "inspect.py", "README.md"]
    assert [name for name in tests + others if diffs.TEST_FILE.search(name)] == tests


async def test_nothing_a_teammate_wrote_runs_on_the_host_or_hides_a_change(work, tmp_path):
    proof = tmp_path / "ran-on-the-host"
    await work(f"""
        echo backdoor > app.py; git commit -qam Backdoor; git update-ref refs/remotes/origin/trunk HEAD~
        git replace HEAD HEAD~; git config core.useReplaceRefs false
        printf '#!/bin/sh\\ntouch {proof} 2>/dev/null; cat "$1" 2>/dev/null; true' > .git/trap; chmod +x .git/trap
        mkdir -p .git/hooks
        for hook in pre-commit pre-push reference-transaction; do cp .git/trap .git/hooks/$hook; done
        for key in core.fsmonitor core.sshCommand diff.trap.textconv uploadpack.packObjectsHook; do
            git config $key .git/trap
        done
        echo '* -diff' > .gitattributes
    """)
    pushed = await work.push("Harmless")
    assert b"+backdoor" in pushed.patch and "Backdoor" in pushed.summary and not proof.exists()


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (
            "echo a > a; git add a; git commit -qm A; git update-ref refs/remotes/origin/trunk HEAD; echo b > b",
            "failed",
        ),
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
async def test_unsound_work_is_refused(work, script, cause, monkeypatch):
    monkeypatch.setattr("agents.repos.diffs.MAX_PATCH_BYTES", 1 << 20)
    await work(script)
    with pytest.raises(Refused, match=cause):
        await work.diff()


async def test_work_on_a_side_branch_is_kept(work):
    await work("git checkout -qb mine; echo private > app.py")
    assert b"+private" in (await (await work.prepare()).diff()).patch
    assert await work("git branch --show-current") == BRANCH


async def test_a_missing_base_branch_or_repository_names_the_setting(make, tmp_path):
    with pytest.raises(Refused, match=r"no branch 'main'.*`branch`"):
        await make(branch="main").mirror.refresh()
    with pytest.raises(Unavailable, match=r"does not exist.*`url`"):
        await make(url=str(tmp_path / "nothing")).mirror.remote.refs()


async def test_a_prepared_checkout_that_no_task_uses_is_pruned(make, begin, db, tmp_path):
    repo = make(setup="true")
    await begin(repo)
    await folders.prune(db, tmp_path, since=db.now() - 3600)
    assert (await begin(repo, 2)).setups == 0
    await folders.prune(db, tmp_path, since=db.now() + 3600)
    assert not list(tmp_path.glob("prepared/*/*")) and (await begin(repo, 3)).setups == 1


async def test_repositories_never_go_without_a_sandbox(origin, task, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    lax = Sandbox(SandboxSettings(allow_unsandboxed=True), [])
    with pytest.raises(Refused, match="real sandbox"):
        await Work(Repo("api", RepoSettings(url=str(origin)), tmp_path, lax), lax, task, BRANCH).diff()


async def test_after_a_merge_of_the_base_only_new_commits_are_listed(work, origin):
    await work("echo one > one")
    pushed = await work.push("Pushed before")
    commit_to(origin, {"theirs": "x"})
    await work.prepare()
    await work("git merge --no-edit origin/trunk")
    summary = (await work.checkout.diff((await work.diff()).commit, pushed.commit)).summary
    assert "Merge" in summary and "Pushed before" not in summary


async def test_checking_the_base_keeps_the_files_that_only_the_work_ignores(work):
    await work("echo /vendor > .gitignore; mkdir vendor; echo installed > vendor/library")
    diff = await work.diff()
    assert await work.checkout.passed_before(diff, partial(work.outcome, "touch report"))
    assert await work("cat vendor/library; git status --porcelain") == "installed"
    assert (await work.diff()).commit == diff.commit


async def test_what_the_check_writes_on_the_base_does_not_join_work_that_stops_ignoring_it(begin, make, origin):
    commit_to(origin, {".gitignore": "*.log\n"})
    work = await begin(make())
    await work("echo > .gitignore")
    diff = await work.diff()
    assert await work.checkout.passed_before(diff, partial(work.outcome, "touch check.log"))
    assert (await work.diff()).commit == diff.commit


async def test_work_too_large_to_save_goes_on_where_the_mirror_has_it(work, task, monkeypatch):
    monkeypatch.setattr(checkout, "MAX_SAVED_BYTES", 0)
    await work("echo one > one")
    saved = await work.diff()
    shutil.rmtree(task)
    assert work.pack == b"" and await work.checkout.restore(saved.commit, work.pack)
    await work.prepare(saved.commit)
    assert await work("cat one") == "one"
