"""An alert as it arrives, and the webhook that it came through."""

from dataclasses import dataclass

from agents.config.settings import WorkSettings
from router.messages import Origin


@dataclass(frozen=True, slots=True)
class Alert:
    fingerprint: str
    title: str
    evidence: str
    firing: bool
    urgent: bool
    delivery: str
    """Identifies the delivery, so that a redelivery is recognised. Empty if the sender gives no way to tell."""
    starts: tuple[float, ...]
    """Start times by the sender's clock, one for each alert with this fingerprint that gives one."""


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    origin: Origin
    work: WorkSettings
    instructions: str
    tasks_per_hour: int
    forget_seconds: float

    @property
    def locks(self) -> tuple[str, str]:
        """Its own too, since nodes disagree on its space for a moment when a reload moves it."""
        return self.origin.space, self.origin.person
