"""The schedules that exist: adding, finding, pausing and deleting them."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Self

from agents.automation.schedules import times
from agents.automation.schedules.times import Timing
from agents.board import Principal
from agents.config.settings import CrewSettings
from router.access import Access, audit
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.messages.origin import Origin, nowhere
from router.store import Reader, Row, RowReader, Tx, dump, is_id
from router.text import moment, one_line, redact

MAX_FOR_A_PERSON = 100
"""Admins have no limit."""

CHANGE = """
    UPDATE schedules SET cron = :cron, zone = :zone, next_at = :next_at, origin = :origin, spec = :spec
    WHERE id = :id RETURNING *
"""
SAVE = """
    INSERT INTO schedules (name, space, requester, cron, zone, next_at, origin, spec)
    VALUES (:name, :space, :requester, :cron, :zone, :next_at, :origin, :spec)
    ON CONFLICT (name) DO UPDATE SET space = excluded.space, origin = excluded.origin, spec = excluded.spec,
        next_at = CASE WHEN schedules.cron = excluded.cron AND schedules.zone = excluded.zone
            THEN schedules.next_at ELSE excluded.next_at END,
        cron = excluded.cron, zone = excluded.zone
    RETURNING *
"""


@dataclass(frozen=True, slots=True)
class Job:
    """What a schedule posts: a task's text, a runbook or a reminder."""

    text: str = ""
    runbook: str = ""
    params: Mapping[str, object] = field(default_factory=dict)
    options: Mapping[str, str] = field(default_factory=dict)
    """`priority`, `tag`, `to` and `repo`."""
    quiet: bool = False
    actors: list[str] = field(default_factory=list)
    depth: int = 0
    reminds: tuple[str, ...] = ()
    """The platform's ids of the people to ping. If there are any, `text` is sent as it is, and there is no task."""
    files: tuple[int, ...] = ()
    quoted: str = ""
    """With `files`, what came with the message that made the schedule. Each run gets them."""
    author: str = ""
    """The agent that wrote `text`, if one did. Its words must not pass for a person's."""


@dataclass(frozen=True, slots=True)
class Schedule:
    id: int
    name: str | None
    space: str
    requester: str
    cron: str
    zone: str
    paused: str
    next_at: float | None
    origin: Origin
    job: Job
    damage: str = ""
    """Why its row cannot be read, if it cannot."""

    @classmethod
    def of(cls, row: Row) -> Self:
        stored = RowReader(row)
        origin = stored.read("origin", Origin, lambda: nowhere(row["space"], row["requester"]))
        job = stored.read("spec", Job, Job)
        columns = {name: value for name, value in stored.columns.items() if name not in ("origin", "spec")}
        return cls(**columns, origin=origin, job=job, damage=stored.damage)

    @property
    def title(self) -> str:
        job = self.job
        if job.runbook:
            return " ".join(
                [f"/run {job.runbook}", *(f"{key}={shlex.quote(str(job.params[key]))}" for key in job.params)]
            )
        return one_line(f"Reminder: {job.text}" if job.reminds else job.text.partition("\n")[0])

    def run_after(self, now: float) -> float | None:
        """The next run of a recurring schedule."""
        return next(times.runs_after(self.cron, self.zone, now), None)

    @property
    def state(self) -> str:
        return f"paused: {self.paused}" if self.paused else f"next {moment(self.next_at or 0, self.zone)}"

    def confirmation(self, now: float) -> str:
        runs = islice(times.runs_after(self.cron, self.zone, now), 3) if self.cron else [self.next_at or now]
        when = f"{code(self.cron)} in {literal(self.zone)}. Next runs" if self.cron else "Runs once"
        listed = "".join(f"\n- {moment(at, self.zone)}" for at in runs)
        return f"Schedule {self.id}: {literal(self.title)}\n{when}:{listed}"


async def add(tx: Tx, principal: Principal, timing: Timing, job: Job) -> Schedule:
    origin = principal.origin
    await tx.lock(f"person {origin.person}")
    sql = "SELECT count(*) FROM schedules WHERE requester = :me"
    if not principal.may("manage_work") and (count := await tx.value(sql, me=origin.person)) >= MAX_FOR_A_PERSON:
        raise Refused(f"You have {count} schedules, the most that a member can. Delete one first.")
    schedule = await _save(tx, None, _where_it_posts(origin, timing), timing, replace(job, text=redact(job.text)))
    await audit.record(tx, origin.person, "scheduled", origin.space, f"{schedule.id}: {schedule.title}")
    return schedule


