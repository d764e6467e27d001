"""Which model a run calls next, within what limits, and what it does when that model fails."""

from agents.model import compaction, fitting, routes, web_search
from agents.model.client import Response
from agents.model.errors import Content, Invalid, ModelError, Outage, OutputLimit, Overflow, PerhapsOutage, Unsupported
from agents.runtime import paid_call
from agents.runtime.run import Run
from router.failures import Backoff
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Json, Tx

MAX_OUTPUT_TOKENS = 64_000
QUICK_RETRY, QUICK_RETRIES = Backoff(0.2, 1, growth=5), 2
"""Before a failed call counts as an outage."""
FAILURES_ALONE = 3
"""A request is at fault once it has failed this often while the server answered a small one."""


class ModelChoice:
    def __init__(self, run: Run) -> None:
        self._run, self._services = run, run.caller.services
        self._chain = routes.chain(self._services.settings, run.model)
        self.route = self._chain[0]
        self._retries = self._failures_alone = 0
        self._lifted = self._stale_thinking = self._answers_others = self._search_removed = False
        self._chosen_terms: object = None
        # The lead's prompt serves everyone in a conversation, so there the tool is taken out of single requests.
        if self._may_search or (self.route.settings.web_search and run.caller.task is None):
            run.prompt = web_search.added_to(run.prompt, self.route.settings)

    @property
    def _may_search(self) -> bool:
        """A query can carry data out, so work that acts on outsiders' text gets no search."""
        caller = self._run.caller
        return (
            self.route.settings.web_search and caller.principal.may("change_things") and not caller.acts_for_a_webhook
        )

    async def choose(self, tx: Tx) -> bool:
        """False if no route is worth trying. The run is then suspended."""
        health = self._services.health
        if route := health.choose(self._chain):
            self.route = route
            self._chosen_terms = self._terms
        else:
            await self._run.suspend(tx, health.outage_of(self._chain[0]))
        return route is not None

    @property
    def _terms(self) -> object:
        return self.max_tokens, self._stale_thinking, set(self._services.model.learned(self.route).refuses)

    @property
    def _context(self) -> int | None:
        sizes = (self.route.settings.context_tokens, self._services.model.learned(self.route).context_tokens)
        return min(filter(None, sizes), default=None)

    @property
    def max_tokens(self) -> int:
        wanted = max(self.route.settings.max_tokens, MAX_OUTPUT_TOKENS if self._lifted else 0)
        own, context = self._services.model.learned(self.route).output_tokens, self._context
        return min(wanted, own or wanted, context // 4 if context else wanted)

    @property
    def is_summary_due(self) -> bool:
        settings, transcript, context = self.route.settings, self._run.transcript, self._context
        limit = settings.compact_at_tokens
        if self._run.caller.task is None:
            limit = min(limit, settings.compact_chat_at_tokens)
        return compaction.is_due(transcript, self._run.prompt, min(limit, context * 3 // 4) if context else limit)

    @property
    def record_characters(self) -> int:
        """How much of a transcript fits in the request for its summary."""
        return min(compaction.RECORD_CHARACTERS, 2 * (self._context or compaction.RECORD_CHARACTERS))

    @property
    def keeps_thinking(self) -> bool:
        """Thinking is signed for one provider and one exact request, so it is neither sent nor kept on any other."""
        return self.route is self._chain[0] and not (self._stale_thinking or self._search_removed)

    def request_fields(self) -> Json:
        settings, fields = self.route.settings, self._run.transcript.request_fields()
        has_search = any(tool["name"] == web_search.NAME for tool in fields.get("tools", ())[-1:])
        self._search_removed = has_search and not self._may_search
        has_searched = any('"server_tool_use"' in step.content for step in self._run.transcript.steps)
        lacks: dict[Content, bool] = {
            # Local servers drop what their model cannot take without a word, and the model then makes something up.
            "pictures": not (settings.is_claude if settings.pictures is None else settings.pictures),
            "pdfs": not (settings.is_claude if settings.pdfs is None else settings.pdfs),
            "search": self._search_removed if has_search else has_searched,
            "thinking": not self.keeps_thinking,
        }
        without = self._services.model.learned(self.route).refuses | {what for what in lacks if lacks[what]}
        return fitting.fitted(fields, settings, without)

    def adjust(self, outcome: Response | ModelError) -> bool:
        """Learn from the outcome. True if the call would now be made differently, and so is worth making again."""
        learned = self._services.model.learned(self.route)
        if isinstance(outcome, OutputLimit):
            learned.output_tokens = outcome.most
        elif isinstance(outcome, Overflow):
            learned.context_tokens = outcome.context_tokens or learned.context_tokens
        elif isinstance(outcome, Response) and outcome.stop_reason == "max_tokens":
            self._lifted = True
        elif isinstance(outcome, Unsupported) and outcome.content == "thinking":
            self._stale_thinking = True
        elif isinstance(outcome, Unsupported):
            learned.refuses.add(outcome.content)
        else:  # Another run may have changed the terms, which is no reason to discard this outcome.
            return False
        return self._terms != self._chosen_terms

    async def blame(self, outcome: Response | ModelError) -> Response | ModelError:
        """Tell a bad request from an outage, by trying a small one. Call this outside a transaction."""
        health, self._answers_others = self._services.health, False
        if isinstance(outcome, PerhapsOutage) and not self._is_brief(outcome) and health.may_probe(self.route):
            self._answers_others = await paid_call.answers(self._services, self._run.payer, self.route)
            self._failures_alone += self._answers_others
            if not self._answers_others:
                health.probe_failed(self.route)
            elif self._failures_alone >= FAILURES_ALONE:
                said = outcome.text.partition(": ")[2]
                return Invalid(f"The model's server answers other requests, but keeps failing on this one: {said}")
        return outcome

    def _is_brief(self, outage: Outage) -> bool:
        passing = outage.passing and outage.retry_after <= QUICK_RETRY.longest and self._retries < QUICK_RETRIES
        return passing and not self._services.health.is_troubled(self.route)

    async def failed(self, tx: Tx, outage: Outage) -> bool:
        """True if every route is failing. The run is then suspended."""
        health = self._services.health
        if self._answers_others or self._is_brief(outage):
            self._retries += 1
            return False
        await health.failed(tx, self._services.settings, self.route, outage)
        self._retries = 0
        if all_down := all(map(health.is_troubled, self._chain)):
            await self._run.suspend(tx, health.outage_of(self._chain[0]))
        return all_down

    def delay_after(self, outage: Outage) -> float:
        """There is no delay before trying a fallback."""
        asked = min(outage.retry_after, QUICK_RETRY.longest)
        return max(QUICK_RETRY.delay(self._retries), asked) if self._retries else 0

    async def worked(self, tx: Tx) -> None:
        health, usual, origin = self._services.health, self._chain[0], self._run.caller.origin
        await health.worked(tx, self._services.settings, self.route)
        self._retries = self._failures_alone = 0
        if self.route is not usual:
            outage, task = health.outage_of(usual), self._run.caller.task
            text = f"{self.route.title} (the fallback) is answering until {usual.title} is back. {outage.text}"
            once = f"fallback:{outage.since}:{origin.space}"
            await outbox.add(tx, origin, origin.reply(literal(text)), root=task.card_id if task else None, once=once)
