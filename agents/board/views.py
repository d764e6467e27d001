"""Reading the board, as far as the reader may see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents import roster
from agents.board.task import MODEL_KINDS, PRIORITIES, STATES, UNFINISHED, Task, all_claimed, get, select
from agents.wording import plural
from router.access import Role
from router.codec import Json
from router.errors import Refused
from router.inbox import timestamp
from router.origin import Origin
from router.store.database import Reader
from router.store.driver import Row
from router.store.ids import is_id

ELSEWHERE = " AND space <> :my_space"
# `|| ''` keeps SQLite on the unread messages, and off the index of all that the space has ever had.
BUSY = """
    SELECT 1 FROM tasks
    WHERE state IN ('pending', 'in_progress') AND platform = :platform AND blockers = 0
        AND (kind IN :kinds OR lease_until IS NOT NULL)
    UNION ALL
    SELECT 1 FROM inbox WHERE state = 'unread' AND mailbox IN :mailboxes AND kind <> 'note' AND space || '' = :space
    LIMIT 1
"""


@dataclass(frozen=True, slots=True)
class Viewer:
    """A task is visible in its space and, in private, to its requester and to admins."""

    origin: Origin
    role: Role

    @property
    def sees_all(self) -> bool:
        return self.origin.private and self.role is Role.admin

    def sees(self, space: str, requester: str) -> bool:
        own = self.origin.private and requester == self.origin.person
        return self.role > Role.stranger and (space == self.origin.space or own or self.sees_all)

    @property
    def scopes(self) -> list[str]:
        """The same rule, as SQL conditions that each have an index. They take `:my_space` and `:me`."""
        if self.role is Role.stranger:
            return ["1 = 0"]
        if self.sees_all:
            return ["1 = 1"]
        if self.origin.private:
            return ["space = :my_space", f"requester = :me{ELSEWHERE}"]
        return ["space = :my_space"]

    @property
    def condition(self) -> str:
        return f"({' OR '.join(self.scopes)})"

    @property
    def params(self) -> dict[str, str]:
        return {"my_space": self.origin.space, "me": self.origin.person}


@dataclass(frozen=True, slots=True)
class Filter:
    states: Sequence[str] = STATES
    blocked: bool = False
    requester: str = ""
    space: str = ""
    platform: str = ""
    owner: str = ""
    tag: str = ""
    words: str = ""

    def conditions(self) -> tuple[str, dict[str, Any]]:
        equal = {"requester": self.requester, "space": self.space, "platform": self.platform, "owner": self.owner}
        params = {column: value for column, value in (equal | {"route": self.tag}).items() if value}
        found = ["kind <> 'message'", *(f"{column} = :{column}" for column in params)]
        if self.blocked:
            found.append("blockers > 0")
        if self.words:
            found.append("lower(title) LIKE (SELECT lower(:words)) ESCAPE '!'")
            params["words"] = "%" + self.words.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
        return " AND ".join(found), params


async def visible(db: Reader, viewer: Viewer, task_id: int) -> Task:
    task = await get(db, task_id) if is_id(task_id) else None
    if task is None or not viewer.sees(task.space, task.requester):
        hint = "" if viewer.origin.private else " If it is yours from another chat, ask me in a DM."
        raise Refused(f"There is no task #{task_id} here.{hint}")
    return task


async def listing(db: Reader, viewer: Viewer, wanted: Filter, limit: int, offset: int = 0) -> list[Task]:
    """Unfinished tasks first, then the newest first. Each branch of the query walks one index from its end."""
    conditions, params = wanted.conditions()
    # The branches may overlap. Keeping them apart would mean stepping over every task in the viewer's own space.
    scopes = [scope.removesuffix(ELSEWHERE) for scope in viewer.scopes]
    if wanted.requester == viewer.origin.person and viewer.origin.private:
        scopes = scopes[-1:]  # It has all of their own.
    elif wanted.tag and viewer.sees_all and not wanted.space:
        scopes = ["route <> ''"]  # With nothing narrower to walk, this opens the index of tags.
    branches = [
        f"SELECT * FROM (SELECT id, {int(state not in UNFINISHED)} AS done FROM tasks "
        # With `=`, PostgreSQL would walk the primary key, stepping over the newer tasks of every other state.
        f"WHERE state BETWEEN '{state}' AND '{state}' AND {scope} AND {conditions} "
        "ORDER BY state DESC, id DESC LIMIT :reach) AS branch"
        for state in STATES
        if state in wanted.states
        for scope in scopes
    ]
    sql = f"""
        SELECT tasks.* FROM (
            SELECT * FROM ({" UNION ".join(branches)}) AS found ORDER BY done, id DESC LIMIT :limit OFFSET :offset
        ) AS page JOIN tasks ON tasks.id = page.id ORDER BY done, page.id DESC
    """
    return await select(db, sql, reach=limit + offset, limit=limit, offset=offset, **params, **viewer.params)


async def attempts(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT teammate, reason, at FROM attempts WHERE task_id = :id ORDER BY id", id=task_id)


async def being_worked_on(db: Reader) -> dict[str, Task]:
    return {task.owner: task for task in await all_claimed(db)}


async def team_lines(db: Reader, viewer: Viewer) -> list[str]:
    """Who is doing what, as plain text. Generalists with no task are only counted."""
    team = await roster.serving(db, None if viewer.sees_all else viewer.origin.space)
    working = await being_worked_on(db)
    lines = []
    for mate in team:
        task = working.get(mate.name)
        if mate.source != "generalist" or task or mate.stopped:
            skills = ", ".join((mate.settings.role, *mate.settings.tags))
            on = f" on #{task.id} {task.title}" if task and viewer.sees(task.space, task.requester) else ""
            lines.append(f"{mate.name} ({skills}): {mate.status}{on}")
    if resting := len(team) - len(lines):
        lines.append(f"{plural(resting, 'generalist')} free")
    return lines


async def is_busy(db: Reader, platform: str, *, plain: bool, with_model: bool) -> bool:
    """Whether work from this platform is under way or about to be, of the kinds that can run."""
    kinds = ["command", "question", "approval"] if plain else []
    mailboxes = ["command"]
    if with_model:
        kinds += MODEL_KINDS
        mailboxes += ["lead", "teammate"]
    return bool(await db.all(BUSY, platform=platform, kinds=kinds, mailboxes=mailboxes, space=f"{platform}:local"))


def line(task: Task) -> str:
    """One task in a list, as plain text."""
    notes = [task.shown_owner] if task.state in ("in_progress", "completed") else [task.status, task.shown_owner]
    if (taker := roster.pinned_to(task.route)) and not task.shown_owner:
        notes.append(f"to:{taker}")
    said = ", ".join(note for note in notes if note and note != "pending")
    return f"{task.mark} #{task.id} {task.title}" + (f" ({said})" if said else "")


def exported(task: Task) -> Json:
    taker = roster.pinned_to(task.route)
    times = {
        "created_at": task.created_at,
        "started_at": task.started_at,
        "ended_at": task.ended_at,
        "due_at": task.due_at,
    }
    return {
        "id": task.id,
        "title": task.title,
        "text": task.text,
        "kind": task.kind,
        "state": task.state,
        "blocked": task.blocked,
        "priority": PRIORITIES[task.priority],
        "tag": None if taker else task.route or None,
        "to": taker or None,
        "owner": task.shown_owner or None,
        "requester": task.requester,
        "channel": task.platform,
        "space": task.space,
        "plan": task.parent_id,
        "attempts": task.attempts,
        "cost_usd": round(task.cost, 6),
        "result": task.result if task.finished else None,
    } | {name: at and timestamp(at) for name, at in times.items()}
