"""How long to wait before trying again."""

import random
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Backoff:
    first: float
    longest: float
    growth: float = 2
    jitter: float = 0.3
    """Each wait is shortened by up to this fraction, so that calls that failed together do not retry together."""

    def delay(self, failures: int) -> float:
        """The seconds to wait after this many failures in a row."""
        seconds = min(self.first * self.growth ** min(failures - 1, 200), self.longest)
        return seconds * (1 - self.jitter * random.random())
