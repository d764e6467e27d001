"""Daily totals for the charts.

Totals are kept by space and person, so one set serves everyone, and each row of the database is added up once.
A request counts on the day that it first ended, as it stood at the end of that day, so no retry changes a past day.
"""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

from agents.board import Principal
from agents.board.kinds import LISTED
from agents.model.ledger import Ledger
from router.store import Reader

MOST_DAYS = 30
Name = str | tuple[str, str]
Sums = dict[Name, Any]

# A task that was scheduled or had to follow others did not spend its wait in the queue.
ONLY_QUEUED = "kind = 'agent' AND parent_id IS NULL AND spec LIKE :unscheduled AND spec NOT LIKE :following"
PATTERNS = {"unscheduled": '%"starts":""%', "following": '%"follows":true%'}
NEVER_REOPENED = "NOT EXISTS (SELECT 1 FROM earlier_ends WHERE task_id = tasks.id)"
# A plan's steps, and the work that a teammate posts, belong to the request that led to them.
IS_REQUEST = f"root_id IS NULL AND parent_id IS NULL AND {LISTED}"
ENDS = f"""
    SELECT space, requester, state, count(*) AS tasks, count(wait) AS queued, coalesce(sum(wait), 0) AS waited FROM (
        SELECT space, requester, state, CASE WHEN {ONLY_QUEUED} THEN started_at - created_at END AS wait
        FROM tasks WHERE ended_at >= :since AND ended_at < :until AND {IS_REQUEST} AND {NEVER_REOPENED}
        UNION ALL
        SELECT space, requester, CASE WHEN tasks.ended_at < :until THEN tasks.state ELSE (
                SELECT state FROM earlier_ends WHERE task_id = tasks.id AND ended_at < :until
                ORDER BY epoch DESC LIMIT 1
            ) END, CASE WHEN {ONLY_QUEUED} THEN earliest.started_at - created_at END
        FROM earlier_ends earliest JOIN tasks ON tasks.id = earliest.task_id
        WHERE earliest.ended_at >= :since AND earliest.ended_at < :until AND {IS_REQUEST}
            AND earliest.epoch = (SELECT min(epoch) FROM earlier_ends WHERE task_id = tasks.id)
    ) AS ended GROUP BY space, requester, state
"""
MERGES = """
    SELECT space, requester, count(*) AS merged FROM pull_requests JOIN tasks ON tasks.id = task_id
    WHERE merged_at >= :since AND merged_at < :until GROUP BY space, requester
"""
SPEND = """
    SELECT space, person, model, sum(usd) AS usd FROM ledger WHERE at >= :since AND at < :until
    GROUP BY space, person, model
"""


@dataclass(slots=True)
class Trend:
    days: dict[str, Counter[str]]
    """By date: `usd`, `merged`, the requests that ended in each state, and the seconds `waited` by those `queued`."""
    spend: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Dollars by person, by space and by model."""


class Totals:
    """One day's sums. A dollar also counts under the pairs `("person", …)`, `("space", …)` and `("model", …)`."""

    def __init__(self) -> None:
        # Each row is added three times, so that no page has to add up everybody's parts.
        self._whole: Sums = {}
        self._by_space: dict[str, Sums] = {}
        self._by_person_and_space: dict[str, dict[str, Sums]] = {}

    def add(self, space: str, person: str, counts: Sums) -> None:
        own = self._by_person_and_space.setdefault(person, {}).setdefault(space, {})
        for sums in (self._whole, self._by_space.setdefault(space, {}), own):
            _add_to(sums, [counts])

    def seen_by(self, principal: Principal) -> Sums:
        if principal.sees_all:
            return self._whole
        here, person = principal.origin.space, principal.origin.person
        parts = self._by_person_and_space.get(person, {}) | {here: self._by_space.get(here, {})}
        return _add_to({}, (sums for space, sums in parts.items() if principal.sees(space, person)))


def _add_to(sums: Sums, parts: Iterable[Sums]) -> Sums:
    for counts in parts:
        for name, count in counts.items():
            sums[name] = sums.get(name, 0) + count
    return sums


async def _add_ends(db: Reader, totals: Totals, since: float, until: float) -> None:
    for row in await db.all(ENDS, since=since, until=until, **PATTERNS):
        counts: Sums = {row["state"]: row["tasks"], "queued": row["queued"], "waited": row["waited"]}
        totals.add(row["space"], row["requester"], counts)


async def _add_merges(db: Reader, totals: Totals, since: float, until: float) -> None:
    for row in await db.all(MERGES, since=since, until=until):
        totals.add(row["space"], row["requester"], {"merged": row["merged"]})


async def _add_spend(db: Reader, totals: Totals, since: float, until: float) -> None:
    for row in await db.all(SPEND, since=since, until=until):
        names: list[Name] = ["usd", *((column, row[column]) for column in ("person", "space", "model"))]
        totals.add(row["space"], row["person"], dict.fromkeys(names, row["usd"]))


@dataclass(frozen=True, slots=True)
class Source:
    add: Callable[[Reader, Totals, float, float], Awaitable[None]]
    lag: float
    """The seconds after which its rows are final. A model call is booked at an estimate until it ends."""
    by_whole_days: bool = False
    """Its rows can change until their day is over."""


SOURCES = (Source(_add_ends, 60, by_whole_days=True), Source(_add_merges, 60), Source(_add_spend, 3600))


class Trends:
    def __init__(self, db: Reader, ledger: Ledger) -> None:
        self._db, self._ledger = db, ledger
        self._kept: dict[float, Totals] = {}
        self._kept_until = [0.0] * len(SOURCES)
        self._adding = asyncio.Lock()

    async def catch_up(self) -> list[tuple[float, Totals]]:
        """Totals with the midnight that starts their day. A day may come more than once."""
        async with self._adding:
            now, fresh = self._db.now(), []
            midnights = [self._ledger.midnight(now, ahead) for ahead in range(1 - MOST_DAYS, 2)]
            self._kept = {start: self._kept.get(start) or Totals() for start in midnights[:-1]}
            for n, source in enumerate(SOURCES):
                for start, end in pairwise(midnights):
                    since, settled = max(start, self._kept_until[n]), min(end, now - source.lag)
                    if since < settled and (settled == end or not source.by_whole_days):
                        await source.add(self._db, self._kept[start], since, settled)
                        since = self._kept_until[n] = settled
                    if since < end:
                        fresh.append((start, Totals()))
                        await source.add(self._db, fresh[-1][1], since, end)
            return [*self._kept.items(), *fresh]

    async def seen_by(self, principal: Principal, days: int) -> Trend:
        totals, day = await self.catch_up(), self._ledger.day
        trend = Trend({day(start): Counter() for start in list(self._kept)[-days:]})
        for start, of_day in totals:
            if (sums := trend.days.get(day(start))) is None:
                continue
            for name, count in of_day.seen_by(principal).items():
                if isinstance(name, str):
                    sums[name] += count
                else:
                    trend.spend[name[0]][name[1]] += count
        return trend
