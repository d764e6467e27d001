"""A task's checkout of one repository: bringing it up to date, and taking its work out."""

import asyncio
import os
import re
import tempfile
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from agents.repos import diffs, reading, scripts, skills
from agents.repos.diffs import Diff
from agents.repos.host import locked
from agents.repos.mirror import REMOTE, Refs
from agents.repos.names import COMMIT
from agents.repos.prepared import RunSetup, setup_key
from agents.repos.records import Record
from agents.repos.repo import Repo
from agents.repos.skills import RepoSkills
from agents.sandbox.folder import Folder
from agents.sandbox.process import MB, Outcome
from router.failures import Refused

MAX_PACK_BYTES = 100 * MB
MAX_SAVED_BYTES = 25 * MB
Run = Callable[[], Awaitable[Outcome]]
"""Runs the repository's set-up step or check in the checkout, with the task's own rights."""


@dataclass(slots=True)
class Standing:
    """How the checkout stood when it was last brought up to date."""

    behind_base: int = 0
    behind_remote: int = 0
    """Commits on the remote's copy of the branch that the teammate must merge."""
    setup_fault: str = ""
    files: str = ""
    guide: tuple[str, str] = ("", "")
    skills: RepoSkills = field(default_factory=RepoSkills)
    handed_on: Mapping[str, Record] = field(default_factory=dict)
    """Earlier tasks' work, by the name of its branch here."""


