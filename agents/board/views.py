"""Reading the board, as far as the reader may see it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from agents.board import search
from agents.board.kinds import LISTED, SPECS
from agents.board.permissions import ELSEWHERE, Principal
from agents.board.task import STATES, UNFINISHED, Task, all_claimed, fetch, glance_at, select
from agents.knowledge import words
from router.failures import Refused
from router.store import Reader, Row, Tx, is_id

LATEST_TITLES, LATEST_READ, FIRST_MATCHES = 2000, 50, 200
"""Of each state, how many of a person's latest tasks have their titles read, and how many their whole text."""
IN_TITLE = "lower(title) LIKE (SELECT lower(:words)) ESCAPE '!'"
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
            found.append(self._has_words(params))
        return " AND ".join(found), params

    @property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(term for word in words.of_query(self.words) for term in word))[: words.MAX_WORDS]

    @property
    def pattern(self) -> str:
        return "%" + self.words.replace("!", "!!").replace("%", "!%").replace("_", "!_") + "%"

    def _has_words(self, params: dict[str, Any]) -> str:
        """This reads each task's entry, so it suits only a bounded set of tasks. The last word may be unfinished."""
        params["words"] = self.pattern
        if not (terms := self.terms):
            return IN_TITLE
        patterns = [f"% {term} %" for term in terms[:-1]] + [f"% {terms[-1]}%"]
        params |= {f"term{n}": pattern for n, pattern in enumerate(patterns)}
        # Until an entry is indexed, its text stands in for its terms.
        has_all = " AND ".join(
            f"coalesce(terms LIKE :term{n}, lower(entry.text) LIKE replace(:term{n}, ' ', ''))"
            for n in range(len(terms))
        )
        return f"""({IN_TITLE} OR coalesce((
            SELECT {has_all} FROM search_entries entry WHERE entry.kind = 'task' AND source = tasks.id
        ), FALSE))"""


async def visible(db: Reader, principal: Principal, task_id: int) -> Task:
    task = await glance_at(db, task_id) if is_id(task_id) else None  # A number must not lock a space that is closed.
    if task is None or not principal.sees(task.space, task.requester):
        hint = "" if principal.origin.private else " If it is yours from another chat, ask me in a DM."
        raise Refused(f"There is no task #{task_id} here.{hint}")
    return await fetch(db, task_id) if isinstance(db, Tx) and not db.locks_everything else task


async def listing(db: Reader, principal: Principal, wanted: Filter, limit: int, offset: int = 0) -> list[Task]:
    """Unfinished tasks first, then the newest first. Each branch of the query walks one index from its end."""
    if wanted.words:
        return await _with_words(db, principal, wanted, limit, offset)
    conditions, params = wanted.conditions()
    # The branches may overlap. Keeping them apart would mean scanning every task in the principal's own space.
    scopes = [scope.removesuffix(ELSEWHERE) for scope in principal.scopes]
    if wanted.requester == principal.origin.person and principal.origin.private:
        scopes = scopes[-1:]  # The last scope covers all of the principal's own tasks.
    elif wanted.tag and principal.sees_all and not wanted.space:
        scopes = ["route <> ''"]  # With no narrower condition, this lets the query use the index of tags.
    branches = [
        f"SELECT id, {int(state not in UNFINISHED)} AS done FROM {_latest(state, f'{scope} AND {conditions}', 'id')}"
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


def _latest(state: str, condition: str, columns: str) -> str:
    """SQL for the newest `:reach` tasks in that state that meet the condition."""
    # With `=`, PostgreSQL would walk the primary key, stepping over the newer tasks of every other state.
    return f"""(
        SELECT {columns} FROM tasks WHERE state BETWEEN '{state}' AND '{state}' AND {condition}
        ORDER BY state DESC, id DESC LIMIT :reach
    ) AS tasks"""


async def _with_words(db: Reader, principal: Principal, wanted: Filter, limit: int, offset: int) -> list[Task]:
    """The index finds whole words in any task. The latest are also read, for part of a word and what is not indexed.

    Only the principal's own latest count, so that work in other spaces cannot change what is found.
    """

    async def among_latest(reach: int, columns: str, condition: str, params: dict[str, Any]) -> list[int]:
        branches = [
            f"SELECT id FROM {_latest(state, scope.removesuffix(ELSEWHERE) + f' AND {LISTED}', columns)} "
            f"WHERE {condition}"
            for state in STATES
            if state in wanted.states
            for scope in principal.scopes
        ]
        return await db.column(" UNION ALL ".join(branches), reach=reach, **params, **principal.params)

    latest = await among_latest(LATEST_TITLES, "id, title", IN_TITLE, {"words": wanted.pattern})
    latest += await among_latest(LATEST_READ, "id, kind, title", *Filter(words=wanted.words).conditions())
    conditions, params = replace(wanted, words="").conditions()
    params |= principal.params | {"states": list(wanted.states)}
    # The comparison keeps the planner off the indexes of these columns.
    sql = f"""
        SELECT * FROM tasks WHERE id IN (
            SELECT id FROM tasks
            WHERE id IN :ids AND (state IN :states AND {principal.condition} AND {conditions}) = (1 = 1)
            ORDER BY ended_at IS NOT NULL, id DESC LIMIT :limit OFFSET :offset
        ) ORDER BY ended_at IS NOT NULL, id DESC
    """
    most = FIRST_MATCHES
    while True:
        ids, more = await search.tasks_with(db, principal, wanted.terms, most)
        page = await select(db, sql, ids=[*{*ids, *latest}], limit=limit, offset=offset, **params)
        if len(page) == limit or not more:
            return page
        most *= 10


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
