"""Reading the inbox and the outbox."""

from collections.abc import Iterable

from agents.board import Principal
from agents.board.task import by_number
from router.inbox import InboxMessage
from router.store import Reader

ALL = "SELECT * FROM inbox WHERE 1 = 1"
# Only a space's latest 5,000 messages are searched, in case nearly all of them are commands.
OF_SPACE = """
    SELECT * FROM inbox WHERE space = :space AND mailbox <> 'command'
        AND id > coalesce((SELECT id FROM inbox WHERE space = :space ORDER BY id DESC LIMIT 1 OFFSET 5000), 0)
"""


async def latest(db: Reader, principal: Principal, limit: int, offset: int) -> list[InboxMessage]:
    """As in `/inbox`, people do not see one another's commands, which may be about work elsewhere."""
    sql = f"{ALL if principal.sees_all else OF_SPACE} AND kind <> 'note' ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return [InboxMessage.of(row) for row in await db.all(sql, space=principal.origin.space, limit=limit, offset=offset)]


async def chat_names(db: Reader, task_ids: Iterable[int | None], message_ids: Iterable[int] = ()) -> dict[str, str]:
    """What to call the chats that these tasks and messages came from, by place, where the platform has said."""
    origins = [task.origin for task in (await by_number(db, list(filter(None, task_ids)))).values()]
    if ids := list(message_ids):
        rows = await db.all("SELECT * FROM inbox WHERE id IN :ids ORDER BY id", ids=ids)
        origins += [InboxMessage.of(row).origin for row in rows]
    return {
        origin.address.place: f"DM with {origin.label}" if origin.private else origin.chat_name
        for origin in origins
        if (origin.private and origin.user) or origin.chat_name
    }


async def dead_letter_count(db: Reader) -> int:
    count: int = await db.value("SELECT count(*) FROM outbox WHERE state = 'dead'")
    return count
