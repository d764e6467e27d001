"""Running a task's checks and describing its branches. The runtime does both, so the model cannot skip them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from agents.board import handover, requests
from agents.board.task import held
from agents.repos.checkout import Checkout
from agents.tools import changes
from agents.tools.approvals import host_command_request
from agents.tools.changes import Changes
from agents.tools.tool import Caller
from router.failures import Refused, Unavailable
from router.markdown.quoting import code
from router.messages import File
from router.text import one_line


@dataclass(frozen=True, slots=True)
class CheckResult:
    checks: list[str] = field(default_factory=list)
    """The checks that passed."""
    changes: Sequence[Changes] = ()
    has_repo: bool = False
    fault: str = ""
    """What the teammate must fix."""
    hopeless: bool = False
    """More work would not help."""
    shown: Collection[str] = ()
    """The commits whose patch the thread has already, from a request to push."""

    @property
    def patches(self) -> list[File]:
        return [changes.patch_file(each.diff) for each in self.changes if each.diff.commit not in self.shown]

    @property
    def markdown(self) -> str:
        sections = [f"Checked: {code(check)} passed." for check in self.checks]
        sections += [each.markdown for each in self.changes]
        if self.has_repo and not self.changes:
            sections.append("Nothing in the repository was changed.")
        return "\n\n".join(sections)


def checks_of(caller: Caller) -> list[str]:
    """The task's and the teammate's own. A repository's applies only to work that has changed it."""
    task = caller.own_task
    assert caller.teammate
    named = (task.work.check, caller.teammate.settings.check)
    return [check for check in dict.fromkeys(named) if check and task.spec.is_listed]


async def ensure_checkable(caller: Caller) -> None:
    """Refuse a task whose checks cannot run, before any money is spent on it."""
    services, checks = caller.services, checks_of(caller)
    if checks and not services.settings.sandbox.allow_unsandboxed and (problem := await services.sandbox.problem()):
        raise Refused(f"The check `{checks[0]}` needs a sandbox. {problem}")


async def inspect(caller: Caller, key: str) -> CheckResult:
    """Commit the work, and check those commits. `key` is the same when this very inspection is resumed."""
    checkouts, found = caller.workplace.checkouts, list[Changes]()
    if denial := await _denied_on_the_host(caller, key):
        return CheckResult(fault=denial, hopeless=True)
    try:
        for checkout in checkouts.values():
            found += filter(None, [await changes.collect_own(caller, checkout)])
        passed = await run_checks(caller, [checkouts[each.record.repo] for each in found], list(checkouts.values()))
    except Unavailable:
        raise
    except Refused as refusal:
        return CheckResult(changes=found, fault=str(refusal))
    pushed = any(each.published for each in found)
    asked = await requests.of_task(caller.services.db, caller.own_task.id) if pushed else []
    return CheckResult(passed, found, bool(checkouts), shown=[request.spec.commit for request in asked])


async def run_checks(caller: Caller, changed: Sequence[Checkout], committed: Sequence[Checkout]) -> list[str]:
    """Returns the checks that passed, or raises `Refused`. What they write in `committed` checkouts is discarded."""
    passed = []
    for checkout in changed if caller.principal.may("change_things") else ():
        if check := checkout.repo.settings.check:
            record = checkout.record
            if record.checked != (this := f"{record.saved} {check}"):
                await _run(caller, check, checkout, [checkout])
                record.checked = this
                await changes.store(caller, record)
            passed.append(check)
    for check in checks_of(caller):
        if check not in passed:
            await _run(caller, check, None, committed)
            passed.append(check)
    return passed


async def _run(caller: Caller, check: str, within: Checkout | None, to_tidy: Sequence[Checkout]) -> None:
    async with caller.transaction() as tx:
        await handover.show_progress(tx, await held(tx, caller.own_task), one_line(f"checking: {check}"))
    outcome = await caller.workplace.run(check, caller.principal, within)
    for checkout in to_tidy:
        await checkout.discard_leftovers()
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
