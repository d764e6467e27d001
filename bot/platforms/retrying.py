"""Repeating a platform call that is safe to repeat, such as reading history."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ParamSpec, TypeVar

from router.failures import Backoff, log
from router.platforms.protocol import NotSent, Throttled, UnknownOutcome

P = ParamSpec("P")
T = TypeVar("T")
RETRY = Backoff(0.25, 30)


async def with_retries(call: Callable[P, Awaitable[T]], *args: P.args, **kwargs: P.kwargs) -> T:
    """Repeat the call until it succeeds or fails with a permanent error."""
    failures = 0
    while True:
        try:
            return await call(*args, **kwargs)
        except Throttled as error:
            await asyncio.sleep(error.seconds)
        except (NotSent, UnknownOutcome) as error:
            log.warning("a call to a platform failed, and will be repeated", error=str(error))
            await asyncio.sleep(RETRY.delay(failures := failures + 1))
