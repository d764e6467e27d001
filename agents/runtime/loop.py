"""The agent loop, for the lead and teammates alike.

Each step is saved before the next begins, and the loop keeps nothing that matters in memory. So resuming a run, after
a crash or after days of waiting, is just running the loop again.
"""

import asyncio

from agents.model import compaction
from agents.model.client import Cut, Invalid, ModelError, Outage, OutputLimit, Overflow, Response
from agents.model.ledger import Booking
from agents.model.transcript import text_block
from agents.runtime.paid_call import PaidCall
from agents.runtime.run import Run
from agents.runtime.tool_use import ToolUse
from router.access import Role
from router.failures import Backoff
from router.store import Json, Tx
from router.text import tag

MAX_OUTPUT_TOKENS = 64_000
QUICK_RETRY, QUICK_RETRIES = Backoff(0.2, 1, growth=5), 2
"""Before a failed call counts as an outage."""
CUT_RETRY = Backoff(0.3, 10, growth=3)
ROUNDS_BETWEEN_SUMMARIES = 3
NO_ANSWER = "(no answer)"
THINKING = ("thinking", "redacted_thinking")


class Loop:
    def __init__(self, run: Run) -> None:
        self._run, self._services = run, run.caller.services
        self._tools = ToolUse(run)
        settings = self._services.settings.model
        model_limit = self._services.model.output_limits.get(run.model, settings.max_tokens)
        self._max_tokens = min(settings.max_tokens, model_limit)
        self._compact_at = settings.compact_at_tokens
        if run.caller.task is None:
            self._compact_at = min(self._compact_at, settings.compact_chat_at_tokens)
        self._rounds = self._retries = self._summarise_from = 0
        self._overflowed = False
        self._record_characters = compaction.RECORD_CHARACTERS

    async def work(self) -> None:
        while not await self._round():
            pass

    async def _round(self) -> bool:
        """True if the run has ended."""
        run, model = self._run, self._services.model
        # New input waits until every open call has its result.
        for call, started in run.transcript.open_calls():
            if await self._tools.carry_out(call, started):
                return True
        await model.load()
        await run.gather()
        async with self._services.db.transaction() as tx:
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
        paid = PaidCall(self._services, booking, self._max_tokens)
        due = compaction.is_due(run.transcript, self._compact_at)
        if self._overflowed or (due and self._rounds >= self._summarise_from):
            return await self._compact(paid)
        outcome = await paid.make(run.transcript.request_fields(), run.on_text)
        async with self._services.db.transaction() as tx:
            if not await self._account(tx, paid, outcome):
                return True
            if self._adjust_output_limit(outcome):
                return False
            if isinstance(outcome, Response):
                return await self._handle_response(tx, outcome)
            ended = await self._handle_error(tx, outcome)
        return ended or await self._pause_before_retry(outcome)

    async def _book(self, tx: Tx) -> Booking | None:
        """Book the next call, or end the run if it may not be made."""
        run, most = self._run, self._services.settings.team.max_rounds
        if run.caller.role is Role.stranger:
            await run.fail(tx, "Stopped, because someone who asked for this no longer has access.", final=True)
        elif self._rounds >= most:
            await run.fail(tx, f"Stopped after {most} rounds without an answer. Reply to let it go on.", final=True)
        else:
            booked = await self._services.ledger.book(tx, run.payer, run.model, run.transcript.tokens)
            if isinstance(booked, Booking):
                return booked
            await run.capped(tx, booked)
        return None

    async def _account(self, tx: Tx, call: PaidCall, outcome: Response | ModelError) -> bool:
        """Settle the call, which was paid for even if the claim is lost. False if it is."""
        await call.settle(tx, outcome)
        if isinstance(outcome, Response):
            await self._services.health.worked(tx)
            self._retries = 0
        return await self._run.still_holds(tx)

    def _adjust_output_limit(self, outcome: Response | ModelError) -> bool:
        """True if the call is worth making again with another `max_tokens`."""
        before, limits = self._max_tokens, self._services.model.output_limits
        if isinstance(outcome, OutputLimit):
            self._max_tokens = limits[self._run.model] = min(before, outcome.most)
        elif isinstance(outcome, Response) and outcome.stop_reason == "max_tokens":
            self._max_tokens = max(before, min(MAX_OUTPUT_TOKENS, limits.get(self._run.model, MAX_OUTPUT_TOKENS)))
        return self._max_tokens != before

    async def _handle_response(self, tx: Tx, response: Response) -> bool:
        run, reason = self._run, response.stop_reason
        # The API refuses a history with empty text, or with a call that has no result.
        kept = _without_blanks(response.content)
        calls = [block for block in kept if block["type"] == "tool_use"]
        words = _without_last_thoughts([block for block in kept if block["type"] != "tool_use"])
        if reason == "tool_use" and calls:
            await run.transcript.append(tx, "reply", kept, response.usage.total)
        elif reason in ("end_turn", "stop_sequence", "tool_use"):
            words += [] if response.text else [text_block(NO_ANSWER)]
            await run.transcript.append(tx, "reply", words, response.usage.total)
            return await run.finish(tx, response.text or NO_ANSWER)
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

    async def _handle_error(self, tx: Tx, error: ModelError) -> bool:
        run, health = self._run, self._services.health
        if isinstance(error, Outage):
            quick = error.passing and not health.troubled and error.retry_after <= QUICK_RETRY.longest
            if quick and self._retries < QUICK_RETRIES:
                return False
            await run.suspend(tx, await health.failed(tx, str(error), error.retry_after))
        elif isinstance(error, Cut):
            return await run.interrupted(tx, str(error))
        elif isinstance(error, Invalid):
            await run.fail(tx, str(error), final=False, spoiled=True)
        elif run.transcript.count("reply"):
            self._overflowed = True
            return False
        else:
            await run.fail(tx, f"This is too large for the model to read: {error}", final=True, spoiled=True)
        return True

    async def _pause_before_retry(self, outcome: Response | ModelError) -> bool:
        if isinstance(outcome, Outage):
            self._rounds, self._retries = self._rounds - 1, self._retries + 1
            await asyncio.sleep(max(QUICK_RETRY.delay(self._retries), outcome.retry_after))
        elif isinstance(outcome, Cut):
            await asyncio.sleep(CUT_RETRY.delay(self._run.interruptions))
            self._rounds -= 1
        return False

    async def _compact(self, paid: PaidCall) -> bool:
        """Carry on in a new transcript that starts with a summary. The old one stays stored."""
        run = self._run
        fields = compaction.request_fields(run.transcript, self._record_characters)
        outcome = await paid.make(fields)
        async with self._services.db.transaction() as tx:
            if not await self._account(tx, paid, outcome):
                return True
            if self._adjust_output_limit(outcome):  # Thinking can spend the whole limit before the summary begins.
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


def _without_blanks(blocks: list[Json]) -> list[Json]:
    """Drop empty text. Before a thinking block it becomes a space, since thinking is signed for its position."""
    last_thought = max((index for index, block in enumerate(blocks) if block["type"] in THINKING), default=0)
    return [
        block | {"text": " "} if block.get("text") == "" else block
        for index, block in enumerate(blocks)
        if index < last_thought or block["type"] != "text" or block["text"].strip()
    ]


def _without_last_thoughts(blocks: list[Json]) -> list[Json]:
    """The API refuses a message that ends in thinking."""
    while blocks and (blocks[-1]["type"] in THINKING or blocks[-1].get("text", "").isspace()):
        blocks = blocks[:-1]
    return blocks
