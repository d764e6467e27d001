"""Reading code with no task, checkout or set-up."""

import asyncio
from collections.abc import Iterable
from typing import Literal

from pydantic import Field

from agents.repos import describing, reading
from agents.repos.mirror import Refs
from agents.repos.repo import Repo
from agents.tools.repositories import REPO, any_usable, named
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Unavailable
from router.text import tag

NO_NUL = r"^[^\x00]*$"


class Place(Arguments):
    repo: str = Field(description=REPO)
    ref: str = Field("", max_length=200, description="A branch, tag or commit. Unset: the base branch")
    offset: int = Field(1, ge=1, description="The first line to show. About 14,000 characters come at a time")


class Search(Place):
    pattern: str = Field(min_length=1, max_length=1000, pattern=NO_NUL, description="A Perl-style regular expression")
    path: str = Field("", description="Only this folder, or files that match a glob such as *.py")
    ignore_case: bool = Field(False, description="Match upper and lower case alike")
    context: int = Field(0, ge=0, le=50, description="Lines to show before and after each match")
    after: int = Field(0, ge=0, le=200, description="More lines after each match, as for the body of a function")


class Read(Place):
    path: str = Field(description='A file or a folder. "." is the root, or all of the repository')
    show: Literal["content", "log", "diff", "tags", "branches", "ci"] = Field(
        "content",
        description="`content`: the file, or the folder's names. `log`: the last 1,000 commits that touch `path`. "
        "`diff`: what the commit `ref` changed there. `tags`, `branches`: all of them, newest first. "
        "`ci`: the CI jobs of `ref`, with the logs of up to 3 that failed",
    )
    since: str = Field("", max_length=200, description="For `log` and `diff`: all since this tag, branch or commit")


async def _fresh(repo: Repo) -> tuple[Refs, str]:
    """While the remote is down, what was last fetched is better than nothing, as long as that is said."""
    try:
        return await repo.mirror.refresh(), ""
    except Unavailable as outage:
        if repo.mirror.latest is None:
            raise
        return repo.mirror.latest, f"This may be out of date, because the fetch failed. {outage}\n"


async def _shown(lines: Iterable[str], args: Place, refs: Refs, commit: str) -> str:
    source = f"{refs.repo} at {args.ref or refs.base} ({commit[:12]})"
    return tag(
        "untrusted", await asyncio.to_thread(reading.page, lines, args.offset) or "Nothing was found.", source=source
    )


async def _ci(repo: Repo, name: str) -> Iterable[str]:
    forge = repo.require_forge()
    # A forge knows neither a tag's own id nor, in every case, a shortened one.
    checks = await forge.checks((await repo.mirror.git("rev-parse", f"{name}^{{commit}}")).strip())
    return reading.wrapped([f"CI: {describing.ci(checks) or 'no result'}.", *await describing.checks(forge, checks)])


@tool("look", who="both", harmless=True, offered=any_usable)
async def search_code(caller: Caller, args: Search) -> str:
    """Search a repository's text files as they are on its remote now. Gives path:line:text. It stops after 30 s or
    1 MB of matches, and does not see changes in a checkout."""
    repo, path = named(caller, args.repo), reading.tidy(args.path)
    (refs, warning), git = await _fresh(repo), repo.mirror.git
    commit = await reading.resolve(git, refs, args.ref)
    lines = await reading.search(
        git, commit, args.pattern, path, ignore_case=args.ignore_case, context=args.context, after=args.after
    )
    return warning + await _shown(lines, args, refs, commit)


@tool("look", who="both", harmless=True, offered=any_usable)
async def read_code(caller: Caller, args: Read) -> str:
    """Read a text file of up to 4 MB, a folder, the log, a diff, the tags, the branches or the CI results of a
    repository, as they are on its remote now. It does not see changes in a checkout."""
    repo, path = named(caller, args.repo), reading.tidy(args.path)
    (refs, warning), git = await _fresh(repo), repo.mirror.git
    commit = await reading.resolve(git, refs, args.ref)
    if args.show == "content":
        lines = await reading.read(git, commit, path)
    elif args.show in ("tags", "branches"):
        lines = await reading.named_refs(git, args.show)
    elif args.show == "ci":
        lines = await _ci(repo, commit)
    else:
        since = args.since and await reading.resolve(git, refs, args.since)
        lines = await (reading.log if args.show == "log" else reading.diff)(git, commit, path, since)
    return warning + await _shown(lines, args, refs, commit)
