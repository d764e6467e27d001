"""Alerts from outside: one thread for each, however often it repeats, and a bound on the work that they start."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import structlog

from agents.board import notices, orders, posting
from agents.board.posting import Poster
from agents.board.task import URGENT, Task, get
from agents.board.views import Viewer
from agents.kit import Kit
from agents.settings import WorkSettings
from agents.wording import plural
from router import inbox
from router.codec import dump, load
from router.inbox import Letter
from router.markdown.quoting import code, literal
from router.messages import Address
from router.outbox import queue as outbox
from router.store import facts
from router.store.database import Tx

log = structlog.get_logger()
HOUR = 3600
MAX_FIRINGS_AN_HOUR = 3
"""Of one alert. More is flapping, which must not use up the allowance of the others."""

Outcome = Literal["posted", "repeated", "resolved", "flapping", "ignored", "over_limit"]

KNOWN = "SELECT * FROM alerts WHERE webhook = :webhook AND fingerprint IN :fingerprints"
REPEAT = """
    UPDATE alerts SET repeats = repeats + 1, seen_at = :now WHERE webhook = :webhook AND fingerprint = :fingerprint
"""
CHANGE = """
    INSERT INTO alerts (webhook, fingerprint, task_id, firing, seen_at)
    VALUES (:webhook, :fingerprint, :task_id, :firing, :now)
    ON CONFLICT (webhook, fingerprint) DO UPDATE
    SET task_id = excluded.task_id, firing = excluded.firing, repeats = 0, seen_at = excluded.seen_at
