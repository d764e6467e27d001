"""What each alert of a delivery does: start a task, wait to be gathered, repeat or resolve."""

from collections.abc import Sequence
from typing import Literal

from agents.automation.alerts import gathering, stored, tasks
from agents.automation.alerts.alert import Alert, Source
from agents.automation.alerts.limits import HOUR, History
from agents.automation.alerts.stored import WAITING, StoredAlert
from agents.board import notices
from agents.board.task import URGENT, Task, get
from agents.services import Services
from router.failures import Refused, log
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Tx
from router.text import plural

Outcome = Literal["posted", "gathered", "repeated", "resolved", "flapping", "ignored"]


async def receive(tx: Tx, services: Services, source: Source, alerts: Sequence[Alert]) -> list[Outcome]:
    """Each alert must have a fingerprint of its own."""
    receiver, known = _Receiver(tx, services, source), await stored.known(tx, source, alerts)
    outcomes = [await receiver.take(alert, known.get(alert.fingerprint)) for alert in alerts]
    for task_id in receiver.gatherings_to_check - {WAITING}:
        await gathering.announce_if_resolved(tx, task_id)
    return outcomes


async def tell_of_unusable(tx: Tx, source: Source, reasons: Sequence[str]) -> None:
    text = f"The webhook {source.name} left out {plural(len(reasons), 'unusable alert')}. {reasons[0]}"
    await _tell_hourly(tx, source, "unusable", text)


async def tell_of_cut(tx: Tx, source: Source, count: int) -> None:
    text = f"Alertmanager did not send {plural(count, 'alert')} to {source.name}. Raise its max_alerts, or remove it."
    await _tell_hourly(tx, source, "cut", text)


async def _tell_hourly(tx: Tx, source: Source, subject: str, text: str) -> None:
    """No more often, since a sender repeats its deliveries."""
    origin = source.origin
    await outbox.add(tx, origin, origin.reply(literal(text)), once=f"{origin.person}:{subject}:{tx.now() // HOUR:.0f}")


class _Receiver:
    """Handles the alerts of one transaction."""

    def __init__(self, tx: Tx, services: Services, source: Source) -> None:
        self._tx, self._services, self._source = tx, services, source
        self._history: History | None = None
        self.gatherings_to_check: set[int] = set()

    async def take(self, alert: Alert, known: StoredAlert | None) -> Outcome:
        tx, source = self._tx, self._source
        if await tasks.is_redelivered(tx, source, alert):
            return "ignored"
        if not alert.firing:
            if known and known.firing and not known.began_after(alert):
                return await self._resolve(alert, known)
            return "ignored"
        if known and known.is_repeated_by(alert, tx.now(), source.forget_seconds):
            await stored.repeat(tx, source, known, () if known.began_after(alert) else alert.starts)
            return "repeated"
        return await self._fire(alert, known)

    async def _fire(self, alert: Alert, known: StoredAlert | None) -> Outcome:
        tx, source = self._tx, self._source
        history = self._history = self._history or await History.read(tx, source)
        earlier = await get(tx, known.task_id) if known else None
        if known and earlier and (since := history.flapping_since(alert)):
            await stored.repeat(tx, source, known)
            text = f"Firing again, and flapping: {literal(alert.title)}. For up to an hour, its changes are not posted."
            await notices.tell(tx, earlier, text, once=f"{source.origin.person}:flapping:{earlier.id}:{since}")
            return "flapping"
        if history.has_room(alert.urgent) and not await stored.any_waiting(tx, source, alert.urgent):
            try:
                async with tx.undone_on_error():
                    task = await self._post(alert, earlier, shared=bool(known and known.gathered))
            except Refused as refusal:
                log.warning("an alert waits, because its task was refused", webhook=source.name, why=str(refusal))
            else:
                await history.add(tx, alert.fingerprint, alert.urgent)
                await stored.fire(tx, source, alert, task.id)
                return "posted"
        await self._remember_delivery(alert)
        await stored.fire(tx, source, alert, WAITING)
        return "gathered"

    async def _post(self, alert: Alert, earlier: Task | None, shared: bool) -> Task:
        """Reuse the alert's open task, unless that task covers a gathering or is less urgent than the alert."""
        tx, source = self._tx, self._source
        if not earlier or earlier.finished or earlier.damage or shared or (alert.urgent and earlier.priority != URGENT):
            return await tasks.post(tx, self._services, source, alert, earlier)
        await tasks.record(tx, source, alert, earlier)
        await notices.tell(tx, earlier, f"Firing again: {literal(alert.title)}. #{earlier.id} is still open.")
        return earlier

    async def _resolve(self, alert: Alert, known: StoredAlert) -> Outcome:
        tx, source = self._tx, self._source
        await stored.resolve(tx, source, known)
        if known.gathered:
            await self._remember_delivery(alert)
            self.gatherings_to_check.add(known.task_id)
            return "resolved"
        task = await get(tx, known.task_id)
        await tasks.record(tx, source, alert, task)
        if task:
            repeated = f" It repeated {plural(known.repeats, 'time')}." if known.repeats else ""
            await notices.tell(tx, task, f"Resolved: {literal(task.title)}.{repeated}")
        return "resolved"

    async def _remember_delivery(self, alert: Alert) -> None:
        """A storm stays out of the inbox, except where that is needed to recognise a redelivery."""
        if alert.delivery:
            await tasks.record(self._tx, self._source, alert)
