"""Checking what a person or an agent wants of a new task, or of one that exists."""

from collections.abc import Sequence

from agents import roster
from agents.board import endings, moves, reviving, views
from agents.board.posting import Draft
from agents.board.task import PRIORITIES, Spec, Task, fetch
from agents.board.views import Viewer
from agents.runbooks import compiling
from agents.settings import CrewSettings
from agents.wording import did_you_mean
from router import audit
from router.access import Access, Role
from router.errors import Refused
from router.store.database import Reader, Tx

MAX_AFTER = 100
PRIORITY_WORDS = {"medium": "normal", "med": "normal", "hi": "high", "lo": "low"}


async def draft(
    db: Reader,
    settings: CrewSettings,
    viewer: Viewer,
    text: str,
    *,
    priority: str = "",
    tag: str = "",
    to: str = "",
    repo: str = "",
    after: Sequence[int] = (),
) -> Draft:
    priority = PRIORITY_WORDS.get(priority.lower(), priority.lower() or "normal")
    if priority not in PRIORITIES:
        raise Refused(f"The priority is one of {', '.join(PRIORITIES)}.")
    repo = repo.lower()
    if repo and repo not in settings.repos:
        known = f"There are: {', '.join(settings.repos)}." if settings.repos else "The config has no `[repos.NAME]`."
        raise Refused(f"There is no repository {repo}.{did_you_mean(repo, settings.repos)} {known}")
    if "," in tag or len(tag) > 40:
        raise Refused("A task takes one tag, of at most 40 characters.")
    if len(after) > MAX_AFTER:
        raise Refused(f"A task can wait for {MAX_AFTER} others.")
    route = await roster.pin(db, settings.teammates, to, viewer.origin.space) if to else roster.as_tag(tag)
    needed = [await views.visible(db, viewer, number) for number in dict.fromkeys(after)]
    return Draft(text, priority=PRIORITIES.index(priority), route=route, spec=Spec(repo=repo), after=needed)


def _check_owner(access: Access, viewer: Viewer, task: Task, verb: str) -> None:
    """Work that a webhook or the config asked for is any member's."""
    own = task.requester == viewer.origin.person or access.is_machine(task.requester)
    if viewer.role < (Role.member if own else Role.admin):
        raise Refused(f"Only {task.origin.label}, who asked for #{task.id}, or an admin can {verb} it.")


async def cancel(tx: Tx, access: Access, viewer: Viewer, number: int) -> Task:
    task, by = await views.visible(tx, viewer, number), viewer.origin
    _check_owner(access, viewer, task, "cancel")
    if task.finished:
        raise Refused(f"#{task.id} has already ended: it is {task.status}.")
    await audit.record(tx, by.person, "cancelled", task.space, task.title, task.id)
    elsewhere = by.address.place != task.origin.address.place or by.person != task.requester
    await endings.cancel(tx, task, f"{by.label} cancelled it.", announce=elsewhere)
    return task


async def retry(tx: Tx, access: Access, settings: CrewSettings, viewer: Viewer, number: int) -> Task:
    task = await views.visible(tx, viewer, number)
    _check_owner(access, viewer, task, "retry")
    if runbook := settings.runbooks.get(task.spec.runbook):
        compiling.check_may_run(task.spec.runbook, runbook, viewer.role)
    await audit.record(tx, viewer.origin.person, "retried", task.space, task.title, task.id)
    await reviving.retry(tx, access, task, viewer.origin.person)
    await moves.touch(tx, task)
    return await fetch(tx, task.id)
