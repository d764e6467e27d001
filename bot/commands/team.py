"""The teammates, and the lead's conversation."""

from agents.board import agent_messages, formatting
from agents.board.permissions import right_to_stop
from agents.team import conversations, roster
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from router.inbox import InboxMessage
from router.markdown.quoting import literal
from router.platforms.protocol import Option

TEAM_OPTIONS = (Option("action", "For admins", choices=("start", "stop")), Option("teammate", "Whom", "teammate"))


@command("[start|stop NAME]", "look", *TEAM_OPTIONS)
async def team(call: Call) -> Answer:
    """Show who is doing what."""
    page, text = parsing.page_of(call.text)
    if not text:
        lines = [literal(line) for line in await formatting.team_lines(call.db, call.principal)]
        return paged("/team", page, lines[page * PAGE :], "No one is at work. Generalists start when there is a task.")
    action, name = parsing.first_word(text.lower())
    if action not in ("start", "stop") or not name:
        raise Usage()
    return await set_stopped(call, name, action == "stop")


async def set_stopped(call: Call, name: str, stopped: bool) -> Answer:
    teammate = await roster.named(call.db, name, None if call.principal.sees_all else call.origin.space)
    # Only admins start teammates, because restarting a spawned one would bypass `max_spawned`.
    right = right_to_stop(teammate) if stopped else "manage_work"
    call.principal.require(right, f"{'stop' if stopped else 'start'} {teammate.name}")
    await agent_messages.set_stopped(call.tx, teammate.name, stopped, call.origin.person, call.origin.space)
    return Answer(f"{teammate.name} is {(await roster.named(call.db, name, None)).status}.")


@command("", "ask_for_work")
async def new(call: Call) -> Answer:
    """Start this conversation afresh."""
    origin = call.origin
    reset = InboxMessage("lead", call.access.conversation(origin), origin, origin.label, "/new", call.db.now(), "reset")
    await conversations.write_to_lead(call.tx, reset)
    return Answer("This conversation starts afresh. Tasks and notes stay.")