def _where_it_posts(origin: Origin, timing: Timing) -> Origin:
    """Each run of a recurring schedule gets a thread of its own, in the chat or topic where it was made."""
    if not timing.cron:
        return origin
    topic = "" if origin.in_thread or origin.address.thread == origin.message_id else origin.address.thread
    return replace(origin, address=replace(origin.address, thread=topic), message_id="", in_thread=False)


async def to_change(tx: Tx, principal: Principal, number: int, action: str) -> Schedule:
    """The schedule, if the principal may do this to it. The action is recorded."""
    schedule, person = await visible(tx, principal, number), principal.origin.person
    if await tx.lock(schedule.space):
        schedule = await visible(tx, principal, number)
    whose = "a" if schedule.requester == person else "someone else’s"
    principal.require(principal.right_over(schedule.requester), f"{action} {whose} schedule")
    await audit.record(tx, person, f"schedule {action}", schedule.space, f"{schedule.id}: {schedule.title}")
    return schedule


async def change(tx: Tx, schedule: Schedule, timing: Timing, job: Job) -> Schedule:
    """It keeps its number and its history."""
    _check_not_configured(schedule)
    origin, spec = dump(_where_it_posts(schedule.origin, timing)), dump(replace(job, text=redact(job.text)))
    when = {"cron": timing.cron, "zone": timing.zone, "next_at": timing.first}
    return Schedule.of((await tx.all(CHANGE, id=schedule.id, origin=origin, spec=spec, **when))[0])


async def _save(tx: Tx, name: str | None, origin: Origin, timing: Timing, job: Job) -> Schedule:
    (row,) = await tx.all(
        SAVE,
        name=name,
        space=origin.space,
        requester=origin.person,
        cron=timing.cron,
        zone=timing.zone,
        next_at=timing.first,
        origin=dump(origin),
        spec=dump(job),
    )
    return Schedule.of(row)


async def match_config(tx: Tx, access: Access, settings: CrewSettings) -> None:
    for name, entry in settings.schedules.items():
        origin = access.configured_origin(f"schedule:{name}", entry.chat, entry.thread)
        job = Job(entry.task, entry.runbook, entry.params, entry.options, entry.quiet, [origin.person])
        await _save(tx, name, origin, times.timing(entry.when, entry.timezone or settings.team.timezone, tx.now()), job)
    await tx.run("DELETE FROM schedules WHERE name IS NOT NULL AND name NOT IN :names", names=list(settings.schedules))


async def visible(db: Reader, principal: Principal, number: int) -> Schedule:
    row = await db.one("SELECT * FROM schedules WHERE id = :id", id=number) if is_id(number) else None
    if row is None or not principal.sees(row["space"], row["requester"]):
        raise Refused(f"There is no schedule {number} here. `/schedules` lists them.")
    return Schedule.of(row)


async def listing(db: Reader, principal: Principal, limit: int, offset: int = 0) -> list[Schedule]:
    sql = f"SELECT * FROM schedules WHERE {principal.condition} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return [Schedule.of(row) for row in await db.all(sql, limit=limit, offset=offset, **principal.params)]


async def pause(tx: Tx, schedule: Schedule, why: str) -> None:
    await tx.run("UPDATE schedules SET paused = :why WHERE id = :id", id=schedule.id, why=why)


async def resume(tx: Tx, schedule: Schedule) -> None:
    """Runs that fell due while it was paused are not made up, except a one-off's."""
    next_at = schedule.run_after(tx.now()) if schedule.cron else schedule.next_at
    sql = "UPDATE schedules SET paused = '', next_at = :next_at WHERE id = :id AND paused <> ''"
    await tx.run(sql, id=schedule.id, next_at=next_at)


async def plan_next_run(tx: Tx, schedule: Schedule) -> None:
    await tx.run("UPDATE schedules SET next_at = :at WHERE id = :id", id=schedule.id, at=schedule.run_after(tx.now()))


async def pause_all_of(tx: Tx, person: str, why: str) -> int:
    sql = "UPDATE schedules SET paused = :why WHERE requester = :person AND paused = '' RETURNING id"
    return len(await tx.run(sql, person=person, why=why))


async def delete(tx: Tx, schedule: Schedule) -> None:
    _check_not_configured(schedule)
    await tx.run("DELETE FROM schedules WHERE id = :id", id=schedule.id)


def _check_not_configured(schedule: Schedule) -> None:
    if schedule.name:
        raise Refused(
            f"Schedule {schedule.id} is `[schedules.{schedule.name}]` in the config. Pause it, or remove it there."
        )
