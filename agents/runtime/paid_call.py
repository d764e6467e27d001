"""One model call, with the ledger kept close to the bill while it lasts."""

import asyncio
from contextlib import suppress

from agents.model import fitting
from agents.model.client import SMALL_ANSWER_TOKENS, SMALL_REQUEST, OnText, Response
from agents.model.errors import ModelError
from agents.model.ledger import Booking, Payer
from agents.model.meter import Meter
from agents.model.prices import EXPECTED_OUTPUT_TOKENS
from agents.model.routes import Route
from agents.services import Services
from router.failures import StoreError, log
from router.store import Json, Tx

LOOK_SECONDS = 1.0


class PaidCall:
    def __init__(self, services: Services, route: Route, booking: Booking, max_tokens: int) -> None:
        self._route, self._max_tokens = route, max_tokens
        self._answered = False
        self._services, self._booking, self._meter = services, booking, Meter(max_tokens, booking.input_tokens)
        self._booked_output = EXPECTED_OUTPUT_TOKENS

    async def make(self, fields: Json, on_text: OnText | None = None) -> Response | ModelError:
        following = asyncio.create_task(self._follow())
        try:
            request = fields | {"max_tokens": self._max_tokens}
            response = await self._services.model.call(self._route, request, self._meter, on_text)
            self._answered = True
            if self._route.settings.may_be_local and (cut := fitting.cut_prompt(fields, response.usage)):
                raise cut
            return response
        except ModelError as error:
            log.warning("the model call failed", model=self._route.model, error=str(error))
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
                async with self._services.db.transaction(self._booking.payer.space) as tx:
                    await self._services.ledger.settle(tx, self._booking, usage, estimated=True)
                self._booked_output = usage.output_tokens + EXPECTED_OUTPUT_TOKENS // 3

    async def settle(self, tx: Tx) -> None:
        ledger = self._services.ledger
        if self._answered:
            await ledger.settle(tx, self._booking, self._meter.reported)
        elif self._meter.began:
            await ledger.settle(tx, self._booking, self._meter.estimate, estimated=True)
        else:
            await ledger.refund(tx, self._booking)


async def answers(services: Services, payer: Payer, route: Route) -> bool:
    """Whether the route answers a small request. It is booked like any other."""
    async with services.db.transaction(payer.space) as tx:
        booking = await services.ledger.book(tx, payer, route.tariff, 0)
    if not isinstance(booking, Booking):
        return False
    call = PaidCall(services, route, booking, SMALL_ANSWER_TOKENS)
    answered = isinstance(await call.make(SMALL_REQUEST), Response)
    async with services.db.transaction(payer.space) as tx:
        await call.settle(tx)
        if answered:
            await services.health.worked(tx, services.settings, route)
    return answered
