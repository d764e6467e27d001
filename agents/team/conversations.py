"""The lead's conversations. One turn runs at a time in each, under a fenced lease; any number run side by side."""

from collections.abc import Collection
from dataclasses import dataclass

from agents.team import pauses
from agents.team.claims import CLAIMS, LEASE_SECONDS, TURNS
from agents.team.interruptions import delay_after_crash
from router.failures import LeaseLost
from router.inbox import InboxMessage, inbox
from router.store import Reader, Tx

MAX_NOTES = 5
UNREAD = "state = 'unread' AND mailbox = 'lead' AND recipient = :key"

WAKE = """
    INSERT INTO conversations (key, due_at, active_at) VALUES (:key, :now, :now)
    ON CONFLICT (key) DO UPDATE SET due_at = coalesce(conversations.due_at, excluded.due_at), active_at = :now
    RETURNING turn
"""
FIELDS = "key, epoch, generation, turn, draft_id, heard_member, interruptions"
CLAIM = f"""
    UPDATE conversations SET node = :node, epoch = epoch + 1, lease_until = :until
    WHERE key IN (
        SELECT key FROM conversations
        WHERE due_at IS NOT NULL AND lease_until IS NULL AND (interruptions = 0 OR due_at <= :now)
            AND NOT {pauses.IS_PAUSED}
        ORDER BY due_at LIMIT :room FOR UPDATE SKIP LOCKED
    )
    RETURNING {FIELDS}
"""
RELEASE = "UPDATE conversations SET node = NULL, lease_until = NULL, epoch = epoch + 1"
FINISH_TURN = f"""
    {RELEASE}, draft_id = NULL, interruptions = 0,
        due_at = CASE WHEN EXISTS (SELECT 1 FROM inbox WHERE {UNREAD} AND kind <> 'note' AND id <> :answered)
        THEN CAST(:now AS DOUBLE PRECISION) END
    WHERE key = :key RETURNING due_at
"""
SAVE = """
    UPDATE conversations SET generation = :generation, turn = :turn, draft_id = :draft_id,
        heard_member = :heard_member, interruptions = :interruptions
    WHERE key = :key
"""


@dataclass(slots=True)
class Conversation:
    key: str
    epoch: int
    generation: int
    turn: int
    draft_id: int | None
    heard_member: int
    interruptions: int


async def wake_lead(tx: Tx, key: str) -> bool:
    """Note that a message waits for the lead. Returns whether the lead has had a turn here before."""
    tx.notify(TURNS)
    return bool(await tx.value(WAKE, key=key))


async def write_to_lead(tx: Tx, message: InboxMessage) -> None:
    await inbox.add(tx, message)
    await wake_lead(tx, message.recipient)


async def claim(tx: Tx, node: str, room: int) -> list[Conversation]:
    return [Conversation(**row) for row in await tx.all(CLAIM, node=node, room=room, until=tx.now() + LEASE_SECONDS)]


async def held(db: Reader, claimed: Conversation) -> Conversation:
    """The conversation as it is now. Raises `LeaseLost` if this claim on it has ended.

    Its row stays locked, so a message that comes as a turn ends is either seen by that turn or wakes the next.
    """
    sql = f"SELECT {FIELDS} FROM conversations WHERE key = :key FOR UPDATE"
    row = await db.one(sql, key=claimed.key)
    if row is None or row["epoch"] != claimed.epoch:
        raise LeaseLost(claimed.key)
    return Conversation(**row)


async def save(tx: Tx, now: Conversation) -> None:
    await tx.run(SAVE, **{name: getattr(now, name) for name in now.__slots__})


async def next_message(db: Reader, key: str) -> InboxMessage | None:
    row = await db.one(f"SELECT * FROM inbox WHERE {UNREAD} AND kind <> 'note' ORDER BY id LIMIT 1", key=key)
    return InboxMessage.of(row) if row else None


async def take_notes(tx: Tx, key: str) -> list[InboxMessage]:
    """The latest notes about this conversation's tasks. Older ones are dropped; the lead can look those tasks up."""
    ids = await tx.column(f"UPDATE inbox SET state = 'read' WHERE {UNREAD} AND kind = 'note' RETURNING id", key=key)
    return [message for inbox_id in sorted(ids)[-MAX_NOTES:] if (message := await inbox.get(tx, inbox_id))]


async def finish_turn(tx: Tx, key: str, message: InboxMessage | None) -> None:
    if await tx.value(FINISH_TURN, key=key, answered=message.id if message else 0):
        tx.notify(TURNS)
    await inbox.mark(tx, [message.id] if message else [])


async def release(tx: Tx, key: str, epoch: int) -> None:
    """Give the turn back unfinished. It resumes from its transcript."""
    await tx.run(f"{RELEASE}, due_at = :now WHERE key = :key AND epoch = :epoch", key=key, epoch=epoch)


async def release_all(tx: Tx, nodes: Collection[str] | None = None) -> None:
    whose = "" if nodes is None else "AND node IN :nodes"
    await tx.run(f"{RELEASE} WHERE lease_until IS NOT NULL {whose}", nodes=nodes)
    tx.notify(CLAIMS)
    tx.notify(TURNS)


async def interrupt(tx: Tx, whose: str, **params: object) -> None:
    """Give back the turns of workers that died. `whose` is an SQL condition."""
    for row in await tx.all(
        f"SELECT key, interruptions FROM conversations WHERE lease_until IS NOT NULL AND {whose}", **params
    ):
        in_a_row = row["interruptions"] + 1
        due_at = tx.now() + (delay_after_crash(in_a_row) if in_a_row > 1 else 0)
        sql = f"{RELEASE}, interruptions = :in_a_row, due_at = :due_at WHERE key = :key"
        await tx.run(sql, key=row["key"], in_a_row=in_a_row, due_at=due_at)
        tx.notify(TURNS)
