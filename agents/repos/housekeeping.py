"""A worker's background care of its repositories: making spare checkouts, and closing their forges' connections."""

import time
from collections.abc import Callable, Iterable

from agents.repos.repo import Repo

CLOSE_AFTER_SECONDS = 600
"""A call to the forge may be under way on a repository that a reload has replaced."""


class Housekeeping:
    def __init__(self, current: Callable[[], Iterable[Repo]]) -> None:
        """`current` gives the repositories of the config as it is now."""
        self._current = current
        self._last_seen: dict[Repo, float] = {}

    async def run_once(self) -> None:
        now = time.monotonic()
        self._last_seen |= dict.fromkeys(self._current(), now)
        for repo in [repo for repo, seen in self._last_seen.items() if now - seen > CLOSE_AFTER_SECONDS]:
            del self._last_seen[repo]
            await repo.close()
        for repo in list(self._current()):
            await repo.restock()

    async def close(self) -> None:
        for repo in {*self._last_seen, *self._current()}:
            await repo.close()
