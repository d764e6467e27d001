"""Files, kept in the database so that they survive restarts and reach every node."""

from collections.abc import Collection, Sequence

from router.failures import Refused
from router.messages import Attachment, File, Message
from router.store import Database, Reader, Row, Tx, dump, is_id
from router.text.large import off_the_loop
from router.text.redaction import redact, redact_file

MAX_BYTES = 25 << 20
MAX_ATTACHMENTS = 20
THREAD_HISTORY = "application/x-crewline-thread"
"""The media type of a thread's earlier messages, which are fetched just as an attachment is."""
STORED = "stored:"
"""Begins the `ref` of an attachment that is a copy of the stored file with that id."""
TO_FETCH, FETCHED = "fetch", "fetched"
"""The topics that wake the fetcher, and those who wait for its files."""

DESCRIBE = "SELECT id, name, media_type, state, note, size FROM files WHERE id IN :ids ORDER BY id"
WITH_THOSE_FOUND = """
    SELECT id, name, media_type, state, note, size FROM files WHERE id IN :ids
    UNION SELECT id, name, media_type, state, note, size FROM files WHERE found_in IN :ids ORDER BY id
"""


async def save(tx: Tx, file: File) -> int:
    if len(file.data) > MAX_BYTES:
        raise Refused(f"{file.name} is over the limit of {MAX_BYTES >> 20} MB for a file.")
    data = await off_the_loop(redact_file, file.data)
    about = {"name": redact(file.name), "media_type": file.media_type, "size": len(file.data)}
    row = await tx.insert_returning("files", "id", **about, state="ready", created_at=tx.now(), data=data)
    return int(row["id"])


async def get(db: Reader, file_id: int) -> File | None:
    row = await db.one("SELECT name, media_type, data FROM files WHERE id = :id AND state = 'ready'", id=file_id)
    return File(**row) if row else None


def thread_history(message: Message, *, for_a_task: bool = False) -> Attachment:
    return Attachment("thread", THREAD_HISTORY, 0, dump([message.address, message.id, for_a_task]))


async def expect(
    tx: Tx, inbox_id: int | None, platform: str, attachments: Sequence[Attachment], found_in: int | None = None
) -> list[int]:
    """Record a message's attachments, for the platform's gateway to fetch."""
    ids = []
    for position, attachment in enumerate(attachments):
        note = ""
        if attachment.size > MAX_BYTES:
            note = f"it is over {MAX_BYTES >> 20} MB"
        elif position >= MAX_ATTACHMENTS:
            note = f"a message can carry {MAX_ATTACHMENTS} files"
        row = await tx.insert_returning(
            "files",
            "id",
            created_at=tx.now(),
            inbox_id=inbox_id,
            name=redact(attachment.name)[:200],
            media_type=redact(attachment.media_type)[:100],
            state="failed" if note else "pending",
            platform=platform,
            ref=attachment.ref,
            note=note,
            size=attachment.size,
            source=attachment.source or None,
            found_in=found_in,
        )
        ids.append(row["id"])
        tx.notify(TO_FETCH)
    return ids


async def again(db: Reader, inbox_id: int) -> tuple[Attachment, ...]:
    """A stored message's files, as attachments for a later message that points at it."""
    rows = await db.all("SELECT id, name, media_type, size FROM files WHERE inbox_id = :id ORDER BY id", id=inbox_id)
    return tuple(Attachment(row["name"], row["media_type"], row["size"], f"{STORED}{row['id']}") for row in rows)


async def of_message(db: Reader, inbox_id: int) -> list[int]:
    """Those found in its thread are not listed, since `once_fetched` adds them."""
    return await db.column("SELECT id FROM files WHERE inbox_id = :id AND found_in IS NULL ORDER BY id", id=inbox_id)


async def in_space(db: Reader, ids: Collection[int], space: str) -> list[int]:
    # `|| ''` keeps SQLite from walking the space's whole inbox by its index.
    sql = "SELECT files.id FROM files JOIN inbox ON inbox.id = inbox_id WHERE files.id IN :ids AND space || '' = :space"
    return await db.column(sql, ids=list(filter(is_id, ids)), space=space)


async def describe(db: Reader, ids: Collection[int]) -> Sequence[Row]:
    return await db.all(DESCRIBE, ids=ids)


async def once_fetched(db: Database, ids: Collection[int]) -> Sequence[Row]:
    """Describe the files, and those found in a thread's history among them, when each has come or been given up on."""

    async def settled() -> list[Sequence[Row]]:
        rows = await db.all(WITH_THOSE_FOUND, ids=ids)
        return [] if any(row["state"] == "pending" for row in rows) else [rows]

    return (await db.signals.until(settled, FETCHED))[0]
