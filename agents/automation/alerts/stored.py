"""What is stored of each alert, and whether a delivery belongs to the same outage."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.automation.alerts.alert import Alert, Source
from router.store import Reader, Tx

WAITING = 0
"""The `task_id` of an alert that waits to be gathered."""

KNOWN = """
    SELECT fingerprint, task_id, firing, gathered, urgent, title, repeats, seen_at, first_start, last_start
    FROM alerts WHERE webhook = :webhook AND fingerprint IN :fingerprints
"""
THIS_ALERT = "webhook = :webhook AND fingerprint = :fingerprint"
REPEAT = f"""
    UPDATE alerts SET repeats = repeats + 1, seen_at = :now, first_start = :first_start, last_start = :last_start
    WHERE {THIS_ALERT}
"""
RESOLVE = f"UPDATE alerts SET firing = 0, repeats = 0, seen_at = :now WHERE {THIS_ALERT}"
ARE_WAITING = f"task_id = {WAITING} AND webhook = :webhook AND urgent = :urgent"


@dataclass(frozen=True, slots=True)
class StoredAlert:
    fingerprint: str
    task_id: int
    firing: int
    gathered: int
    urgent: int
    title: str
    repeats: int
    seen_at: float
    first_start: float | None
    last_start: float | None

    @property
    def starts(self) -> tuple[float, ...]:
        return tuple(start for start in (self.first_start, self.last_start) if start is not None)

    def began_after(self, alert: Alert) -> bool:
        """Whether the delivery is about an earlier outage than this one."""
        return bool(alert.starts and self.starts) and max(alert.starts) < min(self.starts)

    def is_repeated_by(self, alert: Alert, now: float, forget_seconds: float) -> bool:
        if not self.firing or abs(now - self.seen_at) >= forget_seconds:
            return False
        # A row from database format 1 has no title, and does not say whether it was urgent.
        if alert.urgent and not self.urgent and self.title:
            return False
        if self.began_after(alert):
            return min(self.starts) <= now  # A start in the future came from a wrong clock, and proves nothing.
        return not alert.starts or min(alert.starts) <= max(self.starts, default=self.seen_at)


async def known(db: Reader, source: Source, alerts: Sequence[Alert]) -> dict[str, StoredAlert]:
    rows = await db.all(KNOWN, webhook=source.name, fingerprints=[alert.fingerprint for alert in alerts])
    return {row["fingerprint"]: StoredAlert(**row) for row in rows}


async def any_waiting(db: Reader, source: Source, urgent: bool) -> bool:
    sql = f"SELECT 1 FROM alerts WHERE {ARE_WAITING} LIMIT 1"
    return bool(await db.all(sql, webhook=source.name, urgent=int(urgent)))


async def fire(tx: Tx, source: Source, alert: Alert, task_id: int) -> None:
    await tx.upsert(
        "alerts",
        "webhook, fingerprint",
        webhook=source.name,
        fingerprint=alert.fingerprint,
        task_id=task_id,
        gathered=int(task_id == WAITING),
        urgent=int(alert.urgent),
        title=alert.title,
        evidence=alert.evidence,
        firing=1,
        repeats=0,
        seen_at=tx.now(),
        **_span(alert.starts),
    )


async def repeat(tx: Tx, source: Source, known: StoredAlert, more_starts: Sequence[float] = ()) -> None:
    await tx.run(REPEAT, webhook=source.name, fingerprint=known.fingerprint, **_span([*known.starts, *more_starts]))


async def resolve(tx: Tx, source: Source, known: StoredAlert) -> None:
    await tx.run(RESOLVE, webhook=source.name, fingerprint=known.fingerprint)


def _span(starts: Sequence[float]) -> dict[str, float | None]:
    return {"first_start": min(starts, default=None), "last_start": max(starts, default=None)}
