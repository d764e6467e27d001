"""Members' messages, kept for the spaces that ask for it."""

import asyncio
from collections.abc import Sequence
from dataclasses import asdict, replace

from router.history import matches
from router.history.lines import MAX_LINES, MAX_SCANNED, Line, Reading, Wanted
from router.messages import Message
from router.store import Database, Row, Tx
from router.text import clipped

NEEDED_ON = ("telegram", "whatsapp")
"""The platforms that give bots no history."""
LONGEST_TEXT = 10_000

IN_PERIOD = """
    SELECT message_id, sent_at, thread, author, link, text, reply_to FROM recorded
    WHERE place = :place AND sent_at >= :since AND sent_at < :until
    ORDER BY sent_at DESC LIMIT :limit
"""
EARLIER = "SELECT 1 FROM recorded WHERE place = :place AND sent_at < :since LIMIT 1"


async def keep(tx: Tx, message: Message) -> None:
    """An edit replaces the earlier text."""
    line = Line.of(message)
    columns = asdict(replace(line, text=clipped(line.text, LONGEST_TEXT)))
    await tx.upsert("recorded", "place, message_id", place=message.address.place, **columns)


async def read(db: Database, place: str, wanted: Wanted) -> Reading:
    limit = MAX_SCANNED if wanted.words else MAX_LINES
    rows = await db.slow.all(IN_PERIOD, place=place, since=wanted.since, until=wanted.until, limit=limit)
    gap = "Only members' own messages are recorded here, without commands or the bot's answers."
    if len(rows) == limit:
        gap += f" Only the last {limit:,} of the period were read."
    elif not await db.all(EARLIER, place=place, since=wanted.since):
        gap += " The record holds nothing from before this period, so it may have begun during it."
    return await asyncio.to_thread(_reading, rows, wanted, gap)


def _reading(rows: Sequence[Row], wanted: Wanted, gap: str) -> Reading:
    lines = [line for row in rows if wanted.covers(line := Line(**row))]
    return matches.in_context(lines, {line.message_id for line in lines if wanted.matches(line)}, gap)
