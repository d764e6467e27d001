"""Reading the inbox and the outbox."""

from agents.board.views import Viewer
from router.inbox import Letter
from router.store.database import Reader


async def letters(db: Reader, viewer: Viewer, limit: int, offset: int) -> list[Letter]:
    """As in `/inbox`, people do not see one another's commands, which may be about work elsewhere."""
    where = "" if viewer.sees_all else "AND space = :space AND mailbox <> 'command'"
    sql = f"SELECT * FROM inbox WHERE kind <> 'note' {where} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return [Letter.of(row) for row in await db.all(sql, space=viewer.origin.space, limit=limit, offset=offset)]


async def by_key(db: Reader, dedupe: str) -> Letter | None:
    row = await db.one("SELECT * FROM inbox WHERE dedupe = :dedupe", dedupe=dedupe)
    return Letter.of(row) if row else None


async def dead_letter_count(db: Reader) -> int:
    count: int = await db.value("SELECT count(*) FROM outbox WHERE state = 'dead'")
    return count
