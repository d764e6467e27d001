"""Listing and changing a space's notes."""

from agents.knowledge import notes as stored_notes
from bot.commands import parsing
from bot.commands.call import PAGE, Answer, Call, command, paged
from bot.commands.parsing import Usage
from router.markdown.quoting import literal
from router.platforms.protocol import Option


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
