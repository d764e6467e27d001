"""Chats that a platform has told us not to send to for a while. They are stored, to outlive a restart."""

import asyncio
import math
import time

from router.messages import Address
from router.platforms.protocol import Throttled
from router.store import Database, Tx

EVERYWHERE = ""
LOOK_AGAIN_SECONDS = 0.5


def held_by(error: Exception, address: Address) -> str:
    """What has to wait after this error: the whole platform, the chat, or only this address in it."""
    if isinstance(error, Throttled) and (error.everywhere or error.only_here):
        return EVERYWHERE if error.everywhere else address.key
    return address.chat


class Holds:
    """Only the node with the platform's lease changes them, so it can keep them in memory."""

    def __init__(self, db: Database, platform: str) -> None:
        self._db, self._platform = db, platform
        self._ends: dict[str, tuple[float, float]] = {}
        """On the database's clock and on the monotonic one, in case the first was fast when the hold began."""
        self._until_written: set[str] = set()

    async def load(self) -> None:
        async with self._db.transaction("holds") as tx:
            await tx.run("DELETE FROM holds WHERE ends_at < :now")
            rows = await tx.all("SELECT * FROM holds WHERE platform = :platform", platform=self._platform)
        self._ends = {row["chat"]: (row["ends_at"], time.monotonic() + (row["seconds"] or math.inf)) for row in rows}
        self._until_written = {row["chat"] for row in rows if row["until_written"]}

    def hold(self, chat: str, seconds: float, *, until_written: bool = False) -> None:
        """Takes effect at once; `save` makes it last."""
        seconds = max(seconds, self._left(chat))
        self._ends[chat] = self._db.now() + seconds, time.monotonic() + seconds
        if until_written:
            self._until_written.add(chat)

    async def save(self, tx: Tx, chat: str) -> None:
        if seconds := self._left(chat):
            hold = {
                "ends_at": tx.now() + seconds,
                "seconds": seconds,
                "until_written": int(chat in self._until_written),
            }
            await tx.upsert("holds", "platform, chat", platform=self._platform, chat=chat, **hold)

    async def written_to(self, tx: Tx, chat: str) -> None:
        if chat in self._until_written:
            await tx.run("DELETE FROM holds WHERE platform = :p AND chat = :chat", p=self._platform, chat=chat)
            self._until_written.discard(chat)
            self._ends.pop(chat, None)

    def seconds_left(self, *held: str) -> float:
        """Of the longest hold on the platform, or on any of these chats and addresses."""
        return max(map(self._left, (*held, EVERYWHERE)))

    def _left(self, chat: str) -> float:
        end, deadline = self._ends.get(chat, (0, 0))
        if (left := min(end - self._db.now(), deadline - time.monotonic())) > 0:
            return left
        self._ends.pop(chat, None)
        return 0

    async def wait(self, *held: str) -> None:
        while left := self.seconds_left(*held):
            await asyncio.sleep(min(left, LOOK_AGAIN_SECONDS))
