"""Running schedules when they fall due.

A tick, its task and the move to the next tick commit together, so each fires once on any number of nodes. After
downtime there is one run for all that were missed. A tick is skipped while the last run is unfinished. Both are
recorded.
"""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile

from agents.automation.runbooks import compiling
from agents.automation.schedules import storage, times
from agents.automation.schedules.storage import Job, Schedule
from agents.board import posting, validation
from agents.board.permissions import Principal, allows
from agents.board.posting import Poster, TaskDraft
from agents.board.task import Task, select_one
from agents.board.validation import TaskInput
from agents.config.settings import CrewSettings
from router.access import Access, names
from router.failures import Refused, StoreError, log
from router.markdown.quoting import literal
from router.messages import Origin
from router.outbox import outbox
from router.store import Reader, Row, Tx, restoring
from router.store.ids import LARGEST_ID
from router.text import duration, moment, plural

BATCH, BATCH_SECONDS = 50, 0.05
"""For one transaction, which keeps the lock of each space that it has posted in."""
MAX_COUNTED = 1000
LATE_SECONDS = 60
AFTER_RESTORE = " (This may be a repeat, since the database was restored from a backup.)"
FIRED = "SELECT 1 FROM ticks WHERE schedule_id = :id AND due_at = :due_at"
DUE = "SELECT id, space FROM schedules WHERE paused = '' AND next_at <= :now ORDER BY next_at LIMIT :limit"
STILL_DUE = "SELECT * FROM schedules WHERE id = :id AND paused = '' AND next_at <= :now"
LAST_RUN = """
    SELECT tasks.* FROM ticks JOIN tasks ON tasks.id = task_id
    WHERE ticks.schedule_id = :id AND task_id < :before ORDER BY ticks.due_at DESC LIMIT 1
"""


async def draft_of(db: Reader, settings: CrewSettings, principal: Principal, job: Job) -> TaskDraft:
    draft = await validation.draft(db, settings, principal, TaskInput(job.text, after=(), **job.options))
    draft = replace(draft, title=job.text.partition("\n")[0], spec=replace(draft.spec, author=job.author))
    if job.runbook:
        priority, draft = draft.priority, compiling.draft(settings, job.runbook, job.params, principal)
        draft = posting.at_priority(draft, priority)
    evidence = job.quoted and f"The message that made this schedule quotes or forwards:\n{job.quoted}"
    draft = compiling.with_inputs(draft, job.files, evidence)
    return replace(draft, spec=replace(draft.spec, depth=job.depth, report="quiet" if job.quiet else draft.spec.report))


async def fire_due(tx: Tx, access: Access, settings: CrewSettings) -> bool:
    """Returns whether more may be due."""
    due, deadline = await tx.all(DUE, limit=BATCH), time.monotonic() + BATCH_SECONDS
    for position, found in enumerate(due):
        if position and time.monotonic() > deadline:
            return True
        await tx.lock(found["space"])
        if (row := await tx.one(STILL_DUE, id=found["id"])) is None:
            continue
        schedule = Schedule.of(row)
        try:
            async with tx.undone_on_error():
                await _fire(tx, access, settings, schedule)
        except StoreError:
            raise
        except Exception as error:
            log.exception("set a schedule aside", schedule=schedule.id)
            why = str(error) if isinstance(error, Refused) else f"it broke ({error!r})"
            await storage.pause(tx, schedule, why)
            text = literal(f"Schedule {schedule.id} is paused: {why}.")
            await outbox.add(tx, schedule.origin, schedule.origin.reply(text))
    return len(due) == BATCH


async def _fire(tx: Tx, access: Access, settings: CrewSettings, schedule: Schedule) -> None:
    due_at, now = schedule.next_at, tx.now()
    assert due_at is not None
    if schedule.damage:
        raise Refused(schedule.damage)
    if schedule.cron:
        await storage.plan_next_run(tx, schedule)
    else:
        await tx.run("DELETE FROM schedules WHERE id = :id", id=schedule.id)
    if await tx.all(FIRED, id=schedule.id, due_at=due_at):
        return  # The database's clock was set back.
    try:
        async with tx.undone_on_error():
            await run(tx, access, settings, schedule, due_at, _catch_up_note(schedule, due_at, now))
    except Refused as refusal:
        await _record_failure(tx, access, schedule, due_at, str(refusal))


