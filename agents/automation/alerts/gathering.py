"""Gathering waiting alerts into one task per webhook and urgency. A storm's tasks share one thread."""

from collections.abc import Mapping

from agents.automation.alerts import summary, tasks
from agents.automation.alerts.alert import Alert, Source
from agents.automation.alerts.limits import History
from agents.automation.alerts.stored import ARE_WAITING, WAITING
from agents.board import notices
from agents.board.task import get
from agents.services import Services
from router.failures import StoreError, log
from router.inbox import files
from router.store import Tx
from router.text import plural

MAX_GATHERED, EVIDENCE_CHARACTERS = 10_000, 5_000_000
"""Limits for one gathering, so that its file stays within the size limit. Further alerts wait for the next one."""

QUEUES = f"SELECT DISTINCT urgent, webhook FROM alerts WHERE task_id = {WAITING} ORDER BY urgent DESC"
COUNT = f"SELECT count(*) FROM alerts WHERE {ARE_WAITING}"
OLDEST = f"""
    SELECT fingerprint, title, firing, substr(evidence, 1, :characters) AS evidence FROM alerts WHERE {ARE_WAITING}
    ORDER BY seen_at, fingerprint LIMIT {MAX_GATHERED}
"""
ASSIGN = "UPDATE alerts SET task_id = :task_id WHERE webhook = :webhook AND fingerprint IN :fingerprints"


async def gather_due(services: Services, sources: Mapping[str, Source]) -> None:
    """Any node may call this at any time. Each gathering is decided and posted in one transaction."""
    for row in await services.db.all(QUEUES):
        if (name := row["webhook"]) not in sources:
            continue
        try:
            async with services.db.transaction(*sources[name].locks) as tx:
                await _gather(tx, services, sources[name], bool(row["urgent"]))
        except StoreError:
            raise
        except Exception:  # Its alerts go on waiting, and other webhooks are not held up.
            log.exception("could not gather alerts", webhook=name)


async def _gather(tx: Tx, services: Services, source: Source, urgent: bool) -> None:
    history, queue = await History.read(tx, source), {"webhook": source.name, "urgent": int(urgent)}
    if not history.gathering_is_due(urgent) or not (count := await tx.value(COUNT, **queue)):
        return
    rows = await tx.all(OLDEST, characters=EVIDENCE_CHARACTERS // min(count, MAX_GATHERED), **queue)
    title = f"{plural(len(rows), 'urgent alert' if urgent else 'alert')} from {source.name}"
    combined = Alert("", title, summary.for_teammate(rows), firing=True, urgent=urgent, delivery="", starts=())
    earlier = await get(tx, history.storm[-1].gathering) if history.storm else None
    evidence = await files.save(tx, summary.evidence_file(rows))
    task = await tasks.post(tx, services, source, combined, earlier, [evidence])
    await tx.run(ASSIGN, task_id=task.id, webhook=source.name, fingerprints=[row["fingerprint"] for row in rows])
    await history.add(tx, "", urgent, task.id)
    titles = (await files.save(tx, summary.titles_file(rows)),) if len(rows) > summary.MAX_LINES else ()
    await notices.tell(tx, task, f"#{task.id} covers {summary.for_thread(rows)}", files=titles)
    await announce_if_resolved(tx, task.id)


async def announce_if_resolved(tx: Tx, task_id: int) -> None:
    """Announce that all of a gathering's alerts are resolved. No alert joins it later, so this happens once."""
    if await tx.all("SELECT 1 FROM alerts WHERE task_id = :id AND firing = 1 LIMIT 1", id=task_id):
        return
    if task := await get(tx, task_id):
        # The count in the task's title may be stale: an alert that fired again has moved to another task.
        count = await tx.value("SELECT count(*) FROM alerts WHERE task_id = :id", id=task_id)
        await notices.tell(tx, task, f"Resolved: {plural(count, 'alert')} of #{task_id}. It has none left firing.")
