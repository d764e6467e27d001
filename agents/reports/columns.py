"""The board, column by column."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from agents.board import Principal, views
from agents.board.task import NORMAL, UNFINISHED, State, Task, by_number
from agents.board.views import Filter
from router.store import Reader

MAX_COUNTED = 1000
RECENT_ENDS = 5000
"""The finished columns look at this many tasks. `views.listing` searches all of them."""
RECENT_POSTS = 2000
SEARCHED_FIRST = 10_000

HORIZON = "SELECT ended_at FROM tasks WHERE ended_at IS NOT NULL ORDER BY ended_at DESC LIMIT 1 OFFSET :skipped"
BEFORE_LATEST = "SELECT id FROM tasks ORDER BY id DESC LIMIT 1 OFFSET :skipped"
# Wrapping the conditions in a comparison keeps both planners on the one index that bounds the work.
ENDED = "SELECT id, state FROM tasks WHERE ended_at > :horizon AND ({conditions}) = (1 = 1) ORDER BY ended_at DESC"
AMONG_LATEST = """
    SELECT id FROM tasks WHERE id > :after AND (state IN :states AND {conditions}) = (1 = 1)
    ORDER BY ended_at IS NOT NULL, id DESC LIMIT :limit OFFSET :offset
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


async def read(
    db: Reader, principal: Principal, wanted: Filter, columns: Iterable[Sequence[State]], shown: int
) -> list[Column]:
    """Unfinished tasks by priority and then oldest first, and finished ones by when they ended, latest first."""
    conditions, params = wanted.conditions()
    horizon = await db.value(HORIZON, skipped=RECENT_ENDS)
    sql = ENDED.format(conditions=f"{principal.condition} AND {conditions}")
    ended = await db.all(sql, horizon=horizon or 0.0, **params, **principal.params)
    found = []
    placed: set[int] = set()  # A task may move on between the reading of one column and the next.
    for states in columns:
        if is_open := states[0] in UNFINISHED:
            ids = await _unfinished(db, principal, wanted, states)
        else:
            ids = [number for number, state in ended if state in states]
        ids = [number for number in ids if number not in placed][:MAX_COUNTED]
        placed.update(ids)
        partial = len(ids) == MAX_COUNTED or (not is_open and horizon is not None)
        found.append(Column(await _in_order(db, ids[:shown]), len(ids), partial))
    return found


async def _unfinished(db: Reader, principal: Principal, wanted: Filter, states: Sequence[State]) -> list[int]:
    conditions, params = wanted.conditions()
    branches = [
        OPEN.format(state=state, conditions=f"{scope} AND {conditions}")
        for state in states
        for scope in principal.scopes
    ]
    rows = await db.all(" UNION ".join(branches), most=MAX_COUNTED, **params, **principal.params)
    return [number for _, number in sorted(map(tuple, rows))]


async def _in_order(db: Reader, ids: list[int]) -> list[Task]:
    found = await by_number(db, ids)
    return [found[number] for number in ids if number in found]


async def quick_listing(
    db: Reader, principal: Principal, wanted: Filter, limit: int, offset: int
) -> tuple[list[Task], int]:
    """As `views.listing`, but a filter that no index serves reads only the latest tasks. The number is how many."""
    is_slow = not wanted.words and (wanted.platform or wanted.owner)
    if not (is_slow and (after := await db.value(BEFORE_LATEST, skipped=SEARCHED_FIRST))):
        return await views.listing(db, principal, wanted, limit, offset), 0
    conditions, params = wanted.conditions()
    sql = AMONG_LATEST.format(conditions=f"{principal.condition} AND {conditions}")
    params |= principal.params | {"after": after, "states": list(wanted.states), "limit": limit, "offset": offset}
    return await _in_order(db, await db.column(sql, **params)), SEARCHED_FIRST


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
