"""The host's bare copy of a repository. It takes nothing but objects from a task."""

import asyncio
import hashlib
import math
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from agents.config.repos import RepoSettings
from agents.forges.protocol import Forge
from agents.repos.host import Git, locked
from agents.repos.remote import Behind, Remote
from router.failures import Refused
from router.text import did_you_mean

REMOTE, TAGS = "refs/remotes/origin/", "refs/tags/"
DEFAULT_BRANCH_SECONDS = 600
"""How long the remote's default branch is remembered. Asking makes a forge list every pull request's ref."""


@dataclass(frozen=True, slots=True)
class Refs:
    """The remote's branches and tags at one moment."""

    repo: str
    base: str
    """The branch that work starts from."""
    default: str
    objects: Mapping[str, str]
    """By the ref's full name."""

    def tip(self, branch: str) -> str:
        """Empty if there is no such branch."""
        return self.objects.get(REMOTE + branch, "")

    def require(self, branch: str) -> str:
        if tip := self.tip(branch):
            return tip
        branches = [ref.removeprefix(REMOTE) for ref in self.objects if ref.startswith(REMOTE)][:2000]
        raise Refused(
            f"{self.repo} has no branch {branch}.{did_you_mean(branch, branches)} Check the name, and that the branch "
            "has been pushed."
        )


class Mirror:
    """Whatever changes its refs holds its lock. Reading needs none."""

    def __init__(self, name: str, settings: RepoSettings, mirrors: Path, forge: Forge | None = None) -> None:
        self._name, self._settings = name, settings
        self.path = mirrors.absolute() / f"{name}-{hashlib.sha256(settings.url.encode()).hexdigest()[:8]}.git"
        self.git = Git(name, self.path)
        self.remote = Remote(self.git, settings, forge)
        self.latest: Refs | None = None
        self._fetched_at = self._asked_default_at = -math.inf
        self._default = ""

    async def refresh(self) -> Refs:
        """Fetch. Callers that wait together share one fetch, which begins after each of them has asked."""
        asked_at = time.monotonic()
        async with locked(self.path):
            if self.latest and self._fetched_at > asked_at:
                return self.latest
            started_at = time.monotonic()
            await asyncio.to_thread(self._clear_stale_locks)
            if not (self.path / "objects/pack").is_dir():
                await self.git("init", "--quiet", "--bare", "--template=")
            await self.remote.fetch(f"+refs/heads/*:{REMOTE}*", f"+{TAGS}*:{TAGS}*")
            listing = await self.git("for-each-ref", "--format=%(refname) %(objectname)", REMOTE, TAGS)
            objects = dict(line.split(" ") for line in listing.split("\n") if line and "\ufffd" not in line)
            if REMOTE + self._default not in objects or started_at - self._asked_default_at > DEFAULT_BRANCH_SECONDS:
                self._default, self._asked_default_at = await self.remote.default_branch(), started_at
            refs = Refs(self._name, self._settings.branch or self._default, self._default, objects)
            if not refs.tip(refs.base):
                cause = f"has no branch {refs.base!r}" if objects else "is empty. Push a first commit to it"
                raise Refused(f"Repository {self._name} {cause}. Check `url` and `branch` under [repos.{self._name}].")
            self.latest, self._fetched_at = refs, started_at
            return refs

    async def fetch_pull_request(self, ref: str) -> str:
        """Returns its head."""
        kept = self.kept_as(ref)
        async with locked(self.path):
            await self.remote.fetch(f"+{ref}:{kept}")
            return await self.git("rev-parse", kept)

    @staticmethod
    def kept_as(ref: str) -> str:
        """A pull request is kept apart from the branches, so that a fork's code reaches no other checkout."""
        return f"refs/pulls/{ref.removeprefix('refs/')}"

    async def has(self, commit: str) -> bool:
        return await self.git.succeeds("cat-file", "-e", f"{commit}^{{commit}}")

    async def contains(self, commit: str, ancestor: str) -> bool:
        if not (commit and ancestor):
            return False
        return commit == ancestor or await self.git.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    async def export(self, wanted: Collection[str], known: Collection[str], pack: IO[bytes]) -> None:
        """Pack only what leads to `wanted`, so that no task sees another task's unpushed work."""
        found = await self.git.given("\n".join(known), "cat-file", "--batch-check=%(objectname)") if known else ""
        lines = [*wanted, *(f"^{line}" for line in found.splitlines() if " " not in line)]
        await self.git.given("\n".join([*lines, ""]), "pack-objects", "--quiet", "--revs", "--stdout", stdout=pack)

    async def receive(self, pack: IO[bytes], commit: str) -> None:
        """No ref keeps these objects, so git removes them in time. The database has the copy that lasts."""
        await self.git("index-pack", "--stdin", "--strict", stdin=pack)
        await self.require_whole(commit)

    async def require_whole(self, commit: str) -> None:
        """Raises `Refused` unless the mirror has the commit, with all its files and history."""
        await self.git("rev-list", "--quiet", "--objects", commit, "--not", "--remotes")

    async def push(self, commit: str, branch: str) -> None:
        """Doing so twice is harmless, even if someone has built on the commit in between."""
        try:
            await self.remote.push(commit, branch)
        except Behind:
            if not await self.contains((await self.refresh()).tip(branch), commit):
                raise
        else:
            await self.refresh()

    def _clear_stale_locks(self) -> None:
        """Remove the lock files that a killed git left."""
        for lock in (*self.path.glob("*.lock"), *self.path.glob("refs/**/*.lock")):
            lock.unlink(missing_ok=True)
