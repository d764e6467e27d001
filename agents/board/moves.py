"""The steps by which an unfinished task changes hands."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from agents import roster
from agents.board.task import CLAIMS, MODEL_KINDS, WORK, Kind, State, Task, all_claimed, select
from router.codec import dump, load
from router.outbox import queue as outbox
from router.store.database import Tx

LEASE_SECONDS = 15.0
BOARD = "board"
"""The topic for any change that someone watching the board would see."""

# `owner <> ''` repeats the condition of the partial index. Without it, every pending task would be walked.
KEPT_FOR = "state = 'pending' AND owner <> '' AND owner = :owner"
OPEN_QUEUE = """
    INSERT INTO queues (key, route, pinned, space, needs_model, priority, served_at, requester)
    VALUES (:key, :route, :pinned, :space, :needs_model, :priority, :now, :requester)
    ON CONFLICT (key) DO NOTHING
"""
TAKE = """
    UPDATE tasks SET state = 'in_progress', owner = :owner, node = :node, epoch = epoch + 1, lease_until = :until,
        started_at = coalesce(started_at, :now)
    WHERE id = :id RETURNING *
"""
LET_GO = """
    UPDATE tasks SET state = :state, owner = :owner, queue = :queue, due_at = :due_at, node = NULL, lease_until = NULL,
        epoch = epoch + 1, step = '', acting = 0
    WHERE id = :id RETURNING *
"""


def queue_key(kind: Kind, route: str, space: str, priority: int, requester: str) -> str:
    return dump([route, space, int(kind in MODEL_KINDS), priority, requester])


async def offer(tx: Tx, task: Task) -> None:
    """If the task is claimable, put its queue in the rotation and wake the workers."""
    if task.state == "pending" and not task.blockers and task.due_at is None:
        route, space, needs_model, priority, _ = load(task.queue)
        pinned = 1 if roster.pinned_to(route) else 0
        await tx.run(
            OPEN_QUEUE,
            key=task.queue,
            route=route,
            pinned=pinned,
            space=space,
            needs_model=needs_model,
            priority=priority,
            requester=task.requester,
        )
        tx.notify(WORK)


async def touch(tx: Tx, task: Task) -> None:
    """Have the task's card and the dashboard show a change."""
    tx.notify(BOARD)
    if task.card_id:
        await outbox.refresh(tx, task.card_id)


async def take(tx: Tx, task_id: int, teammate: str, node: str) -> Task:
    (task,) = await select(tx, TAKE, id=task_id, owner=teammate, node=node, until=tx.now() + LEASE_SECONDS)
    await roster.set_working(tx, teammate)
    await touch(tx, task)
    return task


async def let_go(tx: Tx, task: Task, state: State = "pending", *, delay: float = 0, afresh: bool = False) -> Task:
    """End any claim on the task, and leave it pending or waiting.

    Its transcript was written with one teammate's prompt and tools, so it is kept for that teammate while there is
    one, unless it starts `afresh`. A message stays with the teammate that it was for.
    """
    if task.lease_until is not None:
        await roster.set_free(tx, task.owner)
    owner = "" if afresh and task.kind != "message" else task.owner
    route = task.route
    if owner and task.kind in MODEL_KINDS:
        began_it = await roster.get(tx, roster.original_of(owner))
        if began_it and began_it.source != "generalist" and not began_it.stopped:
            route = roster.pin_to(began_it.name)
    queue = queue_key(task.kind, route, task.space, task.priority, task.requester)
    due_at = tx.now() + delay if delay else None
    (task,) = await select(tx, LET_GO, id=task.id, state=state, owner=owner, queue=queue, due_at=due_at)
    await offer(tx, task)
    await touch(tx, task)
    return task


async def take_back(tx: Tx, nodes: Collection[str]) -> None:
    """Release what these nodes hold, using no attempts."""
    for task in await all_claimed(tx):
        if task.node in nodes:
            await let_go(tx, task)
    tx.notify(CLAIMS)


async def pause_all(tx: Tx) -> list[Task]:
    """Release every claim, except on tasks that are changing something outside. Returns those."""
    claimed = await all_claimed(tx)
    for task in claimed:
        if not task.acting:
            await let_go(tx, task)
    tx.notify(CLAIMS)
    return [task for task in claimed if task.acting]


async def set_acting(tx: Tx, task: Task, acting: bool) -> None:
    await tx.run("UPDATE tasks SET acting = :acting WHERE id = :id", id=task.id, acting=int(acting))


async def hand_on(tx: Tx, teammate: str) -> None:
    """Offer to others the tasks that were kept for a teammate who has stopped or left."""
    for task in await select(tx, f"SELECT * FROM tasks WHERE {KEPT_FOR}", owner=teammate):
        await let_go(tx, task)


async def wake(tx: Tx, task_id: int) -> None:
    """Make claimable a task whose time, or whose next attempt, has come."""
    sql = "UPDATE tasks SET state = 'pending', due_at = NULL WHERE id = :id AND due_at IS NOT NULL RETURNING *"
    for task in await select(tx, sql, id=task_id):
        await offer(tx, task)
        await touch(tx, task)


async def instruct(tx: Tx, task: Task, people: Iterable[str], hops: int = 0) -> None:
    """Record who has instructed the task. It holds the lowest of their rights from now on.

    An agent's message comes with `hops`. A person's comes with none, and starts the count again.
    """
    actors = list(dict.fromkeys([*task.actors, *people]))
    hops = max(hops, task.spec.hops) if hops else 0
    if not task.damage and (actors != task.actors or hops != task.spec.hops):
        task.actors, task.spec = actors, replace(task.spec, hops=hops)
        sql = "UPDATE tasks SET actors = :actors, spec = :spec WHERE id = :id"
        await tx.run(sql, id=task.id, actors=dump(actors), spec=dump(task.spec))


async def show_step(tx: Tx, task: Task, step: str) -> None:
    await tx.run("UPDATE tasks SET step = :step WHERE id = :id", id=task.id, step=step)
    await touch(tx, task)


async def next_transcript(tx: Tx, task: Task) -> None:
    await tx.run("UPDATE tasks SET generation = generation + 1 WHERE id = :id", id=task.id)


def route_of(task: Task) -> str:
    """Its route now, which differs from the one it was posted with while it is kept for a teammate."""
    try:
        return str(load(task.queue)[0])
    except (ValueError, LookupError, TypeError):
        return task.route
