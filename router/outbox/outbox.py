"""Putting replies in the outbox, in the transaction of the change that they announce."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from router.failures import Refused
from router.inbox import files
from router.messages import Address, File, Origin, Reply
from router.outbox.entry import Entry as Entry
from router.outbox.turns import ANSWER, CARD, URGENT
from router.store import Reader, Tx, dump
from router.text import redact

LONG_ANSWER, OPENING = 20_000, 3000
READ_FROM_THE_BOARD = ("cli", "web", "api")
"""Channels with nowhere to send to. Their users look results up, so their replies count as delivered."""

SEARCHED = 2000
LATEST_IN_LANE = """
    SELECT * FROM outbox WHERE id > (SELECT max(id) FROM outbox) - :limit AND lane = :lane AND receipt LIKE :receipt
"""
COPY = """
    INSERT INTO outbox (platform, lane, space, trace, subject, root, draft, state, sent_parts, created_at, reply, rank)
    SELECT platform, lane, space, trace, subject, root, draft, 'pending', sent_parts, :now, reply, rank
    FROM outbox WHERE id = :id RETURNING id
"""


async def add(
    tx: Tx,
    origin: Origin,
    reply: Reply,
    *,
    subject: int | None = None,
    root: int | None = None,
    replaces: int | None = None,
    draft: bool = False,
    once: str | None = None,
) -> int | None:
    """Queue a reply. With `once`, a later reply under the same key is dropped, and gives None."""
    if replaces:
        await tx.run("UPDATE outbox SET stale = 0 WHERE id = :id", id=replaces)
    address = reply.address
    tx.notify("outbox")
    entry_id: int | None = await tx.insert_if_new(
        "outbox",
        "id",
        created_at=tx.now(),
        dedupe=once,
        platform=address.platform,
        lane=f"{address.platform}:@{reply.user}" if reply.audience == "direct" else address.key,
        space=origin.space,
        trace=origin.trace,
        subject=subject,
        root=root,
        replaces=replaces,
        draft=int(draft),
        rank=URGENT if reply.urgent else CARD if reply.card or draft else ANSWER,
        state="sent" if address.platform in READ_FROM_THE_BOARD else "pending",
        reply=dump(await _fit(tx, reply)),
    )
    return entry_id


async def _fit(tx: Tx, reply: Reply) -> Reply:
    text = redact(reply.text)
    if len(text) > LONG_ANSWER and reply.address.platform != "terminal":
        whole = await files.save(tx, File("answer.md", "text/markdown", text.encode()[: files.MAX_BYTES]))
        opening = text[:OPENING].rpartition("\n")[0] or text[:OPENING]
        note = f"This is {len(text):,} characters long. It begins like this, and the attached file has all of it."
        return replace(reply, text=f"{note}\n\n{opening}", files=(whole, *reply.files))
    return reply if text == reply.text else replace(reply, text=text)


def refresh(tx: Tx, entry_id: int) -> None:
    """Have a card described afresh and edited, when the rate limits have room."""
    sql = "UPDATE outbox SET stale = stale + 1 WHERE id = :id AND platform NOT IN :silent"
    tx.run_last(("outbox", entry_id), sql, id=entry_id, silent=READ_FROM_THE_BOARD)
    tx.notify("edits")


async def revise(tx: Tx, entry_id: int, text: str) -> None:
    await _change(tx, entry_id, text=redact(text))


async def close(tx: Tx, entry_id: int, outcome: str) -> None:
    """Take a request's buttons away, and show how it ended."""
    await _change(tx, entry_id, outcome=redact(outcome), buttons=())


async def _change(tx: Tx, entry_id: int, **fields: Any) -> None:
    if (entry := await get(tx, entry_id)) and not entry.damage:
        revised = dump(replace(entry.reply, **fields))
        await tx.run("UPDATE outbox SET reply = :reply WHERE id = :id", id=entry_id, reply=revised)
        refresh(tx, entry_id)


async def drop_untried(tx: Tx, ids: Collection[int]) -> None:
    """Those that no one can have seen yet are never sent."""
    untried = "state || '' = 'pending' AND sent_parts = 0 AND unsure_since IS NULL"
    await tx.run(f"UPDATE outbox SET state = 'dismissed' WHERE id IN :ids AND {untried}", ids=ids)


async def get(db: Reader, entry_id: int) -> Entry | None:
    row = await db.one("SELECT * FROM outbox WHERE id = :id", id=entry_id)
    return Entry.of(row) if row else None


async def shown_as(db: Reader, address: Address, message_id: str) -> Entry | None:
    """The entry that became this message. Receipts have no index, so only the latest entries are searched."""
    rows = await db.all(LATEST_IN_LANE, lane=address.key, receipt=f"%{dump(message_id)}%", limit=SEARCHED)
    return next(
        (entry for entry in map(Entry.of, rows) if entry.receipt and entry.receipt.message_id == message_id), None
    )


async def has(db: Reader, once: str) -> bool:
    return bool(await db.all("SELECT 1 FROM outbox WHERE dedupe = :once", once=once))


async def by_key(db: Reader, key: str) -> tuple[Entry, int] | None:
    """The entry and the number of the part that has this key."""
    match = re.fullmatch(r"([0-9a-f]{1,15})-[0-9a-f]+-([0-9a-f]{1,6})", key)
    entry = await get(db, int(match[1], 16)) if match else None
    return (entry, part) if match and entry and entry.key(part := int(match[2], 16)) == key else None


async def rewind(tx: Tx, entry_id: int, part: int) -> None:
    """Make a dead letter of an entry, from a part that turned out not to have arrived."""
    await tx.run("UPDATE outbox SET state = 'dead', sent_parts = :part WHERE id = :id", id=entry_id, part=part)


async def latest(db: Reader, limit: int, offset: int = 0, *, dead: bool = False) -> list[Entry]:
    where = "WHERE state = 'dead'" if dead else ""
    sql = f"SELECT * FROM outbox {where} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return [Entry.of(row) for row in await db.all(sql, limit=limit, offset=offset)]


async def after(db: Reader, entry_id: int, limit: int) -> list[Entry]:
    rows = await db.all("SELECT * FROM outbox WHERE id > :id ORDER BY id LIMIT :limit", id=entry_id, limit=limit)
    return [Entry.of(row) for row in rows]


async def has_pending(db: Reader, platform: str) -> bool:
    return bool(await db.all("SELECT 1 FROM outbox WHERE state = 'pending' AND platform = :p LIMIT 1", p=platform))


async def send_again(tx: Tx, entry_id: int) -> int:
    """Queue what is left of a dead letter, behind whatever its address is waiting for."""
    await _close_dead_letter(tx, entry_id, "resent")
    tx.notify("outbox")
    copy: int = await tx.value(COPY, id=entry_id)
    return copy


async def dismiss(tx: Tx, entry_id: int) -> None:
    """Give up on a dead letter."""
    await _close_dead_letter(tx, entry_id, "dismissed")


async def _close_dead_letter(tx: Tx, entry_id: int, state: str) -> None:
    sql = "UPDATE outbox SET state = :state WHERE id = :id AND state = 'dead' RETURNING id"
    if not await tx.run(sql, id=entry_id, state=state):
        raise Refused(f"There is no dead letter {entry_id}. `/outbox` lists them.")
