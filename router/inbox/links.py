"""Which threads and messages belong to which task, and which chats the bot is active in."""

from router.messages import Address, Message
from router.store import Reader, Tx

PLACES_DAYS = 30
MAX_PLACES = 5000

VISIT = """
    INSERT INTO places (platform, chat, thread, account, seen_at) VALUES (:platform, :chat, :thread, :account, :now)
    ON CONFLICT (platform, chat, thread) DO UPDATE SET seen_at = excluded.seen_at
"""


async def link(tx: Tx, place: str, key: str, subject: int) -> None:
    await tx.insert_if_new("links", place=place, key=key, subject=subject)


async def link_late_pieces(tx: Tx, command: Message, subject: int) -> None:
    """What `follows` this command is for its task. A mere reply to the command is not."""
    await link(tx, command.address.place, f"after {command.id}", subject)


async def subjects(db: Reader, message: Message) -> list[int]:
    """The tasks of the message that this one replies to or follows, or else of its thread; the newest first."""
    followed = (f"after {message.follows}", message.follows) if message.follows else ()
    for key in (message.reply_to, *followed, message.address.thread if message.in_thread else ""):
        if key and (
            found := await db.column(
                "SELECT subject FROM links WHERE place = :place AND key = :key ORDER BY subject DESC LIMIT 50",
                place=message.address.place,
                key=key,
            )
        ):
            return found
    return []


async def note_passed_over(tx: Tx, message: Message) -> None:
    """The thread's tasks did not get this message. Only that fact is stored."""
    for subject in await subjects(tx, message):
        await link(tx, message.address.place, f"passed over {message.address.thread}", subject)


async def take_passed_over(tx: Tx, message: Message, subject: int) -> bool:
    """Whether the message's thread holds something that the task did not get, since this was last asked."""
    sql = "DELETE FROM links WHERE place = :place AND key = :key AND subject = :subject RETURNING subject"
    key = f"passed over {message.address.thread}"
    return message.in_thread and bool(await tx.run(sql, place=message.address.place, key=key, subject=subject))


async def visit(tx: Tx, address: Address) -> None:
    await tx.run(VISIT, platform=address.platform, chat=address.chat, thread=address.thread, account=address.account)


async def active_chats(db: Reader, platform: str) -> list[Address]:
    rows = await db.all(
        """
        SELECT platform, account, chat, thread FROM places WHERE platform = :platform AND seen_at > :since
        ORDER BY seen_at DESC LIMIT :limit
        """,
        platform=platform,
        since=db.now() - PLACES_DAYS * 86400,
        limit=MAX_PLACES,
    )
    return [Address(**row) for row in rows]
