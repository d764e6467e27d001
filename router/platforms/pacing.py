"""Keeping to a platform's rate limits."""

import asyncio
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

SLOW_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Limit:
    """At most `count` calls in any `seconds`, among the calls that share `key`."""

    key: str
    count: int
    seconds: float


_held: ContextVar[tuple[Limit, ...]] = ContextVar("held", default=())
"""The limits in which the current asyncio task holds a slot. One send can take several calls, which share its slot.
If each call needed a new slot, enough concurrent sends would fill the limit and deadlock."""


class Pacer:
    """Sliding windows for one platform. `per_second`, if set, replaces every documented limit."""

    def __init__(self, per_second: float | None = None) -> None:
        self._override = None
        if per_second:
            count = max(1, int(per_second))
            self._override = (Limit("all", count, count / per_second),)
        self._expiries: dict[Limit, deque[float]] = {}
        self._in_flight: dict[Limit, int] = {}
        self._sweep_at = 1000

    async def room(self, limits: Sequence[Limit]) -> None:
        """Return when a call fits every limit. Enter `calling` before the next await."""
        allowed = {limit: limit.count + (limit in _held.get()) for limit in self._override or limits}
        while delay := max(map(self._delay, allowed, allowed.values()), default=0):
            await asyncio.sleep(delay)

    def delay(self, limits: Sequence[Limit], reserve: float) -> float:
        """The seconds until a call fits. `reserve` is the share to keep free of each limit that is slow to refill."""
        delays = (
            self._delay(limit, limit.count - int(limit.count * reserve) * (limit.seconds >= SLOW_SECONDS))
            for limit in self._override or limits
        )
        return max(delays, default=0)

    def has_spare(self, limits: Sequence[Limit]) -> bool:
        """Whether an optional call would still leave half of each limit for the required calls."""
        return not any(self._delay(limit, max(1, limit.count // 2)) for limit in self._override or limits)

    @contextmanager
    def calling(self, limits: Sequence[Limit]) -> Iterator[None]:
        """Hold a slot during a call. Its window starts when it ends, since it may reach the platform that late."""
        limits = self._override or limits
        taken = [limit for limit in limits if limit not in _held.get()]
        for limit in taken:
            self._in_flight[limit] = self._in_flight.get(limit, 0) + 1
        before = _held.set((*_held.get(), *taken))
        try:
            yield
        finally:
            _held.reset(before)
            for limit in taken:
                if others := self._in_flight.pop(limit) - 1:
                    self._in_flight[limit] = others
            self._count(limits)

    async def wait(self, limits: Sequence[Limit]) -> None:
        """Wait for room and count a call at once, for a limit of our own that need not be exact."""
        await self.room(limits)
        self._count(self._override or limits)

    def _delay(self, limit: Limit, allowed: int) -> float:
        expiries, now = self._expiries.get(limit), time.monotonic()
        while expiries and expiries[0] <= now:
            expiries.popleft()
        if (allowed := allowed - self._in_flight.get(limit, 0)) <= 0:
            return limit.seconds
        return expiries[-allowed] - now if expiries and len(expiries) >= allowed else 0

    def _count(self, limits: Sequence[Limit]) -> None:
        now = time.monotonic()
        for limit in limits:
            self._expiries.setdefault(limit, deque()).append(now + limit.seconds)
        if len(self._expiries) > self._sweep_at:
            self._expiries = {limit: left for limit, left in self._expiries.items() if left and left[-1] > now}
            self._sweep_at = 1000 + 2 * len(self._expiries)
