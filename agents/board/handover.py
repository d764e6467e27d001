"""How an unfinished task is offered, claimed and released."""

from collections.abc import Collection, Iterable
from dataclasses import replace

from agents.board import transitions
from agents.board.kinds import Spec
from agents.board.task import State, Task, all_claimed, fetch
from agents.board.transitions import CLAIM, RELEASE, WAKE
from agents.team import roster
from agents.team.claims import CLAIMS, LEASE_SECONDS, WORK
from router.store import Tx, dump, load

# `owner <> ''` repeats the condition of the partial index. Without it, every pending task would be walked.
KEPT_FOR = "state = 'pending' AND owner <> '' AND owner = :owner"
# The update changes nothing. It locks the row, so that no worker removes the queue as empty before the task commits.
OFFER = """
    INSERT INTO queues (key, route, pinned, space, needs_model, priority, requester, served_at)
    VALUES (:key, :route, :pinned, :space, :needs_model, :priority, :requester, :now)
    ON CONFLICT (key) DO UPDATE SET pinned = excluded.pinned
"""


def queue_key(spec: Spec, route: str, space: str, priority: int, requester: str) -> str:
    return dump([route, space, int(spec.needs_teammate), priority, requester])


async def offer(tx: Tx, *tasks: Task) -> None:
    """Put the queues of those that are claimable in the rotation, and wake the workers."""
    ready = {
        task.queue: task for task in tasks if task.state == "pending" and not task.blockers and task.due_at is None
    }
    for queue, task in ready.items():
        route, space, needs_model, priority, _ = load(queue)
        pinned = 1 if roster.pinned_to(route) else 0
        key = {"key": queue, "route": route, "space": space, "needs_model": needs_model, "priority": priority}
        await tx.run(OFFER, **key, pinned=pinned, requester=task.requester)
        tx.notify(WORK)


async def take(tx: Tx, task: Task, teammate: str, node: str) -> Task:
    until = tx.now() + LEASE_SECONDS
    task = await transitions.apply(tx, task, CLAIM, "in_progress", owner=teammate, node=node, until=until)
    await roster.set_working(tx, teammate)
    return task


async def release(tx: Tx, task: Task, state: State = "pending", *, delay: float = 0, afresh: bool = False) -> Task:
    """End any claim on the task, and leave it pending or waiting.

    Its transcript was written with one teammate's prompt and tools, so the task is kept for that teammate if it is
    still available, unless the task starts `afresh`. A message stays with the teammate that it was for.
    """
    owner = "" if afresh and task.spec.is_listed else task.owner
    route = task.route
    if owner and task.spec.needs_teammate:
        original = await roster.locked(tx, roster.original_of(owner))
        if original and original.source != "generalist" and not original.stopped:
            route = roster.pin_to(original.name)
    queue = queue_key(task.spec, route, task.space, task.priority, task.requester)
    due_at = tx.now() + delay if delay else None
    task = await transitions.apply(tx, task, RELEASE, state, owner=owner, queue=queue, due_at=due_at)
    await offer(tx, task)
    return task


async def release_all(tx: Tx, nodes: Collection[str]) -> None:
    """Release the tasks that these nodes hold, without counting an attempt."""
    for task in await all_claimed(tx):
        if task.node in nodes:
            await release(tx, task)
    tx.notify(CLAIMS)


async def pause_all(tx: Tx) -> list[Task]:
    """Release every claim, except on tasks that are changing something outside. Returns those."""
    claimed = await all_claimed(tx)
    for task in claimed:
        if not task.acting:
            await release(tx, task)
    tx.notify(CLAIMS)
    return [task for task in claimed if task.acting]


async def set_acting(tx: Tx, task: Task, acting: bool) -> None:
    await tx.run("UPDATE tasks SET acting = :acting WHERE id = :id", id=task.id, acting=int(acting))


async def reassign(tx: Tx, teammate: str) -> None:
    """Offer to others the tasks that were kept for a teammate who has stopped or left."""
    for task_id in await tx.column(f"SELECT id FROM tasks WHERE {KEPT_FOR}", owner=teammate):
        if (task := await fetch(tx, task_id)).state == "pending":
            await release(tx, task)


async def wake(tx: Tx, task: Task) -> None:
    """Make claimable a task whose time, or whose next attempt, has come."""
    if task.due_at is not None and task.due_at <= tx.now():
        await offer(tx, await transitions.apply(tx, task, WAKE, "pending"))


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


async def show_progress(tx: Tx, task: Task, step: str) -> None:
    await tx.run("UPDATE tasks SET step = :step WHERE id = :id", id=task.id, step=step)
    transitions.show_change(tx, task)


async def post_update(tx: Tx, task: Task, text: str) -> None:
    await tx.run("UPDATE tasks SET progress = :text WHERE id = :id", id=task.id, text=text)
    transitions.show_change(tx, task)


async def next_transcript(tx: Tx, task: Task) -> None:
    await tx.run("UPDATE tasks SET generation = generation + 1 WHERE id = :id", id=task.id)


def route_of(task: Task) -> str:
    """Its route now, which differs from the one it was posted with while it is kept for a teammate."""
    try:
        return str(load(task.queue)[0])
    except (ValueError, LookupError, TypeError):
        return task.route
