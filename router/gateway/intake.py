"""What a listening adapter hands its messages to: each is stored, once, before it is acknowledged."""

import asyncio
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from router.access import Access, membership
from router.failures import log
from router.gateway.pieces import Joiner, join
from router.inbox import InboxMessage, inbox, links
from router.messages import Origin
from router.messages.types import Address, Audience, Departure, Message
from router.outbox import outbox
from router.outbox.channel import Channel
from router.outbox.tries import withdraw
from router.platforms.protocol import Gap, MenuEntry, SendError, Subject
from router.store import Database, Tx, key_values, retry_on_store_error
from router.store.leases import Lease
from router.text.redaction import MASK, redact

WATERMARK_SECONDS = 2.0
RAW_CHARACTERS = 2000
OLD_HISTORY_SECONDS = 600
"""What a platform still holds from longer than this before the very first start is not answered."""
BACKLOG_SECONDS = 3.0
"""A platform hands over what it holds as soon as it is connected. What comes later is live, whatever its date."""
DRIFT_SECONDS = 60
"""By how much two clocks may differ before it matters."""
EDITABLE_SECONDS = 7 * 86400
"""An older message may have been answered and then pruned, so an edit of it is ignored."""


def dedupe_key(address: Address, message_id: str) -> str:
    return redact(f"{address.platform}:{address.account}:{address.chat}:{message_id}")


def _redacted(message: Message) -> Message:
    text = redact(message.text)
    if text == message.text:
        return message
    return replace(message, text=text, redacted=text.count(MASK) > message.text.count(MASK))


@dataclass(frozen=True, slots=True)
class Routed:
    audience: Audience | None = None
    """Who will see the reply, if one is already queued."""
    awaited: int = 0
    """The message's inbox id, if its sender waits for that reply or for an agent."""


@dataclass(frozen=True, slots=True, eq=False)
class Asked:
    """A stored message that may need an acknowledgement."""

    message: Message
    inbox_id: int
    at: float
    """On the monotonic clock."""
    for_an_agent: bool


class Routing(Protocol):
    """Decides what becomes of a message."""

    @property
    def menu(self) -> Sequence[MenuEntry]: ...

    def heeds(self, message: Message) -> bool:
        """False for talk that `route` would ignore, which then costs no transaction."""

    def affects_every_space(self, message: Message) -> bool:
        """True if routing it must exclude all other transactions, and not only its space's."""

    async def route(self, tx: Tx, message: Message, dedupe: str) -> Routed:
        """File the message in the inbox under `dedupe`, unless it is to be ignored."""

    async def suggest(self, asked: Message, subject: Subject) -> list[tuple[str, str]]: ...


