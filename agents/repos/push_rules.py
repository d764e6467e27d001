"""Finding, without pushing, what a server would turn down. If a rule cannot be checked here, the push is tried."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from agents.forges.protocol import Pattern, PushRules, Subject
from agents.repos.host import Git
from agents.repos.mirror import REMOTE, Refs
from agents.sandbox.process import MB, Process
from router.failures import Refused
from router.text import one_line

WORKFLOWS = ".github/workflows/"
MATCH_SECONDS = 10
REWRITE = "Rewrite the commits that are not pushed yet, or tell the requester."


@dataclass(frozen=True, slots=True)
class NewFile:
    blob: str
    size: int
    path: str


def check_name(refs: Refs, branch: str) -> None:
    """Git keeps a branch as a file, so `a` and `a/b` cannot both exist."""
    for ref in refs.objects:
        if ref.startswith(f"{REMOTE}{branch}/") or f"{REMOTE}{branch}".startswith(f"{ref}/"):
            raise Refused(
                f"{refs.repo} cannot have a branch {branch}, because it has one named {ref.removeprefix(REMOTE)}. "
                "Ask the requester to rename or delete that one."
            )


async def check(git: Git, refs: Refs, rules: PushRules, branch: str, commit: str) -> None:
    """Raises `Refused` if the commits that the remote lacks break one of its rules."""
    if rules == PushRules():
        return
    new, start = (commit, "--not", "--remotes"), f"{refs.repo} would turn this push down:"
    files = await _new_files(git, new)
    if rules.no_merges and await git("rev-list", "--merges", *new):
        raise Refused(f"{start} {branch} takes no merge commits. {REWRITE}")
    for file in files:
        if rules.max_file_bytes and file.size > rules.max_file_bytes:
            raise Refused(f"{start} {file.path} is over its limit of {rules.max_file_bytes // MB} MB. {REWRITE}")
        if rules.no_workflows and file.path.startswith(WORKFLOWS) and not await _is_on_a_branch(git, refs, file):
            raise Refused(f"{start} the token may not change workflows, such as {file.path}. {REWRITE}")
    log = [each.split("\n", 2) for each in (await git("log", "-z", "--format=%ae%n%ce%n%B", *new)).split("\0") if each]
    texts: dict[Subject, list[str]] = {
        "branch name": [] if refs.tip(branch) else [branch],
        "author's address": [author for author, _, _ in log],
        "committer's address": [committer for _, committer, _ in log],
        "commit message": [message.strip() for _, _, message in log],
        "path": [file.path for file in files],
    }
    for pattern in rules.patterns:
        if (text := await _first_to_break(pattern, texts[pattern.subject])) is not None:
            must = "must not" if pattern.forbidden else "must"
            fix = f"The operator sets `commit_email` under [repos.{refs.repo}]." if "address" in pattern.subject else ""
            fix = "Tell the requester." if pattern.subject == "branch name" else fix or REWRITE
            raise Refused(f"{start} the {pattern.subject} {one_line(text, 100)!r} {must} match {pattern.regex}\n{fix}")


async def _new_files(git: Git, new: Sequence[str]) -> list[NewFile]:
    """In any of the commits, even if a later one takes the file out again."""
    objects = await git("rev-list", "--objects", *new)
    listing = await git.given(objects, "cat-file", "--batch-check=%(objecttype) %(objectname) %(objectsize) %(rest)")
    blobs = (line.split(" ", 3) for line in listing.split("\n") if line.startswith("blob "))
    return [NewFile(blob, int(size), "".join(path)) for _, blob, size, *path in blobs]


async def _is_on_a_branch(git: Git, refs: Refs, file: NewFile) -> bool:
    """GitHub lets any token push a workflow that some branch has already, as a backport does."""
    places = "\n".join(f"{tip}:{file.path}" for ref, tip in refs.objects.items() if ref.startswith(REMOTE))
    return file.blob in (await git.given(places, "cat-file", "--batch-check=%(objectname)")).split("\n")


async def _first_to_break(pattern: Pattern, texts: Sequence[str]) -> str | None:
    """Forges match in linear time. Python's `re` could take for ever and cannot be stopped, so `grep` does it."""
    argv = ["grep", "-Pzanm1", *["-v"] * (not pattern.forbidden), "-e", pattern.regex]
    env = {"PATH": os.environ.get("PATH", os.defpath), "LC_ALL": "C.UTF-8"}
    with tempfile.TemporaryFile() as stdin:
        os.pwrite(stdin.fileno(), "".join(f"{text}\0" for text in texts).encode(), 0)
        async with Process(argv, cwd=Path("/"), env=env, max_output=MB, stdin=stdin) as grep:
            found = await grep.finish(MATCH_SECONDS)
    number = found.output.partition(":")[0]
    return texts[int(number) - 1] if found.ok and number.isdecimal() else None
