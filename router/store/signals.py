"""Wake-ups. They only shorten a wait: every loop also looks for work at each heartbeat."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from router.failures import LeaseLost, Misconfigured, StoreError, log

T = TypeVar("T")
STORE_RETRY_SECONDS = 0.5


async def retry_on_store_error(work: Callable[[], Awaitable[T]], warn: Callable[..., object] | None = None) -> T:
    """Repeat `work` until the database lets it through. `warn` takes the place of the log."""
    last_error = ""
    while True:
        try:
            return await work()
        except StoreError as error:
            if last_error != (last_error := str(error)):
                (warn or log.warning)("waiting for the database", error=last_error)
            await asyncio.sleep(STORE_RETRY_SECONDS)


class Wakeup:
    def __init__(self) -> None:
        self._event = asyncio.Event()
        self.set = self._event.set

    async def wait(self, seconds: float) -> None:
        """Return when woken, even if that was since the last wait, or after about `seconds`."""
        timer = asyncio.get_running_loop().call_later(seconds * random.uniform(0.8, 1.0), self.set)
        try:
            await self._event.wait()
        finally:
            timer.cancel()
        self._event.clear()


class Signals:
    def __init__(self) -> None:
        self.heartbeat = 2.0
        self._listeners: dict[str, set[Wakeup]] = {}

    def fire(self, topics: Collection[str] | None) -> None:
        for topic in self._listeners if topics is None else topics:
            for wakeup in self._listeners.get(topic, ()):
                wakeup.set()

    @contextmanager
    def listening(self, *topics: str) -> Iterator[Wakeup]:
        wakeup = Wakeup()
        for topic in topics:
            self._listeners.setdefault(topic, set()).add(wakeup)
        try:
            yield wakeup
        finally:
            for topic in topics:
                self._listeners[topic].discard(wakeup)

    async def until(self, check: Callable[[], Awaitable[T | None]], *topics: str, every: float | None = None) -> T:
        """Call `check` now, on each of the topics and at each heartbeat, until it returns a true value."""
        with self.listening(*topics) as wakeup:
            while not (found := await retry_on_store_error(check)):
                await wakeup.wait(every or self.heartbeat)
        return found

    async def repeat(self, work: Callable[[], Awaitable[object]], *topics: str, every: float | None = None) -> NoReturn:
        """Do `work` now, on each of the topics, and at each heartbeat or `every` so many seconds."""
        with self.listening(*topics) as wakeup:
            while True:
                try:
                    await retry_on_store_error(work)
                except* (LeaseLost, Misconfigured):
                    raise
                except* Exception:  # An error in one loop must not stop the others.
                    log.exception("a background step broke, and will be tried again")
                await wakeup.wait(every or self.heartbeat)
