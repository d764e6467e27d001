"""How each part of the service is doing. The Team page, `/status`, `/readyz` and the metrics all read it here."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from agents.config.settings import CrewSettings
from agents.model import routes
from agents.model.health import LAPSE_SECONDS, Failure, last_failures
from agents.team import pauses
from agents.team.pauses import WorkPause
from router.gateway import presence
from router.store import Reader, key_values
from router.text import duration, plural

SEND_GRACE_SECONDS = 10.0
"""One failed send is usually mended by the next try, so a platform counts as failing only after this long."""
LAST_ANSWERS = """
    SELECT model, max(at) AS at FROM (SELECT model, basis, at FROM ledger ORDER BY id DESC LIMIT 1000) AS latest
    WHERE basis <> 'estimate' GROUP BY model
"""


@dataclass(frozen=True, slots=True)
class Part:
    name: str
    verdict: Literal["good", "bad", "unknown"]
    """`unknown` if nothing recent shows whether it works."""
    state: str
    detail: str
    last_contact: float = 0.0

    @property
    def failing(self) -> bool:
        return self.verdict == "bad"


@dataclass(frozen=True, slots=True)
class Health:
    worker_count: int
    pause: WorkPause | None
    """An admin's. A model's trouble is in `models`, so that neither hides the other."""
    models: list[Part]
    platforms: list[Part]

    @property
    def workers(self) -> Part:
        paused = f" {self.pause.text}" if self.pause else ""
        if not self.worker_count:
            return Part("Workers", "bad", "not running", f"No worker is running. Start one with crewline run.{paused}")
        detail = f"{plural(self.worker_count, 'worker node')} running.{paused}"
        return Part("Workers", "unknown", "paused", detail) if paused else Part("Workers", "good", "running", detail)

    @property
    def model_failing(self) -> bool:
        return any(model.failing for model in self.models)

    def why_waiting(self, settings: CrewSettings, model: str) -> str:
        """Why a teammate with this `model` could not take a task now, if it could not."""
        if self.workers.verdict != "good":
            return "Waits for work to be resumed." if self.worker_count else "Waits for a worker."
        failing = {part.name for part in self.models if part.failing}
        return "Waits for its model." if {route.title for route in routes.chain(settings, model)} <= failing else ""


async def read(db: Reader, settings: CrewSettings, platforms: Iterable[str]) -> Health:
    return Health(
        len(await presence.workers(db)),
        await pauses.current(db, needs_model=False),
        await _models(db, settings),
        [_platform(name, await presence.status(db, name), db.now()) for name in platforms],
    )


async def _models(db: Reader, settings: CrewSettings) -> list[Part]:
    # A worker says so, since the node that asks may have no key of its own.
    if (problem := await key_values.read(db, pauses.MODEL, WorkPause)) and problem.text == pauses.NO_MODEL:
        return [Part(route.title, "bad", "not set up", problem.text) for route in routes.every(settings)]
    failures = {failure.route: failure for failure in await last_failures(db)}
    answers = {row["model"]: row["at"] for row in await db.all(LAST_ANSWERS)}
    parts = []
    for route in routes.every(settings):
        failure = failures.get(route.key)
        # The ledger names only the model, so its answers count for the first of its routes that works.
        parts.append(_model(route.title, failure, None if failure else answers.pop(route.model, None), db.now()))
    return parts


def _model(name: str, failure: Failure | None, answered_at: float | None, now: float) -> Part:
    if failure and now < failure.retry_at + LAPSE_SECONDS:
        return Part(name, "bad", "failing", f"Calls began to fail {duration(now - failure.since)} ago. {failure.why}")
    if failure:
        detail = f"Its last call failed {duration(now - failure.at)} ago, and no work has needed it since."
        return Part(name, "unknown", "not tried lately", f"{detail} {failure.why}")
    if answered_at:
        return Part(name, "good", "no known problem", f"Its last call was answered {duration(now - answered_at)} ago.")
    return Part(name, "unknown", "no known problem", "No recent call of it is known.")


def _platform(name: str, status: presence.Status, now: float) -> Part:
    heard = status.last_contact
    contact = f"Last contact {duration(now - heard)} ago." if heard else "No contact yet."
    if not status.healthy(now):
        return Part(name, "bad", "not connected", f"{contact} {status.problem}".strip(), heard)
    if status.failing_since:
        detail = f"Every send has failed for {duration(now - status.failing_since)}: {status.send_problem}"
        if now - status.failing_since < SEND_GRACE_SECONDS:
            return Part(name, "unknown", "retrying a send", detail, heard)
        return Part(name, "bad", "cannot send", detail, heard)
    sent = f" Last send {duration(now - status.last_sent)} ago." if status.last_sent else ""
    return Part(name, "good", "connected", contact + sent, heard)
