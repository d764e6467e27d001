"""The last lines of a running command. They go through the database, so that any node's dashboard can show them."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager, suppress

from agents.board import Task
from router.failures import StoreError
from router.store import Database, Reader
from router.text.redaction import redact_output

TOPIC = "output"
SAVE_SECONDS = 1.0
"""A command that ends sooner costs no statement."""
SHOWN_CHARACTERS = 4000
KEPT_BYTES = 64_000

SAVE = """
    INSERT INTO live_output (task_id, epoch, text)
    SELECT id, epoch, :text FROM tasks WHERE id = :id AND epoch = :epoch
    ON CONFLICT (task_id) DO UPDATE SET epoch = excluded.epoch, text = excluded.text
"""
# This also removes what a killed process has left.
DROP = """
    DELETE FROM live_output
    WHERE (task_id = :id AND epoch = :epoch) OR epoch <> (SELECT epoch FROM tasks WHERE tasks.id = task_id)
"""


@asynccontextmanager
async def shown(db: Database, task: Task, secrets: Iterable[str] = ()) -> AsyncIterator[Callable[[bytes], None]]:
    """Yields the function to call with each piece of output. The command's own `secrets` are masked however short."""
    output, saved, given = bytearray(), "", list(secrets)

    def add(piece: bytes) -> None:
        output.extend(piece)
        del output[:-KEPT_BYTES]

    async def keep_saving() -> None:
        nonlocal saved
        while True:
            await asyncio.sleep(SAVE_SECONDS)
            if (text := last_lines(bytes(output), given)) != saved:
                saved = text
                await _write(db, SAVE, task, text=text)

    saving = asyncio.create_task(keep_saving())
    try:
        yield add
    finally:
        saving.cancel()
    if saved:
        await _write(db, DROP, task)


def last_lines(output: bytes, secrets: Sequence[str]) -> str:
    """Only whole lines are shown, since a line that is unfinished or cut could hold half of a secret."""
    if len(output) >= KEPT_BYTES:
        output = re.sub(rb"\A[^\r\n]*", b"", output)
    text = redact_output(output.decode(errors="replace"), secrets)
    lines = text[: max(text.rfind("\n"), text.rfind("\r"), 0)].replace("\r\n", "\n").split("\n")
    # A progress bar redraws its line after each carriage return.
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)[-SHOWN_CHARACTERS:]


async def _write(db: Database, sql: str, task: Task, **params: object) -> None:
    with suppress(StoreError):  # The command does not depend on it.
        async with db.transaction(f"output {task.id}") as tx:
            await tx.run(sql, id=task.id, epoch=task.epoch, **params)
            tx.notify(TOPIC)


async def of(db: Reader, task: Task) -> str:
    sql = "SELECT text FROM live_output WHERE task_id = :id AND epoch = :epoch"
    return await db.value(sql, id=task.id, epoch=task.epoch) or ""
