"""Which free teammate takes which claimable task.

The order is priority, then role or tag match, then requesters in turn, then how many tasks it blocks, then age. The
first three are keys of a queue and the last two of a task within it, so a claim reads a few index entries however
large the board is.

Several nodes claim at once, and hold no space's lock. A claim locks its queue, its task and its teammate, and passes
over any queue or task that another transaction holds.
"""

import math
import time
from collections.abc import Callable, Sized
from dataclasses import dataclass
from typing import NamedTuple

from agents.board import handover
from agents.board.task import PRIORITIES, URGENT, Task, fetch
from agents.config.settings import CrewSettings, TeammateSettings
from agents.team import roster
from agents.team.roster import Teammate
from router.failures import Refused
from router.store import Reader, Row, Tx

URGENT_RESERVE = 2
"""Urgent tasks that may run beyond `max_active`, and beyond the configured team."""

FREE = """
    SELECT * FROM teammates WHERE source IN ('config', 'spawned') AND state <> 'work' AND stopped = 0
    ORDER BY name FOR UPDATE
"""
FREE_GENERALIST = """
    SELECT * FROM teammates WHERE source = 'generalist' AND state <> 'work' AND stopped = 0 AND name NOT IN :avoided
    ORDER BY idle_since LIMIT 1 FOR UPDATE SKIP LOCKED
"""
NEXT_QUEUE = """
    SELECT {what} FROM queues
    WHERE {which} AND priority <= :lowest AND needs_model = 1 AND (space = :space OR :space = '')
        AND key NOT IN :busy
    ORDER BY priority, served_at LIMIT 1 FOR UPDATE SKIP LOCKED
"""
UNPINNED = NEXT_QUEUE.format(what="*", which="pinned = 0")
# The head of each route, then the best of those. With `route IN`, PostgreSQL would sort every queue that matches.
MATCHED = f"""
    SELECT * FROM queues
    WHERE key IN (SELECT ({NEXT_QUEUE.format(what="key", which="route = wanted.value")}) FROM EACH :routes AS wanted)
    ORDER BY priority, served_at LIMIT 1
"""
URGENT_QUEUES = """
    SELECT * FROM queues WHERE pinned IN (0, 1) AND priority = :urgent AND needs_model = 1 AND key NOT IN :busy
    ORDER BY served_at FOR UPDATE SKIP LOCKED
"""
NEXT_STEPS = """
    SELECT * FROM queues WHERE needs_model = 0 AND priority <= :lowest AND key NOT IN :busy
    ORDER BY priority, served_at LIMIT 1 FOR UPDATE SKIP LOCKED
"""
# A person has one turn however many tags and chats they use: all their queues go to the back, in the order they had.
TO_THE_BACK = """
    UPDATE queues SET served_at = CAST(:now AS DOUBLE PRECISION) - theirs.ahead * 0.000001
    FROM (
        SELECT key, row_number() OVER (ORDER BY key <> :key, served_at DESC) - 1 AS ahead FROM (
            SELECT key, served_at FROM queues WHERE requester = :requester AND priority = :priority
            FOR UPDATE SKIP LOCKED
        ) AS free
    ) AS theirs
    WHERE queues.key = theirs.key
"""
READY = "SELECT * FROM tasks WHERE state = 'pending' AND blockers = 0 AND due_at IS NULL AND queue = :queue"
NEXT_TASK = f"{READY} ORDER BY blocks DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED"
DROP_IF_EMPTY = f"DELETE FROM queues WHERE key = :queue AND NOT EXISTS ({READY}) RETURNING 1"


@dataclass(frozen=True, slots=True)
class Claim:
    task: Task
    """As it was when claimed. Its epoch fences every write made under the claim."""
    teammate: Teammate


class _Choice(NamedTuple):
    queue: Row
    takers: list[Teammate]
    """Who may take from it. Empty stands for any generalist."""


