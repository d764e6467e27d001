"""Joining what a person sent as one thing and the platform delivers as several: a long paste, an album, forwards."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace

from router.messages.types import Audience, Message

WAIT_SECONDS = 1.0
"""How long the next piece is waited for. Nothing is acknowledged meanwhile, and Slack allows 3 s."""
APART_SECONDS = 3.0
"""The most by which the times of two pieces differ. Some platforms give whole seconds."""
MAX_PIECES = 50
MAX_SENDERS = 5000


def join(pieces: Sequence[Message]) -> Message:
    """The result is answered where the bot was addressed, which for a paste may be at either end."""
    if len(pieces) == 1:
        return pieces[0]
    return replace(
        max(pieces, key=lambda piece: (piece.addressed, bool(piece.text))),
        text="\n".join(piece.text for piece in pieces if piece.text),
        attachments=tuple(dict.fromkeys(file for piece in pieces for file in piece.attachments)),
        quotes=tuple(dict.fromkeys(quote for piece in pieces for quote in piece.quotes)),
        redacted=any(piece.redacted for piece in pieces),
    )


@dataclass(slots=True)
class _Bundle:
    pieces: list[Message]
    whole: bool = False
    stored: bool = False
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    ended: asyncio.Event = field(default_factory=asyncio.Event)

    def offer(self, message: Message) -> bool:
        """Add the message if it is the next piece. Any other message of its sender shows that none will follow."""
        if any(piece.id == message.id for piece in self.pieces):
            return True
        if taken := not self.whole and self._goes_on_with(message):
            self.pieces.append(message)
        self.whole = not (taken and message.more) or message.final or len(self.pieces) >= MAX_PIECES
        self.changed.set()
        return taken

    def _goes_on_with(self, message: Message) -> bool:
        last = self.pieces[-1]
        if abs(message.time - last.time) > APART_SECONDS or message.source == "button" or message.respond:
            return False
        if last.more == "text":
            return message.source == "message"
        return message.more == "items" or not any(piece.text for piece in self.pieces)


class Joiner:
    """Only a message that its adapter marks with `more` waits, so an ordinary one is not delayed."""

    def __init__(self, store: Callable[[Sequence[Message]], Awaitable[Audience | None]]) -> None:
        self._store = store
        self._open: dict[str, _Bundle] = {}
        self._last_addressed: dict[str, Message] = {}

    async def accept(self, message: Message) -> Audience | None:
        """Returns once the message is stored, alone or with its other pieces."""
        if message.edited_at or message.sender.bot:
            return await self._store([message])
        address = message.address
        key = f"{address.chat} {'' if address.thread == message.id else address.thread} {message.sender.id}"
        while bundle := self._open.get(key):
            taken = bundle.offer(message)
            await bundle.ended.wait()
            if taken and bundle.stored:
                return None
        message = self._if_late(key, message)
        if message.final or not message.more:
            return await self._store_from(key, [message])
        self._open[key] = bundle = _Bundle([message])
        try:
            await _until_whole(bundle)
            audience = await self._store_from(key, bundle.pieces)
            bundle.stored = True
            return audience
        finally:
            del self._open[key]
            bundle.ended.set()

    def _if_late(self, key: str, message: Message) -> Message:
        """A piece that came too late to be joined goes where the first went, as does a forward after its comment."""
        last = self._last_addressed.get(key)
        if not last or last.id == message.id or not 0 <= message.time - last.time <= APART_SECONDS:
            return message
        if not (last.more == "text" or message.more == "items"):
            return message
        asked = message if message.addressed else last
        return replace(message, addressed=True, address=asked.address, sender=asked.sender, follows=last.id)

    async def _store_from(self, key: str, pieces: Sequence[Message]) -> Audience | None:
        if (whole := join(pieces)).addressed:
            if len(self._last_addressed) >= MAX_SENDERS:
                self._last_addressed.clear()
            last = pieces[-1]
            self._last_addressed[key] = Message(whole.id, whole.address, whole.sender, last.time, "", more=last.more)
        return await self._store(pieces)


async def _until_whole(bundle: _Bundle) -> None:
    with contextlib.suppress(TimeoutError):
        while not bundle.whole:
            bundle.changed.clear()
            async with asyncio.timeout(WAIT_SECONDS):
                await bundle.changed.wait()
    bundle.whole = True
