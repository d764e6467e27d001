"""How often a webhook may start work. Urgent alerts count apart, so that a flood of warnings cannot shut one out."""

from dataclasses import dataclass
from typing import NamedTuple, Self

from agents.automation.alerts.alert import Alert, Source
from router.failures import Backoff, log
from router.store import Tx, dump, key_values, load

MINUTE, HOUR = 60, 3600
OWN_TASKS_A_MINUTE = 4
MAX_FIRINGS_AN_HOUR = 3
"""An alert that fires more often is flapping, and must not use up the allowance of the others."""
WAIT, URGENT_WAIT = (Backoff(5, minutes * MINUTE, growth=3, jitter=0) for minutes in (10, 2))
STORM_SECONDS = 30 * MINUTE
"""Gatherings this close together belong to one storm."""
CLOCK_SLACK = 5
"""By how many seconds two nodes may disagree about the time."""


class Post(NamedTuple):
    """One alert that was posted by itself, or one gathering."""

    at: float
    fingerprint: str
    urgent: bool
    gathering: int = 0
    """The id of the gathering's task, or 0 for a single alert."""


@dataclass(slots=True)
class History:
    """What a webhook posted in the last hour. It is stored, so the limits hold across nodes and restarts."""

    source: Source
    now: float
    posts: list[Post]

    @classmethod
    async def read(cls, tx: Tx, source: Source) -> Self:
        now, stored = tx.now(), await key_values.get(tx, _key(source)) or "[]"
        try:
            posts = [Post(float(at), name, bool(urgent), *map(int, task)) for at, name, urgent, *task in load(stored)]
        except (ValueError, TypeError):
            log.warning("ignored a webhook's unreadable firing times", webhook=source.name)
            posts = []
        # A time in the future is left from a clock jump, and would hold alerts back until it came.
        return cls(source, now, [post for post in posts if now - HOUR < post.at <= now + CLOCK_SLACK])

    async def add(self, tx: Tx, fingerprint: str, urgent: bool, gathering: int = 0) -> None:
        self.posts.append(Post(self.now, fingerprint, urgent, gathering))
        await key_values.put(tx, _key(self.source), dump(list(map(tuple, self.posts))))

    def flapping_since(self, alert: Alert) -> float | None:
        own = [post.at for post in self._posts_within(HOUR, alert.urgent) if post.fingerprint == alert.fingerprint]
        return own[-1] if len(own) >= MAX_FIRINGS_AN_HOUR else None

    def has_room(self, urgent: bool) -> bool:
        """Whether one more alert may have a task of its own."""
        minute = self._posts_within(MINUTE, urgent)
        calm = len(minute) < OWN_TASKS_A_MINUTE and not any(post.gathering for post in minute)
        return calm and len(self._posts_within(HOUR, urgent)) < self.source.tasks_per_hour

    def gathering_is_due(self, urgent: bool) -> bool:
        gatherings = sum(post.urgent == urgent for post in self.storm)
        return not self._posts_within((URGENT_WAIT if urgent else WAIT).delay(gatherings + 1), urgent)

    @property
    def storm(self) -> list[Post]:
        """The gatherings of the present storm, if there is one."""
        return [post for post in self.posts if post.gathering and post.at > self.now - STORM_SECONDS]

    def _posts_within(self, seconds: float, urgent: bool) -> list[Post]:
        return [post for post in self.posts if post.urgent == urgent and post.at > self.now - seconds]


def _key(source: Source) -> str:
    return f"{source.origin.person}:firings"