class Claimer:
    """One round of claiming, inside one transaction."""

    def __init__(
        self,
        tx: Tx,
        settings: CrewSettings,
        node: str,
        can_try: Callable[[str], bool] = lambda _: True,
        seconds: float = math.inf,
    ) -> None:
        """`can_try` says whether a teammate's model is worth calling now. Otherwise that teammate takes nothing."""
        self._tx, self._settings, self._node, self._can_try = tx, settings, node, can_try
        self._has_generalists = settings.has_generalists and can_try("")
        self._free: dict[Teammate, list[str]] = {}
        """The lasting teammates who hold no task, with their routes."""
        self.busy: list[str] = []
        """The queues whose every task is held by another transaction."""
        self._deadline = time.monotonic() + seconds
        self.stopped_early = False

    async def claim(self, room: int) -> list[Claim]:
        """Claim up to `room` tasks, which may be negative, and urgent ones beyond that."""
        free = sorted(map(Teammate.of, await self._tx.all(FREE)), key=lambda mate: mate.idle_since)
        self._free = {mate: mate.routes for mate in free if self._can_try(mate.settings.model)}
        claims: list[Claim] = []
        while len(claims) < room + URGENT_RESERVE and self._has_time(claims):
            lowest = len(PRIORITIES) if len(claims) < room else URGENT
            choice = await self._choose(lowest) or await self._relieve()
            if choice is None:
                break
            if claim := await self._take_from(*choice):
                claims.append(claim)
        return claims

    async def claim_steps(self, room: int) -> list[Task]:
        """A runbook's commands, questions and approvals. They need no teammate, so no model task holds them up."""
        steps: list[Task] = []
        while len(steps) < room + URGENT_RESERVE and self._has_time(steps):
            lowest = len(PRIORITIES) if len(steps) < room else URGENT
            if (queue := await self._tx.one(NEXT_STEPS, lowest=lowest, busy=self.busy)) is None:
                break
            if head := await self._next_of(queue):
                steps.append(await handover.take(self._tx, head, "", self._node))
        return steps

    def _has_time(self, claimed: Sized) -> bool:
        is_late = bool(claimed) and time.monotonic() > self._deadline
        self.stopped_early |= is_late
        return not is_late

    async def _choose(self, lowest: int) -> _Choice | None:
        """The queue to serve next, among those of priority `lowest` or better."""
        spaces = {mate.space for mate in self._free}
        if self._has_generalists:
            spaces.add("")  # Generalists serve every space.
        # At the same priority a match goes first, and for the same queue, the teammates of its own space do.
        ranked = []
        for space in spaces:
            pool = [mate for mate in self._free if mate.space == space]
            limits = {"lowest": lowest, "space": space, "busy": self.busy}
            routes = list({route for mate in pool for route in self._free[mate]})
            if routes and (queue := await self._tx.one(MATCHED, routes=routes, **limits)):
                matching = [mate for mate in pool if queue["route"] in self._free[mate]]
                ranked.append(((queue["priority"], 0, queue["served_at"], not space), _Choice(queue, matching)))
            pool = [mate for mate in pool if not mate.settings.reserved]
            if (pool or (self._has_generalists and not space)) and (queue := await self._tx.one(UNPINNED, **limits)):
                ranked.append(((queue["priority"], 1, queue["served_at"], not space), _Choice(queue, pool)))
        return min(ranked, key=lambda entry: entry[0])[1] if ranked else None

    async def _relieve(self) -> _Choice | None:
        """A copy of a busy teammate for an urgent task, so that it gains no tools that the team lacks."""
        queues = await self._tx.all(URGENT_QUEUES, urgent=URGENT, busy=self.busy)
        if not queues:
            return None
        await self._tx.lock("relief")
        team = await roster.serving(self._tx, None)
        busy = {mate.name for mate in team if mate.source == "relief" and mate.state == "work"}
        if len(busy) >= URGENT_RESERVE:
            return None
        for queue in queues:
            if (original := _best_suited(team, queue)) and self._can_try(original.settings.model):
                names = [roster.relief_name(original.name, number + 1) for number in range(URGENT_RESERVE)]
                name = next(name for name in names if name not in busy)
                relief = await roster.register(self._tx, name, "relief", original.settings, original.space)
                return _Choice(queue, [relief])
        return None

    async def _take_from(self, queue: Row, takers: list[Teammate]) -> Claim | None:
        tx = self._tx
        if (head := await self._next_of(queue)) is None:
            return None
        avoided = await _who_failed(tx, head.id) if head.attempts else []
        fresh = [mate for mate in takers if mate.name not in avoided]
        if avoided and not queue["pinned"]:
            # Anyone who has not failed at it yet is better than a match who has.
            fresh += [mate for mate in self._free if mate.takes_any_work(queue["space"]) and mate.name not in avoided]
        if fresh or queue["pinned"] or not self._has_generalists:
            teammate = (fresh or takers)[0]
            self._free.pop(teammate, None)
        else:
            teammate = await self._generalist(avoided)
        return Claim(await handover.take(tx, head, teammate.name, self._node), teammate)

    async def _generalist(self, avoided: list[str]) -> Teammate:
        if row := await self._tx.one(FREE_GENERALIST, avoided=avoided):
            return Teammate.of(row)
        count = await self._tx.value("SELECT count(*) FROM teammates WHERE source = 'generalist'")
        if count >= self._settings.team.max_active and (row := await self._tx.one(FREE_GENERALIST, avoided=[])):
            return Teammate.of(row)
        new = await roster.register(self._tx, f"{roster.GENERALIST}{count + 1}", "generalist", TeammateSettings())
        return await self._generalist(avoided) if new.state == "work" else new

    async def _next_of(self, queue: Row) -> Task | None:
        """The queue's first task. The queue then goes to the back, or away if it is empty."""
        tx, key = self._tx, queue["key"]
        if head := await tx.one(NEXT_TASK, queue=key):
            await tx.run(TO_THE_BACK, key=key, requester=queue["requester"], priority=queue["priority"])
        elif not await tx.run(DROP_IF_EMPTY, queue=key):
            self.busy.append(key)
        return Task.of(head) if head else None


