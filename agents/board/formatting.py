"""Tasks and the team as lines of plain text, and tasks as JSON."""

from agents.board import views
from agents.board.permissions import Principal
from agents.board.task import PRIORITIES, Task
from agents.team import roster
from router.inbox import timestamp
from router.store import Json, Reader
from router.text import plural


async def team_lines(db: Reader, principal: Principal) -> list[str]:
    """Who is doing what, as plain text. Generalists with no task are only counted."""
    team = await roster.serving(db, None if principal.sees_all else principal.origin.space)
    working = await views.being_worked_on(db)
    lines = []
    for mate in team:
        task = working.get(mate.name)
        if mate.source != "generalist" or task or mate.stopped:
            skills = ", ".join((mate.settings.role, *mate.settings.tags))
            on = f" on #{task.id} {task.title}" if task and principal.sees(task.space, task.requester) else ""
            lines.append(f"{mate.name} ({skills}): {mate.status}{on}")
    if resting := len(team) - len(lines):
        lines.append(f"{plural(resting, 'generalist')} free")
    return lines


def line(task: Task) -> str:
    """One task in a list, as plain text."""
    notes = [task.shown_owner] if task.state in ("in_progress", "completed") else [task.status, task.shown_owner]
    if (pinned_to := roster.pinned_to(task.route)) and not task.shown_owner:
        notes.append(f"to:{pinned_to}")
    said = ", ".join(note for note in notes if note and note != "pending")
    return f"{task.mark} #{task.id} {task.title}" + (f" ({said})" if said else "")


def exported(task: Task) -> Json:
    pinned_to = roster.pinned_to(task.route)
    return {
        "id": task.id,
        "title": task.title,
        "text": task.text,
        "kind": task.kind,
        "state": task.state,
        "blocked": task.blocked,
        "priority": PRIORITIES[task.priority],
        "tag": None if pinned_to else task.route or None,
        "to": pinned_to or None,
        "owner": task.shown_owner or None,
        "requester": task.requester,
        "channel": task.platform,
        "space": task.space,
        "plan": task.parent_id,
        "attempts": task.attempts,
        "cost_usd": round(task.cost, 6),
        "result": task.result if task.finished else None,
        "created_at": task.created_at and timestamp(task.created_at),
        "started_at": task.started_at and timestamp(task.started_at),
        "ended_at": task.ended_at and timestamp(task.ended_at),
        "due_at": task.due_at and timestamp(task.due_at),
    }
