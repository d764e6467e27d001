"""Comparing commits in the mirror, where no teammate's git config can hide a change."""

import asyncio
import re
from dataclasses import dataclass

from agents.forges.diffs import split_diff
from agents.repos.host import Git
from agents.sandbox.process import MB
from router.failures import Refused

MAX_PATCH_BYTES = 20 * MB
COMMITS_SHOWN = 20
DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--ignore-submodules=none")
TEST_FILE = re.compile(
    r"(^|/)(tests?|testing|testdata|specs?|__tests__|__snapshots__|e2e)/"
    r"|(^|[/_.-])(conf)?(test|spec)s?[_.-][^/]*$|[a-z](Test|Spec)s?\.\w+$"
)


@dataclass(frozen=True, slots=True)
class Diff:
    start: str
    commit: str
    summary: str
    """The commits, then the changed files. Plain text."""
    patch: bytes

    @property
    def only_adds_files(self) -> bool:
        return not re.search(rb"^diff --git .*\n(?!new file mode )", self.patch, re.MULTILINE)


async def fork_point(git: Git, base: str, commit: str) -> str:
    found = await git.run("merge-base", base, commit)
    if not found.ok:
        raise Refused("The work shares no history with the base branch. Redo it on top of that.")
    return found.output.strip()


async def compare(git: Git, base: str, commit: str, since: str = "") -> Diff:
    """What `commit` adds to `since`, or to `base` if it has merged more of that, whose changes would bury its own."""
    start = await fork_point(git, base, commit)
    seen = [since] if since and await git.succeeds("merge-base", "--is-ancestor", since, commit) else []
    if seen:
        start = since if start == await fork_point(git, base, since) else start
    patch = await git.data(*DIFF, "--binary", start, commit, max_bytes=MAX_PATCH_BYTES)
    if patch is None:
        most = MAX_PATCH_BYTES // MB
        raise Refused(f"No patch of at most {most} MB could be made. Take large and generated files out of the branch.")
    if start == commit:
        return Diff(start, commit, "", b"")
    files = await git(*DIFF, "--stat=100", "--stat-count=40", "--stat-graph-width=20", start, commit)
    # A push publishes every commit, even one whose change a later one undoes.
    log = await git("log", "--format=%h %<(80,trunc)%s", commit, "--not", start, base, *seen)
    commits = ["".join(filter(str.isprintable, line)).rstrip() for line in log.split("\n")]
    if len(commits) > COMMITS_SHOWN:
        commits[COMMITS_SHOWN:] = [f"and {len(commits) - COMMITS_SHOWN} more commits"]
    return Diff(start, commit, "\n".join([*commits, "", *map(str.strip, files.split("\n"))]), patch)


async def changed_tests(git: Git, diff: Diff) -> list[str]:
    """The files that are tests, to judge by their names."""
    names = await git(*DIFF, "--name-only", "--no-renames", "-z", diff.start, diff.commit)
    return [name for name in names.split("\0") if TEST_FILE.search(name)]


async def conflicts(git: Git, base: str, commit: str) -> list[str]:
    """The files in which merging the two would conflict."""
    merged = await git.run("merge-tree", "--write-tree", "--name-only", "--no-messages", base, commit)
    return merged.output.split("\n")[1:-1] if merged.code == 1 else []


async def shown_lines(git: Git, start: str, commit: str) -> dict[str, list[int]]:
    """For each changed file, the lines of its new version that the diff shows."""
    patch = await git.data(*DIFF, start, commit, max_bytes=MAX_PATCH_BYTES) or b""
    return await asyncio.to_thread(
        lambda: {file.path: file.new_lines for file in split_diff(patch.decode(errors="replace"))}
    )
