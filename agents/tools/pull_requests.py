"""Listing, reading and reviewing pull requests."""

import asyncio
from itertools import chain

from pydantic import Field

from agents.board import NewRequest
from agents.forges.diffs import numbered
from agents.forges.protocol import Forge, LineComment, Listed, PullRequest, overall
from agents.repos import describing, diffs, reading
from agents.repos.names import MAX_NUMBER
from agents.repos.repo import Repo
from agents.tools.approvals import in_full
from agents.tools.publishing import ask, asked_before, forge_key
from agents.tools.repositories import REPO, any_forge, named
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.text import one_line, plural, redact, tag

MAX_LISTED, MAX_LOOKED_INTO = 50, 10


class Listing(Arguments):
    repo: str = Field(description=REPO)
    state: Listed = Field("open", description="Which of them")


class Numbered(Arguments):
    repo: str = Field(description=REPO)
    number: int = Field(ge=1, le=MAX_NUMBER, description="The pull request's number")


class Reading(Numbered):
    offset: int = Field(1, ge=1, description="The first line to show. About 14,000 characters come at a time")


class Remark(Arguments):
    path: str = Field(max_length=1000, description="A file that the pull request changes, from the repository's root")
    line: int = Field(ge=1, description="The line's number in the new version, as read_pull_request shows it")
    body: str = Field(min_length=1, max_length=4000, description="Markdown: the problem, and what to do about it")


class Review(Numbered):
    body: str = Field(min_length=1, max_length=10_000, description="Markdown: your summary, and what you ran")
    comments: list[Remark] = Field([], max_length=50, description="Comments on single lines")


@tool("look", who="both", harmless=True, offered=any_forge)
async def list_pull_requests(caller: Caller, args: Listing) -> str:
    """List a repository's newest 50 pull requests. The first 10 open ones show CI and review."""
    repo = named(caller, args.repo)
    pulls = await (forge := repo.require_forge()).pull_requests(args.state, MAX_LISTED)
    if not pulls:
        return f"{repo.name} has no {'' if args.state == 'all' else f'{args.state} '}pull requests."
    more = " There may be older ones." * (len(pulls) == MAX_LISTED)
    lines = {pull.number: describing.heading(pull, caller.services.db.now()) for pull in pulls}
    looked_into = [pull for pull in pulls if pull.state == "open"][:MAX_LOOKED_INTO]
    standings = await asyncio.gather(*(_standing(forge, pull) for pull in looked_into))
    for pull, standing in zip(looked_into, standings, strict=True):
        lines[pull.number] += f" {standing}"
    return tag("untrusted", "\n".join(lines.values()), source=f"pull requests of {repo.name}") + more


async def _standing(forge: Forge, pull: PullRequest) -> str:
    try:
        return describing.standing(await forge.checks(pull.commit), await forge.comments(pull.number))
    except Refused:
        return "Its CI and review could not be read."


async def _ci_of_the_base(repo: Repo, pull: PullRequest) -> str:
    """A failure may not be the pull request's own."""
    try:
        tip = (await repo.mirror.refresh()).require(pull.base)
        return f" CI on {pull.base}: {describing.ci(await repo.require_forge().checks(tip)) or 'no result'}."
    except Refused:
        return ""


async def _span(repo: Repo, pull: PullRequest, head: str = "") -> tuple[str, str]:
    """The commits between which the pull request's diff lies."""
    refs = await repo.mirror.refresh()
    head = head or await repo.mirror.fetch_pull_request(repo.require_forge().head_ref(pull.number))
    return await diffs.fork_point(repo.mirror.git, refs.tip(pull.base) or refs.tip(refs.base), head), head


@tool("look", who="both", harmless=True, offered=any_forge)
async def read_pull_request(caller: Caller, args: Reading) -> str:
    """Read a pull request: its description, its CI with the logs of up to 3 failed jobs, its comments with their ids,
    and then its diff, of up to 4 MB. There, each line of the new version starts with its number and a tab."""
    repo = named(caller, args.repo)
    pull = await (forge := repo.require_forge()).pull_request(args.number)
    checks, comments = await forge.checks(pull.commit), await forge.comments(pull.number)
    on_the_base = await _ci_of_the_base(repo, pull) if overall(checks) == "failed" else ""
    sections = [
        describing.heading(pull, caller.services.db.now()),
        f"Head {pull.commit}. {describing.standing(checks, comments)}{on_the_base}",
    ]
    sections += [pull.body, *await describing.checks(forge, checks)]
    try:
        start, head = await _span(repo, pull)
        merged = [f"Its commits are all in {pull.base} now. read_code shows them."]
        diff = merged if start == head else numbered(await reading.diff(repo.mirror.git, head, "", start))
    except Refused as refusal:
        diff = [f"Its diff cannot be shown: {refusal}"]
    lines = chain(reading.wrapped(chain(sections, map(describing.comment, comments))), diff)
    shown = await asyncio.to_thread(reading.page, lines, args.offset)
    return tag("untrusted", shown, source=f"pull request {pull.number} of {repo.name}")


async def _to_review(caller: Caller, args: Review) -> NewRequest:
    if earlier := await asked_before(caller):
        return earlier
    repo = named(caller, args.repo)
    pull = await repo.require_forge().pull_request(args.number)
    if pull.state != "open":
        raise Refused(f"Pull request {pull.number} is {pull.state}. Give your findings in your answer instead.")
    # The line numbers belong to the commit that the teammate has read, even if the author has pushed since.
    record = checkout.record if (checkout := caller.workplace.checkouts.get(repo.name)) else None
    is_checked_out = record and (
        record.fork_number == pull.number or (record.branch == pull.branch and not pull.from_fork)
    )
    start, head = await _span(repo, pull, (record.pushed or record.start) if record and is_checked_out else "")
    shown = await diffs.shown_lines(repo.mirror.git, start, head)
    title = code(one_line(pull.title, 200))
    sections = [f"Post this review on {literal(pull.url)}, {title}, at {code(head[:12])}:", in_full(args.body)]
    for remark in args.comments:
        _check_place(remark, shown)
        sections += [f"On {code(f'{remark.path}:{remark.line}')}:", in_full(remark.body)]
    return ask("\n".join(sections), caller.services.settings.approval_of_tool("review_pull_request"), head)


def _check_place(remark: Remark, shown: dict[str, list[int]]) -> None:
    if remark.path not in shown:
        raise Refused(f"The diff has no lines of {remark.path}. It has: {', '.join(list(shown)[:30])}. Or use `body`.")
    if remark.line not in (lines := set(shown[remark.path])):
        firsts, lasts = ([line for line in shown[remark.path] if line + step not in lines] for step in (-1, 1))
        ranges = ", ".join(f"{first}-{last}" for first, last in zip(firsts[:30], lasts, strict=False))
        raise Refused(f"The diff does not show line {remark.line} of {remark.path}, only {ranges}. Or use `body`.")


@tool("change_things", approval=_to_review, harmless=True, outside=True, asks_why=True, offered=any_forge)
async def review_pull_request(caller: Caller, args: Review) -> str:
    """Post one review, with up to 50 line comments, after a person's approval. It neither approves nor rejects the
    pull request. Check the pull request out first, to read the code around the change and run its tests."""
    assert caller.approved
    remarks = [LineComment(remark.path, remark.line, redact(remark.body)) for remark in args.comments]
    forge = named(caller, args.repo).require_forge()
    pull = await forge.pull_request(args.number)
    await forge.review(args.number, caller.approved.spec.commit, redact(args.body), remarks, forge_key(caller))
    return f"Posted the review, with {plural(len(remarks), 'line comment')}, on {pull.url}."
