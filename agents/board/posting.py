"""Putting a task, or a whole graph of them, on the board."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from graphlib import CycleError, TopologicalSorter

from agents.board import asking, handover, notices, reopening, search, task_files, transitions
from agents.board.kinds import AgentSpec, Spec
from agents.board.task import NORMAL, Task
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
    task = await _insert(tx, poster, draft, len(steps) + sum(not needed.finished for needed in draft.after))
    for needed in draft.after:
        await _depend(tx, task.id, needed.id)
        await tx.run("UPDATE tasks SET blocks = blocks + 1 WHERE id = :id", id=needed.id)
    numbers: dict[str, int] = {}
    blocks = Counter(label for step in steps for label in set(step.needs))
    for step in steps:
        child = await _insert(tx, poster, step, len(set(step.needs)), blocks[step.spec.label], task.id)
        numbers[step.spec.label] = child.id
        for label in set(step.needs):
            await _depend(tx, child.id, numbers[label])
    if task.spec.is_listed:
        await audit.record(tx, poster.origin.person, "asked", task.space, task.title, task.id)
    await _open_thread(tx, task, poster.respond, root)
    if task.spec.gate:
        await asking.gate(tx, access, task)
    return task


async def _insert(
    tx: Tx, poster: Poster, draft: TaskDraft, blockers: int, blocks: int = 0, parent: int | None = None
) -> Task:
    origin, text = poster.origin, redact(draft.text)
    if len(text) > MAX_TEXT:
        raise Refused(f"A task's text can be {MAX_TEXT:,} characters long. Attach the rest as a file.")
    plan = draft.spec.has_steps
    unstarted = "scheduled" if draft.due_at else "pending"
    row = await tx.insert(
        "tasks",
        "*",
        created_at=tx.now(),
        kind=draft.spec.kind,
        state="in_progress" if plan else unstarted,
        title=one_line(redact(draft.title) or text),
        space=origin.space,
        requester=origin.person,
        platform=origin.address.platform,
        priority=draft.priority,
        route=draft.route,
        queue=handover.queue_key(draft.spec, draft.route, origin.space, draft.priority, origin.person),
        blockers=blockers,
        blocks=blocks,
        due_at=draft.due_at,
        parent_id=parent,
        schedule_id=poster.schedule_id,
        root_id=poster.root_id or parent,
        exclusive=draft.exclusive,
        started_at=tx.now() if plan else None,
        actors=dump(poster.actors),
        origin=dump(origin),
        spec=dump(draft.spec),
        text=text,
    )
    task = Task.of(row)
    await task_files.attach(tx, task.id, draft.files, "input")
    await search.add(tx, task)
    await handover.offer(tx, task)
    tx.notify(transitions.BOARD)
    return task


async def _depend(tx: Tx, task_id: int, needs_id: int) -> None:
    await tx.insert("dependencies", task_id=task_id, needs_id=needs_id)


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
