"""Sends one platform's outbox, from the node that holds that platform's lease."""

import asyncio
from dataclasses import replace
from functools import partial

from router.access import Access
from router.failures import LeaseLost, StoreError, log
from router.markdown.quoting import literal
from router.messages import Reply
from router.outbox import dead_letters, merging, outbox
from router.outbox.channel import Channel
from router.outbox.editor import Describe
from router.outbox.lanes import Lane, Queued, Strand
from router.outbox.outbox import Entry
from router.outbox.parts import Parts, stamped
from router.outbox.tries import Tries
from router.outbox.turns import CARD
from router.platforms.protocol import (
    Action,
    Part,
    Receipt,
    Rejected,
)
from router.store import Database, Row, retry_on_store_error
from router.store.leases import Lease, sending_under
from router.store.new_rows import NewRows
from router.text import redact

AT_ONCE = 64
SEND_TIMEOUT = 120.0

UNSENT = """
    SELECT id, lane, rank, subject, root, sent_parts, unsure_since FROM outbox
    WHERE state = 'pending' AND platform = :platform ORDER BY id
"""


class _Overtaken(Exception):
    """While it waited, it was withdrawn or more was queued behind it. So perhaps it need not be sent at all."""


class Sender:
    def __init__(self, db: Database, access: Access, channel: Channel, lease: Lease, describe: Describe) -> None:
        self._db, self._access, self._channel, self._lease, self._describe = db, access, channel, lease, describe
        self._lanes: dict[str, Lane] = {}
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._tasks = asyncio.TaskGroup()
        self._tries = Tries(db, access, channel, lease)
        self._just_read: dict[int, Row] = {}
        """Rows that wait behind no other, and so need not be read again."""

    async def run(self) -> None:
        sending_under.set(self._lease)
        async with self._tasks:
            new = await retry_on_store_error(self._start_unsent)
            await self._db.signals.repeat(partial(self._start_new, new), "outbox")

    async def _start_unsent(self) -> NewRows:
        async with self._db.transaction() as tx:  # No other is open meanwhile, so every later row has a higher id.
            unsent = await tx.all(UNSENT, platform=self._channel.name)
            last = await tx.value("SELECT coalesce(max(id), 0) FROM outbox")
        for row in unsent:
            self._queue(row, begun=row["sent_parts"] > 0 or row["unsure_since"] is not None)
        return NewRows("outbox", last)

    async def _start_new(self, new: NewRows) -> None:
        for row in await new.read(self._db):
            if (row["platform"], row["state"]) == (self._channel.name, "pending"):
                if row["lane"] not in self._lanes:
                    self._just_read[row["id"]] = row
                self._queue(row, begun=False)

    def _queue(self, row: Row, *, begun: bool) -> None:
        if (name := row["lane"]) not in self._lanes:
            self._lanes[name] = Lane(partial(self._start, name))
        self._lanes[name].add(Queued(row["id"], row["rank"], row["subject"], row["root"]), begun=begun)

    def _start(self, lane: str, strand: Strand) -> None:
        self._tasks.create_task(self._drain(lane, strand))

    async def _drain(self, lane: str, strand: Strand) -> None:
        while strand.queued:
            if await retry_on_store_error(partial(self._advance, strand)):
                strand.settled()
        del strand.lane.strands[strand.key]
        if not strand.lane.strands:
            del self._lanes[lane]

    async def _advance(self, strand: Strand) -> bool:
        """Send the remaining parts of the strand's first entry, up to any that fails. True once it is settled."""
        row = self._just_read.pop(strand.queued[0].id, None)
        entry = Entry.of(row) if row else await outbox.get(self._db, strand.queued[0].id)
        if entry is None or entry.state != "pending":
            return True
        if entry.damage:
            async with self._db.transaction(entry.space) as tx:
                await dead_letters.set_aside(tx, self._access, entry, Rejected(entry.damage))
            return True
        if entry.untried:  # An earlier try may have taken the floor, but has shown nothing.
            strand.leave_floor()
        reply = await self._addressed(entry)
        late = entry.is_late = bool(reply.card or entry.draft) and entry.untried and await self._waits(reply, strand)
        try:
            if late and reply.card and await self._merged(entry, strand):
                return True
            parts = await Parts.of(self._channel.platform, entry, reply)
            if entry.sent_parts >= len(parts) or (entry.draft and (late or not self._channel.edits)):
                await self._tries.record(entry, parts, len(parts), None)
            for index in range(entry.sent_parts, len(parts)):
                receipt = await self._deliver(entry, await parts.build(self._db, index), index, strand)
                self._channel.sends.worked(self._db.now())
                await retry_on_store_error(partial(self._tries.record, entry, parts, index + 1, receipt))
        except _Overtaken:
            return False
        except (StoreError, LeaseLost):
            raise
        except Exception as error:
            await asyncio.sleep(await retry_on_store_error(partial(self._tries.failed, entry, reply.address, error)))
            return False
        log.info("sent", trace=entry.trace, outbox=entry.id, platform=entry.platform)
        return True

    async def _waits(self, reply: Reply, strand: Strand) -> bool:
        """Whether the chat is behind, or was held until now."""
        holds, address = self._channel.holds, reply.address
        if not holds.seconds_left(address.chat, address.key):
            return self._channel.is_behind(address, CARD)
        await holds.wait(address.chat, address.key)
        strand.lane.split()
        return True

    async def _merged(self, card: Entry, strand: Strand) -> bool:
        if len(strand.queued) < 2:
            return False
        async with self._db.transaction(card.space) as tx:
            return await merging.merge(tx, self._lease, self._describe, card, [each.id for each in strand.queued][1:])

    async def _addressed(self, entry: Entry) -> Reply:
        """Address the reply to the thread under its `root` entry, which is earlier in the lane and so already sent."""
        reply = entry.reply
        root = await outbox.get(self._db, entry.root) if entry.root else None
        if root and root.merged_into and not root.receipt:  # This reply goes where the card would have gone.
            entry.stands_for, root = root.id, await outbox.get(self._db, root.root) if root.root else None
        if root is None or root.receipt is None or root.receipt.chat != reply.address.chat:
            return reply
        # If the root was itself sent into another card's thread, the reply goes there too.
        if thread := root.receipt.opens or (root.receipt.thread != reply.address.thread and root.receipt.thread):
            return replace(reply, address=replace(reply.address, thread=thread), reply_to="")
        in_own_thread = reply.address.thread and not reply.reply_to
        return reply if in_own_thread else replace(reply, reply_to=root.receipt.message_id)

    async def _deliver(self, entry: Entry, part: Part, index: int, strand: Strand) -> Receipt:
        """A file that the platform will never take becomes a note, and the rest of the reply goes on."""
        try:
            return await self._send(entry, part, index, strand)
        except Rejected as error:
            if not part.file:
                raise
            note = literal(redact(f"({part.file.name} could not be attached: {error})"))
        part = replace(part, file=None, text=self._channel.platform.split(note)[0])
        return await self._send(entry, part, index, strand)

    async def _send(self, entry: Entry, part: Part, index: int, strand: Strand) -> Receipt:
        channel = self._channel
        draft = await outbox.get(self._db, entry.replaces) if entry.replaces and index == 0 else None
        overwritten = draft.receipt if draft and draft.receipt and draft.receipt.message_id and not part.file else None
        action: Action = "edit" if overwritten else "send"
        waits = part.card is not None and entry.untried and (entry.is_late or channel.is_behind(part.address, CARD))
        if not await channel.room(action, part.address, strand, unless_changed=waits):
            raise _Overtaken
        strand.take_floor()
        with channel.calling(action, part.address):
            if waits and entry.subject:  # It is shown as it is now, and not as it was when it began to wait.
                card, buttons = await self._describe(self._db, entry.subject)
                part = replace(part, card=card, buttons=stamped(replace(entry.reply, buttons=buttons)))
            async with self._slots:
                if not await self._tries.begin(entry):
                    raise _Overtaken
                async with asyncio.timeout(SEND_TIMEOUT):
                    if draft and overwritten and channel.edits:
                        async with channel.editing(draft.id):
                            await channel.edits.edit(overwritten, part)
                        return overwritten
                    return await channel.platform.send(part)
