"""Help, and confirming a command that arrived late."""

from dataclasses import replace

from agents.board.views import Viewer
from bot.commands import parsing, running
from bot.commands.call import Answer, Call
from bot.commands.table import COMMANDS
from router import files, inbox
from router.access import Role
from router.errors import Refused
from router.markdown.quoting import code
from router.store.database import Tx


async def help(call: Call) -> Answer:
    if name := call.text.lower().lstrip("/!"):
        if not (command := running.lookup(name)):
            raise Refused(f"There is no command {code(f'/{name[:40]}')}.{running.suggestion(name)}")
        return Answer(f"{code(command.usage)}\n{command.summary}.", "asker")
    lines = [
        f"`/{command.name}` {command.summary}"
        for command in COMMANDS.values()
        if command.in_menu and call.viewer.role >= (Role[command.role] or Role.admin)
    ]
    slack = " In Slack, use `/task` and `/crew COMMAND`, or `!COMMAND` in a thread." * (
        call.origin.address.platform == "slack"
    )
    return Answer("\n".join([f"Write to me, or use a command; `/help COMMAND` explains one.{slack}", *lines]), "asker")


async def confirm(call: Call) -> Answer:
    letter = await inbox.get(call.db, parsing.number(call.text))
    # The answer goes to this chat, so the command must not run with the view that another chat has.
    here = (call.origin.person, call.origin.address.place)
    if letter is None or letter.state != "unconfirmed" or (letter.origin.person, letter.origin.address.place) != here:
        raise Refused("You have no such command waiting to be confirmed in this chat.")
    if isinstance(call.db, Tx):  # One that takes long is run again outside, and only reads.
        await inbox.mark(call.db, [letter.id])
    name, text = parsing.split_command(letter.content) or ("", "")
    attached = await files.of_message(call.db, letter.id)
    viewer = Viewer(replace(letter.origin, asked_at=call.origin.asked_at), call.viewer.role)
    return await running.run(name, replace(call, viewer=viewer, text=text, files=attached))
