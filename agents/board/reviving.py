"""Bringing finished tasks back: `/retry`, and follow-ups in a task's thread."""

from collections import deque

from agents.board import endings, moves, requests
from agents.board.task import Task, children, dependencies, fetch, select
from router.errors import Refused
from router.store.database import Reader, Tx

REOPEN = """
    UPDATE tasks SET state = :state, ended_at = NULL, started_at = :started, attempts = 0, skip = '', result = '',
        generation = generation + :afresh
    WHERE id = :id RETURNING *
"""
BLOCK = """
    UPDATE tasks SET blockers = blockers + 1 WHERE id IN (SELECT task_id FROM dependencies WHERE needs_id = :id)
    RETURNING id, skip
"""


async def check_alone(db: Reader, exclusive: str | None) -> None:
    sql = "SELECT id FROM tasks WHERE exclusive = :name AND ended_at IS NULL"
    if exclusive and (running := await db.value(sql, name=exclusive)):
        raise Refused(f"{exclusive} runs one at a time, and #{running} is not finished.")


async def retry(tx: Tx, task: Task, person: str) -> None:
    """Start a failed or cancelled task again from a clean context, and revive all that it held up."""
    if not task.unsuccessful:
        raise Refused(f"#{task.id} is {task.status}. Only a failed or cancelled task can be retried.")
    unmet = [other for other in await dependencies(tx, task.id) if other.unsuccessful]
    if unmet and task.spec.when == "success":
        raise Refused(f"#{task.id} needs #{unmet[0].id}, which is {unmet[0].status}. Retry that one.")
    steps = await children(tx, task.id) if task.kind == "plan" else [task]
    broken = [step.id for step in steps if step.unsuccessful and (step is task or not step.skip)]
    await _reopen(tx, broken, person, afresh=True)


async def carry_on(tx: Tx, task: Task, person: str) -> None:
    """Continue a finished task, with its transcript and folder."""
    await _reopen(tx, [task.id], person, afresh=False)


async def _reopen(tx: Tx, first: list[int], person: str, *, afresh: bool) -> None:
    remaining, reopened, plans = deque(first), [], set()
    while remaining:
        task = await fetch(tx, remaining.popleft())
        if not task.finished:
            continue
        await check_alone(tx, task.exclusive)
        if task.id in first:
            await moves.instruct(tx, task, [person])
        (task,) = await select(tx, REOPEN, id=task.id, state="pending", started=None, afresh=int(afresh))
        wait = max((task.spec.starts_at or 0) - tx.now(), 0)
        await moves.let_go(tx, task, "scheduled" if wait else "pending", delay=wait, afresh=afresh)
        reopened.append(task.id)
        remaining += await _block_dependants(tx, task.id)
        if task.parent_id:
            plans.add(task.parent_id)
            sql = "UPDATE tasks SET blockers = blockers + 1 WHERE id = :id RETURNING ended_at"
            if await tx.value(sql, id=task.parent_id) is not None:
                await check_alone(tx, (await fetch(tx, task.parent_id)).exclusive)
                await tx.run(REOPEN, id=task.parent_id, state="in_progress", started=tx.now(), afresh=0)
                remaining += await _block_dependants(tx, task.parent_id)
    for task_id in (*plans, *reopened):
        # An approval covers one run.
        if (task := await fetch(tx, task_id)).spec.gate and task.state != "waiting":
            await requests.gate(tx, task)
    await endings.advance(tx, reopened)


async def _block_dependants(tx: Tx, task_id: int) -> list[int]:
    """Returns those that had been skipped."""
    return sorted(row["id"] for row in await tx.all(BLOCK, id=task_id) if row["skip"])
