"""An alert as it arrives, and the webhook that it came through."""

from dataclasses import dataclass

from agents.config.settings import WorkSettings
from router.messages.origin import Origin


@dataclass(frozen=True, slots=True)
class Alert:
    fingerprint: str
    title: str
    evidence: str
    firing: bool
    urgent: bool
    delivery: str
    """The same on each redelivery. Empty if the sender gives no way to tell."""
    starts: tuple[float, ...]
    """When it began, by the sender's clock: a time for each alert that shares the fingerprint and gives one."""


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    origin: Origin
    work: WorkSettings
    instructions: str
    tasks_per_hour: int
    forget_seconds: float
