"""The host's bare copy of a repository. Only it talks to the remote, and it takes nothing but objects from a task."""

import asyncio
import base64
import fcntl
import hashlib
import os
import re
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from shlex import quote
from typing import IO

from agents.config.repos import RepoSettings
from agents.sandbox.folder import Folder
from agents.sandbox.process import MB, Outcome, Process
from router.failures import Backoff, Refused, Unavailable
from router.text.redaction import redact_output

GIT_SECONDS = 1800
MAX_PATCH_BYTES = 20 * MB
LOCK_RETRY = Backoff(0.005, 0.1)
REMOTE = "refs/remotes/origin/"
INHERITED = re.compile(r"PATH|HOME|SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|GIT_SSL_CAINFO|(?i:(https?|all|no)_proxy)")
CONFIG = {
    "core.hooksPath": os.devnull,
    "core.attributesFile": os.devnull,
    "core.quotePath": "true",
    "gc.autoDetach": "false",
    "maintenance.autoDetach": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "120",
}
# A few bytes of crafted objects can unfold into gigabytes.
UNTRUSTED_LIMITS = f"ulimit -d {2048 * 1024} 2>/dev/null; ulimit -t 120"


@asynccontextmanager
async def locked(folder: Path) -> AsyncIterator[None]:
    """Lock a folder against other coroutines and processes. The kernel releases the lock if its holder dies."""
    fd = os.open(Folder(folder).ensure(), os.O_RDONLY)
    try:
        for tries in count(1):
            with suppress(BlockingIOError):
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            await asyncio.sleep(LOCK_RETRY.delay(tries))
        yield
    finally:
        os.close(fd)


