"""The team, the lead's conversation, and a space's notes."""

from agents.board import agent_messages, formatting
from agents.board.permissions import right_to_stop
from agents.knowledge import notes as stored_notes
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


@command("[add TEXT|confirm N|delete N]", "look", Option("change", "add TEXT, confirm N, or delete N"))
async def notes(call: Call) -> Answer:
    """List or change this space's notes."""
    space, role = call.origin.space, call.principal.role
    action, rest = parsing.first_word(call.text)
    if action.lower() == "add" and rest:
        call.principal.require("change_things", "add a note")
        return Answer(f"Saved as note {await stored_notes.add(call.tx, space, call.origin.label, rest, role)}.")
    if action.lower() == "confirm":
        call.principal.require("change_things", "confirm a note")
        await stored_notes.confirm(call.tx, space, number := parsing.number(rest), role)
        return Answer(f"Agents now follow note {number}.")
    if action.lower() in ("delete", "remove"):
        call.principal.require("change_things", "delete a note")
        await stored_notes.delete(call.tx, space, number := parsing.number(rest))
        return Answer(f"Deleted note {number}.")
    page, rest = parsing.page_of(call.text)
    if rest:
        raise Usage()
    lines = [
        f"**{row['id']}** {literal(row['text'])} ({literal(row['author'])}{', unconfirmed' * (not row['role'])})"
        for row in await stored_notes.of_space(call.db, space)
    ]
    return paged("/notes", page, lines[page * PAGE :], "There are no notes. Add one with `/notes add TEXT`.")
