"""Running a task's checks and describing its branches. The runtime does both, so the model cannot skip them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from agents.board import requests
from agents.repos.checkout import Checkout
from agents.repos.records import FAILED
from agents.sandbox.process import Outcome
from agents.tools import changes
from agents.tools.approvals import host_command_request
from agents.tools.changes import Changes
from agents.tools.repositories import hands_on
from agents.tools.tool import Caller
from router.failures import Refused, Unavailable
from router.markdown.quoting import code
from router.messages import File
from router.text import one_line


@dataclass(frozen=True, slots=True)
class CheckResult:
    checks: list[str] = field(default_factory=list)
    """The checks that passed."""
    failing: list[str] = field(default_factory=list)
    """The repositories' checks that were let through, because they fail without the work too."""
    changes: Sequence[Changes] = ()
    could_change: bool = False
    """Whether a change to a repository may be expected, so that the lack of one is worth a line."""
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
        sections += [f"**Not verified:** {code(check)} fails, with this change and without." for check in self.failing]
        sections += [f"{each.heading}." if each.diff.commit in self.shown else each.markdown for each in self.changes]
        if self.could_change and not self.changes:
            sections.append("No file in the repository was changed.")
        return "\n\n".join(sections)


def checks_of(caller: Caller) -> list[str]:
    """The task's check and the teammate's. A repository's check is separate: it runs only after a change there."""
    task = caller.own_task
    assert caller.teammate
    named = (task.work.check, caller.teammate.settings.check)
    return [check for check in dict.fromkeys(named) if check and task.spec.is_listed]


async def ensure_checkable(caller: Caller) -> None:
    """Refuse a task whose checks cannot run, before any money is spent on it."""
    services, checks = caller.services, checks_of(caller)
    if checks and not services.settings.sandbox.allow_unsandboxed and (problem := await services.sandbox.problem()):
        raise Refused(f"The check `{checks[0]}` needs a sandbox. {problem}")


async def inspect(caller: Caller, key: str, *, is_review: bool = False) -> CheckResult:
    """Commit the work, and check those commits. `key` is the same when this very inspection is resumed."""
    checkouts, found = caller.workplace.checkouts, list[Changes]()
    if denial := await _denied_on_the_host(caller, key):
        return CheckResult(fault=denial, hopeless=True)
    try:
        for checkout in checkouts.values():
            found += filter(None, [await changes.collect_own(caller, checkout)])
        # A broken base need not stop these: the plan's last task is checked later, and a pushed commit was approved.
        may_fail = [each.record.repo for each in found if each.published or hands_on(caller.own_task)]
        changed = [checkouts[each.record.repo] for each in found]
        result = await run_checks(caller, changed, list(checkouts.values()), may_fail)
    except Unavailable:
        raise
    except Refused as refusal:
        return CheckResult(changes=found, fault=str(refusal))
    pushed = any(each.published for each in found)
    asked = await requests.of_task(caller.services.db, caller.own_task.id) if pushed else []
    only_reports = is_review or caller.own_task.schedule_id
    could_change = bool(checkouts) and caller.principal.may("change_things") and not only_reports
    return replace(result, changes=found, could_change=could_change, shown=[request.spec.commit for request in asked])


async def run_checks(
    caller: Caller, changed: Sequence[Checkout], committed: Sequence[Checkout], may_fail: Collection[str]
) -> CheckResult:
    """Raises `Refused` if one fails. What they write in `committed` checkouts is discarded.

    The check of a repository in `may_fail` is let through if it fails without the work too.
    """
    result = CheckResult()
    for checkout in changed if caller.principal.may("change_things") else ():
        if check := checkout.repo.settings.check:
            passed = await _check_repo(caller, checkout, checkout.repo.name in may_fail)
            (result.checks if passed else result.failing).append(check)
    for check in checks_of(caller):
        if check not in result.checks:
            if not (outcome := await _run(caller, check, None, committed)).ok:
                raise Refused(f"The check `{check}` failed:\n{outcome.describe()}")
            result.checks.append(check)
    return result


def has_passed(checkout: Checkout, commit: str) -> bool:
    return checkout.record.checked == f"{commit} {checkout.repo.settings.check}"


def was_let_through(checkout: Checkout, commit: str) -> bool:
    """The check failed on this commit, and without the work too."""
    return checkout.record.checked == f"{commit}{FAILED} {checkout.repo.settings.check}"


async def _check_repo(caller: Caller, checkout: Checkout, may_fail: bool) -> bool:
    record, check = checkout.record, checkout.repo.settings.check
    if (passed := has_passed(checkout, record.saved)) or (may_fail and was_let_through(checkout, record.saved)):
        return passed
    outcome = await _run(caller, check, checkout, [checkout])
    if not outcome.ok:
        diff = await checkout.diff(record.saved)
        again = partial(caller.workplace.run, check, caller.principal, checkout)
        if outcome.stopped or await checkout.passed_before(diff, again):
            raise Refused(f"The check `{check}` failed:\n{outcome.describe()}")
        if not may_fail:
            before = f"It fails without this change too, on {record.base} at {diff.start[:12]}."
            raise Refused(f"The check `{check}` failed. {before} With the change:\n{outcome.describe()}")
    record.checked = f"{record.saved}{'' if outcome.ok else FAILED} {check}"
    await changes.store(caller, record)
    return outcome.ok


async def _run(caller: Caller, check: str, within: Checkout | None, to_tidy: Sequence[Checkout]) -> Outcome:
    await caller.show_progress(one_line(f"checking: {check}"))
    outcome = await caller.workplace.run(check, caller.principal, within)
    for checkout in to_tidy:
        await checkout.discard_leftovers()
    return outcome


async def _denied_on_the_host(caller: Caller, key: str) -> str:
    """A check runs what the teammate wrote, so without a sandbox it is approved just as a command is."""
    checks = checks_of(caller)
    if not (checks and await caller.services.sandbox.problem()):
        return ""
    new_request = host_command_request(caller, "\n".join(checks), f"check:{key}")
    request = await requests.require(caller.services.db, caller.own_task, new_request)
    return "" if request.state == "granted" else f"The check was not run. {request.answer}"