class Mirror:
    """Hold `locked(mirror.path)` while using it."""

    def __init__(self, name: str, settings: RepoSettings, mirrors: Path) -> None:
        self._name, self._settings = name, settings
        self.path = mirrors.absolute() / f"{name}-{hashlib.sha256(settings.url.encode()).hexdigest()[:8]}.git"
        self._secrets: list[str] = []
        config = dict(CONFIG)
        if settings.token:
            token = settings.token.get_secret_value()
            login = base64.b64encode(f"{settings.username}:{token}".encode()).decode()
            self._secrets = [login, token]
            # A redirect would carry the header to another host.
            config |= {"http.extraHeader": f"Authorization: Basic {login}", "http.followRedirects": "false"}
        key = f" -o IdentitiesOnly=yes -i {quote(str(settings.ssh_key))}" if settings.ssh_key else ""
        self._env = {
            **{variable: value for variable, value in os.environ.items() if INHERITED.fullmatch(variable)},
            "GIT_DIR": str(self.path),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_SSH_COMMAND": f"ssh -o BatchMode=yes -o ConnectTimeout=30{key}",
            "GIT_CONFIG_COUNT": str(len(config)),
            **{f"GIT_CONFIG_KEY_{n}": option for n, option in enumerate(config)},
            **{f"GIT_CONFIG_VALUE_{n}": value for n, value in enumerate(config.values())},
        }

    async def refresh(self) -> None:
        await asyncio.to_thread(self._clear_stale_locks)
        await self._git("init", "--quiet", "--bare", "--template=")
        base = self._settings.branch or await self._default_branch()
        refspecs = (f"+refs/heads/*:{REMOTE}*", "+refs/tags/*:refs/tags/*")
        await self._ask_remote("fetch", "--quiet", "--prune", "--", self._settings.url, *refspecs)
        if not await self.has(REMOTE + base):
            raise Refused(f"Repository {self._name} has no branch {base!r}. Set `branch` under [repos.{self._name}].")
        await self._git("symbolic-ref", "refs/base", REMOTE + base)

    async def base(self) -> str:
        """The name of the branch that work starts from, as of the last refresh."""
        return (await self._git("symbolic-ref", "refs/base")).removeprefix(REMOTE)

    async def has(self, revision: str) -> bool:
        return (await self._run("rev-parse", "--quiet", "--verify", f"{revision}^{{commit}}")).ok

    async def export(self, bundle: IO[bytes]) -> None:
        """Bundle only what the remote has, so that no task sees another task's unpushed work."""
        await self._git("bundle", "create", "--quiet", "-", "--remotes", "--tags", stdout=bundle)

    async def receive(self, pack: IO[bytes], commit: str) -> None:
        await self._git("index-pack", "--stdin", "--strict", stdin=pack, limits=UNTRUSTED_LIMITS)
        check_complete = ("rev-list", "--quiet", "--objects", commit, "--not", "--remotes")
        await self._git(*check_complete, limits=UNTRUSTED_LIMITS)

    async def compare(self, commit: str) -> tuple[str, bytes]:
        """A summary and a patch of what `commit` adds to the base."""
        fork = await self._run("merge-base", "refs/base", commit, limits=UNTRUSTED_LIMITS)
        if not fork.ok:
            raise Refused(f"The work shares no history with origin/{await self.base()}. Redo it on top of that.")
        diff = ("diff", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none", fork.output.strip(), commit)
        with tempfile.TemporaryFile() as file:
            limits = f"{UNTRUSTED_LIMITS}; ulimit -c 0 -f {MAX_PATCH_BYTES // 1024}"
            outcome = await self._run(*diff, "--binary", stdout=file, limits=limits)
            if not outcome.ok:
                raise Refused(
                    f"No patch of at most {MAX_PATCH_BYTES // MB} MB could be made. Take large and generated files "
                    f"out of the branch.\n{outcome.describe()[-500:]}"
                )
            file.seek(0)
            patch = await asyncio.to_thread(file.read)
        files = await self._git(*diff, "--stat=100", "--stat-count=40", "--stat-graph-width=20", limits=limits)
        # A push publishes every commit, even one whose change a later one undoes.
        log = await self._git("log", "--format=%h %<(80,trunc)%s", f"refs/base..{commit}", limits=limits)
        commits = ["".join(filter(str.isprintable, line)).rstrip() for line in log.split("\n")]
        if len(commits) > 20:
            commits[20:] = [f"and {len(commits) - 20} more commits"]
        return "\n".join([*commits, "", *map(str.strip, files.split("\n"))]), patch

    async def keep(self, commit: str, branch: str) -> None:
        await asyncio.to_thread(self._clear_stale_locks)
        await self._git("update-ref", _staged_ref(commit, branch), commit)

    async def push(self, commit: str, branch: str) -> None:
        if not await self.has(_staged_ref(commit, branch)):
            raise Refused(f"Commit {commit[:12]} is not staged for {branch} on this machine. Ask for the push again.")
        if branch in (self._settings.branch, await self._default_branch()):
            raise Refused(f"{branch} is a base branch, which is never pushed to. Use the task's own branch.")
        outcome = await self._run("push", "--porcelain", "--", self._settings.url, f"{commit}:refs/heads/{branch}")
        if not outcome.ok and "\t[rejected]" in outcome.output:
            raise Refused(
                f"The remote's {branch} has commits that this work lacks, and a push is never forced. "
                "Add commits on top of the pushed ones instead of rewriting them, or start a new task."
            )
        self._checked(outcome, "push", self._remote_advice)

    @property
    def _remote_advice(self) -> str:
        return f"\nIf this persists, check `url` and `token` or `ssh_key` under [repos.{self._name}]."

    async def _default_branch(self) -> str:
        listing = await self._ask_remote("ls-remote", "--symref", "--", self._settings.url, "HEAD")
        found = re.search(r"^ref: refs/heads/(\S+)\tHEAD$", listing, re.MULTILINE)
        return found[1] if found else ""

    def _clear_stale_locks(self) -> None:
        """Remove the lock files that a killed git left. No other git can be running while the mirror is locked."""
        for lock in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
            lock.unlink(missing_ok=True)

    async def _ask_remote(self, *args: str) -> str:
        try:
            return self._checked(await self._run(*args), args[0], self._remote_advice)
        except Refused as refusal:
            raise Unavailable(str(refusal)) from None

    async def _git(
        self, *args: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None, limits: str = ":"
    ) -> str:
        return self._checked(await self._run(*args, stdin=stdin, stdout=stdout, limits=limits), args[0])

    def _checked(self, outcome: Outcome, verb: str, advice: str = "") -> str:
        if outcome.ok:
            return outcome.output.strip()
        cause = redact_output(outcome.describe(), self._secrets)
        raise Refused(f"git {verb} failed for repository {self._name}:\n{cause[-2000:]}{advice}")

    async def _run(
        self, *args: str, stdin: IO[bytes] | None = None, stdout: IO[bytes] | None = None, limits: str = ":"
    ) -> Outcome:
        argv = ["bash", "-c", f'{limits}; exec git "$@"', "git", *args]
        async with Process(argv, cwd=self.path, env=self._env, max_output=4 * MB, stdin=stdin, stdout=stdout) as git:
            return await git.finish(GIT_SECONDS)


def _staged_ref(commit: str, branch: str) -> str:
    return f"refs/staged/{commit}/{branch}"
