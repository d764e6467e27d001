"""The team, the lead's conversation, and a space's notes."""

from agents import conversations, mail, roster
from agents import notes as stored_notes
from agents.board import views
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, paged
from bot.commands.parsing import Usage
from router.access import Role
from router.inbox import Letter
from router.markdown.quoting import literal


async def team(call: Call) -> Answer:
    page, text = parsing.page_of(call.text)
    if not text:
        lines = [literal(line) for line in await views.team_lines(call.db, call.viewer)]
        return paged("/team", page, lines[page * PAGE :], "No one is at work. Generalists start when there is a task.")
    action, name = parsing.first_word(text.lower())
    if action not in ("start", "stop") or not name:
        raise Usage()
    teammate = await roster.named(call.db, name, None if call.viewer.sees_all else call.origin.space)
    # Any member of a space may stop what it spawned. Starting one again would pass the cap on spawning.
    call.require(Role.member if teammate.space and action == "stop" else Role.admin, f"{action} {teammate.name}")
    await mail.set_stopped(call.tx, teammate.name, action == "stop", call.origin.person, call.origin.space)
    return Answer(f"{teammate.name} is {(await roster.named(call.db, name, None)).status}.")


async def new(call: Call) -> Answer:
    origin = call.origin
    reset = Letter("lead", call.access.conversation(origin), origin, origin.label, "/new", call.db.now(), "reset")
    await conversations.write_to_lead(call.tx, reset)
    return Answer("This conversation starts afresh. Tasks and notes stay.")


async def notes(call: Call) -> Answer:
    space = call.origin.space
    action, rest = parsing.first_word(call.text)
    if action.lower() == "add" and rest:
        call.require(Role.member, "add a note")
        return Answer(f"Saved as note {await stored_notes.add(call.tx, space, call.origin.label, rest)}.")
    if action.lower() in ("delete", "remove"):
        call.require(Role.member, "delete a note")
        await stored_notes.delete(call.tx, space, number := parsing.number(rest))
        return Answer(f"Deleted note {number}.")
    page, rest = parsing.page_of(call.text)
    if rest:
        raise Usage()
    lines = [
        f"**{row['id']}** {literal(row['text'])} ({literal(row['author'])})"
        for row in await stored_notes.of_space(call.db, space)
    ]
    return paged("/notes", page, lines[page * PAGE :], "There are no notes. Add one with `/notes add TEXT`.")
