"""Pausing, health, dead letters and the audit log."""

from agents.board import handover, resending
from agents.reports import health
from agents.team import conversations, pauses
from agents.team.claims import TURNS, WORK
from agents.team.pauses import WorkPause
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged, private_audience
from bot.commands.parsing import Usage
from router.access import audit as audit_log
from router.access import audit_text, names
from router.failures import Refused
from router.markdown.quoting import literal
from router.outbox import outbox as replies
from router.platforms.protocol import Option
from router.store import key_values
from router.text import moment, one_line


@command("", "operate")
async def pause(call: Call) -> Answer:
    """Stop all work at once."""
    tx = call.tx
    if await pauses.current(tx, needs_model=False):
        raise Refused("Work is already paused. `/resume` continues it.")
    text = f"{call.origin.label} has paused all work until an admin uses the resume command."
    await pauses.record(tx, WorkPause(pauses.PAUSE, tx.now(), text))
    finishing = await handover.pause_all(tx)
    await conversations.release_all(tx)
    await audit_log.record(tx, call.origin.person, "paused", call.origin.space)
    lines = ["All work is paused. `/resume` continues it, and tells teammates of any sandbox command that was stopped."]
    if finishing:
        lines.append("These steps are changing something, so they finish first, unless you `/cancel` them:")
    for task in finishing:
        visible = call.principal.sees(task.space, task.requester)
        lines.append(literal(f"#{task.id} {task.step}") if visible else f"#{task.id}, in another space")
    return Answer("\n".join(lines))


@command("", "operate")
async def resume(call: Call) -> Answer:
    """Continue after a pause."""
    if not await key_values.drop(call.tx, pauses.PAUSE):
        raise Refused("Work is not paused.")
    await audit_log.record(call.tx, call.origin.person, "resumed", call.origin.space)
    call.tx.notify(WORK, TURNS)
    return Answer("Work goes on.")


@command("", "look")
async def status(call: Call) -> Answer:
    """Show the health of platforms and the model."""
    found = await health.read(call.db, call.config, call.config.platforms)
    lines = [literal(found.workers.detail)]
    lines += [literal(f"{part.name}: {part.state}. {part.detail}") for part in found.platforms]
    lines += [literal(f"Model {part.name}: {part.state}. {part.detail}") for part in found.models]
    return Answer("\n".join(lines), "asker")


@command("[resend|dismiss N]", "operate", Option("action", "resend N, or dismiss N"))
async def outbox(call: Call) -> Answer:
    """List dead letters, or resend or dismiss one."""
    page, text = parsing.page_of(call.text)
    action, rest = parsing.first_word(text.lower())
    if action in ON_DEAD_LETTERS:
        return await ON_DEAD_LETTERS[action](call, parsing.number(rest))
    if action:
        raise Usage()
    lines = [
        f"**{entry.id}** "
        + literal(f"to {entry.reply.address.place}: {one_line(entry.content, 50)} ({one_line(entry.error)})")
        for entry in await replies.latest(call.db, PAGE + 1, page * PAGE, dead=True)
    ]
    return paged("/outbox", page, lines, "There are no dead letters.", private_audience(call))


async def resend(call: Call, number: int) -> Answer:
    await resending.send_again(call.tx, number)
    await audit_log.record(call.tx, call.origin.person, "resent", call.origin.space, f"dead letter {number}")
    return Answer(f"Dead letter {number} is queued again.", "asker")


async def dismiss(call: Call, number: int) -> Answer:
    await replies.dismiss(call.tx, number)
    await audit_log.record(call.tx, call.origin.person, "dismissed", call.origin.space, f"dead letter {number}")
    return Answer(f"Dead letter {number} will not be sent.", "asker")


ON_DEAD_LETTERS = {"resend": resend, "dismiss": dismiss}


@command("[page:2]", "operate")
async def audit(call: Call) -> Answer:
    """Show who asked, approved, ran and cancelled what."""
    page, _ = parsing.page_of(call.text)
    lines, rows = [], await audit_log.latest(call.db, PAGE + 1, page * PAGE)
    called = await names.of(call.db, call.access, audit_text.people_in(rows))
    for row in rows:
        about = f"#{row['task_id']} " if row["task_id"] else ""
        at = moment(row["at"], call.config.team.timezone)
        detail = one_line(audit_text.plain_detail(row, called))
        lines.append(literal(f"{at}: {called[row['person']]} {row['action']} {about}{detail}"))
    return paged("/audit", page, lines, "Nothing has been recorded yet.", private_audience(call))
