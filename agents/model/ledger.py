"""The ledger and the caps. A call is first booked at an estimate, so calls in flight count on every node."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from agents.config.settings import CrewSettings
from agents.model.prices import Prices, Tariff, Usage
from router.store import Reader, Row, Tx
from router.text import dollars

EVERYONE = ""
PARTS = 16
_corrections = itertools.count()
CORRECTED = """usd + (
    SELECT coalesce(sum(usd), 0) FROM spend_corrections WHERE day = spend.day AND person = spend.person
)"""
"""SQL for what a row of `spend` comes to."""
SPENT = f"SELECT person, {CORRECTED} AS usd, lifted FROM spend WHERE day = :day AND person IN ('', :person)"
CORRECT = """
    INSERT INTO spend_corrections (day, person, part, usd) VALUES (:day, '', :part, :usd), (:day, :person, :part, :usd)
    ON CONFLICT (day, person, part) DO UPDATE SET usd = spend_corrections.usd + excluded.usd
"""
SPEND = f"""
    INSERT INTO spend (day, person, usd) VALUES (:day, '', :usd), (:day, :person, :usd)
    ON CONFLICT (day, person) DO UPDATE SET usd = spend.usd + excluded.usd
    RETURNING person, {CORRECTED} AS usd, lifted
"""
LIFT = """
    INSERT INTO spend (day, person, usd, lifted) VALUES (:day, :person, 0, :usd)
    ON CONFLICT (day, person) DO UPDATE SET lifted = spend.lifted + excluded.lifted
"""
BOOKED = "SELECT usd FROM ledger WHERE id = :id AND basis = 'estimate'"
SETTLE = """
    UPDATE ledger SET basis = :basis, usd = :usd, input_tokens = :input_tokens, output_tokens = :output_tokens,
        cache_write_tokens = :cache_write_tokens, cache_read_tokens = :cache_read_tokens
    WHERE id = :id AND basis = 'estimate' AND usd = :booked RETURNING 1
"""
BUDGETS = """
    SELECT task.cost, task.allowance, root.id AS root_id, root.total_cost, root.total_allowance
    FROM tasks task JOIN tasks root ON root.id = coalesce(task.root_id, task.id) WHERE task.id = :id
"""
CHARGE = """
    UPDATE tasks SET cost = CASE id WHEN :id THEN cost + :usd ELSE cost END,
        settled_cost = CASE id WHEN :id THEN settled_cost + :settled ELSE settled_cost END,
        total_cost = CASE WHEN root_id IS NULL THEN total_cost + :usd ELSE total_cost END
    WHERE id IN (:id, (SELECT root_id FROM tasks WHERE id = :id))
"""


@dataclass(frozen=True)
class Payer:
    person: str
    space: str
    teammate: str
    task_id: int | None = None
    schedule_id: int | None = None


@dataclass(frozen=True, slots=True)
class Booking:
    id: int
    payer: Payer
    tariff: Tariff
    day: str
    input_tokens: int
    usd: float


@dataclass(frozen=True, slots=True)
class Cap:
    """A cap that the next call would pass."""

    text: str
    more: float
    """What an admin's approval would add to the task's allowance."""
    resets_at: float | None = None
    lift: str = ""
    """The arguments of the `lift` command that would raise it."""
    root_id: int | None = None
    """Set if it stops all the tasks of one request, which then ask together."""


class _Budget(NamedTuple):
    """A task's own caps have room for the call."""

    more: float
    root_id: int | None = None
    is_exempt: bool = False
    """An admin has allowed it, past the daily caps too."""


async def allow(tx: Tx, more: float, task_id: int, root_id: int | None) -> None:
    """An admin lets one task, or all the tasks of one request, spend this much more."""
    if root_id:
        await tx.run("UPDATE tasks SET total_allowance = total_cost + :more WHERE id = :id", more=more, id=root_id)
    else:
        await tx.run("UPDATE tasks SET allowance = cost + :more WHERE id = :id", more=more, id=task_id)


