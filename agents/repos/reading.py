"""Reading a repository straight from its mirror, with no checkout."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain

from agents.repos.diffs import DIFF
from agents.repos.host import Git
from agents.repos.mirror import REMOTE, TAGS, Refs
from agents.sandbox.process import MB
from router.failures import Refused
from router.text import clipped, large, plural
from router.text.decoding import decode

MAX_FILE_BYTES = 4 * MB
SEARCH_SECONDS = 30
PAGE_CHARACTERS = 14_000
LINE_CHARACTERS = 500
OVERVIEW_CHARACTERS = 2000
LOG_ENTRIES = 1000
GUIDES, GUIDE_CHARACTERS = ("AGENTS.md", "CLAUDE.md"), 32_000
NOT_FETCHED = {
    ".gitmodules": "Submodules are not fetched: their folders are empty, and search_code does not see into them.",
    ".gitattributes": "Git LFS is not fetched: each of its files holds only a pointer.",
}


@dataclass(frozen=True, slots=True)
class Entry:
    path: str
    kind: str
    """`file`, `folder`, `link` or `submodule`."""
    id: str
    """Changes exactly when the content does."""
    executable: bool = False
    size: int = 0


async def resolve(git: Git, refs: Refs, name: str) -> str:
    """The object that a branch, a tag or a commit's id names. Empty is the base branch."""
    name = name or refs.base
    if found := refs.tip(name) or refs.tip(name.removeprefix("origin/")) or refs.objects.get(TAGS + name):
        return found
    if re.fullmatch("[0-9a-f]{7,40}", name):
        # The mirror also holds tasks' unpushed commits, which are not for other spaces to read.
        unpublished = await git.run("rev-list", "-1", f"{name}^{{commit}}", "--not", "--remotes", "--tags")
        if unpublished.ok and not unpublished.output:
            return name
    raise Refused(f"{refs.repo} has no branch, tag or commit {name[:200]}. read_code can list its branches and tags.")


def tidy(path: str) -> str:
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if ".." in parts or path.startswith(":") or "\0" in path or len(path) > 1000:
        raise Refused("Give a path from the repository's root, such as src/app.py.")
    return "/".join(parts)


async def entries(git: Git, commit: str, *paths: str, recursive: bool = False) -> list[Entry]:
    """A path that ends in a slash stands for what is in that folder, and no path for what is in the root."""
    listing = await git("--literal-pathspecs", "ls-tree", "-z", "--long", *["-r"] * recursive, commit, "--", *paths)
    kinds = {"04": "folder", "10": "file", "12": "link", "16": "submodule"}
    rows = ((*about.split(), path) for about, path in (line.split("\t", 1) for line in listing.split("\0") if line))
    return [
        Entry(path, kinds[mode[:2]], oid, mode == "100755", int(size.strip("-") or 0))
        for mode, _, oid, size, path in rows
    ]


async def contents(git: Git, files: Sequence[Entry]) -> list[bytes]:
    """Several files in one call. They are held in memory, so choose them by their `size`."""
    total = sum(file.size for file in files)
    data = (
        await git.data("show", "--no-textconv", *(file.id for file in files), max_bytes=total + 1024) if files else b""
    )
    if data is None or len(data) != total:
        raise Refused(f"Files of {git.name} could not be read from its mirror. Try again.")
    ends = accumulate(file.size for file in files)
    return [data[end - file.size : end] for file, end in zip(files, ends, strict=True)]


async def guide(git: Git, commit: str) -> tuple[str, str]:
    """The name and text of the repository's instructions for agents. Both are empty if it has none."""
    for entry in await entries(git, commit, *GUIDES):
        if entry.kind == "file" and entry.size <= MAX_FILE_BYTES:
            text = (await contents(git, [entry]))[0].decode(errors="replace")
            rest = "\n[It goes on. Read the rest in the checkout.]" * (len(text) > GUIDE_CHARACTERS)
            return entry.path, text[:GUIDE_CHARACTERS] + rest
    return "", ""


async def overview(git: Git, commit: str) -> str:
    """Every file of a small repository, or else what is in the root, and what a checkout lacks."""
    listing = await git.run("ls-tree", "-r", "-z", "--name-only", commit, max_output=OVERVIEW_CHARACTERS)
    names = listing.output.split("\0")[:-1] if listing.ok else await read(git, commit, "")
    lacking = []
    if declared := NOT_FETCHED.keys() & names:
        found = await git.run("grep", "-l", "-e", r"^\[submodule", "-e", "^[^#]*filter=lfs", commit, "--", *declared)
        lacking = [words for name, words in NOT_FETCHED.items() if name in found.output]
    return "\n".join([clipped(", ".join(names), OVERVIEW_CHARACTERS), *lacking])


