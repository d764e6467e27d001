"""Giving a task its checkouts: at the start of each run, and when the teammate asks for one."""

from dataclasses import replace
from functools import partial

from pydantic import Field

from agents.repos import names, records
from agents.repos.checkout import Checkout
from agents.repos.mirror import Refs
from agents.repos.records import Record
from agents.repos.repo import Repo
from agents.sandbox.folder import WORKSPACE
from agents.tools import changes
from agents.tools.repositories import REPO, any_usable, named, usable
from agents.tools.repository_facts import position
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused, Unavailable
from router.text import one_line, redact

MAX_CHECKOUTS = 10


class CannotStart(Refused):
    """The task names something that does not exist, so another attempt would fail in the same way."""


class Wanted(Arguments):
    repo: str = Field(description=REPO)
    branch: str = Field("", max_length=200, description="An existing branch to work on, and to push to")
    pull_request: int = Field(0, ge=0, le=names.MAX_NUMBER, description="Or the number of a pull request")
    base: str = Field("", max_length=200, description="Or start a branch of your own from this one, as for a backport")


async def prepare(caller: Caller) -> None:
    """Make or restore each checkout of the task, and fetch into it."""
    task, db = caller.own_task, caller.services.db
    stored = {record.repo: record for record in await records.of_task(db, task.id)} if task.spec.has_checkouts else {}
    caller.workplace.held_fork = any(record.held_fork for record in stored.values())
    inherited = [record.repo for record in await _handed_on(caller)] if task.parent_id else []
    for name in filter(None, dict.fromkeys([task.work.repo, *stored, *inherited])):
        is_own = name == task.work.repo
        if not (is_own or name in usable(caller)):
            continue
        try:
            refs = await (repo := named(caller, name)).mirror.refresh()
            branch, number = (task.work.branch, task.work.pull_request) if is_own else ("", 0)
            record = stored.get(name) or await _new_record(
                caller, repo, refs, Wanted(repo=name, branch=branch, pull_request=number)
            )
        except Unavailable:
            raise
        except Refused as refusal:
            raise CannotStart(str(refusal)) from None
        await _bring(caller, Checkout(repo, caller.workplace.folder, record), refs)


@tool("look", harmless=True, offered=any_usable)
async def checkout(caller: Caller, args: Wanted) -> str:
    """Check out a repository, set up and ready to run, or switch its checkout to a branch or a pull request. With only
    `repo`, it fetches into a checkout that you have: then merge origin/BRANCH to take in other people's commits.
    A task can have 10 checkouts, one for each repository. It adds nothing to your network."""
    repo, checkouts = named(caller, args.repo), caller.workplace.checkouts
    current, choices = checkouts.get(repo.name), [each for each in (args.branch, args.pull_request, args.base) if each]
    if len(choices) > 1:
        raise Refused("Give only one of `branch`, `pull_request` and `base`.")
    if not current and len(checkouts) >= MAX_CHECKOUTS:
        raise Refused(f"A task can have {MAX_CHECKOUTS} checkouts. Read the others with search_code and read_code.")
    refs, note = await repo.mirror.refresh(), ""
    # Asking for the base branch by name, to merge it, must not strand a pull request on the task's earlier branch.
    if current and not current.record.start and args.branch.removeprefix("origin/") == current.record.base:
        choices = []
    record = current.record if current and not choices else await _new_record(caller, repo, refs, args)
    if current and current.record.branch == record.branch:
        record = current.record
    elif current:
        record = replace(
            record, directory=current.record.directory, held_fork=record.held_fork | current.record.held_fork
        )
        if (left := await changes.collect(caller, current)).is_unpushed:
            note = f" Your earlier work is on the local branch {left.record.branch}, and is lost unless you merge it."
    await _bring(caller, made := Checkout(repo, caller.workplace.folder, record), refs)
    return f"{repo.name} is in {WORKSPACE}/{record.directory}, freshly fetched. {position(made)}{note}"


