"""Making and managing schedules."""

import re
from collections.abc import Sequence
from dataclasses import replace

from agents.automation.runbooks import compiling
from agents.automation.runbooks.params import TRUTHS
from agents.automation.schedules import storage, ticks, times
from agents.automation.schedules.storage import Job, Schedule
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from bot.commands.runbooks import invocation
from router.access import names
from router.failures import Refused
from router.markdown.quoting import code, literal
from router.platforms.protocol import Option
from router.store import Row
from router.text import moment

OPTIONS = ("at", "every", "timezone", "quiet", "priority", "tag", "to", "repo")
SCHEDULE_OPTIONS = (
    Option("when", "Such as: every weekday 9am", required=True, prefix="at:"),
    Option("text", "What to do, or /run NAME", required=True),
    Option("timezone", "Such as Europe/Berlin", prefix="tz:"),
    Option("quiet", "Post only when there is something to report", prefix="quiet:", choices=("yes", "no")),
)
ACTIONS = ("pause", "resume", "run", "delete")
SCHEDULES_OPTIONS = (
    Option("action", "What to do with one", choices=ACTIONS),
    Option("schedule", "Its number", "schedule"),
)
QUOTED_TIME = re.compile(parsing.QUOTED)


def parse_schedule(text: str) -> tuple[dict[str, str], str]:
    options, rest = parsing.leading_options(text, OPTIONS)
    times.check_whole(text, options.get("at", ""), rest)
    if "every" in options and "at" in options:
        options["every"] += f" at {options['at']}"
    if "every" in options:
        options["at"] = f"every {options.pop('every')}"
    if "at" not in options:
        quoted = QUOTED_TIME.match(rest)
        when, rest = (parsing.unquoted(quoted), rest[quoted.end() :]) if quoted else times.split(rest)
        if not when:
            raise Usage('When? Start with a time such as `every weekday 9am`, `at:"tomorrow 9am"` or `"0 9 * * 1"`.')
        later, rest = parsing.leading_options(rest.lstrip(" \n,:"), OPTIONS[2:])
        options |= later | {"at": when}
    return options, rest


@command("[tz:ZONE] [quiet:yes] WHEN TEXT", "ask_for_work", *SCHEDULE_OPTIONS)
async def schedule(call: Call) -> Answer:
    """Post a task or runbook later, or regularly."""
    options, text = parse_schedule(call.text)
    if not text:
        raise Usage("What should be done then?")
    zone = times.typed_zone(options.pop("timezone")) if "timezone" in options else call.config.team.timezone
    timing = times.timing(options.pop("at"), zone, call.db.now())
    if (quiet := options.pop("quiet", "no").lower()) not in TRUTHS:
        raise Usage("`quiet:` is yes or no.")
    name, arguments = parsing.split_command(text) or ("", "")
    runbook, params = invocation(call, arguments) if parsing.ALIASES.get(name, name) == "run" else ("", {})
    job = Job("" if runbook else text, runbook, params, options, TRUTHS[quiet] == "true", [call.origin.person])
    # Build a draft and discard it, so that a mistake is reported now and not at the first run.
    if is_read := compiling.has_a_teammate(await ticks.draft_of(call.db, call.config, call.principal, job)):
        job = replace(job, files=tuple(call.files), quoted=call.quoted)
    added = await storage.add(call.tx, call.principal, timing, job)
    return Answer(added.confirmation(call.db.now()), only_typed=not is_read)


def _describe_tick(entry: Schedule, tick: Row) -> str:
    outcome = f"#{tick['task_id']}" if tick["task_id"] else tick["outcome"]
    return f"{moment(tick['due_at'], entry.zone)}: {outcome}" + (f", {tick['note']}" if tick["note"] else "")


async def _describe_schedule(call: Call, entry: Schedule, last: Sequence[Row] = ()) -> str:
    state = entry.state + "".join(f"; last {_describe_tick(entry, tick)}" for tick in last)
    people = [call.access.person(f"{entry.origin.address.platform}:{user}") for user in entry.job.reminds]
    if people:
        state += f"; pings {', '.join((await names.of(call.db, call.access, people)).values())}"
    return f"**{entry.id}** {literal(entry.title)} · {code(entry.cron or 'once')} ({literal(state)})"


async def _history(call: Call, number: int, page: int) -> Answer:
    entry = await storage.visible(call.db, call.principal, number)
    lines = [
        literal(_describe_tick(entry, tick)) for tick in await ticks.history(call.db, entry.id, PAGE + 1, page * PAGE)
    ]
    answer = paged(f"/schedules {entry.id}", page, lines, "It has not run yet.")
    return replace(answer, text=f"{await _describe_schedule(call, entry)}\n{answer.text}")


async def _run_now(call: Call, entry: Schedule) -> Answer:
    started = await ticks.run(call.tx, call.access, call.config, entry, call.db.now(), "run by hand", call.origin)
    if not (started or entry.job.reminds):
        raise Refused(f"The last run of schedule {entry.id} is not finished.")
    if not entry.cron:
        await storage.delete(call.tx, entry)
    posted = f"#{started.id}" if started else "its reminder"
    return Answer(f"Schedule {entry.id} has posted {posted}{'' if entry.cron else ', and will not run again'}.")


@command("[N] [pause|resume|run|delete N] [page:2]", "look", *SCHEDULES_OPTIONS)
async def schedules(call: Call) -> Answer:
    """List or change schedules."""
    page, text = parsing.page_of(call.text)
    if not text:
        entries = await storage.listing(call.db, call.principal, PAGE + 1, page * PAGE)
        lines = [await _describe_schedule(call, entry, await ticks.history(call.db, entry.id, 1)) for entry in entries]
        return paged("/schedules", page, lines, "There are no schedules. Try `/schedule every weekday 9am TEXT`.")
    action, rest = parsing.first_word(text.lower())
    if action.lstrip("#").isdecimal() and not rest:
        return await _history(call, parsing.number(action), page)
    if action not in ACTIONS:
        raise Usage()
    return await change_schedule(call, parsing.number(rest), action)


async def change_schedule(call: Call, number: int, action: str) -> Answer:
    entry = await storage.to_change(call.tx, call.principal, number, action)
    match action:
        case "pause":
            await storage.pause(call.tx, entry, f"by {call.origin.label}")
        case "resume":
            await storage.resume(call.tx, entry)
        case "delete":
            await storage.delete(call.tx, entry)
        case _:
            return await _run_now(call, entry)
    return Answer(f"Schedule {entry.id} is {action}d.")
