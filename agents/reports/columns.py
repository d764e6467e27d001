"""The board, column by column."""

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from agents.board import Principal
from agents.board.task import NORMAL, UNFINISHED, State, Task
from agents.board.views import Filter
from agents.reports.waits import by_number
from router.store import Reader

MAX_COUNTED = 1000
RECENT_ENDS = 5000
"""The finished columns look at this many tasks. `views.listing` searches all of them."""
RECENT_POSTS = 2000
SEARCHED_FIRST = 10_000

HORIZON = "SELECT ended_at FROM tasks WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT 1 OFFSET :skipped"
# `|| ''` keeps both planners on the index of end times, which is the one that bounds the work.
ENDED = """
    SELECT id FROM tasks WHERE ended_at > :horizon AND state || '' IN :states AND {conditions}
    ORDER BY ended_at DESC LIMIT :most
"""
# The second half finds urgent tasks however many older ones there are. Its condition is that of its index.
OPEN = f"""
    SELECT * FROM (
        SELECT priority, id FROM tasks WHERE state = '{{state}}' AND {{conditions}} ORDER BY id LIMIT :most
    ) AS oldest UNION SELECT * FROM (
        SELECT priority, id FROM tasks WHERE state = '{{state}}' AND priority < {NORMAL} AND ended_at IS NULL
            AND ({{conditions}}) = (1 = 1) ORDER BY priority, id LIMIT :most
    ) AS pressing
"""
IN_USE = """
    SELECT DISTINCT space, platform, owner, route FROM (
        SELECT space, platform, owner, route, requester FROM tasks ORDER BY id DESC LIMIT :recent
    ) AS recent WHERE {visible}
"""
REQUESTS = "SELECT task_id, replace(kind, 'shared_', '') AS kind FROM requests WHERE task_id IN :ids AND state = 'open'"


@dataclass(frozen=True, slots=True)
class Column:
    tasks: list[Task]
    count: int
    """At most `MAX_COUNTED`."""
    partial: bool
    """There may be more than were counted."""


async def column(db: Reader, principal: Principal, wanted: Filter, states: Sequence[State], shown: int) -> Column:
    """Unfinished tasks by priority and then oldest first, and finished ones by when they ended, latest first."""
    conditions, params = wanted.conditions()
    params |= principal.params | {"most": MAX_COUNTED}
    horizon = None
    if states[0] in UNFINISHED:
        branches = [
            OPEN.format(state=state, conditions=f"{scope} AND {conditions}")
            for state in states
            for scope in principal.scopes
        ]
        rows = await db.all(" UNION ".join(branches), **params)
        ids = [number for _, number in sorted(map(tuple, rows))[:MAX_COUNTED]]
    else:
        horizon = await db.value(HORIZON, skipped=RECENT_ENDS)
        # Wrapping the condition in a comparison keeps the planner off its columns' indexes too.
        sql = ENDED.format(conditions=f"({principal.condition} AND {conditions}) = (1 = 1)")
        ids = await db.column(sql, horizon=horizon or 0.0, states=list(states), **params)
    found = await by_number(db, ids[:shown])
    tasks = [found[number] for number in ids[:shown] if number in found]
    return Column(tasks, len(ids), len(ids) == MAX_COUNTED or horizon is not None)


@dataclass(frozen=True, slots=True)
class Recent(Filter):
    after: int = 0

    def conditions(self) -> tuple[str, dict[str, Any]]:
        conditions, params = Filter.conditions(self)
        return f"{conditions} AND id > :after", params | {"after": self.after}


async def bounded(db: Reader, wanted: Filter) -> Filter:
    """Limit a filter that no index serves to the latest tasks, if there are many."""
    if not wanted.words and (wanted.platform or wanted.owner):
        after = await db.value("SELECT id FROM tasks ORDER BY id DESC LIMIT 1 OFFSET :skipped", skipped=SEARCHED_FIRST)
        return Recent(**asdict(wanted), after=after) if after else wanted
    return wanted


async def in_use(db: Reader, principal: Principal) -> dict[str, set[str]]:
    """The values of each filter among the latest tasks."""
    rows = await db.all(IN_USE.format(visible=principal.condition), recent=RECENT_POSTS, **principal.params)
    return {
        "space": {row["space"] for row in rows},
        "platform": {row["platform"] for row in rows},
        "teammate": {row["owner"] for row in rows},
        "tag": {row["route"] for row in rows if not row["route"].startswith("@")},
    }


async def waits(db: Reader, task_ids: Collection[int]) -> dict[int, str]:
    """The kind of request that each of these tasks waits on."""
    return {row["task_id"]: row["kind"] for row in await db.all(REQUESTS, ids=task_ids)}