class Ledger:
    def __init__(self, settings: CrewSettings) -> None:
        self._budget, self._zone = settings.budget, ZoneInfo(settings.team.timezone)
        self.prices = Prices(settings.prices, settings.budget.unpriced_tokens_per_usd)

    def day(self, now: float) -> str:
        return datetime.fromtimestamp(now, self._zone).date().isoformat()

    def midnight(self, now: float, days_ahead: int) -> float:
        date = datetime.fromtimestamp(now, self._zone).date() + timedelta(days=days_ahead)
        return datetime.combine(date, time(), self._zone).timestamp()

    async def book(self, tx: Tx, payer: Payer, tariff: Tariff, context_tokens: int) -> Booking | Cap:
        usd, day = self.prices.estimate(tariff, context_tokens), self.day(tx.now())
        budget = await self._budget_of(tx, payer, usd)
        if isinstance(budget, Cap):
            return budget
        row = await tx.insert_returning(
            "ledger", "id", at=tx.now(), model=tariff.model, basis="estimate", usd=usd, **vars(payer)
        )
        booking = Booking(row["id"], payer, tariff, day, context_tokens, usd)
        await _charge(tx, payer, usd)
        # All calls on all nodes add to these rows, so that comes last, and what it returns decides.
        totals = await tx.all(SPEND, day=day, person=payer.person, usd=usd)
        for person, (spent, most) in self._with_caps(payer.person, totals).items():
            if spent > most and not budget.is_exempt:
                # Not by a correction, which the next booking in line would not see in time.
                await tx.run(SPEND, day=day, person=payer.person, usd=-usd)
                await _charge(tx, payer, -usd)
                await tx.run("DELETE FROM ledger WHERE id = :id", id=booking.id)
                whose, spent = "The personal" if person else "The team's", max(spent - usd, 0)
                text = f"{whose} cap of {dollars(most)} for today is reached: {dollars(spent)} is spent."
                lift = f"{max(10, round(budget.more))} {person}".strip()
                return Cap(text, budget.more, self.midnight(tx.now(), 1), lift, budget.root_id)
        return booking

    async def _budget_of(self, tx: Tx, payer: Payer, usd: float) -> _Budget | Cap:
        """A request's tasks share one space, so its lock keeps their caps."""
        budget = self._budget
        more = max(budget.per_task_usd, 2 * usd)
        if not payer.task_id:
            return _Budget(more)
        (task,) = await tx.all(BUDGETS, id=payer.task_id)
        cost, total = task["cost"], task["total_cost"]
        if cost + usd <= task["allowance"]:
            return _Budget(more, is_exempt=True)
        if cost + usd > budget.per_task_usd:
            cap = dollars(max(budget.per_task_usd, task["allowance"]))
            return Cap(f"This task has spent {dollars(cost)}, and its next step could pass its cap of {cap}.", more)
        if total + usd <= task["total_allowance"]:
            return _Budget(more, is_exempt=True)
        root_id, most = task["root_id"], max(budget.per_plan_usd, budget.per_task_usd)
        if root_id != payer.task_id or total > cost:
            more = max(more, most)
        if total + usd > most:
            cap = dollars(max(most, task["total_allowance"]))
            text = f"#{root_id} and its tasks have spent {dollars(total)}, and could pass their cap of {cap}."
            return Cap(text, more, root_id=root_id)
        return _Budget(more, root_id)

    async def today(self, db: Reader, person: str, day: str) -> dict[str, tuple[float, float]]:
        """What this person and everyone together have spent, with their caps."""
        return self._with_caps(person, await db.all(SPENT, day=day, person=person))

    def _with_caps(self, person: str, totals: Sequence[Row]) -> dict[str, tuple[float, float]]:
        found = {EVERYONE: (0.0, self._budget.daily_usd), person: (0.0, self._budget.per_person_daily_usd)}
        for row in totals:
            found[row["person"]] = (row["usd"], found[row["person"]][1] + row["lifted"])
        return found

    async def settle(self, tx: Tx, booking: Booking, usage: Usage, *, estimated: bool = False) -> None:
        """Replace the booked cost. If it is still `estimated`, as for a cut call, it can be settled again."""
        usd, basis = self.prices.cost(booking.tariff, usage)
        settled = {"id": booking.id, "basis": "estimate" if estimated else basis, "usd": usd, **vars(usage)}
        if not await tx.run(SETTLE, booked=(booked := booking.usd), **settled):  # It was raised while it streamed.
            if (booked := await tx.value(BOOKED, id=booking.id)) is None:
                return
            await tx.run(SETTLE, booked=booked, **settled)
        await _correct(tx, booking, usd - booked, settled=0 if estimated else usd)

    async def refund(self, tx: Tx, booking: Booking) -> None:
        """For a call that the model never began."""
        for booked in await tx.column("DELETE FROM ledger WHERE id = :id RETURNING usd", id=booking.id):
            await _correct(tx, booking, -booked)

    async def lift(self, tx: Tx, person: str, usd: float) -> None:
        await tx.run(LIFT, day=self.day(tx.now()), person=person, usd=usd)


async def _charge(tx: Tx, payer: Payer, usd: float, settled: float = 0) -> None:
    if payer.task_id:
        await tx.run(CHARGE, usd=usd, settled=settled, id=payer.task_id)


async def _correct(tx: Tx, booking: Booking, usd: float, settled: float = 0) -> None:
    await _charge(tx, booking.payer, usd, settled)
    whose = {"day": booking.day, "person": booking.payer.person, "part": booking.id % PARTS}
    tx.run_last(("spend", next(_corrections)), CORRECT, **whose, usd=usd)
