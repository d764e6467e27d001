"""Done means checked: the runtime, not the model, runs a task's checks and describes its branch."""

from dataclasses import dataclass

from agents.board import moves, requests
from agents.board.task import held
from agents.tools.approvals import on_the_host
from agents.tools.tool import Caller
from agents.wording import one_line
from agents.workspace.repos import Changes
from router import files
from router.errors import Refused
from router.markdown.quoting import code, fenced
from router.messages import File


@dataclass(frozen=True, slots=True)
class Findings:
    checks: list[str]
    """Those that passed."""
    changes: Changes | None
    has_repo: bool
    fault: str = ""
    """What the teammate must mend."""
    hopeless: bool = False
    """More work would not help."""

    @property
    def markdown(self) -> str:
        facts = [f"Checked: {code(check)} passed." for check in self.checks]
        if changes := self.changes:
            facts.append(f"Branch {code(changes.branch)} at {code(changes.commit[:12])}:\n{fenced(changes.summary)}")
        elif self.has_repo:
            facts.append("Nothing in the repository was changed.")
        return "\n\n".join(facts)


def patch_file(changes: Changes) -> File:
    return File(f"{changes.commit[:12]}.patch", "text/x-diff", changes.patch[: files.MAX_BYTES])


def checks_of(caller: Caller, *, changed: bool = True) -> list[str]:
    task, repo = caller.own_task, caller.place.repo
    assert caller.teammate
    # Work that has not changed the checkout cannot have broken it.
    of_repo = repo.settings.check if repo and changed and caller.viewer.may("change_things") else ""
    named = (task.work.check, of_repo, caller.teammate.settings.check)
    return [] if not task.spec.is_listed else [check for check in dict.fromkeys(named) if check]


async def ensure_checkable(caller: Caller) -> None:
    """Before any work is paid for."""
    kit, checks = caller.kit, checks_of(caller)
    if checks and not kit.settings.sandbox.allow_unsandboxed and (problem := await kit.sandbox.problem()):
        raise Refused(f"The check `{checks[0]}` needs a sandbox. {problem}")


async def inspect(caller: Caller, key: str) -> Findings:
    """Commit the work, and check that commit. `key` is the same when this very inspection is resumed."""
    place, changes = caller.place, None
    if denial := await _denied_on_the_host(caller, key):
        return Findings([], None, False, denial, hopeless=True)
    try:
        if place.repo:
            changes = await place.repo.changes(place.folder.ensure(), place.branch, caller.own_task.title)
        await run_checks(caller, changed=bool(changes))
    except Refused as refusal:
        return Findings([], changes, False, str(refusal))
    return Findings(checks_of(caller, changed=bool(changes)), changes, bool(place.repo))


async def run_checks(caller: Caller, *, changed: bool = True) -> None:
    """Raises `Refused` at the first that fails. A checkout's work must be committed beforehand."""
    place = caller.place
    for check in checks_of(caller, changed=changed):
        async with caller.kit.db.transaction() as tx:
            await moves.show_step(tx, await held(tx, caller.own_task), one_line(f"checking: {check}"))
        outcome = await place.run(check, read_only=not caller.viewer.may("change_things"))
        if place.repo:
            await place.repo.discard_leftovers(place.folder.ensure())
        if not outcome.ok:
            raise Refused(f"The check `{check}` failed:\n{outcome.describe()}")


async def _denied_on_the_host(caller: Caller, key: str) -> str:
    """A check runs what the teammate wrote, so without a sandbox it is approved just as a command is."""
    checks = checks_of(caller)
    if not (checks and await caller.kit.sandbox.problem()):
        return ""
    need = on_the_host(caller, "\n".join(checks), f"check:{key}")
    request = await requests.require(caller.kit.db, caller.own_task, need)
    return "" if request.state == "granted" else f"The check was not run. {request.answer}"
