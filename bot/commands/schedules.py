"""Making and managing schedules."""

import re

from agents.runbooks.params import TRUTHS
from agents.schedules import book, ticks, times
from agents.schedules.book import Job, Schedule
from agents.wording import moment
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, paged
from bot.commands.parsing import Usage
from bot.commands.runbooks import invocation
from router import audit
from router.access import Role
from router.errors import Refused
from router.markdown.quoting import code, literal

OPTIONS = ("at", "every", "timezone", "quiet", "priority", "tag", "to", "repo")
QUOTED_TIME = re.compile(parsing.QUOTED)
PLAIN_TIME = re.compile(
    rf"in \d+ \w+|(?:(?:today|tomorrow|(?:on |next )?{times.DAY}|\d{{4}}-\d\d-\d\d) (?:at )?|at ){times.CLOCK}",
    re.IGNORECASE,
)
MORE_TIME = re.compile(
    rf"(?:and|or|at|on|from|between|until|except) +(?:the +)?(?:\d|{times.DAY}|week(?:day|end)|noon)"
    r"|(?:UTC|GMT|[ECMP][SD]?T|CES?T|(?:Europe|America|Asia|Africa|Australia|Pacific)/\w+)\b"
)


def _when_and_what(text: str) -> tuple[dict[str, str], str]:
    options, rest = parsing.leading_options(text, OPTIONS)
    if "every" in options:
        options["at"] = f"every {options.pop('every')}"
    if "at" not in options:
        if found := QUOTED_TIME.match(rest):
            options["at"] = found["double"] or found["single"] or ""
        elif found := times.EVERY.match(rest) or times.CRON.match(rest) or PLAIN_TIME.match(rest):
            options["at"] = found[0]
        else:
            raise Usage('When? Start with a time such as `every weekday 9am`, `at:"tomorrow 9am"` or `"0 9 * * 1"`.')
        later, rest = parsing.leading_options(rest[found.end() :].lstrip(" \n,:"), OPTIONS[2:])
        if more := MORE_TIME.match(rest):
            how = 'Use cron or `tz:`, or put the whole time in `at:"…"`.'
            raise Usage(f'I read the time as "{options["at"]}". Is "{more[0]}…" part of it? {how}')
        options |= later
    return options, rest


async def schedule(call: Call) -> Answer:
    options, text = _when_and_what(call.text)
    if not text:
        raise Usage("What should be done then?")
    timing = times.timing(options.pop("at"), options.pop("timezone", call.config.team.timezone), call.db.now())
    if (quiet := options.pop("quiet", "no").lower()) not in TRUTHS:
        raise Usage("`quiet:` is yes or no.")
    command = parsing.split_command(text)
    runbook, params = invocation(call.config, command[1]) if command and command[0] == "run" else ("", {})
    job = Job("" if runbook else text, runbook, params, options, TRUTHS[quiet] == "true", [call.origin.person])
    await ticks.draft_of(call.db, call.config, call.viewer, job)  # So that a mistake shows now, not at the first run.
    return Answer((await book.add(call.tx, call.viewer, timing, job)).confirmation(call.db.now()))


async def _line(call: Call, entry: Schedule) -> str:
    state = f"paused: {entry.paused}" if entry.paused else f"next {moment(entry.next_at or 0, entry.zone)}"
    if last := await ticks.last_tick(call.db, entry.id):
        outcome = f"#{last['task_id']}" if last["task_id"] else last["outcome"]
        state += f"; last {moment(last['due_at'], entry.zone)}: {outcome}" + (
            f", {last['note']}" if last["note"] else ""
        )
    return f"**{entry.id}** {literal(entry.title)} {code(entry.cron or 'once')} ({literal(state)})"


async def schedules(call: Call) -> Answer:
    page, text = parsing.page_of(call.text)
    if not text:
        lines = [await _line(call, entry) for entry in await book.listing(call.db, call.viewer, PAGE + 1, page * PAGE)]
        return paged("/schedules", page, lines, "There are no schedules. Try `/schedule every weekday 9am TEXT`.")
    action, rest = parsing.first_word(text.lower())
    if action not in ("pause", "resume", "run", "delete"):
        raise Usage()
    entry = await book.visible(call.db, call.viewer, parsing.number(rest))
    own = entry.requester == call.origin.person
    call.require(Role.member if own else Role.admin, f"{action} {'a' if own else 'someone else’s'} schedule")
    await audit.record(call.tx, call.origin.person, f"schedule {action}", entry.space, f"{entry.id}: {entry.title}")
    match action:
        case "pause":
            await book.pause(call.tx, entry, f"by {call.origin.label}")
        case "resume":
            await book.resume(call.tx, entry)
        case "delete":
            await book.delete(call.tx, entry)
        case _:
            if not (started := await ticks.run(call.tx, call.access, call.config, entry, call.db.now(), "run by hand")):
                raise Refused(f"The last run of schedule {entry.id} is not finished.")
            return Answer(f"Schedule {entry.id} has posted #{started.id}.")
    return Answer(f"Schedule {entry.id} is {action}d.")