def _best_suited(team: list[Teammate], queue: Row) -> Teammate | None:
    able = [mate for mate in team if mate.lasting and mate.serves(queue["space"]) and not mate.stopped]
    for mate in able:
        if queue["route"] in mate.routes:
            return mate
    return next((mate for mate in able if not (queue["pinned"] or mate.settings.reserved)), None)


async def claim_on(db: Reader, task_id: int) -> Claim:
    """The claim that stands on a task. A teammate who has left the roster finishes it with no optional tools."""
    task = await fetch(db, task_id)
    departed = Teammate(task.owner, "generalist", "work", 0, "", 0, TeammateSettings(tools=()).model_dump_json())
    return Claim(task, await roster.get(db, task.owner) or departed)


async def _who_failed(db: Reader, task_id: int) -> list[str]:
    return await db.column("SELECT DISTINCT teammate FROM attempts WHERE task_id = :id", id=task_id)


def check_claimable(task: Task, teammate: Teammate) -> None:
    """The same rules, for a teammate that picks a task by its number."""
    if not task.spec.takes_replies:
        raise Refused(f"#{task.id} is not work for a teammate.")
    if task.state != "pending" or task.blockers or task.due_at is not None:
        raise Refused(f"#{task.id} cannot be claimed: it is {'not due yet' if task.due_at else task.status}.")
    route = handover.route_of(task)
    if roster.pinned_to(route) and route not in teammate.pins:
        raise Refused(f"#{task.id} is kept for {roster.pinned_to(route)}.")
    if teammate.settings.reserved and route not in teammate.routes:
        raise Refused(f"You are reserved for work that names you, and #{task.id} does not.")
    if teammate.stopped or not teammate.serves(task.space):
        raise Refused(f"You cannot take #{task.id}: you are stopping, or serve another space.")
