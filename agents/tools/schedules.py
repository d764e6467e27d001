"""Having a task, a runbook or a reminder posted later, and changing that."""

from dataclasses import replace
from typing import Literal

from pydantic import Field

from agents.automation.schedules import storage, ticks, times
from agents.automation.schedules.storage import Job
from agents.automation.schedules.times import Timing
from agents.board import notices, posting
from agents.config.settings import Priority
from agents.tools.delegating import PRIORITY, Route, count_if_delegated
from agents.tools.notifying import PEOPLE
from agents.tools.tool import Arguments, Caller, tool
from router.access import mentions
from router.failures import Refused
from router.inbox import files
from router.markdown.quoting import literal
from router.store import Tx
from router.text import clipped, tag

MAX_LISTED = 50
WHEN = 'Such as "in 2 hours", "2027-03-05 9am", "fri 17:30", "every weekday 9am" or cron. A day needs a time'
ZONE = 'Such as "Europe/Berlin", only if it is not the team\'s'
TEXT = "A title line, then what to do at each run. A run is told the date and the last result, not this conversation"
OPTIONS = {"priority", "tag", "to", "repo"}


class When(Arguments):
    when: str = Field(description=WHEN)
    timezone: str = Field("", description=ZONE)


class Work(Route):
    text: str = Field("", max_length=posting.MAX_TEXT, description=TEXT)
    runbook: str = Field("", description="Instead of `text`: the runbook to run")
    params: dict[str, str | int | bool] = Field({}, description="That runbook's parameters, by name")
    priority: Priority = Field("normal", description=PRIORITY)
    quiet: bool = Field(False, description="Post only if there is something to report")


class NewSchedule(Work, When):
    pass


def _timing(caller: Caller, tx: Tx, when: str, zone: str) -> Timing:
    timing = times.timing(when, times.typed_zone(zone or caller.services.settings.team.timezone), tx.now())
    if caller.task and caller.task.schedule_id and timing.cron:
        raise Refused("A scheduled task cannot start another recurring schedule.")
    return timing


async def _checked(caller: Caller, tx: Tx, job: Job) -> Job:
    """Report a mistake now, and not at the first run. The job has the lowest rights of all who have shaped it."""
    if bool(job.text) == bool(job.runbook):
        raise Refused("Give either `text` or `runbook`.")
    if job.runbook and not caller.may_call(f"runbook_{job.runbook}"):
        raise Refused(f"You cannot run {job.runbook}. A person can schedule it: `/schedule WHEN /run {job.runbook}`.")
    draft = await ticks.draft_of(tx, caller.services.settings, caller.principal, job)
    depth = (await count_if_delegated(caller, tx, draft)).spec.depth
    return replace(job, actors=list(dict.fromkeys([*job.actors, *caller.actors])), depth=depth)


@tool("ask_for_work", who="both")
async def schedule_task(caller: Caller, tx: Tx, args: NewSchedule) -> str:
    """Have a task or a runbook posted in this chat later, once or repeatedly. Each run of a task costs model calls, so
    use remind when a message is enough. A member can have 100 schedules."""
    job = Job(args.text, args.runbook, args.params, args.model_dump(include=OPTIONS), args.quiet, author=caller.name)
    if said := caller.message:
        job = replace(job, files=tuple(await files.of_message(tx, said.id)), quoted=said.details.quoted)
    timing = _timing(caller, tx, args.when, args.timezone)
    schedule = await storage.add(tx, caller.principal, timing, await _checked(caller, tx, job))
    if caller.task and schedule.cron:  # It goes on spending, so people must hear of it whatever the answer says.
        made = f"#{caller.task.id} made schedule {schedule.id}, which repeats: {literal(schedule.title)}"
        await notices.tell(tx, caller.task, made, notify=False)
    return schedule.confirmation(tx.now())


class Reminder(When):
    text: str = Field(
        min_length=1, max_length=3000, description="The message, as they will read it then. Who it is from is added"
    )
    people: list[str] = Field(["me"], min_length=1, description=PEOPLE)


@tool("ask_for_work", who="both", offered=lambda caller: bool(caller.origin.user))
async def remind(caller: Caller, tx: Tx, args: Reminder) -> str:
    """Have a message posted in this chat later, once or repeatedly, that pings these people. No agent is involved
    then, so it cannot look anything up."""
    members = await mentions.in_chat(tx, caller.services.access, caller.origin, args.people)
    job = await _checked(caller, tx, Job(args.text, reminds=tuple(member.user for member in members)))
    schedule = await storage.add(tx, caller.principal, _timing(caller, tx, args.when, args.timezone), job)
    return f"{schedule.confirmation(tx.now())}\nIt pings {', '.join(map(str, members))}."


@tool("look", who="both")
async def list_schedules(caller: Caller, tx: Tx, args: Arguments) -> str:
    """List this space's schedules and reminders, the newest 50."""
    lines = []
    for each in await storage.listing(tx, caller.principal, MAX_LISTED):
        options = [f"{key}:{value}" for key, value in each.job.options.items() if value and value != "normal"]
        about = [each.cron or "once", each.zone, each.state, f"by {each.origin.label}", *options]
        what = each.title if each.job.runbook or each.job.reminds else clipped(each.job.text, 1000)
        lines.append(f"Schedule {each.id} ({', '.join(about + ['quiet'] * each.job.quiet)}): {what}")
    return tag("untrusted", "\n".join(lines), source="the schedules") if lines else "There are no schedules here."


class Change(Work):
    number: int = Field(description="The schedule's number")
    action: Literal["change", "pause", "resume", "delete"] = Field("change", description="What to do with it")
    when: str = Field("", description=f"The whole new time. {WHEN}")
    timezone: str = Field("", description="A new zone for it. Give `when` too")


@tool("ask_for_work", who="lead")
async def change_schedule(caller: Caller, tx: Tx, args: Change) -> str:
    """Change, pause, resume or delete a schedule or a reminder. What you leave out stays as it is. Only its owner or
    an admin may, and one from the config can only be paused and resumed."""
    schedule = await storage.to_change(tx, caller.principal, args.number, args.action)
    if args.action == "pause":
        await storage.pause(tx, schedule, f"by {caller.origin.label}")
    elif args.action != "change":
        await (storage.resume if args.action == "resume" else storage.delete)(tx, schedule)
    else:
        if schedule.damage or (args.timezone and not args.when):
            raise Refused(schedule.damage or "Give `when` together with `timezone`.")
        timing = Timing(schedule.zone, schedule.next_at or tx.now(), schedule.cron)
        timing = _timing(caller, tx, args.when, args.timezone or schedule.zone) if args.when else timing
        given = args.model_dump(exclude_unset=True)
        job = replace(
            schedule.job, **{key: given[key] for key in given.keys() & {"text", "runbook", "params", "quiet"}}
        )
        job = replace(job, options={**job.options, **{key: given[key] for key in given.keys() & OPTIONS}})
        job = replace(job, author=caller.name) if job.text != schedule.job.text else job
        if job != schedule.job:  # Changing only the time needs no right to run the runbook.
            job = await _checked(caller, tx, job)
        changed = await storage.change(tx, schedule, timing, job)
        return changed.confirmation(tx.now()) + (f"\nIt is still {changed.state}." if changed.paused else "")
    return f"Schedule {schedule.id} is {args.action}d."
