"""Sends one platform's outbox, from the node that holds that platform's lease."""

import asyncio
from collections import deque
from dataclasses import replace
from functools import partial

from router.access import Access
from router.failures import Backoff, LeaseLost, Misconfigured, StoreError, log
from router.inbox import links
from router.markdown.quoting import literal
from router.messages import Address, Reply
from router.outbox import dead_letters, outbox
from router.outbox.channel import Channel
from router.outbox.fallbacks import fall_back
from router.outbox.holds import held_by
from router.outbox.outbox import Entry
from router.outbox.parts import Parts
from router.platforms.protocol import (
    Action,
    Forbidden,
    Gone,
    Held,
    NotSent,
    Part,
    Receipt,
    Rejected,
    Throttled,
    UnknownOutcome,
)
from router.store import Database, Tx, dump, retry_on_store_error
from router.store.leases import Lease, sending_under
from router.text import redact

AT_ONCE = 64
SEND_TIMEOUT = 120.0
RETRY = Backoff(0.5, 15)
HELD_SECONDS = 3600.0
MAX_UNEXPLAINED_FAILURES = 5
"""A failure that is known to be temporary is retried without limit."""

NEW = "SELECT id, lane FROM outbox WHERE state = 'pending' AND platform = :platform AND id > :seen ORDER BY id"
BEGIN_TRY = "UPDATE outbox SET unsure_since = coalesce(unsure_since, :now) WHERE id = :id"
PART_SENT = """
    UPDATE outbox SET sent_parts = :parts, state = :state, unsure_since = NULL, sent_at = :now, edited_at = :now,
        receipt = coalesce(:receipt, receipt)
    WHERE id = :id AND state = 'pending'
"""
TRY_FAILED = """
    UPDATE outbox SET attempts = attempts + :used, error = :error,
        unsure_since = CASE WHEN :unsure = 1 THEN unsure_since END
    WHERE id = :id
"""


