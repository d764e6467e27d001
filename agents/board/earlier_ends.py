"""How a task had ended before it was retried or continued. The charts and the timeline read it."""

from collections.abc import Collection, Sequence

from router.store import Reader, Row, Tx

KEEP = """
    INSERT INTO earlier_ends (task_id, epoch, state, owner, started_at, ended_at)
    SELECT id, epoch, state, owner, started_at, ended_at FROM tasks WHERE id IN :ids
"""


async def keep(tx: Tx, ids: Collection[int]) -> None:
    """Call this with finished tasks, before they are reopened."""
    await tx.run(KEEP, ids=ids)


async def of(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT * FROM earlier_ends WHERE task_id = :id ORDER BY epoch", id=task_id)