class Checkout:
    def __init__(self, repo: Repo, folder: Folder, record: Record) -> None:
        self.repo, self.record = repo, record
        self.standing = Standing()
        self.to_push = ""
        """The commit that was last found fit to push."""
        self._passed_before: dict[str, bool] = {}
        self._folder, self._mirror = folder, repo.mirror
        self._tree = repo.tree(folder, record.directory)
        self._copy = scripts.UNPACKED + record.directory

    @property
    def is_from_format_1(self) -> bool:
        """An earlier release made it, and kept no record."""
        return self._tree.marker("cloned") is not None

    @property
    def exists(self) -> bool:
        return self._tree.marker("refs") is not None or self.is_from_format_1

    @property
    def set_up_at(self) -> str | None:
        """The commit on which the set-up step ran."""
        return self._tree.marker("setup-commit")

    @property
    def upstream(self) -> str:
        record = self.record
        return f"refs/remotes/fork/{record.fork_number}" if record.fork_number else REMOTE + record.branch

    async def bring_copy(self, refs: Refs, run_setup: RunSetup, reach: Sequence[str] = ()) -> None:
        """If there is no checkout yet, put a prepared one in the folder, for `update` to install."""
        async with locked(self._folder.path):
            if not (self.exists or os.path.lexists(self._folder.path / self._copy)):
                prepared = self.repo.prepared(self.record.directory, reach)
                await prepared.copy_to(self._folder.path / self._copy, refs, run_setup)

    async def update(self, refs: Refs, run_setup: Run, requester: str, start: str = "") -> None:
        """Fetch into the checkout, and be on its branch. `start` is where that begins, if it is new here."""
        record, tree, mirror = self.record, self._tree, self._mirror
        if not refs.tip(record.base):  # It was deleted, and forges then aim its pull requests at another.
            record.base, record.verified = refs.base, ""
        wanted = {**refs.objects, **{f"refs/heads/{name}": r.saved for name, r in self.standing.handed_on.items()}}
        if record.fork_number:
            wanted[self.upstream] = await mirror.fetch_pull_request(
                self.repo.require_forge().head_ref(record.fork_number)
            )
        start = start or wanted.get(self.upstream) or refs.tip(record.base)
        async with locked(self._folder.path):
            if tree.marker("visiting") is not None:
                await tree.script("The checkout could not be restored", scripts.LEAVE_START, BRANCH=record.branch)
            copy = "." if self.exists else self._copy
            await tree.send(mirror, wanted, start, within=copy)
            output = await tree.script(
                "The checkout could not be brought up to date",
                scripts.INSTALL * (copy != ".") + scripts.UPDATE,
                BRANCH=record.branch,
                BASE=record.base,
                UPSTREAM=self.upstream,
                START=start,
                PUSHED=record.pushed,
                AUTHOR=f"{requester} via crewline",
                EMAIL=self.repo.settings.commit_email,
                # Until the first switch has ended, whatever differs was left by a crash.
                FORCE="--force" * (tree.marker("branch") is None and not self.is_from_format_1),
            )
            head, dirty, behind_base, behind_remote = _report(output, rf"at ({COMMIT}) (\d+) (\d+) (\d+)")
            self.standing.behind_base, self.standing.behind_remote = int(behind_base), int(behind_remote)
            if record.start and not record.pushed and head == wanted.get(self.upstream):
                record.start = head  # Other people's commits are not this task's work.
            if self.repo.settings.setup and (dirty == "0" or tree.marker("setup") == "running"):
                await self._set_up_again(head, run_setup)
        self.standing.files = await reading.overview(mirror.git, refs.tip(record.base))
        self.standing.guide = await reading.guide(mirror.git, refs.tip(refs.base))
        self.standing.skills = await skills.read(mirror.git, refs.tip(refs.base))

    async def _set_up_again(self, head: str, run: Run) -> None:
        """If the branch changes the set-up step's inputs, run it here, where it affects no other task."""
        tree = self._tree
        if not await self._mirror.has(head):
            return
        if (key := await setup_key(self._mirror.git, tree, head)) != tree.marker("setup"):
            await tree.script("The set-up step could not begin", scripts.BEGIN_SETUP)
            try:
                outcome = await run()
                self.standing.setup_fault = "" if outcome.ok else outcome.describe()[-3000:]
                await tree.script("The set-up step broke the checkout", scripts.FINISH_SETUP, KEY=key)
            except Refused:  # The teammate may go on, and a later fetch must not discard its edits as the step's.
                tree.clear_marker("setup")
                raise

    async def commit(self, message: str) -> tuple[str, bytes]:
        """Commit what is left over, and copy the branch to the mirror. Returns its commit, and a pack to save."""
        record, message = self.record, message.replace("\0", "").strip()[:10_000]
        async with locked(self._folder.path):
            variables = {"BRANCH": record.branch, "BASE": record.base, "MESSAGE": message}
            output = await self._tree.script("The work could not be committed", scripts.PACK, **variables)
            commit, base = _report(output, rf"packed ({COMMIT}) ({COMMIT})")
            # The checkout may have come from another machine's mirror, or from one that was deleted.
            if not await self._mirror.has(base):
                await self._mirror.refresh()
            with self._folder.reading(scripts.OUTGOING_PACK, MAX_PACK_BYTES) as file:
                await self._mirror.receive(file, commit)
                size = os.fstat(file.fileno()).st_size
                pack = await asyncio.to_thread(os.pread, file.fileno(), size, 0) if size <= MAX_SAVED_BYTES else b""
            (self._folder.path / scripts.OUTGOING_PACK).unlink(missing_ok=True)
        return commit, pack

    async def restore(self, commit: str, pack: bytes) -> bool:
        """Put saved commits into this machine's mirror. False if they cannot be had."""
        with suppress(Refused), tempfile.TemporaryFile() as file:
            if pack:
                await asyncio.to_thread(os.pwrite, file.fileno(), pack, 0)
                await self._mirror.receive(file, commit)
            else:  # It was too large to save, but this may be the machine that made it.
                await self._mirror.require_whole(commit)
            return True
        return False

    async def diff(self, commit: str, since: str = "") -> Diff:
        return await diffs.compare(self._mirror.git, REMOTE + self.record.base, commit, since)

    async def is_published(self, commit: str) -> bool:
        """Whether the remote had the commit on this branch, at the last fetch."""
        if commit == self.record.pushed:
            return True
        if number := self.record.fork_number:
            return await self._mirror.contains(self._mirror.kept_as(self.repo.require_forge().head_ref(number)), commit)
        return await self._mirror.contains(self.upstream, commit)

    async def discard_leftovers(self) -> None:
        """Go back to the last commit, so that what a check wrote does not pass for the teammate's work."""
        async with locked(self._folder.path):
            await self._tree.script("The checkout could not be tidied", scripts.DISCARD)

    async def passed_before(self, diff: Diff, run: Run) -> bool:
        """Whether the repository's check passes without the committed work. It is run once for each base commit."""
        if diff.start not in self._passed_before:
            await self.check_before(diff, run)
        return self._passed_before[diff.start]

    async def check_before(self, diff: Diff, run: Run) -> None:
        """Run the repository's check without the committed work. Work that the check makes by itself is undone."""
        async with locked(self._folder.path):
            await self._tree.script("The base could not be checked out", scripts.VISIT_START, START=diff.start)
            self._passed_before[diff.start] = (await run()).ok
            await self._tree.script(
                "The checkout could not be restored", scripts.LEAVE_START, BRANCH=self.record.branch
            )


def _report(output: str, last_line: str) -> tuple[str, ...]:
    if found := re.search(rf"{last_line}\n\Z", output):
        return found.groups()
    raise Refused(f"Git gave an answer that makes no sense in this checkout:\n{output[-2000:]}")