async def read(git: Git, commit: str, path: str) -> Iterable[str]:
    """A file's numbered lines, or what a folder holds."""
    found = await entries(git, commit, path) if path else [Entry("", "folder", "")]
    if not found:
        name = path.rpartition("/")[2]
        alike = [each.path for each in await entries(git, commit, recursive=True) if each.path.endswith(name)][:5]
        hint = f"Did you mean {', '.join(alike)}?" if alike else 'Read "." to list the root.'
        raise Refused(f"There is no {path} in {git.name}. {hint}")
    (entry,) = found
    if entry.kind == "folder":
        inside = await entries(git, commit, *[f"{path}/"] * bool(path))
        return [each.path + "/" * (each.kind == "folder") for each in inside]
    if entry.kind == "submodule":
        return [f"A submodule, at commit {entry.id}. Its files are in another repository."]
    if entry.size > MAX_FILE_BYTES:
        raise Refused(f"{path} is over {MAX_FILE_BYTES // MB} MB. Search it, or read it in a checkout.")
    text, warning, readable = decode((await contents(git, [entry]))[0], path)
    if not readable:
        raise Refused(warning)
    if entry.kind == "link":
        return [f"A link to {text}"]
    lines = (f"{number}\t{line}" for number, line in enumerate(large.split(text.removesuffix("\n")), 1))
    return chain([f"[{warning}] {next(lines)}"], lines) if warning else lines


async def search(
    git: Git, commit: str, pattern: str, path: str, *, ignore_case: bool, context: int, after: int = 0
) -> list[str]:
    around = [f"--before-context={context}", f"--after-context={max(context, after)}"]
    options = ["-I", "--line-number", "--perl-regexp", *around, *["--ignore-case"] * ignore_case]
    args = ("-c", "core.quotePath=false", "grep", *options, "-e", pattern, commit, "--", *[path] * bool(path))
    outcome = await git.run(*args, seconds=SEARCH_SECONDS, max_output=MB)
    if outcome.code not in (0, 1, None) or (outcome.stopped and not outcome.output):
        raise Refused(f"The search failed. `pattern` is a Perl-style regular expression.\n{outcome.describe()[-500:]}")
    lines = [line.removeprefix(f"{commit}:") for line in outcome.output.split("\n") if line]
    return [*lines, f"[The search stopped at {outcome.stopped}. Narrow it.]"] if outcome.stopped else lines


async def log(git: Git, commit: str, path: str, since: str = "") -> list[str]:
    options = (f"--max-count={LOG_ENTRIES}", "--format=%h %cs %an: %s")
    span = f"{since}..{commit}" if since else commit
    return (await git("log", *options, span, "--", *[path] * bool(path))).splitlines()


async def named_refs(git: Git, kind: str) -> list[str]:
    """The branches or the tags, newest first."""
    prefix = TAGS if kind == "tags" else REMOTE
    layout = f"--format=%(refname:lstrip={prefix.count('/')}) %(creatordate:short) %(subject)"
    return (await git("for-each-ref", "--sort=-version:refname", "--sort=-creatordate", layout, prefix)).splitlines()


async def diff(git: Git, commit: str, path: str, since: str = "") -> Iterable[str]:
    """What one commit changed, or what has changed on the way to it since it parted from `since`."""
    command = (*DIFF, f"{since}...{commit}") if since else ("show", *DIFF[1:], "--first-parent", commit)
    patch = await git.data(*command, "--stat", "--patch", "--", *[path] * bool(path), max_bytes=MAX_FILE_BYTES)
    if patch is None:
        raise Refused(f"No diff of at most {MAX_FILE_BYTES // MB} MB could be made. Narrow it with `path`.")
    return large.split(patch.decode(errors="replace"))


def wrapped(sections: Iterable[str]) -> Iterator[str]:
    """Prose has long lines, which must be wrapped so that a page does not cut them."""
    for section in sections:
        for line in f"{section}\n".split("\n"):
            yield from (line[at : at + LINE_CHARACTERS] for at in range(0, len(line) or 1, LINE_CHARACTERS))


def page(lines: Iterable[str], offset: int) -> str:
    """As many lines as fit, from line `offset` on, and then how to get more. It counts all, so call it in a thread."""
    shown, size, count = [], 0, 0
    for count, line in enumerate(lines, 1):
        if count >= offset and size <= PAGE_CHARACTERS:
            shown.append(line if len(line) <= LINE_CHARACTERS else f"{line[:LINE_CHARACTERS]}[The line is cut.]")
            size += len(shown[-1]) + 1
    if offset > max(count, 1):
        raise Refused(f"There are only {plural(count, 'line')}.")
    if (following := offset + len(shown)) <= count:
        shown.append(f"[{count - following + 1:,} more lines. Read on with offset={following}.]")
    return "\n".join(shown)
