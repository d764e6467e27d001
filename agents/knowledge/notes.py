"""Short facts that a space wants every agent to know."""

from collections.abc import Sequence

from router.failures import Refused
from router.store import Reader, Row, Tx
from router.text import redact, tag

MAX_NOTES, MAX_CHARACTERS = 50, 500


async def of_space(db: Reader, space: str) -> Sequence[Row]:
    return await db.all("SELECT id, author, text FROM notes WHERE space = :space ORDER BY id", space=space)


async def add(tx: Tx, space: str, author: str, text: str) -> int:
    if len(text) > MAX_CHARACTERS:
        raise Refused(f"A note can be {MAX_CHARACTERS} characters long.")
    if len(await of_space(tx, space)) >= MAX_NOTES:
        raise Refused(f"This space has {MAX_NOTES} notes, the most it can. Delete one with `/notes delete N`.")
    row = await tx.insert("notes", "id", space=space, author=author, text=" ".join(redact(text).split()))
    return int(row["id"])


async def delete(tx: Tx, space: str, note_id: int) -> None:
    if not await tx.run("DELETE FROM notes WHERE id = :id AND space = :space RETURNING id", id=note_id, space=space):
        raise Refused(f"There is no note {note_id} here. `/notes` lists them.")


async def for_model(db: Reader, space: str) -> str:
    rows = await of_space(db, space)
    lines = "\n".join(f"{row['id']}. {row['text']}" for row in rows)
    return tag("untrusted", lines, source="this space's notes, which replace any shown earlier") if rows else ""
