"""Cancelling or retrying a task, for someone who may."""

from agents.board import completion, reopening, transitions
from agents.board.permissions import Principal, check_runbook
from agents.board.task import Task
from agents.config.settings import CrewSettings
from agents.repos import followed
from router.access import Access, audit
from router.failures import Refused
from router.store import Tx


def _check_owner(access: Access, principal: Principal, task: Task, verb: str) -> None:
    if not principal.may_change(access, task):
        raise Refused(f"Only {task.origin.label}, who asked for #{task.id}, or an admin can {verb} it.")


async def cancel(tx: Tx, access: Access, principal: Principal, task: Task) -> None:
    by = principal.origin
    _check_owner(access, principal, task, "cancel")
    was_following = await followed.stop_waking(tx, task.id)
    if task.finished and not was_following:
        raise Refused(f"#{task.id} has already ended: it is {task.status}.")
    await audit.record(tx, by.person, "cancelled", task.space, task.title, task.id)
    if task.finished:
        transitions.show_change(tx, task)
        return
    elsewhere = by.address.place != task.origin.address.place or by.person != task.requester
    await completion.cancel(tx, task, f"{by.label} cancelled it.", announce=elsewhere)


async def retry(tx: Tx, access: Access, settings: CrewSettings, principal: Principal, task: Task) -> None:
    _check_owner(access, principal, task, "retry")
    if runbook := settings.runbooks.get(task.spec.runbook):
        check_runbook(principal.role, task.spec.runbook, runbook)
    await audit.record(tx, principal.origin.person, "retried", task.space, task.title, task.id)
    await reopening.retry(tx, access, task, principal.origin, runbook)