def _catch_up_note(schedule: Schedule, due_at: float, now: float) -> str:
    if now - due_at < LATE_SECONDS:
        return ""
    later = times.runs_after(schedule.cron, schedule.zone, due_at) if schedule.cron else ()
    count = 1 + sum(1 for _ in islice(takewhile(lambda at: at <= now, later), MAX_COUNTED))
    ticks = f"over {plural(MAX_COUNTED, 'missed tick')}" if count > MAX_COUNTED else plural(count, "missed tick")
    return f"one catch-up run for {ticks}, {duration(now - due_at)} late"


async def run(
    tx: Tx,
    access: Access,
    settings: CrewSettings,
    schedule: Schedule,
    due_at: float,
    note: str,
    by: Origin | None = None,
) -> Task | None:
    """Post the schedule's reminder, or its work unless its last run is unfinished. `by` is whoever runs it by hand."""
    if schedule.damage:
        raise Refused(f"Schedule {schedule.id} cannot run: {literal(schedule.damage)}.")
    last = await select_one(tx, LAST_RUN, id=schedule.id, before=LARGEST_ID)
    if last and not last.finished:
        note = f"#{last.id} was still {last.status}" + (f" (it would have been {note})" if note else "")
        await tx.insert_if_new("ticks", schedule_id=schedule.id, due_at=due_at, outcome="skipped", note=note)
        return None
    origin, job = replace(schedule.origin, asked_at=by.asked_at if by else due_at), schedule.job
    role = await access.lowest(tx, job.actors, origin)
    if not allows(role, "ask_for_work") and not access.is_machine(schedule.requester):
        raise Refused("Whoever set it up is no longer a member.")
    if job.reminds:
        late = f" (It was due on {moment(due_at, schedule.zone)}.)" if tx.now() - due_at > LATE_SECONDS else ""
        repeat = AFTER_RESTORE if await restoring.since_asked(tx, origin) else ""
        text = f"Reminder from {literal(origin.label)}: {job.text}{late}{repeat}"
        await outbox.add(tx, origin, origin.reply(text, mentions=job.reminds))
        await tx.insert_if_new("ticks", schedule_id=schedule.id, due_at=due_at, outcome="ran", note=note)
        return None
    actors = [*job.actors, by.person] if by and by.person not in job.actors else job.actors
    poster = Poster(await names.with_chat_name(tx, origin), actors, access.conversation(origin), schedule.id)
    task = await posting.post(tx, access, poster, await draft_of(tx, settings, Principal(origin, role), job))
    await tx.insert_if_new("ticks", schedule_id=schedule.id, due_at=due_at, outcome="ran", note=note, task_id=task.id)
    return task


async def _record_failure(tx: Tx, access: Access, schedule: Schedule, due_at: float, why: str) -> None:
    before = await last_tick(tx, schedule.id)
    await tx.insert_if_new("ticks", schedule_id=schedule.id, due_at=due_at, outcome="failed", note=why)
    role = await access.lowest(tx, schedule.job.actors, schedule.origin)
    if not allows(role, "ask_for_work") and not schedule.name:
        await storage.pause(tx, schedule, "its owner is no longer a member")
    if before is None or before["note"] != why:
        text = f"Schedule {schedule.id} ({literal(schedule.title)}) could not run: {why}"
        await outbox.add(tx, schedule.origin, schedule.origin.reply(text))


async def history(db: Reader, schedule_id: int, limit: int, offset: int = 0) -> Sequence[Row]:
    """The newest first."""
    sql = "SELECT * FROM ticks WHERE schedule_id = :id ORDER BY due_at DESC LIMIT :limit OFFSET :offset"
    return await db.all(sql, id=schedule_id, limit=limit, offset=offset)


async def last_tick(db: Reader, schedule_id: int) -> Row | None:
    return next(iter(await history(db, schedule_id, 1)), None)


async def previous_run(db: Reader, task: Task) -> Task | None:
    previous = await select_one(db, LAST_RUN, id=task.schedule_id, before=task.top_id)
    return previous if previous and previous.finished else None
