"""Who gets a rate limit's next call when several wait for it."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Sequence

from router.platforms.pacing import Limit, Pacer

URGENT, ANSWER, CARD = 0, 1, 2
RESERVES = {URGENT: 0.0, ANSWER: 0.1, CARD: 0.25}
"""The share of a slow limit that each rank leaves for those above it. Edits leave half."""
LOOK_AGAIN_SECONDS = 0.5


class Waiter(ABC):
    def __init__(self) -> None:
        self.wake = asyncio.Event()
        self.changes = 0

    def changed(self) -> None:
        self.changes += 1
        self.wake.set()

    @abstractmethod
    def position(self) -> tuple[int, int]:
        """Its rank, and a number that orders those of one rank."""

    @abstractmethod
    def must_wait(self) -> bool:
        """Told before it waits. Returns whether that may have changed its position."""

    @abstractmethod
    def would_interrupt(self) -> bool:
        """Whether it must let another finish first, however much room the limit has."""


class Turns:
    """Calls queue at the last of their limits, which is the narrowest."""

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._queues: dict[tuple[Limit, ...], dict[Waiter, tuple[int, int]]] = {}

    def is_free(self, limits: Sequence[Limit], rank: int) -> bool:
        return not limits or not (tuple(limits[-1:]) in self._queues or self._pacer.delay(limits, RESERVES[rank]))

    async def take(self, limits: Sequence[Limit], waiter: Waiter, *, unless_changed: bool = False) -> bool:
        """Wait until the call may be made, or return False. Enter `Pacer.calling` before the next await."""
        if self.is_free(limits, CARD) and not waiter.would_interrupt():
            return True
        narrowest, changes = tuple(limits[-1:]), waiter.changes
        queue = self._queues.setdefault(narrowest, {})
        try:
            while not (unless_changed and waiter.changes > changes):
                queue[waiter] = rank, _ = waiter.position()
                delay, first = self._pacer.delay(limits, RESERVES[rank]), _first(queue)
                if first is waiter and not delay and not waiter.would_interrupt():
                    return True
                if waiter.must_wait():
                    continue
                if first is waiter:  # Only the first watches the clock.
                    await _woken(waiter, min(delay or LOOK_AGAIN_SECONDS, LOOK_AGAIN_SECONDS))
                else:
                    first.wake.set()
                    await _woken(waiter, None)
            return False
        finally:
            queue.pop(waiter, None)
            if queue:
                _first(queue).wake.set()
            else:
                del self._queues[narrowest]


def _first(queue: dict[Waiter, tuple[int, int]]) -> Waiter:
    return min(queue, key=lambda waiter: (waiter.would_interrupt(), queue[waiter]))


async def _woken(waiter: Waiter, seconds: float | None) -> None:
    waiter.wake.clear()
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await waiter.wake.wait()
