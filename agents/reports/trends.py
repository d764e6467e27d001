"""Daily totals for the charts.

Totals are kept by space and person, so one set serves everyone, and each row of the database is added up once.
"""

import asyncio
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise

from agents.board import Principal
from agents.board.kinds import LISTED, WITHOUT_STEPS
from agents.model.ledger import Ledger
from router.store import Reader

MOST_DAYS = 30
Totals = dict[tuple[str, str], Counter[str]]

# A task that was scheduled, had to follow others or was started again did not spend its wait in the queue.
ONLY_QUEUED = f"""
    started_at IS NOT NULL AND {WITHOUT_STEPS} AND parent_id IS NULL AND generation = 0
    AND spec LIKE :unscheduled AND spec NOT LIKE :following
"""
PATTERNS = {"unscheduled": '%"starts":""%', "following": '%"follows":true%'}
ENDS = f"""
    SELECT space, requester, state, count(*) AS tasks, count(wait) AS queued, coalesce(sum(wait), 0) AS waited FROM (
        SELECT space, requester, state, CASE WHEN {ONLY_QUEUED} THEN started_at - created_at END AS wait
        FROM tasks WHERE ended_at >= :since AND ended_at < :until AND {LISTED}
    ) AS ended GROUP BY space, requester, state
"""
SPEND = """
    SELECT space, person, model, sum(usd) AS usd FROM ledger WHERE at >= :since AND at < :until
    GROUP BY space, person, model
"""


@dataclass(slots=True)
class Trend:
    days: dict[str, Counter[str]]
    """By date: `usd`, the tasks that ended in each state, and the seconds `waited` by those that were `queued`."""
    spend: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """Dollars by person, by space and by model."""


async def _add_ends(db: Reader, totals: Totals, since: float, until: float) -> None:
    for row in await db.all(ENDS, since=since, until=until, **PATTERNS):
        counts = {row["state"]: row["tasks"], "queued": row["queued"], "waited": row["waited"]}
        totals[row["space"], row["requester"]].update(counts)


async def _add_spend(db: Reader, totals: Totals, since: float, until: float) -> None:
    for row in await db.all(SPEND, since=since, until=until):
        totals[row["space"], row["person"]].update({"usd": row["usd"], f"model:{row['model']}": row["usd"]})


SOURCES = ((_add_ends, 60), (_add_spend, 3600))
"""Each source, with the seconds after which its rows are final. A model call is booked at an estimate until it ends."""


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
            self._kept = {start: self._kept.get(start) or defaultdict(Counter) for start in midnights[:-1]}
            for n, (add, lag) in enumerate(SOURCES):
                for start, end in pairwise(midnights):
                    since, settled = max(start, self._kept_until[n]), min(end, now - lag)
                    if since < settled:
                        await add(self._db, self._kept[start], since, settled)
                        since = self._kept_until[n] = settled
                    if since < end:
                        fresh.append((start, defaultdict[tuple[str, str], Counter[str]](Counter)))
                        await add(self._db, fresh[-1][1], since, end)
            return [*self._kept.items(), *fresh]

    async def seen_by(self, principal: Principal, days: int) -> Trend:
        totals, day = await self.catch_up(), self._ledger.day
        trend = Trend({day(start): Counter() for start in list(self._kept)[-days:]})
        sees, spent = cache(principal.sees), Counter[tuple[str, str]]()
        for start, of_day in totals:
            if (sums := trend.days.get(day(start))) is None:
                continue
            for key, counts in of_day.items():
                if sees(*key):
                    for name, count in counts.items():
                        sums[name] = sums.get(name, 0) + count
                    spent[key] += counts.get("usd", 0)
        for (space, person), usd in spent.items():
            trend.spend["person"][person] += usd
            trend.spend["space"][space] += usd
        for sums in trend.days.values():
            trend.spend["model"].update({key[6:]: usd for key, usd in sums.items() if key.startswith("model:")})
        return trend