class Intake:
    def __init__(self, db: Database, access: Access, channel: Channel, routing: Routing) -> None:
        self._db, self._access, self._channel, self._routing = db, access, channel, routing
        self.suggest = routing.suggest
        self.last_contact = 0.0
        self.unanswered: asyncio.Queue[Asked] = asyncio.Queue(200)
        self._storing: dict[object, float] = {}
        self._joiner = Joiner(self._store)
        self._watermark = self._first_start = 0.0
        self._lease: Lease | None = None
        self._backlog_until = math.inf
        self._lag = 0.0
        """How old the last typed message was by our clock, which may be fast."""

    async def start(self, lease: Lease) -> None:
        self._lease = lease
        self._first_start = await self._recall_time("first_start") or math.inf
        await self._started_by(self._db.now())

    async def _started_by(self, moment: float) -> None:
        """Correct the stored time of the first start, which is later than the truth if the clock was fast then."""
        if moment < self._first_start:
            self._first_start = moment
            await self.remember("first_start", repr(moment))

    async def _is_old_history(self, message: Message) -> bool:
        if message.time >= self._first_start - OLD_HISTORY_SECONDS:
            return False
        if time.monotonic() < self._backlog_until and message.time < self._db.now() - OLD_HISTORY_SECONDS:
            self._backlog_until = time.monotonic() + BACKLOG_SECONDS
            return True
        await self._started_by(message.time)
        return False

    @property
    def menu(self) -> Sequence[MenuEntry]:
        return self._routing.menu

    async def accept(self, message: Message) -> Audience | None:
        if message.edited_at and (
            message.edited_at < self._first_start - OLD_HISTORY_SECONDS
            or message.time < self._db.now() - EDITABLE_SECONDS
        ):
            return None
        self._storing[marker := object()] = message.edited_at or message.time
        try:
            return await self._joiner.accept(_redacted(message))
        finally:
            del self._storing[marker]

    async def _store(self, pieces: Sequence[Message]) -> Audience | None:
        message = join(pieces)
        if not self._routing.heeds(message):
            return None
        platform, dedupe = message.address.platform, dedupe_key(message.address, message.id)
        if not message.edited_at and await self._is_old_history(message):
            if message.addressed or message.in_thread or message.reply_to:
                why = "It is dated before crewline first started. If it is new, this machine's clock is wrong."
                log.warning("set a message aside", platform=platform, why=why)
                await self._set_aside(dedupe, "", why)
            return None
        if message.source == "message" and not message.edited_at:
            self._lag = self._db.now() - message.time
        try:
            routed = await retry_on_store_error(lambda: self._route(pieces))
        except Exception as error:
            log.exception("could not route a message", platform=platform)
            await self._set_aside(dedupe, message.text, repr(error))
            routed = Routed()
        if routed.awaited and not self.unanswered.full():
            self.unanswered.put_nowait(Asked(message, routed.awaited, time.monotonic(), not routed.audience))
        return routed.audience

    async def _route(self, pieces: Sequence[Message]) -> Routed:
        whole = join(pieces)
        space, everything = self._access.origin(whole).space, self._routing.affects_every_space(whole)
        async with self._db.transaction(space, everything=everything) as tx:
            keys = {piece.id: dedupe_key(piece.address, piece.id) for piece in pieces}
            if not (new := [piece for piece in pieces if not await inbox.has(tx, keys[piece.id])]):
                return Routed()
            message = join(new)
            if len(new) < len(pieces):  # The rest were stored before a restart, perhaps with the mention.
                message = replace(message, addressed=whole.addressed)
            await self._channel.holds.written_to(tx, message.address.chat)
            routed = await self._routing.route(tx, message, keys[message.id])
            if len(new) > 1 and (stored := await inbox.with_key(tx, keys[message.id])):
                # Each piece needs a row, so that it is known if it comes again or is edited.
                note = InboxMessage(
                    "none", "", stored.origin, stored.sender, f"(part of {stored.id})", stored.sent_at, "note", "read"
                )
                for piece in new:
                    if piece.id != message.id:
                        await inbox.add(tx, note, keys[piece.id])
            return routed

    async def left(self, departure: Departure) -> None:
        async def store() -> None:
            async with self._db.transaction(self._channel.name) as tx:
                await membership.end(tx, self._access, self._channel.name, departure)

        await retry_on_store_error(store)

    async def set_aside(self, event_id: str, raw: str, why: str) -> None:
        log.warning("set an event aside", platform=self._channel.name, error=why)
        await self._set_aside(redact(f"{self._channel.name}:event:{event_id}"), raw, why)

    async def _set_aside(self, dedupe: str, raw: str, why: str) -> None:
        nowhere = Origin(Address(self._channel.name, "", ""), "", "")
        content = f"{why}\n{raw[:RAW_CHARACTERS]}"

        async def store() -> None:
            async with self._db.transaction(self._channel.name) as tx:
                if not await inbox.has(tx, dedupe):
                    await inbox.add(
                        tx, InboxMessage("none", "", nowhere, "", content, tx.now(), state="set_aside"), dedupe
                    )

        await retry_on_store_error(store)

    async def undelivered(self, key: str, error: SendError) -> None:
        async def store() -> None:
            async with self._db.transaction(self._channel.name) as tx:
                if found := await outbox.by_key(tx, key):
                    await withdraw(tx, self._access, self._channel.holds, *found, error)

        await retry_on_store_error(store)

    def contact(self) -> None:
        self.last_contact = self._db.now()
        self._backlog_until = min(self._backlog_until, time.monotonic() + BACKLOG_SECONDS)

    async def gap(self) -> Gap:
        await self._started_by(now := self._db.now())
        self._watermark = await self._recall_time("heard_until") or self._first_start
        if self._watermark > now + DRIFT_SECONDS:  # A fast clock wrote it. Reading too far back is harmless.
            self._watermark = max(self._first_start, now - 86400)
        return Gap(
            self._watermark, await retry_on_store_error(lambda: links.active_chats(self._db.slow, self._channel.name))
        )

    async def caught_up(self, until: float) -> None:
        if self._lease and self._lease.lapsed:
            return  # Events may have gone to the node that took over, so this one cannot know that it has them all.
        until = min(until, self._db.now()) - (self._lag if self._lag > DRIFT_SECONDS else 0)
        until = max(self._first_start, min(until, min(self._storing.values(), default=until + 1) - 1))
        if abs(until - self._watermark) > WATERMARK_SECONDS:
            self._watermark = until
            await self.remember("heard_until", repr(until))

    async def remember(self, key: str, value: str) -> None:
        async def store() -> None:
            async with self._db.transaction(self._channel.name) as tx:
                await key_values.put(tx, f"{self._channel.name}:{key}", value)

        await retry_on_store_error(store)

    async def recall(self, key: str) -> str | None:
        return await retry_on_store_error(lambda: key_values.get(self._db, f"{self._channel.name}:{key}"))

    async def _recall_time(self, key: str) -> float | None:
        return await retry_on_store_error(lambda: key_values.read(self._db, f"{self._channel.name}:{key}", float))
