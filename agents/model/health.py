"""Which routes to the model work, and when to try the others again."""

import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from agents.config.settings import CrewSettings
from agents.model import routes
from agents.model.client import PATIENCE_WITH_FALLBACK
from agents.model.errors import Outage
from agents.model.routes import Route
from agents.team.claims import TURNS, WORK
from agents.team.pauses import MODEL, NO_MODEL, WorkPause, record
from router.failures import Backoff, log
from router.store import Reader, Tx, dump, key_values
from router.text import redact

RETRY = Backoff(1, 60)
SAME_OUTAGE_SECONDS = 600
LAPSE_SECONDS = 180
"""If no call has failed this long after a retry was due, no work is waiting, and nothing is known to be wrong."""
PROBE_SECONDS = 30
FAILURES = "model_failures"


@dataclass(frozen=True, slots=True)
class Failure:
    """The last call on a route, if it failed. Times are the database's."""

    route: str
    model: str
    since: float
    at: float
    retry_at: float
    why: str


@dataclass(frozen=True, slots=True)
class _Stored:
    failures: list[Failure] = field(default_factory=list)


async def last_failures(db: Reader) -> list[Failure]:
    return (await key_values.read(db, FAILURES, _Stored) or _Stored()).failures


@dataclass(slots=True)
class _Tries:
    """This node's failed calls on one route. Times are monotonic, except for `since`."""

    since: float = 0
    why: str = NO_MODEL
    in_a_row: int = 0
    failed_at: float = float("-inf")
    retry_at: float = 0
    on_trial_until: float = 0
    probe_at: float = 0


class ModelHealth:
    def __init__(self, configured: bool) -> None:
        self._configured = configured
        self._tries: dict[str, _Tries] = defaultdict(_Tries)
        self._troubled: set[str] = set()
        """The routes whose last call failed, on any node."""
        self._held_up = False

    def configure(self, configured: bool) -> None:
        """A changed config may have mended a route, so each is tried again at once."""
        self._configured = configured
        for tries in self._tries.values():
            tries.retry_at = 0

    def can_try(self, settings: CrewSettings, model: str = "") -> bool:
        """Whether work for that model, or else the lead's, is worth claiming now."""
        return any(map(self._is_due, routes.chain(settings, model)))

    def _is_due(self, route: Route) -> bool:
        return route.settings.configured and time.monotonic() >= self._tries[route.key].retry_at

    def is_troubled(self, route: Route) -> bool:
        return route.key in self._troubled

    def choose(self, chain: Sequence[Route]) -> Route | None:
        """While a fallback answers, one call at a time finds out whether the route before it is back."""
        now, due = time.monotonic(), list(filter(self._is_due, chain))
        for route in due[:-1]:
            if now >= (tries := self._tries[route.key]).on_trial_until:
                tries.on_trial_until = now + PATIENCE_WITH_FALLBACK if self.is_troubled(route) else 0
                return route
        return due[-1] if due else None

    def outage_of(self, route: Route) -> WorkPause:
        return WorkPause(MODEL, self._tries[route.key].since, self._tries[route.key].why)

    def may_probe(self, route: Route) -> bool:
        return time.monotonic() >= self._tries[route.key].probe_at

    def probe_failed(self, route: Route) -> None:
        self._tries[route.key].probe_at = time.monotonic() + PROBE_SECONDS

    async def start(self, tx: Tx) -> None:
        if not self._configured:
            await record(tx, WorkPause(MODEL, tx.now(), NO_MODEL))
        elif (pause := await key_values.read(tx, MODEL, WorkPause)) and pause.text.startswith("No model is set up"):
            await self._carry_on(tx)
        await self.refresh(tx)

    async def refresh(self, tx: Tx) -> None:
        """Hear of other nodes' failures, and stop showing an outage that no call has confirmed for a while."""
        stored = await tx.column("SELECT key FROM facts WHERE key IN :keys", keys=[MODEL, FAILURES])
        failures = await last_failures(tx) if FAILURES in stored else []
        self._troubled, self._held_up = {failure.route for failure in failures}, MODEL in stored
        for failure in failures:
            self._tries[failure.route].since, self._tries[failure.route].why = failure.since, failure.why
        if self._held_up and (pause := await key_values.read(tx, MODEL, WorkPause)) and pause.text != NO_MODEL:
            last = max([pause.since, *(failure.retry_at for failure in failures)])
            if tx.now() > last + LAPSE_SECONDS:
                await self._carry_on(tx)

    async def failed(self, tx: Tx, settings: CrewSettings, route: Route, outage: Outage) -> None:
        await tx.lock(FAILURES)
        now, tries = time.monotonic(), self._tries[route.key]
        stored = {failure.route: failure for failure in await last_failures(tx)}
        if (last := stored.get(route.key)) and tx.now() - last.retry_at < SAME_OUTAGE_SECONDS:
            tries.since = last.since
        elif now - tries.failed_at > SAME_OUTAGE_SECONDS:
            tries.since = tx.now()
        if now >= tries.retry_at:
            tries.in_a_row += 1
            tries.retry_at = now + max(RETRY.delay(tries.in_a_row), outage.retry_after)
        tries.why, tries.failed_at, tries.on_trial_until = redact(str(outage)), now, 0
        retry_at = tx.now() + tries.retry_at - now
        stored[route.key] = Failure(route.key, route.model, tries.since, tx.now(), retry_at, tries.why)
        await self._store(tx, list(stored.values()))
        leads = routes.chain(settings)
        if any(route.key == each.key for each in leads) and all(each.key in stored for each in leads):
            self._held_up = True
            await record(tx, self.outage_of(leads[0]))

    async def worked(self, tx: Tx, settings: CrewSettings, route: Route) -> None:
        if self.is_troubled(route):
            log.info("the model answers again", model=route.model)
            tries = self._tries[route.key]
            tries.in_a_row, tries.retry_at, tries.on_trial_until, tries.probe_at = 0, 0, 0, 0
            await tx.lock(FAILURES)
            await self._store(tx, [failure for failure in await last_failures(tx) if failure.route != route.key])
            tx.notify(WORK, TURNS)
        if self._held_up and any(route.key == each.key for each in routes.chain(settings)):
            await self._carry_on(tx)

    async def _store(self, tx: Tx, failures: list[Failure]) -> None:
        self._troubled = {failure.route for failure in failures}
        await (key_values.put(tx, FAILURES, dump(_Stored(failures))) if failures else key_values.drop(tx, FAILURES))
        tx.notify("board")

    async def _carry_on(self, tx: Tx) -> None:
        self._held_up = False
        await tx.lock(FAILURES)
        await key_values.drop(tx, MODEL)
        tx.notify("board")
        tx.notify(WORK, TURNS)
