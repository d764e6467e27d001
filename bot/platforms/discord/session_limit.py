"""Staying under 1,000 new gateway sessions a day, after which Discord resets the bot's token.

This is a token bucket. The time at which it will be full again is stored, so the limit also holds in a crash loop.
"""

import asyncio
import time

from router.failures import log
from router.platforms.protocol import Inlet

BURST, REFILL_SECONDS = 400, 86_400 / 500  # 400 at once, and 500 more a day.
FULL_AT_KEY = "discord.identify_debt_ends"


async def wait(inlet: Inlet) -> None:
    if (excess := await _seconds_until_full(inlet) - BURST * REFILL_SECONDS) > 0:
        log.warning("waiting to connect, so that Discord does not reset the token", seconds=round(excess))
        await asyncio.sleep(excess)


async def count(inlet: Inlet) -> None:
    await inlet.remember(FULL_AT_KEY, str(time.time() + await _seconds_until_full(inlet) + REFILL_SECONDS))


async def _seconds_until_full(inlet: Inlet) -> float:
    seconds = float(await inlet.recall(FULL_AT_KEY) or 0) - time.time()
    return min(max(0, seconds), (BURST + 1) * REFILL_SECONDS)  # The clock may have been set back.
