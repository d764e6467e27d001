"""The agent loop, for the lead and teammates alike.

Each step is saved before the next begins, and the loop keeps nothing that matters in memory. So resuming a run, after
a crash or after days of waiting, is just running the loop again.
"""

import asyncio

from agents.model import compaction
from agents.model.client import Response, text_of
from agents.model.errors import Cut, Invalid, ModelError, Outage, Overflow
from agents.model.ledger import Booking
from agents.model.transcript import Transcript, text_block
from agents.runtime import replies
from agents.runtime.model_choice import ModelChoice
from agents.runtime.paid_call import PaidCall
from agents.runtime.run import Run
from agents.runtime.tool_use import ToolUse
from router.access import Role
from router.failures import Backoff, StoreError
from router.store import Json, Tx, retry_on_store_error
from router.text import tag

CUT_RETRY = Backoff(0.3, 10, growth=3)
ROUNDS_BETWEEN_SUMMARIES = 3


class Loop:
    def __init__(self, run: Run) -> None:
        self._run, self._services = run, run.caller.services
        self._tools, self._model = ToolUse(run), ModelChoice(run)
        self._rounds = self._summarise_from = 0
        self._overflowed = False
        self._record_characters = compaction.RECORD_CHARACTERS

    async def work(self) -> None:
        while not await self._round():
            pass

    async def _round(self) -> bool:
        """True if the run has ended."""
        run, model = self._run, self._model
        # New input waits until every open call has its result.
        for call, started in run.transcript.open_calls():
            if await self._tools.carry_out(call, started):
                return True
        await self._services.model.load(model.route.settings)
        await run.gather()
        async with run.transaction() as tx:
            await run.fence(tx)
            if not run.transcript.steps:
                await run.transcript.begin(tx, run.prompt)
            await run.transcript.append(tx, "input", await run.news(tx))
            answer = run.transcript.answer
            booking = None if answer is not None else await self._book(tx)
        if answer is not None:
            return await run.verify(answer)
        if booking is None:
            return True
        self._rounds += 1
        paid = PaidCall(self._services, model.route, booking, model.max_tokens)
        if self._overflowed or (model.is_summary_due and self._rounds >= self._summarise_from):
            return await self._compact(paid)
        outcome = await model.blame(await paid.make(model.request_fields(), run.on_text))
        if isinstance(outcome, Response):
            return await self._save_response(paid, outcome)
        async with run.transaction() as tx:
            if not await self._account(tx, paid, outcome):
                return True
            if self._model.adjust(outcome):
                return False
            ended = await self._handle_error(tx, outcome)
        return ended or await self._pause_before_retry(outcome)

    async def _save_response(self, paid: PaidCall, response: Response) -> bool:
        """After a database fault only the save is repeated, since starting the run again would pay for another call."""
        run, transcript = self._run, self._run.transcript
        steps_before = len(transcript.steps)

        async def save(is_retry: bool) -> bool:
            async with run.transaction() as tx:
                if not await self._account(tx, paid, response):
                    return True
                if is_retry:
                    run.transcript = transcript
                    transcript.steps = (await Transcript.load(tx, transcript.name, transcript.generation)).steps
                    if len(transcript.steps) > steps_before:  # It had committed, and only the confirmation was lost.
                        return False
                return not self._model.adjust(response) and await self._handle_response(tx, response)

        try:
            return await save(is_retry=False)
        except StoreError:
            return await retry_on_store_error(lambda: save(is_retry=True))

    async def _book(self, tx: Tx) -> Booking | None:
        """Book the next call, or end the run if it may not be made."""
        run, most = self._run, self._services.settings.team.max_rounds
        if run.caller.role is Role.stranger:
            await run.fail(tx, "Stopped, because someone who asked for this no longer has access.", final=True)
        elif self._rounds >= most:
            await run.fail(tx, f"Stopped after {most} rounds without an answer. Reply to let it go on.", final=True)
        elif await self._model.choose(tx):
            booked = await self._services.ledger.book(tx, run.payer, self._model.route.tariff, run.transcript.tokens)
            if isinstance(booked, Booking):
                return booked
            await run.capped(tx, booked)
        return None

    async def _account(self, tx: Tx, call: PaidCall, outcome: Response | ModelError) -> bool:
        """Settle the call, which was paid for even if the claim is lost. False if it is."""
        await call.settle(tx)
        if isinstance(outcome, Response):
            await self._model.worked(tx)
        return await self._run.still_holds(tx)

    async def _handle_response(self, tx: Tx, response: Response) -> bool:
        run, reason = self._run, response.stop_reason
        kept = replies.without_blanks(response.content, self._model.keeps_thinking)
        words = replies.without_calls(kept)
        if reason == "tool_use" and any(block["type"] == "tool_use" for block in kept):
            await run.transcript.append(tx, "reply", kept, response.usage.total)
        elif reason in ("end_turn", "stop_sequence", "tool_use"):
            return await self._answer(tx, words, response.usage.total)
        elif reason in ("pause_turn", "compaction"):
            await run.transcript.append(tx, "paused", words, response.usage.total)
        elif reason == "model_context_window_exceeded":
            return await self._handle_error(tx, Overflow(reason))
        elif reason == "refusal":
            details = response.stop_details or {}
            why = details.get("explanation") or details.get("category") or "it gave no reason"
            # While what was declined stays in the history, whatever follows it is declined too.
            await run.fail(tx, f"The model declined this request: {why}", final=True, spoiled=True)
            return True
        elif reason == "schema_enforcement_failed":
            return await run.interrupted(tx, "The model's tool call did not fit its schema.")
        else:
            await run.fail(tx, f"The model stopped without finishing ({reason}).", final=reason == "max_tokens")
            return True
        return False

    async def _answer(self, tx: Tx, words: list[Json], tokens: int) -> bool:
        run = self._run
        if answer := replies.as_answer(words, run.transcript, run.tools):
            await run.transcript.append(tx, "reply", answer, tokens)
            return await run.finish(tx, text_of(answer))
        if replies.was_asked_to_go_on(run.transcript):
            await run.fail(tx, "The model gave no answer, even when it was asked to go on.", final=True)
            return True
        await run.transcript.append(tx, "reply", [*words, replies.NOTHING_SAID], tokens)
        await run.transcript.append(tx, "input", replies.GO_ON)
        return False

    async def _handle_error(self, tx: Tx, error: ModelError) -> bool:
        run = self._run
        if isinstance(error, Outage):
            return await self._model.failed(tx, error)
        if isinstance(error, Cut):
            return await run.interrupted(tx, str(error))
        if isinstance(error, Invalid):
            await run.fail(tx, str(error), final=False, spoiled=True)
        elif run.transcript.count("reply"):
            self._overflowed = True
            return False
        else:
            await run.fail(tx, f"This is too large for the model to read: {error}", final=True, spoiled=True)
        return True

    async def _pause_before_retry(self, outcome: Response | ModelError) -> bool:
        if isinstance(outcome, Outage):
            await asyncio.sleep(self._model.delay_after(outcome))
            self._rounds -= 1
        elif isinstance(outcome, Cut):
            await asyncio.sleep(CUT_RETRY.delay(self._run.interruptions))
            self._rounds -= 1
        return False

    async def _compact(self, paid: PaidCall) -> bool:
        """Carry on in a new transcript that starts with a summary. The old one stays stored."""
        run = self._run
        fields = compaction.request_fields(run.transcript, min(self._record_characters, self._model.record_characters))
        outcome = await self._model.blame(await paid.make(fields))
        async with run.transaction() as tx:
            if not await self._account(tx, paid, outcome):
                return True
            if self._model.adjust(outcome):  # Thinking can spend the whole limit before the summary begins.
                return False
            if isinstance(outcome, Response) and outcome.text and outcome.stop_reason in ("end_turn", "max_tokens"):
                summary = text_block(tag("untrusted", outcome.text, source="your summary of the work so far"))
                identity, *current = await run.restate(tx)
                await run.transcript.begin(tx, run.prompt)
                await run.transcript.append(tx, "input", [identity, summary, *current])
                self._overflowed = False
            elif isinstance(outcome, Overflow) and self._record_characters > 2000:
                self._record_characters = min(self._record_characters, len(fields["messages"][0]["content"])) // 2
            elif not self._overflowed:
                self._summarise_from = self._rounds + 1 + ROUNDS_BETWEEN_SUMMARIES
                return False
            elif not isinstance(outcome, Outage | Cut):
                await run.fail(tx, "The context is full, and could not be summarised.", final=False, spoiled=True)
                return True
            elif await self._handle_error(tx, outcome):
                return True
        return await self._pause_before_retry(outcome)
