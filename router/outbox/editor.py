"""Edits sent cards and drafts, using only the part of the rate limit that answers do not need."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace

from router.failures import StoreError, log
from router.messages import Address, Button, Card
from router.outbox import outbox
from router.outbox.channel import Channel
from router.outbox.holds import held_by
from router.outbox.parts import Parts
from router.platforms.protocol import Forbidden, Gone, Receipt, Rejected, Throttled
from router.store import Database, Reader, Row, RowReader
from router.store.leases import Lease, sending_under

Describe = Callable[[Reader, int], Awaitable[tuple[Card, tuple[Button, ...]]]]
"""Gives a subject's card as it is now."""

ROUND_SECONDS = 1.0
"""Changes within this time become one edit."""
AT_ONCE = 2
EDIT_TIMEOUT = 30.0

STALE = """
    SELECT id, coalesce(receipt, '') AS receipt FROM outbox
    WHERE stale > 0 AND platform = :platform AND state <> 'pending' AND edited_at < :before
    ORDER BY edited_at LIMIT 2000
"""
EDITED = (
    "UPDATE outbox SET stale = CASE WHEN stale > :shown THEN stale - :shown ELSE 0 END, edited_at = :now WHERE id = :id"
)


class Editor:
    def __init__(self, db: Database, channel: Channel, lease: Lease, describe: Describe) -> None:
        self._db, self._channel, self._lease, self._describe = db, channel, lease, describe

    async def run(self) -> None:
        sending_under.set(self._lease)
        await self._db.signals.repeat(self._round, every=ROUND_SECONDS / 2)

    async def _round(self) -> None:
        if rows := await self._db.all(STALE, platform=self._channel.name, before=self._db.now() - ROUND_SECONDS):
            remaining = iter(rows)
            async with asyncio.TaskGroup() as group:
                for _ in range(AT_ONCE):
                    group.create_task(self._work_through(remaining))

    async def _work_through(self, rows: Iterator[Row]) -> None:
        for row in rows:
            receipt = RowReader(row).read("receipt", Receipt, lambda: Receipt("", ""))
            editable = bool(receipt.message_id and self._channel.edits)
            address = Address(self._channel.name, "", receipt.chat, receipt.thread)
            if editable and (self._lease.lapsed or not self._channel.has_spare("edit", address)):
                continue
            try:
                with self._channel.calling("edit", address) if editable else nullcontext():
                    async with self._channel.editing(row["id"]):
                        await self._update(row["id"], address, editable)
            except StoreError:
                return

    async def _update(self, entry_id: int, address: Address, editable: bool) -> None:
        entry = await outbox.get(self._db, entry_id)
        if entry is None or not entry.stale:
            return
        shown, held = entry.stale, None
        try:
            if editable and not (entry.damage or entry.merged_into):
                await self._edit(entry)
        except (Gone, Forbidden, Rejected) as error:
            log.info("a message can no longer be edited", outbox=entry.id, error=str(error))
        except Throttled as error:
            shown, held = 0, held_by(error, address)
            self._channel.holds.hold(held, error.seconds)
        except Exception as error:
            shown = 0
            log.warning("edit failed", outbox=entry.id, error=repr(error))
        async with self._db.transaction(entry.lock) as tx:
            await self._lease.write(tx, EDITED, id=entry.id, shown=shown)
            if held is not None:
                await self._channel.holds.save(tx, held)

    async def _edit(self, entry: outbox.Entry) -> None:
        reply = entry.reply
        if reply.card and entry.subject:
            card, buttons = await self._describe(self._db, entry.subject)
            reply = replace(reply, card=card, buttons=buttons)
        parts = await Parts.of(self._channel.platform, entry, reply)
        if self._channel.edits and entry.receipt and parts.last_text >= 0:
            async with asyncio.timeout(EDIT_TIMEOUT):
                await self._channel.edits.edit(entry.receipt, await parts.build(self._db, parts.last_text))
