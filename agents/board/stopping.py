"""A cancelled command gets time to tidy up. Until it has ended, no other command of its runbook starts, on any node."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from agents.board.kinds import CommandSpec
from agents.board.task import Task
from agents.sandbox.killing import DYING_SECONDS
from agents.sandbox.process import TIDYING_SECONDS
from router.failures import LeaseLost, StoreError
from router.store import Database, Reader, Tx, dump, key_values

LONGEST_SECONDS = TIDYING_SECONDS + DYING_SECONDS
"""Its node may have died, and then never says that it has ended."""
POLL_SECONDS = 0.1
KEYS = "SELECT key FROM facts WHERE key LIKE 'stopping:%'"


async def begin(tx: Tx, task: Task) -> None:
    """Call it before the task is ended. It does nothing unless that is a command which is changing something."""
    if task.acting and isinstance(task.spec, CommandSpec):
        for key, until in (await _deadlines(tx, task)).items():
            if until <= tx.now():
                await key_values.drop(tx, key)
        await key_values.put(tx, _key(task), dump(tx.now() + LONGEST_SECONDS))


@asynccontextmanager
async def after_the_others(db: Database, task: Task) -> AsyncIterator[None]:
    """Wait for the runbook's cancelled commands. If the block is cancelled too, say when it has ended."""
    for _ in range(round(LONGEST_SECONDS / POLL_SECONDS)):
        if all(until <= db.now() for until in (await _deadlines(db, task)).values()):
            break
        await asyncio.sleep(POLL_SECONDS)
    try:
        yield
    except (asyncio.CancelledError, LeaseLost):
        with suppress(StoreError):
            async with db.transaction(task.space) as tx:
                await key_values.drop(tx, _key(task))
        raise


def _key(task: Task) -> str:
    """It names the claim, so that a frozen worker that wakes up cannot report the end of a later try."""
    return f"stopping:{task.spec.runbook}:{task.id}:{task.epoch}"


async def _deadlines(db: Reader, task: Task) -> dict[str, float]:
    keys = [key for key in await db.column(KEYS) if key.startswith(f"stopping:{task.spec.runbook}:")]
    return {key: await key_values.read(db, key, float) or 0 for key in keys}
