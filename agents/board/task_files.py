"""The files that a task was given and has made."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Literal

from router.store import Reader, Row, Tx

Use = Literal["input", "output", "sent", "earlier"]
OF_TASKS = """
    SELECT task_id, role, path, files.id, name, media_type, size FROM task_files JOIN files ON files.id = file_id
    WHERE task_id IN :tasks AND role IN :uses ORDER BY files.id
"""


async def attach(tx: Tx, task_id: int, file_ids: Iterable[int], use: Use) -> None:
    await attach_to_many(tx, {task_id: file_ids}, use)


async def attach_to_many(tx: Tx, files: Mapping[int, Iterable[int]], use: Use) -> None:
    rows = [{"task_id": task, "file_id": file, "role": use} for task, ids in files.items() for file in ids]
    await tx.insert_many("task_files", rows, "ON CONFLICT DO NOTHING")


async def put_output(tx: Tx, task_id: int, file_id: int, path: str) -> None:
    """Add an output file, replacing any unsent one from the same path."""
    sql = "DELETE FROM task_files WHERE task_id = :task AND role = 'output' AND path = :path"
    await tx.run(sql, task=task_id, path=path)
    await tx.insert("task_files", task_id=task_id, file_id=file_id, role="output", path=path)


async def set_aside(tx: Tx, task_id: int, *uses: Use) -> None:
    """Keep a failed attempt's files from going out with a later answer."""
    sql = "UPDATE task_files SET role = 'earlier' WHERE task_id = :task AND role IN :uses"
    await tx.run(sql, task=task_id, uses=uses)


async def of(db: Reader, tasks: Collection[int], *uses: Use) -> Sequence[Row]:
    return await db.all(OF_TASKS, tasks=tasks, uses=uses)


async def take_unsent(tx: Tx, task_id: int) -> list[int]:
    sql = "UPDATE task_files SET role = 'sent' WHERE task_id = :id AND role = 'output' RETURNING file_id"
    return sorted(await tx.column(sql, id=task_id))
