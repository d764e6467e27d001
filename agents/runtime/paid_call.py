"""One model call, with the ledger kept close to the bill while it lasts."""

import asyncio
from contextlib import suppress

from agents.model.client import ModelError, OnText, Response
from agents.model.ledger import Booking
from agents.model.meter import Meter
from agents.model.prices import EXPECTED_OUTPUT_TOKENS
from agents.services import Services
from router.failures import StoreError, log
from router.store import Json, Tx

LOOK_SECONDS = 1.0


class PaidCall:
    def __init__(self, services: Services, booking: Booking, max_tokens: int) -> None:
        self._request = {"model": booking.model, "max_tokens": max_tokens}
        self._services, self._booking, self._meter = services, booking, Meter(max_tokens, booking.input_tokens)
        self._booked_output = EXPECTED_OUTPUT_TOKENS

    async def make(self, fields: Json, on_text: OnText | None = None) -> Response | ModelError:
        following = asyncio.create_task(self._follow())
        try:
            return await self._services.model.call(self._request | fields, self._meter, on_text)
        except ModelError as error:
            log.warning("the model call failed", error=str(error))
            return error
        except BaseException:  # Such as a cancel or a pause.
            with suppress(TimeoutError):
                await asyncio.wait_for(self._catch_up(), LOOK_SECONDS)
            raise
        finally:
            following.cancel()

    async def _follow(self) -> None:
        """So that a long answer is in the ledger even if the process is killed."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            await self._catch_up()

    async def _catch_up(self) -> None:
        if (usage := self._meter.estimate).output_tokens > self._booked_output:
            with suppress(StoreError):
                async with self._services.db.transaction() as tx:
                    await self._services.ledger.settle(tx, self._booking, usage, estimated=True)
                self._booked_output = usage.output_tokens + EXPECTED_OUTPUT_TOKENS // 3

    async def settle(self, tx: Tx, outcome: Response | ModelError) -> None:
        ledger = self._services.ledger
        if isinstance(outcome, Response):
            await ledger.settle(tx, self._booking, outcome.usage)
        elif self._meter.began:
            await ledger.settle(tx, self._booking, self._meter.estimate, estimated=True)
        else:
            await ledger.refund(tx, self._booking)
