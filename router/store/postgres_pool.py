"""Connections that are opened as they are needed, and kept.

asyncpg's own pool fails a caller when the server has no connection to spare. This one waits for one of its own.
"""

import asyncio
from collections.abc import Awaitable, Callable

import asyncpg

from router.failures import log

TRY_MORE_AFTER_SECONDS = 300


class Pool:
    def __init__(self, connect: Callable[[], Awaitable[asyncpg.Connection]], most: int) -> None:
        self._connect, self._places = connect, asyncio.Semaphore(most)
        self._idle: list[asyncpg.Connection] = []
        self._lent: set[asyncpg.Connection] = set()

    def add(self, connection: asyncpg.Connection) -> None:
        self._idle.append(connection)

    async def take(self) -> asyncpg.Connection:
        await self._places.acquire()
        try:
            connection = self._idle_one() or await self._connect()
        except asyncpg.TooManyConnectionsError:
            if not (self._lent or self._idle):
                self._places.release()
                raise
            log.warning("PostgreSQL has no connection to spare, so this node goes on with fewer for a while")
            asyncio.get_running_loop().call_later(TRY_MORE_AFTER_SECONDS, self._places.release)
            return await self.take()
        except BaseException:
            self._places.release()
            raise
        self._lent.add(connection)
        return connection

    def _idle_one(self) -> asyncpg.Connection | None:
        """The last to be used, which has the most statements prepared."""
        while self._idle:
            if not (connection := self._idle.pop()).is_closed():
                return connection
        return None

    def give_back(self, connection: asyncpg.Connection) -> None:
        if connection in self._lent:
            self._lent.remove(connection)
            self._idle.append(connection)
            self._places.release()

    def close(self) -> None:
        for connection in (*self._idle, *self._lent):
            connection.terminate()
