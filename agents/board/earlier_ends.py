"""How a task had ended before it was retried or continued. The charts and the timeline read it."""

from collections.abc import Sequence

from agents.board.task import Task
from router.store import Reader, Row, Tx


async def keep(tx: Tx, task: Task) -> None:
    """Call this with a finished task, as it is reopened."""
    end = {"state": task.state, "owner": task.owner, "started_at": task.started_at, "ended_at": task.ended_at}
    await tx.insert("earlier_ends", task_id=task.id, epoch=task.epoch, **end)


async def of(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT * FROM earlier_ends WHERE task_id = :id ORDER BY epoch", id=task_id)
