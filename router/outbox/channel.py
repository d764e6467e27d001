"""A platform's adapter, with what all calls to it must respect."""

import asyncio
from weakref import WeakValueDictionary

from router.messages import Address
from router.outbox.holds import Holds
from router.pacing import Pacer
from router.platform import Action, Edits, Platform
from router.store.database import Database


class Channel:
    def __init__(self, db: Database, name: str, platform: Platform, pacer: Pacer) -> None:
        self.name, self.platform, self.pacer = name, platform, pacer
        self.edits = platform if isinstance(platform, Edits) else None
        self.holds = Holds(db, name)
        self._locks: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()

    def editing(self, entry_id: int) -> asyncio.Lock:
        """Keeps a slow edit of a draft from landing on top of the final answer."""
        return self._locks.setdefault(entry_id, asyncio.Lock())

    def take_spare(self, action: Action, address: Address) -> bool:
        """Whether a call that can be skipped may be made now, without costing an answer its turn."""
        if self.holds.seconds_left(address.chat):
            return False
        return self.pacer.take_spare(self.platform.limits(action, address))
