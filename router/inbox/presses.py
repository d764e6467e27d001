"""Seeing from another process that a button press has arrived."""

from router.store import Reader

AMONG_THE_LATEST = (
    "SELECT 1 FROM (SELECT content FROM inbox ORDER BY id DESC LIMIT 200) AS latest WHERE content = :text"
)


async def has_arrived(db: Reader, command: str) -> bool:
    return bool(await db.all(AMONG_THE_LATEST, text=command))
