"""Answering, approving and denying, and seeing what waits."""

from agents.board import decisions
from agents.board.requests import Request
from agents.board.task import Task
from agents.wording import duration, one_line
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, paged
from bot.commands.parsing import Usage
from router import inbox as letters
from router.errors import Refused
from router.markdown.quoting import literal

RECENT = 8


async def _open_request(call: Call, number: str) -> tuple[Task, Request]:
    task, request = await decisions.numbered(call.db, call.access, call.viewer, number)
    call.check_stamp(request.created_at)
    # After downtime, a decision can come before the heartbeat has expired its request.
    if request.created_at < call.db.now() - call.config.team.expire_days * 86400:
        raise Refused(f"Request {request.number} ran out of time.")
    return task, request


async def _announced(call: Call, task: Task, request: Request, news: str, *, notify: bool = False) -> Answer:
    told_there = await decisions.tell_thread(call.tx, call.viewer, task, request, news, notify=notify)
    return Answer(news, "asker" if told_there else "chat")


async def answer(call: Call) -> Answer:
    number, text = parsing.first_word(call.text)
    if not text:
        raise Usage()
    task, request = await _open_request(call, number)
    return await _announced(
        call, task, request, await decisions.answer(call.tx, call.access, call.viewer, task, request, text)
    )


async def approve(call: Call) -> Answer:
    if not call.text:
        raise Usage("Which request? `/inbox` lists them.")
    task, request = await _open_request(call, parsing.first_word(call.text)[0])
    return await _announced(
        call, task, request, await decisions.approve(call.tx, call.access, call.viewer, task, request)
    )


async def deny(call: Call) -> Answer:
    number, reason = parsing.first_word(call.text)
    if not number:
        raise Usage("Which request? `/inbox` lists them.")
    task, request = await _open_request(call, number)
    news = await decisions.deny(call.tx, call.access, call.viewer, task, request, reason)
    return await _announced(call, task, request, news, notify=True)


async def inbox(call: Call) -> Answer:
    page, _ = parsing.page_of(call.text)
    space, now = None if call.viewer.sees_all else call.origin.space, call.db.now()
    lines = [
        f"**{request.number}** {request.kind}, {duration(now - request.created_at)} old: {literal(task.title)}"
        for task, request in await decisions.waiting_for(call.db, call.access, call.viewer)
    ]
    lines.insert(0, "Waiting for you; `/show N` has each in full:" if lines else "Nothing waits for you.")
    # The chat never saw a slash command, and what was set aside may be one.
    hidden = ("command",) if call.viewer.sees_all else ("command", "none")
    latest = await letters.latest(call.db, space, 100)
    recent = [letter for letter in latest if letter.mailbox not in hidden and letter.kind != "note"]
    if recent:
        lines.append(f"\nThe latest messages, with {await letters.unread_count(call.db, space)} unread in all:")
    for letter in recent[:RECENT]:
        state = "" if letter.state == "read" else f" ({letter.state.replace('_', ' ')})"
        lines.append(
            literal(f"[{letter.channel}] {letter.sender} → {letter.mailbox}: {one_line(letter.content, 60)}{state}")
        )
    return paged("/inbox", page, lines[page * PAGE :], "", "asker")
