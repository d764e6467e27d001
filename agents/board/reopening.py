"""Bringing finished tasks back: `/retry`, and follow-ups in a task's thread."""

from collections import deque
from dataclasses import replace

from agents.board import asking, completion, handover, notices, task_files, transitions
from agents.board.task import State, Task, children, dependencies, fetch
from agents.team.interruptions import MAX_IN_A_ROW
from router.access import Access
from router.failures import Refused
from router.markdown.quoting import literal
from router.messages import Origin
from router.store import Tx, dump

BLOCK = """
    UPDATE tasks SET blockers = blockers + 1 WHERE id IN (SELECT task_id FROM dependencies WHERE needs_id = :id)
    RETURNING id, skip
"""


async def check_exclusive(tx: Tx, exclusive: str | None) -> None:
    if not exclusive:
        return
    await tx.lock(f"runbook {exclusive}")
    if running := await tx.value("SELECT id FROM tasks WHERE exclusive = :name AND ended_at IS NULL", name=exclusive):
        raise Refused(f"{exclusive} runs one at a time, and #{running} is not finished.")


async def retry(tx: Tx, access: Access, task: Task, by: Origin) -> None:
    """Start a failed or cancelled task again from a clean context, and revive all that it held up."""
    if not task.unsuccessful:
        raise Refused(f"#{task.id} is {task.status}. Only a failed or cancelled task can be retried.")
    unmet = [other for other in await dependencies(tx, task.id) if other.unsuccessful]
    if unmet and task.spec.when == "success":
        raise Refused(f"#{task.id} needs #{unmet[0].id}, which is {unmet[0].status}. Retry that one.")
    steps = await children(tx, task.id) if task.spec.has_steps else [task]
    broken = [step.id for step in steps if step.unsuccessful and (step is task or not step.skip)]
    await _reopen(tx, access, broken, by, retried=True)


async def follow_up(tx: Tx, access: Access, task: Task, by: Origin) -> None:
    """Continue a finished task, with its transcript and folder."""
    await _reopen(tx, access, [task.id], by, retried=False)


async def _reopen(tx: Tx, access: Access, first: list[int], by: Origin, *, retried: bool) -> None:
    remaining, reopened, plans = deque(first), [], set()
    while remaining:
        task = await fetch(tx, remaining.popleft())
        if not task.finished:
            continue
        await check_exclusive(tx, task.exclusive)
        if task.id in first:
            await handover.instruct(tx, task, [by.person])
        # A task that failed only because of crashes keeps its transcript.
        afresh = retried and not (task.spec.takes_replies and task.interruptions >= MAX_IN_A_ROW)
        if afresh:
            await task_files.set_aside(tx, task.id, "output", "sent")
        task = await _restart(tx, task, "pending", by, afresh)
        wait = max((task.spec.starts_at or 0) - tx.now(), 0)
        await handover.release(tx, task, "scheduled" if wait else "pending", delay=wait, afresh=afresh)
        reopened.append(task.id)
        remaining += await _block_dependants(tx, task.id)
        if task.parent_id:
            plans.add(task.parent_id)
            sql = "UPDATE tasks SET blockers = blockers + 1 WHERE id = :id RETURNING ended_at"
            if await tx.value(sql, id=task.parent_id) is not None:
                plan = await fetch(tx, task.parent_id)
                await check_exclusive(tx, plan.exclusive)
                await _restart(tx, plan, "in_progress", by, afresh=False)
                remaining += await _block_dependants(tx, task.parent_id)
    for task_id in (*plans, *reopened):
        await notices.post_card_if_merged(tx, task := await fetch(tx, task_id))
        # An approval covers one run.
        if task.spec.gate and task.state != "waiting":
            await asking.gate(tx, access, task)
    await completion.advance(tx, reopened)


async def _restart(tx: Tx, task: Task, state: State, by: Origin, afresh: bool) -> Task:
    if task.damage:
        raise Refused(f"#{task.id} cannot be started again: {literal(task.damage)}. Post it anew.")
    origin, started = dump(replace(task.origin, asked_at=by.asked_at)), tx.now() if state == "in_progress" else None
    return await transitions.apply(
        tx, task, transitions.REOPEN, state, started=started, origin=origin, afresh=int(afresh)
    )


async def _block_dependants(tx: Tx, task_id: int) -> list[int]:
    """Returns the dependants that had been skipped."""
    return sorted(row["id"] for row in await tx.all(BLOCK, id=task_id) if row["skip"])
