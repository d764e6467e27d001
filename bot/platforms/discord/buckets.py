"""The rate limits that Discord reports in the headers of each answer. Too many 429s get an IP address banned."""

import asyncio
import contextlib
import time
from collections.abc import Mapping

from bot.platforms.caching import LruCache
from router.platforms.protocol import Throttled

LONGEST_WAIT_SECONDS = 5
"""A longer wait is left to the caller. The router stores it, and sends to other threads meanwhile."""


class Buckets:
    """Several routes can share a bucket, which is counted separately for each channel or webhook."""

    def __init__(self) -> None:
        self._of_route: dict[str, str] = {}
        self._empty_until: LruCache[float] = LruCache()

    async def wait(self, route: str, channel: str) -> None:
        while (left := (self._empty_until.get(self._key(route, channel)) or 0) - time.monotonic()) > 0:
            if left > LONGEST_WAIT_SECONDS:
                raise Throttled(left, only_here=True)
            await asyncio.sleep(left)

    def note(self, route: str, channel: str, headers: Mapping[str, str]) -> None:
        if bucket := headers.get("X-RateLimit-Bucket"):
            self._of_route[route] = bucket
        if headers.get("X-RateLimit-Remaining") == "0":
            with contextlib.suppress(ValueError):
                seconds = float(headers.get("X-RateLimit-Reset-After", ""))
                self._empty_until.put(self._key(route, channel), time.monotonic() + seconds)

    def _key(self, route: str, channel: str) -> str:
        return f"{self._of_route.get(route, route)} {channel}"
