"""Committing a teammate's work, and keeping it where any node can go on from it."""

from dataclasses import dataclass, replace
from functools import partial

from agents.board.task import fetch, held
from agents.repos import records
from agents.repos.checkout import Checkout
from agents.repos.diffs import Diff
from agents.repos.records import Record
from agents.tools.tool import Caller
from router.inbox import files
from router.markdown.quoting import code, fenced
from router.messages import File
from router.store import dump
from router.text import one_line


@dataclass(frozen=True, slots=True)
class Changes:
    """What a task has done on one branch. As a boolean: whether it has changed anything."""

    record: Record
    diff: Diff
    published: bool

    def __bool__(self) -> bool:
        return bool(self.diff.patch and (self.record.pushed or not self.published))

    @property
    def is_unpushed(self) -> bool:
        return bool(self) and not self.published

    @property
    def heading(self) -> str:
        where = f"Branch {code(self.record.branch)} of {self.record.repo} at {code(self.diff.commit[:12])}"
        return f"{where}, {'pushed' if self.published else '**not pushed**'}"

    @property
    def markdown(self) -> str:
        return f"{self.heading}:\n{fenced(self.diff.summary)}"


def patch_file(diff: Diff) -> File:
    return File(f"{diff.commit[:12]}.patch", "text/x-diff", diff.patch[: files.MAX_BYTES])


async def collect(caller: Caller, checkout: Checkout, message: str = "") -> Changes:
    """Commit what is left over, and describe what the task has done on the branch."""
    record, origin = checkout.record, caller.origin
    who = one_line(origin.label if origin.label == origin.person else f"{origin.label} ({origin.person})", 200)
    commit, pack = await checkout.commit(f"{message or caller.own_task.title or 'Save work'}\n\nRequested-by: {who}")
    found = Changes(record, await checkout.diff(commit, record.start), await checkout.is_published(commit))
    if record.saved != (saved := commit if found else ""):
        record.saved = saved
        await store(caller, record, pack if found else b"")
    return found


async def collect_own(caller: Caller, checkout: Checkout, message: str = "") -> Changes:
    """Like `collect`, but if the only changes are files that the repository's check writes, it removes them."""
    found, check = await collect(caller, checkout, message), checkout.repo.settings.check
    unchecked = (
        check and not checkout.record.checked.startswith(found.diff.commit) and caller.principal.may("change_things")
    )
    if unchecked and found.is_unpushed and found.diff.only_adds_files:
        await checkout.check_before(found.diff, partial(caller.workplace.run, check, caller.principal, checkout))
        return await collect(caller, checkout, message)
    return found


async def store(caller: Caller, record: Record, pack: bytes = b"") -> None:
    record.held_fork |= caller.workplace.held_fork
    async with caller.transaction() as tx:
        task = await held(tx, caller.own_task)
        await records.save(tx, record, pack)
        if not task.spec.has_checkouts:
            for each in [task, await fetch(tx, task.parent_id)] if task.parent_id else [task]:
                each.spec = replace(each.spec, has_checkouts=True)
                await tx.run("UPDATE tasks SET spec = :spec WHERE id = :id", id=each.id, spec=dump(each.spec))
    caller.task = task