"""


@dataclass(frozen=True, slots=True)
class Alert:
    fingerprint: str
    title: str
    evidence: str
    firing: bool
    urgent: bool
    delivery: str
    """The same on each redelivery. Empty if the sender gives no way to tell."""


class Firing(NamedTuple):
    at: float
    fingerprint: str
    urgent: bool


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    work: WorkSettings
    instructions: str
    tasks_per_hour: int
    forget_seconds: float


async def receive(tx: Tx, kit: Kit, source: Source, alerts: Sequence[Alert]) -> list[Outcome]:
    """Each alert must have a fingerprint of its own."""
    desk, outcomes = _Desk(tx, kit, source), list[Outcome]()
    rows = await tx.all(KNOWN, webhook=source.name, fingerprints=[alert.fingerprint for alert in alerts])
    known = {row["fingerprint"]: row for row in rows}
    for alert in alerts:
        row = known.get(alert.fingerprint)
        firing = bool(row and row["firing"])
        if alert.delivery and await inbox.has(tx, desk.dedupe(alert)):
            outcomes.append("ignored")
        elif row and firing and alert.firing and tx.now() - row["seen_at"] < source.forget_seconds:
            await tx.run(REPEAT, webhook=source.name, fingerprint=alert.fingerprint)
            outcomes.append("repeated")
        elif alert.firing:
            outcomes.append(await desk.fire(alert, await get(tx, row["task_id"]) if row else None))
        elif row and firing:
            outcomes.append(await desk.resolve(alert, row["task_id"], row["repeats"]))
        else:
            outcomes.append("ignored")
    if "over_limit" in outcomes:
        await desk.say_it_is_full()
    return outcomes


class _Desk:
    """Handles the alerts of one delivery, inside its transaction."""

    def __init__(self, tx: Tx, kit: Kit, source: Source) -> None:
        self._tx, self._kit, self._source = tx, kit, source
        self._person = f"webhook:{source.name}"
        self._origin = kit.access.configured_origin(self._person, source.work.chat, source.work.thread)
        self._firings: list[Firing] | None = None

    def dedupe(self, alert: Alert) -> str:
        return f"{self._person}:{alert.delivery}:{alert.fingerprint}"

    async def fire(self, alert: Alert, earlier: Task | None) -> Outcome:
        tx, firings = self._tx, await self._firings_this_hour()
        own = [firing.at for firing in firings if firing.fingerprint == alert.fingerprint]
        if earlier and len(own) >= MAX_FIRINGS_AN_HOUR:
            await tx.run(REPEAT, webhook=self._source.name, fingerprint=alert.fingerprint)
            text = f"Firing again, and flapping: {literal(alert.title)}. For up to an hour, its changes are not posted."
            await notices.tell(tx, earlier, text, once=f"{self._person}:flapping:{earlier.id}:{own[-1]}")
            return "flapping"
        # Urgent alerts count apart, so that a flood of warnings cannot shut one out.
        if sum(firing.urgent == alert.urgent for firing in firings) >= self._source.tasks_per_hour:
            return "over_limit"
        firings.append(Firing(tx.now(), alert.fingerprint, alert.urgent))
        await facts.put(tx, f"{self._person}:firings", dump(list(map(tuple, firings))))
        if earlier and not earlier.finished:
            await self._file(alert, earlier)
            await notices.tell(tx, earlier, f"Firing again: {literal(alert.title)}. #{earlier.id} is still open.")
            task = earlier
        else:
            task = await self._post(alert, earlier)
        await self._change(alert, task.id)
        return "posted"

    async def resolve(self, alert: Alert, task_id: int, repeats: int) -> Outcome:
        task = await get(self._tx, task_id)
        await self._file(alert, task)
        await self._change(alert, task_id)
        if task:
            repeated = f" It repeated {plural(repeats, 'time')}." if repeats else ""
            await notices.tell(self._tx, task, f"Resolved: {literal(task.title)}.{repeated}")
        return "resolved"

    async def say_it_is_full(self) -> None:
        tx, name, most = self._tx, self._source.name, self._source.tasks_per_hour
        text = (
            f"The webhook {literal(name)} has had {plural(most, 'new alert')} within an hour, so further ones are "
            f"refused until there is room. Look at their source, or raise `max_tasks_per_hour` under "
            f"{code(f'[webhooks.{name}]')}."
        )
        await outbox.add(tx, self._origin, self._origin.reply(text), once=f"{self._person}:full:{tx.now() // HOUR:.0f}")

    async def _firings_this_hour(self) -> list[Firing]:
        if self._firings is None:
            stored = load(await facts.get(self._tx, f"{self._person}:firings") or "[]")
            self._firings = [firing for firing in map(Firing._make, stored) if firing.at > self._tx.now() - HOUR]
        return self._firings

    async def _post(self, alert: Alert, earlier: Task | None) -> Task:
        tx, kit, source = self._tx, self._kit, self._source
        origin = replace(self._origin, trace=await self._file(alert, None), asked_at=tx.now())
        viewer = Viewer(origin, await kit.access.role(tx, self._person))
        draft = await orders.draft(tx, kit.settings, viewer, source.instructions, after=(), **source.work.options)
        draft = replace(draft, title=alert.title, spec=replace(draft.spec, evidence=alert.evidence))
        draft = posting.at_priority(draft, URGENT) if alert.urgent else draft
        return await posting.post(
            tx, kit.access, Poster(origin, [self._person]), draft, earlier.card_id if earlier else None
        )

    async def _file(self, alert: Alert, task: Task | None) -> int:
        """Put the delivery in the inbox, where the alert's task reads it if that is unfinished."""
        tx, origin = self._tx, replace(self._origin, address=Address("webhook", "", self._source.name))
        news, extra = "The alert is firing." if alert.firing else "The alert is resolved.", {"quoted": alert.evidence}
        letter = Letter("command", "", origin, self._person, news, tx.now(), state="read", extra=extra)
        if task and not task.finished:
            letter = replace(letter, mailbox="task", recipient=str(task.id), state="unread")
        trace = await inbox.add(tx, letter, self.dedupe(alert) if alert.delivery else None)
        log.info("received", trace=trace, webhook=self._source.name, firing=alert.firing)
        return trace

    async def _change(self, alert: Alert, task_id: int) -> None:
        keys = {"webhook": self._source.name, "fingerprint": alert.fingerprint}
        await self._tx.run(CHANGE, task_id=task_id, firing=int(alert.firing), **keys)
