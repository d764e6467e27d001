"""Connections that are opened as they are needed, and closed when they no longer are.

asyncpg's own pool fails a caller when the server has no connection to spare. This one waits for one of its own.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable

import asyncpg

from router.failures import log

IDLE_SECONDS = TRY_MORE_AFTER_SECONDS = 30
PROBE_SECONDS = 1.0


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[asyncpg.Connection]], most: int) -> None:
        self._connect, self._places = connect, asyncio.Semaphore(most)
        self._idle: dict[asyncpg.Connection, float] = {}
        self._lent: set[asyncpg.Connection] = set()

    def add(self, connection: asyncpg.Connection) -> None:
        """It also closes one that has long been unused, so that others can have its place on the server."""
        self._idle[connection] = now = time.monotonic()
        if now - self._idle[oldest := next(iter(self._idle))] > IDLE_SECONDS:
            del self._idle[oldest]
            oldest.terminate()

    async def take(self) -> asyncpg.Connection:
        while True:
            await self._places.acquire()
            try:
                connection = self._idle_one() or await self._one_more()
            except BaseException:
                self._places.release()
                raise
            if connection:
                self._lent.add(connection)
                return connection
            log.warning("PostgreSQL has no connection to spare, so this node goes on with fewer for a while")
            asyncio.get_running_loop().call_later(TRY_MORE_AFTER_SECONDS, self._places.release)

    def _idle_one(self) -> asyncpg.Connection | None:
        """The last to be used, which has the most statements prepared."""
        while self._idle:
            if not (connection := self._idle.popitem()[0]).is_closed():
                return connection
        return None

    async def _one_more(self) -> asyncpg.Connection | None:
        """None if there is none to be had, but the pool has others."""
        connection = None
        try:
            connection = await self._connect()
            if self._lent or self._idle:  # A full pooler lets a client in, and then leaves it waiting.
                await asyncio.wait_for(connection.execute("SELECT 1"), PROBE_SECONDS)
        except BaseException as error:
            if connection:
                connection.terminate()
            is_full = isinstance(error, TimeoutError if connection else asyncpg.TooManyConnectionsError)
            if not (is_full and (self._lent or self._idle)):
                raise
            return None
        return connection

    def give_back(self, connection: asyncpg.Connection) -> None:
        if connection in self._lent:
            self._lent.remove(connection)
            self.add(connection)
            self._places.release()

    def close(self) -> None:
        for connection in (*self._idle, *self._lent):
            connection.terminate()
