"""A platform's adapter, with what all calls to it must respect."""

import asyncio
from contextlib import AbstractContextManager
from dataclasses import dataclass
from weakref import WeakValueDictionary

from router.messages import Address
from router.outbox.holds import Holds
from router.outbox.turns import Turns, Waiter
from router.platforms.pacing import Pacer
from router.platforms.protocol import Action, Edits, Platform
from router.store import Database
from router.text import redact

REACTIONS = "reactions"
"""The hold after a reaction has met a rate limit. It stops no answer."""


@dataclass(slots=True)
class Sends:
    """How the latest sends went. A rate limit, or a refusal by one chat, says nothing of the platform."""

    last_sent: float = 0.0
    failing_since: float = 0.0
    problem: str = ""

    def worked(self, now: float) -> None:
        self.last_sent, self.failing_since, self.problem = now, 0.0, ""

    def failed(self, now: float, error: Exception) -> None:
        self.failing_since, self.problem = self.failing_since or now, redact(str(error) or type(error).__name__)


class Channel:
    def __init__(self, db: Database, name: str, platform: Platform, pacer: Pacer) -> None:
        self.name, self.platform, self.pacer = name, platform, pacer
        self.edits = platform if isinstance(platform, Edits) else None
        self.holds = Holds(db, name)
        self.sends = Sends()
        self._turns = Turns(pacer)
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def editing(self, entry_id: int) -> asyncio.Lock:
        """Keeps a slow edit of a draft from landing on top of the final answer."""
        return self._locks.setdefault(entry_id, asyncio.Lock())

    def has_spare(self, action: Action, address: Address) -> bool:
        """Whether a call that can be skipped may be made now, without costing an answer its turn."""
        if self.holds.seconds_left(address.chat, address.key):
            return False
        return self.pacer.has_spare(self.platform.limits(action, address))

    def may_react(self, address: Address) -> bool:
        """A reaction may use all of its own limits, but only the spare part of those that it shares with answers."""
        limits, of_answers = self.platform.limits("react", address), self.platform.limits("send", address)
        if self.holds.seconds_left(address.chat, address.key, REACTIONS) or self.pacer.delay(limits, 0):
            return False
        return self.pacer.has_spare([limit for limit in limits if limit in of_answers])

    def is_behind(self, address: Address, rank: int) -> bool:
        """Whether a message of this rank would have to wait for the rate limits."""
        return not self._turns.is_free(self.platform.limits("send", address), rank)

    async def room(self, action: Action, address: Address, waiter: Waiter, *, unless_changed: bool = False) -> bool:
        """Wait until the chat is not held and it is this waiter's turn, as `Turns.take` does."""
        while True:
            await self.holds.wait(address.chat, address.key)
            if not await self._turns.take(self.platform.limits(action, address), waiter, unless_changed=unless_changed):
                return False
            if not self.holds.seconds_left(address.chat, address.key):
                return True

    def calling(self, action: Action, address: Address) -> AbstractContextManager[None]:
        return self.pacer.calling(self.platform.limits(action, address))
