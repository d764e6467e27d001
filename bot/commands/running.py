"""Running a command from any source: checking rights, recording it, and turning a refusal into an answer."""

from contextlib import nullcontext
from dataclasses import replace

from agents.board import Principal
from bot.commands.call import Answer, Call, Command, Handler, TakesLong
from bot.commands.locking import affects_every_space
from bot.commands.parsing import Usage
from router.failures import Refused
from router.inbox import InboxMessage, inbox
from router.markdown.quoting import code
from router.store import Database, Tx
from router.text import redact


async def run(command: Command, call: Call, operation: Handler | None = None) -> Answer:
    """A refused command changes nothing. Raises `TakesLong` if it must be run again outside the transaction.

    The dashboard and the API have no text to parse, so they pass the `operation` that the command's handler would call.
    """
    try:
        call.principal.require(command.right, f"use `/{command.name}`")
        async with call.db.undone_on_error() if isinstance(call.db, Tx) else nullcontext():
            return await (operation or command.handler)(call)
    except Refused as refusal:
        usage = f"\nUsage: {code(command.usage)}" if isinstance(refusal, Usage) and not operation else ""
        return Answer(f"{refusal}{usage}".strip(), "asker", refused=True)


async def run_directly(db: Database, command: Command, call: Call, operation: Handler | None = None) -> Answer:
    """For the command line and the dashboard, which show the answer themselves."""
    call = replace(call, text=redact(call.text))
    try:
        async with db.transaction(
            call.origin.space, everything=affects_every_space(command.name, call.text, call.origin)
        ) as tx:
            return await run_recorded(command, replace(call, db=tx), operation)
    except TakesLong:
        return await run(command, replace(call, db=db.slow), operation)


async def run_recorded(command: Command, call: Call, operation: Handler | None, dedupe: str | None = None) -> Answer:
    """Run a command that did not come from a chat. Unless it needs only `look`, record it in the inbox first."""
    origin = replace(call.origin, asked_at=call.db.now())
    if command.right != "look":
        text = f"/{command.name} {call.text}".strip()
        message = InboxMessage("command", "", origin, origin.label, text, call.db.now(), state="read")
        origin = replace(origin, trace=await inbox.add(call.tx, message, dedupe))
    return await run(command, replace(call, principal=Principal(origin, call.principal.role)), operation)