async def _new_record(caller: Caller, repo: Repo, refs: Refs, wanted: Wanted) -> Record:
    """The record of a checkout that is not made yet."""
    task = caller.own_task
    is_first = repo.name == task.work.repo or not (task.work.repo or task.spec.has_checkouts)
    record = Record(task.id, repo.name, "repo" if is_first else f"repo-{repo.name}", "", refs.base)
    if number := wanted.pull_request:
        pull = await (forge := repo.require_forge()).pull_request(number)
        record.base = pull.base
        # Gitea lets strangers open pull requests that have no fork and no branch.
        if (
            pull.from_fork
            or pull.state != "open"
            or not (names.BRANCH.fullmatch(pull.branch) and refs.tip(pull.branch))
        ):
            start = await repo.mirror.fetch_pull_request(forge.head_ref(number))
            return replace(record, branch=f"pull/{number}", start=start, fork_number=number, held_fork=1)
        return replace(record, branch=pull.branch, start=refs.tip(pull.branch))
    if (branch := wanted.branch.removeprefix("origin/")) and branch not in (refs.base, refs.default):
        names.check_branch(branch)
        start = refs.require(branch)
        open_one = await repo.forge.find(branch) if repo.forge else None
        return replace(record, branch=branch, start=start, base=open_one.base if open_one else refs.base)
    record.base = branch or wanted.base.removeprefix("origin/") or refs.base
    names.check_branch(record.base)
    refs.require(record.base)
    return replace(record, branch=_own_branch(caller, repo, refs, record))


def _own_branch(caller: Caller, repo: Repo, refs: Refs, record: Record) -> str:
    task, folder = caller.own_task, caller.workplace.folder
    in_format_1 = f"{names.OWN_PREFIX}task-{folder.path.name[:-3]}"
    if record.base == refs.base and (refs.tip(in_format_1) or Checkout(repo, folder, record).is_from_format_1):
        return in_format_1
    name = names.own_branch(task.id, task.title if record.base == refs.base else f"{record.base} {task.title}")
    # Another database, such as a restored one, may have had a task with this number.
    return next(each for each in (name, *(f"{name}-{n}" for n in range(2, 10_000))) if not refs.tip(each))


async def _handed_on(caller: Caller) -> list[Record]:
    task = caller.own_task
    return await records.handed_to(caller.services.db, task.id) if task.may_have_dependencies and usable(caller) else []


async def _bring(caller: Caller, checkout: Checkout, refs: Refs) -> None:
    record, workplace, db, start = checkout.record, caller.workplace, caller.services.db, ""
    handed_on = {}
    for theirs in await _handed_on(caller):
        if theirs.repo == record.repo and await checkout.restore(theirs.saved, await records.pack_of(db, theirs)):
            shared = theirs.start or theirs.branch == record.branch
            handed_on[f"task-{theirs.task_id}" if shared else theirs.branch] = theirs
            record.held_fork |= theirs.held_fork
    checkout.standing.handed_on = handed_on
    if not checkout.exists:
        await caller.show_progress(f"preparing {record.repo}")
        await workplace.bring_copy(checkout, refs)
        if record.saved and await checkout.restore(record.saved, await records.pack_of(db, record)):
            start = record.saved
        elif len(handed_on) == 1 and caller.own_task.parent_id and not record.start:
            # Several may be alternatives to choose among, so only the teammate can merge those.
            start = next(iter(handed_on.values())).saved
    # The record comes first, so that no crash leaves a fork's code in a task that does not know of it.
    await changes.store(caller, record)
    workplace.held_fork |= bool(record.held_fork)
    await fetch_into(caller, checkout, refs, start)
    workplace.checkouts[record.repo] = checkout


async def fetch_into(caller: Caller, checkout: Checkout, refs: Refs, start: str = "") -> None:
    run_setup = partial(caller.workplace.set_up_again, checkout, caller.principal)
    await checkout.update(refs, run_setup, one_line(redact(caller.origin.label)), start)
