"""A task's card, described once for every platform."""

from agents.board import handover
from agents.board.task import NORMAL, PRIORITIES, Task, fetch, select
from agents.repos import followed, records
from agents.team import pauses, roster
from router.messages.types import Button, Card, Tone, stamp_of
from router.store import Reader
from router.text import dollars, duration, one_line

CHECKLIST_LINES = 20
MAX_FIELDS, MAX_PULL_REQUESTS = 8, 3
LEAST_USEFUL = ("Priority", "Elapsed", "For", "Owner", "Step", "Update")
# What needs attention comes first when a plan is too long to list.
CHECKLIST = """
    SELECT * FROM tasks WHERE parent_id = :id
    ORDER BY CASE state WHEN 'waiting' THEN 0 WHEN 'failed' THEN 1 WHEN 'in_progress' THEN 2 WHEN 'pending' THEN 3
        ELSE 4 END, id
    LIMIT :limit
"""
TOTALS = """
    SELECT count(*) AS size, count(CASE WHEN state = 'completed' OR skip = 'unneeded' THEN 1 END) AS done,
        sum(CASE WHEN ended_at IS NULL THEN settled_cost ELSE cost END) AS cost
    FROM tasks WHERE parent_id = :id
"""


async def describe(db: Reader, task_id: int) -> tuple[Card, tuple[Button, ...]]:
    return await card_of(db, await fetch(db, task_id))


async def card_of(db: Reader, task: Task) -> tuple[Card, tuple[Button, ...]]:
    now, cost, checklist = db.now(), task.cost if task.finished else task.settled_cost, []
    fields = {"State": task.status, "For": task.origin.name * (not task.origin.private), "Owner": task.shown_owner}
    fields |= {"Update": "" if task.finished else task.progress, "Step": task.step}
    if task.spec.has_steps:
        (totals,) = await db.all(TOTALS, id=task.id)
        cost, fields["Done"] = totals["cost"] or 0, f"{totals['done']} of {totals['size']}"
        shown = sorted(await select(db, CHECKLIST, id=task.id, limit=CHECKLIST_LINES), key=lambda child: child.id)
        checklist = [_checklist_line(child) for child in shown]
        if totals["size"] > len(shown):
            checklist.append(f"… and {totals['size'] - len(shown)} more")
    if task.priority != NORMAL:
        fields["Priority"] = PRIORITIES[task.priority]
    if task.due_at:
        if task.state == "scheduled" and task.spec.starts:
            fields["Starts"] = task.spec.starts
        else:
            fields["Goes on"] = f"in {duration(task.due_at - now)}"
    if task.started_at:
        fields["Elapsed"] = duration((task.ended_at or now) - task.started_at)
    if cost:
        fields["Cost"] = dollars(cost)
    if task.state == "pending" or (task.spec.has_steps and not task.finished):
        fields["Note"] = await _why_not_started(db, task)
    pulls = await followed.of_task(db, task.id) if task.spec.has_checkouts else []
    for pull in pulls[-MAX_PULL_REQUESTS:]:
        fields[f"Pull request {pull.repo} {pull.number}"] = f"{pull.url} ({pull.status})"
    if task.spec.has_checkouts and (refused := await records.refused_branches(db, task.id)):
        fields["Not pushed"] = f"The remote refused the push to {', '.join(refused)}."
    tone = _tone(task, unresolved="Not pushed" in fields or any(pull.needs_work for pull in pulls))
    return Card(f"#{task.id} {task.title}", tone, _fitted(fields), tuple(checklist)), buttons_of(task)


def _fitted(fields: dict[str, str]) -> tuple[tuple[str, str], ...]:
    fields = {label: value for label, value in fields.items() if value}
    for label in LEAST_USEFUL:
        if len(fields) > MAX_FIELDS:
            fields.pop(label, None)
    return tuple((label, one_line(value, 200)) for label, value in fields.items())


async def _why_not_started(db: Reader, task: Task) -> str:
    if pause := await pauses.current(db, needs_model=task.spec.waits_for_model):
        return pause.text
    teammate = roster.pinned_to(handover.route_of(task))
    return f"Kept for {teammate}." if teammate else ""


def _checklist_line(step: Task) -> str:
    owner = f" ({step.shown_owner})" if step.shown_owner else ""
    owner += f": {step.progress}" if step.progress and not step.finished else ""
    return f"{step.mark} #{step.id} {one_line(step.title, 60)}{owner}"[:100]


def _tone(task: Task, unresolved: bool) -> Tone:
    if task.state == "completed" and unresolved:
        return "waiting"
    tones: dict[str, Tone] = {"in_progress": "working", "waiting": "waiting", "completed": "good"}
    return tones.get(task.state, "bad" if task.finished else "queued")


def buttons_of(task: Task) -> tuple[Button, ...]:
    stamp = stamp_of(task.created_at)
    if not task.finished:
        return (Button("Cancel", f"/cancel {task.id}", stamp),)
    return () if task.state == "completed" else (Button("Retry", f"/retry {task.id}", stamp),)
