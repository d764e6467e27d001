"""Reading the board, as far as the reader may see it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from agents.board.kinds import LISTED, SPECS
from agents.board.permissions import ELSEWHERE, Principal
from agents.board.task import STATES, UNFINISHED, Task, all_claimed, get, select
from router.failures import Refused
from router.store import Reader, Row, is_id

# `|| ''` makes SQLite use the index of unread messages, not the index of all the space's messages.
BUSY = """
    SELECT 1 FROM tasks
    WHERE state IN ('pending', 'in_progress') AND platform = :platform AND blockers = 0
        AND (kind IN :kinds OR lease_until IS NOT NULL)
    UNION ALL
    SELECT 1 FROM inbox WHERE state = 'unread' AND mailbox IN :mailboxes AND kind <> 'note' AND space || '' = :space
    LIMIT 1
"""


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
        found = [LISTED, *(f"{column} = :{column}" for column in params)]
        if self.blocked:
            found.append("blockers > 0")
        if self.words:
            found.append("lower(title) LIKE (SELECT lower(:words)) ESCAPE '!'")
            params["words"] = "%" + self.words.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"
        return " AND ".join(found), params


async def visible(db: Reader, principal: Principal, task_id: int) -> Task:
    task = await get(db, task_id) if is_id(task_id) else None
    if task is None or not principal.sees(task.space, task.requester):
        hint = "" if principal.origin.private else " If it is yours from another chat, ask me in a DM."
        raise Refused(f"There is no task #{task_id} here.{hint}")
    return task


async def listing(db: Reader, principal: Principal, wanted: Filter, limit: int, offset: int = 0) -> list[Task]:
    """Unfinished tasks first, then the newest first. Each branch of the query walks one index from its end."""
    conditions, params = wanted.conditions()
    # The branches may overlap. Keeping them apart would mean scanning every task in the principal's own space.
    scopes = [scope.removesuffix(ELSEWHERE) for scope in principal.scopes]
    if wanted.requester == principal.origin.person and principal.origin.private:
        scopes = scopes[-1:]  # The last scope covers all of the principal's own tasks.
    elif wanted.tag and principal.sees_all and not wanted.space:
        scopes = ["route <> ''"]  # With no narrower condition, this lets the query use the index of tags.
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
    return await select(db, sql, reach=limit + offset, limit=limit, offset=offset, **params, **principal.params)


async def attempts(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT teammate, reason, at FROM attempts WHERE task_id = :id ORDER BY id", id=task_id)


async def being_worked_on(db: Reader) -> dict[str, Task]:
    return {task.owner: task for task in await all_claimed(db)}


async def is_busy(db: Reader, platform: str, *, plain: bool, with_model: bool) -> bool:
    """Whether work from this platform is under way or about to be, of the kinds that can run."""
    kinds = [
        kind for kind, spec in SPECS.items() if not spec.has_steps and (with_model if spec.needs_teammate else plain)
    ]
    mailboxes = ["command", "lead", "teammate"] if with_model else ["command"]
    return bool(await db.all(BUSY, platform=platform, kinds=kinds, mailboxes=mailboxes, space=f"{platform}:local"))