class Sender:
    def __init__(self, db: Database, access: Access, channel: Channel, lease: Lease) -> None:
        self._db, self._access, self._channel, self._lease = db, access, channel, lease
        self._lanes: dict[str, deque[int]] = {}
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def run(self) -> None:
        sending_under.set(self._lease)
        seen = 0

        async def start_new() -> None:
            nonlocal seen
            for row in await self._db.all(NEW, platform=self._channel.name, seen=seen):
                seen, lane = row["id"], row["lane"]
                if lane not in self._lanes:
                    self._lanes[lane] = deque()
                    group.create_task(self._drain(lane))
                self._lanes[lane].append(seen)

        async with asyncio.TaskGroup() as group:
            await self._db.signals.repeat(start_new, "outbox")

    async def _drain(self, lane: str) -> None:
        waiting = self._lanes[lane]
        while waiting:
            if await retry_on_store_error(partial(self._advance, waiting[0])):
                waiting.popleft()
        del self._lanes[lane]

    async def _advance(self, entry_id: int) -> bool:
        """Send an entry's remaining parts, up to the first that fails. True once the entry is settled."""
        entry = await outbox.get(self._db, entry_id)
        if entry is None or entry.state != "pending":
            return True
        if entry.damage:
            async with self._db.transaction() as tx:
                await dead_letters.set_aside(tx, self._access, entry, Rejected(entry.damage))
            return True
        reply = await self._addressed(entry)
        try:
            parts = await Parts.of(self._channel.platform, entry, reply)
            if entry.sent_parts >= len(parts) or (entry.draft and not self._channel.edits):
                await self._record(entry, parts, len(parts), None)
            for index in range(entry.sent_parts, len(parts)):
                receipt = await self._deliver(entry, await parts.build(self._db, index), index)
                self._channel.sends.worked(self._db.now())
                await retry_on_store_error(partial(self._record, entry, parts, index + 1, receipt))
        except (StoreError, LeaseLost):
            raise
        except Exception as error:
            await asyncio.sleep(await retry_on_store_error(partial(self._failed, entry, reply.address, error)))
            return False
        log.info("sent", trace=entry.trace, outbox=entry.id, platform=entry.platform)
        return True

    async def _addressed(self, entry: Entry) -> Reply:
        """Address the reply to the thread under its `root` entry, which is earlier in the lane and so already sent."""
        reply = entry.reply
        root = await outbox.get(self._db, entry.root) if entry.root else None
        if root is None or root.receipt is None or root.receipt.chat != reply.address.chat:
            return reply
        # If the root was itself sent into another card's thread, the reply goes there too.
        if thread := root.receipt.opens or (root.receipt.thread != reply.address.thread and root.receipt.thread):
            return replace(reply, address=replace(reply.address, thread=thread), reply_to="")
        in_own_thread = reply.address.thread and not reply.reply_to
        return reply if in_own_thread else replace(reply, reply_to=root.receipt.message_id)

    async def _deliver(self, entry: Entry, part: Part, index: int) -> Receipt:
        """A file that the platform will never take becomes a note, and the rest of the reply goes on."""
        try:
            return await self._send(entry, part, index)
        except Rejected as error:
            if not part.file:
                raise
            note = literal(redact(f"({part.file.name} could not be attached: {error})"))
        return await self._send(entry, replace(part, file=None, text=self._channel.platform.split(note)[0]), index)

    async def _send(self, entry: Entry, part: Part, index: int) -> Receipt:
        channel = self._channel
        draft = await outbox.get(self._db, entry.replaces) if entry.replaces and index == 0 else None
        overwritten = draft.receipt if draft and draft.receipt and draft.receipt.message_id and not part.file else None
        action: Action = "edit" if overwritten else "send"
        await channel.room(action, part.address)
        with channel.calling(action, part.address):
            async with self._slots:
                await self._begin_try(entry)
                async with asyncio.timeout(SEND_TIMEOUT):
                    if draft and overwritten and channel.edits:
                        async with channel.editing(draft.id):
                            await channel.edits.edit(overwritten, part)
                        return overwritten
                    return await channel.platform.send(part)

    async def _begin_try(self, entry: Entry) -> None:
        """Stored first, so that whoever finds this row after a crash knows that it may have gone out."""
        async with self._db.transaction() as tx:
            await self._lease.write(tx, BEGIN_TRY, id=entry.id)
        if self._lease.lapsed:
            raise NotSent("this node's lease has lapsed")

    async def _record(self, entry: Entry, parts: Parts, sent: int, receipt: Receipt | None) -> None:
        async with self._db.transaction() as tx:
            kept = dump(receipt) if receipt and sent - 1 == parts.last_text else None
            state = "sent" if sent >= len(parts) else "pending"
            await self._lease.write(tx, PART_SENT, id=entry.id, parts=sent, state=state, receipt=kept)
            if entry.subject and receipt:
                await self._link(tx, entry.subject, entry.reply.address, receipt)
            tx.notify("sent")
        entry.unsure_since, entry.sent_parts = None, sent

    @staticmethod
    async def _link(tx: Tx, subject: int, address: Address, receipt: Receipt) -> None:
        landed = Address(address.platform, address.account, receipt.chat, receipt.opens)
        for key in {receipt.message_id, receipt.opens, receipt.thread} - {""}:
            await links.link(tx, landed.place, key, subject)
        if receipt.opens:
            await links.visit(tx, landed)

    async def _failed(self, entry: Entry, address: Address, error: Exception) -> float:
        """Record a failed try. Returns the seconds to wait before the next."""
        log.warning("send failed", trace=entry.trace, outbox=entry.id, platform=entry.platform, error=repr(error))
        told_to_wait = isinstance(error, Throttled | Held)
        refused = isinstance(error, Gone | Forbidden | Rejected)
        certain = told_to_wait or refused or isinstance(error, NotSent | Misconfigured)
        chat = held_by(error, address)
        if not (told_to_wait or refused):
            self._channel.sends.failed(self._db.now(), error)
        if told_to_wait:
            seconds = error.seconds if isinstance(error, Throttled) else HELD_SECONDS
            self._channel.holds.hold(chat, seconds, until_written=isinstance(error, Held))
        async with self._db.transaction() as tx:
            unsure, used = int(not certain or entry.unsure_since is not None), int(not told_to_wait)
            await self._lease.write(tx, TRY_FAILED, id=entry.id, used=used, error=redact(str(error)), unsure=unsure)
            unexplained = not certain and not isinstance(error, UnknownOutcome | TimeoutError)
            if told_to_wait:
                await self._channel.holds.save(tx, chat)
            elif refused or (unexplained and entry.attempts + 1 >= MAX_UNEXPLAINED_FAILURES):
                await fall_back(tx, self._access, entry, error)
        return 0 if told_to_wait or refused else RETRY.delay(entry.attempts + 1)
