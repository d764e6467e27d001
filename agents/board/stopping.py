"""A cancelled command gets time to tidy up. Until it has ended, no other command of its runbook starts, on any node."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from agents.board.kinds import CommandSpec
from agents.board.task import Task, select
from agents.sandbox.killing import DYING_SECONDS
from agents.sandbox.process import TIDYING_SECONDS
from router.failures import LeaseLost, StoreError
from router.store import Database, Tx

LONGEST_SECONDS = TIDYING_SECONDS + DYING_SECONDS
"""Its node may have died, and then never says that it has ended."""
POLL_SECONDS = 0.1
SET = "UPDATE tasks SET stopping_until = :until WHERE id = :id"


async def begin(tx: Tx, task: Task) -> None:
    """Call it before the task is ended. It does nothing unless that is a command which is changing something."""
    if task.acting and isinstance(task.spec, CommandSpec):
        await tx.run(SET, id=task.id, until=tx.now() + LONGEST_SECONDS)


@asynccontextmanager
async def after_the_others(db: Database, task: Task) -> AsyncIterator[None]:
    """Wait for the runbook's cancelled commands. If the block is cancelled too, say when it has ended."""
    for _ in range(round(LONGEST_SECONDS / POLL_SECONDS)):
        stopping = await select(db, "SELECT * FROM tasks WHERE stopping_until > :now", now=db.now())
        if all(other.spec.runbook != task.spec.runbook for other in stopping):
            break
        await asyncio.sleep(POLL_SECONDS)
    try:
        yield
    except (asyncio.CancelledError, LeaseLost):
        with suppress(StoreError):
            async with db.transaction(task.space) as tx:
                await tx.run(SET, id=task.id, until=None)
        raise
