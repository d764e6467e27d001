"""`crewline reload`, which waits for the running nodes' answers."""

import asyncio
from contextlib import suppress

import typer

from agents.team import reloads
from bot.cli.shell import ConfigOption, Session, show, with_database
from router.failures import Refused
from router.outbox import outbox
from router.store import leases

WAIT_SECONDS = 15


def reload(config: ConfigOption = None) -> None:
    """Apply a changed config, without interrupting work."""
    answers = with_database(config, _ask_the_nodes)
    for answer in answers:
        show(answer, error=answer.startswith(reloads.REFUSED))
    if any(answer.startswith(reloads.REFUSED) for answer in answers):
        raise typer.Exit(1)


async def _ask_the_nodes(session: Session) -> list[str]:
    db, answers = session.db, []
    if not (nodes := set((await leases.holders(db)).values())):
        raise Refused("crewline is not running. The config is valid, and takes effect at the next start.")
    async with db.transaction() as tx:
        last = max((entry.id for entry in await outbox.latest(tx, 1)), default=0)
        await reloads.ask(tx, session.operator.origin)

    async def all_answered() -> bool:
        nonlocal last
        for entry in await outbox.after(db, last, 1000):
            last = entry.id
            if entry.platform == "cli" and entry.content.startswith((reloads.DONE, reloads.REFUSED)):
                answers.append(entry.content)
        return len(answers) >= len(nodes)

    with suppress(TimeoutError):
        await asyncio.wait_for(db.signals.until(all_answered, every=0.05), WAIT_SECONDS)
        return answers
    show("\n\n".join(answers))
    raise Refused(f"Only {len(answers)} of {len(nodes)} nodes answered in {WAIT_SECONDS} s. The others' logs say why.")
