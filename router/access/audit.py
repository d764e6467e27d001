"""The append-only record of who asked, approved, ran and cancelled what."""

from collections.abc import Sequence

from router.store import Reader, Row, Tx
from router.text import redact


async def record(tx: Tx, person: str, action: str, space: str, detail: str = "", task_id: int | None = None) -> None:
    detail = redact(detail)
    await tx.insert("audit", at=tx.now(), person=person, action=action, task_id=task_id, space=space, detail=detail)


async def latest(db: Reader, limit: int, offset: int = 0) -> Sequence[Row]:
    return await db.all("SELECT * FROM audit ORDER BY id DESC LIMIT :limit OFFSET :offset", limit=limit, offset=offset)


async def of_task(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT * FROM audit WHERE task_id = :task_id ORDER BY id", task_id=task_id)


async def count(db: Reader, task_id: int, action: str) -> int:
    sql = "SELECT count(*) FROM audit WHERE task_id = :task_id AND action = :action"
    times: int = await db.value(sql, task_id=task_id, action=action)
    return times
