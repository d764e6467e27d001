"""Putting a task, or a whole graph of them, on the board."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from agents.board import asking, handover, notices, reopening, search, task_files, transitions
from agents.board.kinds import AgentSpec, Spec
from agents.board.task import NORMAL, Task
from agents.knowledge import index
from router.access import Access, audit
from router.failures import Refused
from router.inbox import links
from router.messages import Origin
from router.store import Tx, dump
from router.text import one_line, redact

MAX_TEXT = 100_000
MAX_PLAN_TASKS, MAX_PLAN_DEPTH, MAX_DEPENDENCIES = 1000, 100, 10_000
MAX_DELEGATION_DEPTH, MAX_DELEGATED = 3, 20


@dataclass(frozen=True, slots=True)
class TaskDraft:
    text: str
    spec: Spec = field(default_factory=AgentSpec)
    title: str = ""
    priority: int = NORMAL
    route: str = ""
    due_at: float | None = None
    exclusive: str | None = None
    after: Sequence[Task] = ()
    files: Sequence[int] = ()
    steps: Sequence["TaskDraft"] = ()
    """A plan's tasks, each with its own `spec.label`."""
    needs: Sequence[str] = ()
    """For a step, the labels of the steps that it waits for."""


@dataclass(frozen=True, slots=True)
class Poster:
    """On whose behalf work is posted."""

    origin: Origin
    actors: Sequence[str]
    conversation: str = ""
    schedule_id: int | None = None
    respond: str = ""
    root_id: int | None = None
    """The first task of the same request, whose budget the new one shares."""


def at_priority(draft: TaskDraft, priority: int) -> TaskDraft:
    return replace(draft, priority=priority, steps=[replace(step, priority=priority) for step in draft.steps])


async def delegated(tx: Tx, by: Task, draft: TaskDraft, hops: int = 0) -> TaskDraft:
    """Work that a teammate posts, counted against the caps that keep tasks from multiplying."""
    depth, source = by.spec.depth + 1, by.payer_id
    if depth > MAX_DELEGATION_DEPTH:
        raise Refused(f"Tasks can post tasks {MAX_DELEGATION_DEPTH} levels deep. Do this yourself, or report it.")
    if await audit.count(tx, source, "delegated") >= MAX_DELEGATED:
        raise Refused(f"A task can post {MAX_DELEGATED} others.")
    await audit.record(tx, by.owner, "delegated", by.space, one_line(draft.text), source)
    steps = [replace(step, spec=replace(step.spec, depth=depth, hops=hops)) for step in draft.steps]
    return replace(draft, spec=replace(draft.spec, depth=depth, hops=hops), steps=steps)


async def post(tx: Tx, access: Access, poster: Poster, draft: TaskDraft, root: int | None = None) -> Task:
    """The task, its steps and its card commit together, or not at all. It joins the thread of the card `root`."""
    steps = _in_order(draft.steps) if draft.spec.has_steps else []
    await reopening.check_exclusive(tx, draft.exclusive)
    for needed in draft.after:
        if needed.unsuccessful:
            raise Refused(f"#{needed.id} is {needed.status}, so nothing can follow it. `/retry {needed.id}` first.")
    spec = replace(draft.spec, conversation=poster.conversation, follows=bool(draft.after), starts_at=draft.due_at)
    draft = replace(draft, spec=spec)
    blockers = len(steps) + sum(not needed.finished for needed in draft.after)
    task = Task.of(await tx.insert_returning("tasks", "*", **_columns(tx, poster, draft, blockers)))
    posted = [task, *await _insert_steps(tx, poster, steps, task.id)]
    if draft.after:
        await tx.insert_many("dependencies", [{"task_id": task.id, "needs_id": needed.id} for needed in draft.after])
        await tx.run("UPDATE tasks SET blocks = blocks + 1 WHERE id IN :ids", ids=[needed.id for needed in draft.after])
    given = {new.id: drafted.files for new, drafted in zip(posted, [draft, *steps], strict=True)}
    await task_files.attach_to_many(tx, given, "input")
    await search.add(tx, task)
    await handover.offer(tx, *posted)
    tx.notify(transitions.BOARD)
    if task.spec.is_listed:
        await audit.record(tx, poster.origin.person, "asked", task.space, task.title, task.id)
    await _open_thread(tx, task, poster.respond, root)
    if task.spec.gate:
        await asking.gate(tx, access, task)
    return task


