"""Keeping to a platform's rate limits."""

import asyncio
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

# Calls reach the platform a little unevenly, so each window is taken to be this much longer.
MARGIN = 1.05


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `count` calls in any `seconds`, among the calls that share `key`."""

    key: str
    count: int
    seconds: float


class Pacer:
    """Sliding windows for one platform. `per_second`, if set, replaces every documented limit."""

    def __init__(self, per_second: float | None = None) -> None:
        self._override = None
        if per_second:
            count = max(1, int(per_second))
            self._override = (Limit("all", count, count / per_second),)
        self._expiries: dict[Limit, deque[float]] = {}
        self._sweep_at = 1000

    async def wait(self, limits: Sequence[Limit]) -> None:
        """Return when a call fits every limit, and count it."""
        limits = self._override or limits
        while delay := max((self._delay(limit, limit.count) for limit in limits), default=0):
            await asyncio.sleep(delay)
        self._count(limits)

    def take_spare(self, limits: Sequence[Limit]) -> bool:
        """Count a call that can be skipped, if it leaves half of each limit to the calls that cannot."""
        limits = self._override or limits
        if any(self._delay(limit, max(1, limit.count // 2)) for limit in limits):
            return False
        self._count(limits)
        return True

    def _delay(self, limit: Limit, allowed: int) -> float:
        expiries, now = self._expiries.get(limit), time.monotonic()
        while expiries and expiries[0] <= now:
            expiries.popleft()
        return expiries[-allowed] - now if expiries and len(expiries) >= allowed else 0

    def _count(self, limits: Sequence[Limit]) -> None:
        now = time.monotonic()
        for limit in limits:
            self._expiries.setdefault(limit, deque()).append(now + limit.seconds * MARGIN)
        if len(self._expiries) > self._sweep_at:
            self._expiries = {limit: left for limit, left in self._expiries.items() if left and left[-1] > now}
            self._sweep_at = 1000 + 2 * len(self._expiries)
