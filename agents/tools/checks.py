"""Running a task's checks and describing its branch. The runtime does both, so the model cannot skip them."""

from dataclasses import dataclass

from agents.board import handover, requests
from agents.board.task import held
from agents.repos.checkout import Changes
from agents.tools.approvals import host_command_request
from agents.tools.tool import Caller
from router.failures import Refused, Unavailable
from router.inbox import files
from router.markdown.quoting import code, fenced
from router.messages import File
from router.text import one_line


@dataclass(frozen=True, slots=True)
class CheckResult:
    checks: list[str]
    """The checks that passed."""
    changes: Changes | None
    has_repo: bool
    fault: str = ""
    """What the teammate must fix."""
    hopeless: bool = False
    """More work would not help."""

    @property
    def markdown(self) -> str:
        sections = [f"Checked: {code(check)} passed." for check in self.checks]
        if changes := self.changes:
            sections.append(f"Branch {code(changes.branch)} at {code(changes.commit[:12])}:\n{fenced(changes.summary)}")
        elif self.has_repo:
            sections.append("Nothing in the repository was changed.")
        return "\n\n".join(sections)


def patch_file(changes: Changes) -> File:
    return File(f"{changes.commit[:12]}.patch", "text/x-diff", changes.patch[: files.MAX_BYTES])


def checks_of(caller: Caller, *, changed: bool = True) -> list[str]:
    task, repo = caller.own_task, caller.workplace.repo
    assert caller.teammate
    # Work that has not changed the checkout cannot have broken it.
    of_repo = repo.settings.check if repo and changed and caller.principal.may("change_things") else ""
    named = (task.work.check, of_repo, caller.teammate.settings.check)
    return [] if not task.spec.is_listed else [check for check in dict.fromkeys(named) if check]


async def ensure_checkable(caller: Caller) -> None:
    """Refuse a task whose checks cannot run, before any money is spent on it."""
    services, checks = caller.services, checks_of(caller)
    if checks and not services.settings.sandbox.allow_unsandboxed and (problem := await services.sandbox.problem()):
        raise Refused(f"The check `{checks[0]}` needs a sandbox. {problem}")


async def inspect(caller: Caller, key: str) -> CheckResult:
    """Commit the work, and check that commit. `key` is the same when this very inspection is resumed."""
    workplace, changes = caller.workplace, None
    if denial := await _denied_on_the_host(caller, key):
        return CheckResult([], None, False, denial, hopeless=True)
    try:
        if repo := workplace.repo:
            where = workplace.folder.ensure(), workplace.branch
            changes = await repo.changes(*where, caller.own_task.title)
            if changes and changes.only_adds_files and repo.settings.check in checks_of(caller):
                await repo.drop_what_the_check_makes(*where)
                changes = await repo.changes(*where, caller.own_task.title)
        await run_checks(caller, changed=bool(changes))
    except Unavailable:
        raise
    except Refused as refusal:
        return CheckResult([], changes, False, str(refusal))
    return CheckResult(checks_of(caller, changed=bool(changes)), changes, bool(workplace.repo))


async def run_checks(caller: Caller, *, changed: bool = True) -> None:
    """Raises `Refused` at the first check that fails. A checkout's work must be committed beforehand."""
    workplace = caller.workplace
    for check in checks_of(caller, changed=changed):
        async with caller.services.db.transaction() as tx:
            await handover.show_progress(tx, await held(tx, caller.own_task), one_line(f"checking: {check}"))
        outcome = await workplace.run(check, read_only=not caller.principal.may("change_things"))
        if workplace.repo:
            await workplace.repo.discard_leftovers(workplace.folder.ensure())
        if not outcome.ok:
            raise Refused(f"The check `{check}` failed:\n{outcome.describe()}")


async def _denied_on_the_host(caller: Caller, key: str) -> str:
    """A check runs what the teammate wrote, so without a sandbox it is approved just as a command is."""
    checks = checks_of(caller)
    if not (checks and await caller.services.sandbox.problem()):
        return ""
    new_request = host_command_request(caller, "\n".join(checks), f"check:{key}")
    request = await requests.require(caller.services.db, caller.own_task, new_request)
    return "" if request.state == "granted" else f"The check was not run. {request.answer}"
