"""Storing each try to send, and what came of it."""

from router.access import Access
from router.failures import Backoff, Misconfigured, log
from router.inbox import links
from router.messages import Address
from router.outbox import dead_letters, outbox
from router.outbox.channel import Channel
from router.outbox.fallbacks import fall_back
from router.outbox.holds import Holds, held_by
from router.outbox.outbox import Entry
from router.outbox.parts import Parts
from router.platforms.protocol import (
    Forbidden,
    Gone,
    Held,
    NotSent,
    Receipt,
    Rejected,
    SendError,
    Throttled,
    UnknownOutcome,
)
from router.store import Database, Tx, dump
from router.store.leases import Lease
from router.text import redact

RETRY = Backoff(0.5, 15)
HELD_SECONDS = 3600.0
MAX_UNEXPLAINED_FAILURES = 5
"""A failure that is known to be temporary is retried without limit."""

BEGIN_TRY = "UPDATE outbox SET unsure_since = coalesce(unsure_since, :now) WHERE id = :id AND state = 'pending'"
PART_SENT = """
    UPDATE outbox SET sent_parts = :parts, state = :state, unsure_since = NULL, sent_at = :now, edited_at = :now,
        receipt = coalesce(:receipt, receipt)
    WHERE id = :id AND state = 'pending'
"""
SHARE_RECEIPT = "UPDATE outbox SET receipt = (SELECT receipt FROM outbox WHERE id = :id) WHERE id = :card"
TRY_FAILED = """
    UPDATE outbox SET attempts = attempts + :used, error = :error,
        unsure_since = CASE WHEN :unsure = 1 THEN unsure_since END
    WHERE id = :id
"""


class Tries:
    def __init__(self, db: Database, access: Access, channel: Channel, lease: Lease) -> None:
        self._db, self._access, self._channel, self._lease = db, access, channel, lease

    async def begin(self, entry: Entry) -> bool:
        """Stored first, so that after a crash it is known that it may have gone out. False if it was withdrawn."""
        is_pending = await self._lease.write_alone(self._db, BEGIN_TRY, id=entry.id)
        if self._lease.lapsed:
            raise NotSent("this node's lease has lapsed")
        return is_pending

    async def record(self, entry: Entry, parts: Parts, sent: int, receipt: Receipt | None) -> None:
        async with self._db.transaction(entry.lock) as tx:
            kept = dump(receipt) if receipt and sent - 1 == parts.last_text else None
            state = "sent" if sent >= len(parts) else "pending"
            await self._lease.write(tx, PART_SENT, id=entry.id, parts=sent, state=state, receipt=kept)
            if entry.stands_for and state == "sent":
                await tx.run(SHARE_RECEIPT, id=entry.id, card=entry.stands_for)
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

    async def failed(self, entry: Entry, address: Address, error: Exception) -> float:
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
        async with self._db.transaction(entry.space) as tx:
            unsure, used = int(not certain or entry.unsure_since is not None), int(not told_to_wait)
            await self._lease.write(tx, TRY_FAILED, id=entry.id, used=used, error=redact(str(error)), unsure=unsure)
            unexplained = not certain and not isinstance(error, UnknownOutcome | TimeoutError)
            if told_to_wait:
                await self._channel.holds.save(tx, chat)
            elif refused or (unexplained and entry.attempts + 1 >= MAX_UNEXPLAINED_FAILURES):
                await fall_back(tx, self._access, entry, error)
        return 0 if told_to_wait or refused else RETRY.delay(entry.attempts + 1)


async def withdraw(tx: Tx, access: Access, holds: Holds, entry: Entry, part: int, error: SendError) -> None:
    """The platform took this part, and now says that it failed after all."""
    if entry.state not in ("pending", "sent"):
        return
    await outbox.rewind(tx, entry.id, part)
    if not isinstance(error, Held | Throttled | NotSent):
        await dead_letters.set_aside(tx, access, entry, error)
        return
    chat = entry.reply.address.chat
    seconds = HELD_SECONDS if isinstance(error, Held) else error.seconds if isinstance(error, Throttled) else 10
    holds.hold(chat, seconds, until_written=isinstance(error, Held))
    await holds.save(tx, chat)
    await outbox.send_again(tx, entry.id)
