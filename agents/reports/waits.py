"""What a task waits for, which may be something that another task has asked."""

from agents.board import Request, Task, requests
from agents.board.task import by_number
from router.store import Reader

MAX_FOLLOWED = 10
"""Subtasks nest three deep, and each may be a plan."""

OPEN = """
    SELECT requests.* FROM requests WHERE state = 'open'
        AND task_id IN (SELECT id FROM tasks WHERE id IN :ids UNION ALL SELECT id FROM tasks WHERE parent_id IN :ids)
    ORDER BY task_id
"""
SAME_CAP = "SELECT * FROM requests WHERE state = 'open' AND key IN :keys AND kind = 'budget'"


async def holding_up(db: Reader, task: Task) -> list[tuple[Task, Request]]:
    """The open requests of the task, its steps and the subtasks that they wait for, each with the task that asked."""
    if task.finished:
        return []
    found: list[Request] = []
    if task.parent_id and (gate := await requests.open_on(db, task.parent_id)):
        found.append(gate)
    ids = [task.id]
    for _ in range(MAX_FOLLOWED):
        found += (level := await requests.select(db, OPEN, ids=ids))
        if not (ids := [request.spec.task for request in level if request.spec.task]):
            break
    if caps := {request.key for request in found if request.kind == "shared_budget"}:
        found += [asked for asked in await requests.select(db, SAME_CAP, keys=caps) if asked not in found]
    askers = await by_number(db, [request.task_id for request in found])
    return [(askers[request.task_id], request) for request in found]
