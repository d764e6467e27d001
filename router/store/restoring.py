"""Starting from a backup. The chats remember what happened after it was taken, and the database does not."""

from dataclasses import dataclass

from router.messages import Origin
from router.store import key_values
from router.store.codec import dump
from router.store.database import Database
from router.store.reader import Reader
from router.store.transaction import Tx

COPIED_AT, RESTORED, PROGRESS = "copied_at", "restored", "progress"
NUMBERED = ("tasks", "schedules", "notes", "inbox", "outbox")
"""The tables whose ids people see and type."""
LEAST_SKIPPED, SKIPPED_A_SECOND = 10_000, 10
"""Ids are skipped by more than a team can have used since the backup."""


@dataclass(frozen=True, slots=True)
class Restore:
    at: int
    last_serial: int
    """A task from before the restore numbers its next requests from above this, so that no number is reused."""


async def finish_restore(db: Database) -> None:
    """Do this before a backup, or a copy of one, is used as the database."""
    async with db.transaction() as tx:
        if (copied_at := await key_values.read(tx, COPIED_AT, float)) is not None:
            await start_from_copy(tx, copied_at)


async def start_from_copy(tx: Tx, copied_at: float) -> None:
    skipped = LEAST_SKIPPED + int(max(tx.now() - copied_at, 0) * SKIPPED_A_SECOND)
    for table in NUMBERED:
        await tx.writer.skip_ids(table, skipped)
    earlier = await latest(tx)
    restore = Restore(int(tx.now()), (earlier.last_serial if earlier else 0) + skipped // 100)
    await key_values.put(tx, RESTORED, dump(restore))
    await key_values.drop(tx, COPIED_AT)
    await key_values.drop(tx, PROGRESS)
    # An unsent reply may have gone out since, and a session may have been ended.
    await tx.run("UPDATE outbox SET unsure_since = coalesce(unsure_since, created_at) WHERE state = 'pending'")
    await tx.run("DELETE FROM logins")


async def latest(db: Reader) -> Restore | None:
    return await key_values.read(db, RESTORED, Restore)


async def since_asked(db: Reader, origin: Origin) -> Restore | None:
    """The restore that came after this work was asked for, if one did. The work may then have been done already."""
    restore = await latest(db)
    return restore if restore and origin.asked_at < restore.at else None
