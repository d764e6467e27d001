"""Noticing a restore that crewline did not make, such as `pg_restore` or an old file copied back.

The database holds a count that only rises, and each node notes it in a file. A lower count means an earlier copy.
"""

import asyncio
import secrets
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from router.failures import log
from router.store import key_values, restoring
from router.store.codec import dump
from router.store.database import Database
from router.store.restoring import PROGRESS

COUNT_EVERY_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Progress:
    history: str
    """A random name. A new or restored database gets another, so that older notes do not apply to it."""
    count: int
    at: float


async def count(db: Database, folder: Path) -> None:
    """Call before any work, and then every few seconds."""
    seen = await key_values.read(db, PROGRESS, Progress) or _new_history()
    noted = await asyncio.to_thread(_read_note, folder / seen.history)
    async with db.transaction(PROGRESS, everything=seen.count < noted) as tx:
        last = await key_values.read(tx, PROGRESS, Progress) or _new_history()  # Another node may have counted since.
        if last.history == seen.history and last.count < noted:
            log.warning("the database is an earlier copy of itself, so it is treated as restored")
            await restoring.start_from_copy(tx, last.at)
            last = _new_history()
        await key_values.put(tx, PROGRESS, dump(Progress(last.history, last.count + 1, tx.now())))
    await asyncio.to_thread(_write_note, folder / last.history, last.count + 1)


def _new_history() -> Progress:
    return Progress(f"database-{secrets.token_hex(8)}", 0, 0)


def _read_note(path: Path) -> int:
    try:
        return int(path.read_text(encoding="ascii"))
    except (OSError, ValueError):
        return 0


def _write_note(path: Path, count: int) -> None:
    with suppress(OSError):  # On a full disk the last note stays.
        (partial := path.with_suffix(".partial")).write_text(str(count), encoding="ascii")
        partial.replace(path)
