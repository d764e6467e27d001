"""Answering, approving and denying, and seeing what waits."""

from typing import Literal

from agents.board import decisions
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from router.failures import Refused
from router.inbox import inbox as messages
from router.markdown.quoting import literal
from router.platforms.protocol import Option
from router.text import duration, one_line

RECENT = 8
REQUEST = Option("request", "The request's number", "request", required=True)


async def decide(call: Call, number: str, decision: Literal["answer", "approve", "deny"], text: str = "") -> Answer:
    """`text` is the answer, or the reason for denying."""
    tx, access, principal = call.tx, call.access, call.principal
    task, request = await decisions.numbered(tx, access, principal, number)
    call.check_stamp(request.created_at)
    # After downtime, a decision can come before the heartbeat has expired its request.
    if request.created_at < tx.now() - call.config.team.expire_days * 86400:
        raise Refused(f"Request {request.number} ran out of time.")
    if decision == "approve":
        outcome = await decisions.approve(tx, access, principal, task, request)
    else:
        respond = decisions.deny if decision == "deny" else decisions.answer
        outcome = await respond(tx, access, principal, task, request, text)
    posted_in_thread = await decisions.tell_thread(tx, principal, task, request, outcome, notify=decision == "deny")
    written_to = None if decision == "approve" else task.id
    return Answer(outcome, "asker" if posted_in_thread else "chat", written_to=written_to)


def _number_and_rest(call: Call) -> tuple[str, str]:
    if not call.text:
        raise Usage("Which request? `/inbox` lists them.")
    return parsing.first_word(call.text)


@command("N TEXT", "decide", REQUEST, Option("text", "Your answer", required=True))
async def answer(call: Call) -> Answer:
    """Answer a teammate's question."""
    number, text = parsing.first_word(call.text)
    if not text:
        raise Usage()
    return await decide(call, number, "answer", text)


@command("N", "decide", REQUEST)
async def approve(call: Call) -> Answer:
    """Approve a request."""
    return await decide(call, _number_and_rest(call)[0], "approve")


@command("N [REASON]", "decide", REQUEST, Option("reason", "Why"))
async def deny(call: Call) -> Answer:
    """Deny a request."""
    number, reason = _number_and_rest(call)
    return await decide(call, number, "deny", reason)


@command("[page:2]", "look")
async def inbox(call: Call) -> Answer:
    """Show what waits for you, and the latest messages."""
    page, _ = parsing.page_of(call.text)
    space, now = None if call.principal.sees_all else call.origin.space, call.db.now()
    lines = [
        f"**{request.number}** {request.kind}, {duration(now - request.created_at)} old: {literal(task.title)}"
        for task, request in await decisions.waiting_for(call.db, call.access, call.principal)
    ]
    lines.insert(0, "Waiting for you; `/show N` has each in full:" if lines else "Nothing waits for you.")
    # Slash commands were never visible in the chat, and a message with no mailbox may be one.
    hidden = ("command",) if call.principal.sees_all else ("command", "none")
    latest = await messages.latest(call.db, space, 100)
    recent = [message for message in latest if message.mailbox not in hidden and message.kind != "note"]
    if recent:
        lines.append(f"\nThe latest messages, with {await messages.unread_count(call.db, space)} unread in all:")
    for message in recent[:RECENT]:
        state = "" if message.state == "read" else f" ({message.state.replace('_', ' ')})"
        summary = one_line(message.content, 60)
        lines.append(literal(f"[{message.channel}] {message.sender} → {message.mailbox}: {summary}{state}"))
    return paged("/inbox", page, lines[page * PAGE :], "", "asker")