async def _insert_steps(tx: Tx, poster: Poster, steps: Sequence[TaskDraft], plan: int) -> list[Task]:
    blocks = Counter(label for step in steps for label in set(step.needs))
    rows = [_columns(tx, poster, step, len(set(step.needs)), blocks[step.spec.label], plan) for step in steps]
    tasks = sorted(map(Task.of, await tx.insert_many("tasks", rows, "RETURNING *")), key=lambda task: task.id)
    numbers = {task.spec.label: task.id for task in tasks}
    edges = [
        {"task_id": numbers[step.spec.label], "needs_id": numbers[label]} for step in steps for label in set(step.needs)
    ]
    await tx.insert_many("dependencies", edges)
    await index.add_steps(tx, poster.origin, poster.schedule_id, [(step.id, step.title, step.text) for step in tasks])
    return tasks


def _columns(
    tx: Tx, poster: Poster, draft: TaskDraft, blockers: int, blocks: int = 0, parent: int | None = None
) -> dict[str, object]:
    origin, text = poster.origin, redact(draft.text)
    if len(text) > MAX_TEXT:
        raise Refused(f"A task's text can be {MAX_TEXT:,} characters long. Attach the rest as a file.")
    plan = draft.spec.has_steps
    unstarted = "scheduled" if draft.due_at else "pending"
    return {
        "created_at": tx.now(),
        "kind": draft.spec.kind,
        "state": "in_progress" if plan else unstarted,
        "title": one_line(redact(draft.title) or text),
        "space": origin.space,
        "requester": origin.person,
        "platform": origin.address.platform,
        "priority": draft.priority,
        "route": draft.route,
        "queue": handover.queue_key(draft.spec, draft.route, origin.space, draft.priority, origin.person),
        "blockers": blockers,
        "blocks": blocks,
        "due_at": draft.due_at,
        "parent_id": parent,
        "schedule_id": poster.schedule_id,
        "root_id": poster.root_id or parent,
        "exclusive": draft.exclusive,
        "started_at": tx.now() if plan else None,
        "actors": dump(poster.actors),
        "origin": dump(origin),
        "spec": dump(draft.spec),
        "text": text,
    }


async def _open_thread(tx: Tx, task: Task, respond: str, root: int | None) -> None:
    origin = task.origin
    if task.spec.is_listed and not task.spec.is_look_up:
        for key in {origin.message_id, origin.address.thread} - {""}:
            await links.link(tx, origin.address.place, key, task.id)
    if task.spec.is_listed and task.spec.report == "full":
        await notices.post_card(tx, task, respond, root)
    elif root:
        await notices.join_thread(tx, task, root)


def _in_order(steps: Sequence[TaskDraft]) -> list[TaskDraft]:
    """The steps, each after all that it needs."""
    if not 0 < len(steps) <= MAX_PLAN_TASKS:
        raise Refused(f"A plan has from 1 to {MAX_PLAN_TASKS} tasks.")
    if sum(len(step.needs) for step in steps) > MAX_DEPENDENCIES:
        raise Refused(f"A plan has at most {MAX_DEPENDENCIES:,} dependencies.")
    by_label = {step.spec.label: step for step in steps}
    for label, count in Counter(step.spec.label for step in steps).items():
        if count > 1:
            raise Refused(f"Two tasks have the key {label}.")
        if unknown := [other for other in by_label[label].needs if other not in by_label]:
            raise Refused(f"{label} depends on {unknown[0]}, which is not in the plan.")
    depths = _depths({label: step.needs for label, step in by_label.items()})
    if max(depths.values()) > MAX_PLAN_DEPTH:
        raise Refused(f"A chain of dependencies can be {MAX_PLAN_DEPTH} tasks long.")
    return sorted(steps, key=lambda step: depths[step.spec.label])


def _depths(needs: Mapping[str, Sequence[str]]) -> dict[str, int]:
    depths: dict[str, int] = {}
    try:
        for label in TopologicalSorter(needs).static_order():
            depths[label] = 1 + max((depths[other] for other in needs[label]), default=0)
    except CycleError as error:
        raise Refused(f"These tasks depend on each other: {' → '.join(error.args[1])}.") from None
    return depths
