"""Running a command: its rights, its handler and its errors, the same wherever it was typed."""

import importlib
from dataclasses import replace

from agents.board.views import Viewer
from agents.wording import did_you_mean
from bot.commands.call import Answer, Call, TakesLong
from bot.commands.parsing import Usage
from bot.commands.table import ALIASES, COMMANDS, Command
from bot.config.schema import Config
from router import inbox
from router.access import Access, Role
from router.errors import Refused
from router.inbox import Letter
from router.markdown.quoting import code
from router.redaction import redact
from router.store.database import Database, Tx


def lookup(name: str) -> Command | None:
    return COMMANDS.get(ALIASES.get(name, name))


def suggestion(name: str) -> str:
    return did_you_mean(name, COMMANDS, "`/{}`")


async def run(name: str, call: Call) -> Answer:
    """A refused command changes nothing. Raises `TakesLong` if it must be run again outside the transaction."""
    command = lookup(name)
    if command is None:
        return Answer(
            f"There is no command {code(f'/{name}')}.{suggestion(name)} `/help` lists them.", "asker", refused=True
        )
    handler = getattr(importlib.import_module(f"bot.commands.{command.module}"), command.name)
    try:
        call.require(Role[command.role], f"use `/{command.name}`")
        if isinstance(call.db, Tx):
            async with call.db.undone_on_error():
                answer: Answer = await handler(call)
        else:
            answer = await handler(call)
    except Refused as refusal:
        usage = f"\nUsage: {code(command.usage)}" if isinstance(refusal, Usage) else ""
        return Answer(f"{refusal}{usage}".strip(), "asker", refused=True)
    return answer


async def run_directly(
    db: Database, config: Config, access: Access, viewer: Viewer, name: str, text: str, stamp: str = ""
) -> Answer:
    """For the command line and the dashboard, which show the answer themselves."""
    text = redact(text)
    try:
        async with db.transaction() as tx:
            return await run_recorded(Call(tx, config, access, viewer, text, stamp=stamp), name)
    except TakesLong:
        return await run(name, Call(db.slow, config, access, viewer, text))


async def run_recorded(call: Call, name: str, dedupe: str | None = None) -> Answer:
    """Run a command that came by no platform. One that is more than a look enters the inbox, and so gets a trace."""
    command, origin = lookup(name), replace(call.origin, asked_at=call.db.now())
    if dedupe or (command and command.role != "viewer"):
        letter = Letter(
            "command", "", origin, origin.label, f"/{name} {call.text}".strip(), call.db.now(), state="read"
        )
        origin = replace(origin, trace=await inbox.add(call.tx, letter, dedupe))
    return await run(name, replace(call, viewer=Viewer(origin, call.viewer.role)))
