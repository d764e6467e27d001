"""Keeping to a forge's rate limit, which all the repositories that use one token share."""

import time
from collections.abc import Mapping
from weakref import WeakValueDictionary

RESERVE = 0.2
"""The share of the limit that polls leave for other work."""
BURST = 20
"""This many polls may be made at once, so that a team with few pull requests never waits."""
LONGEST_WAIT = 3600


class Allowance:
    def __init__(self, poll_seconds: float) -> None:
        """`poll_seconds` is the least average time between polls, for limits that no header reports."""
        self._poll_seconds = poll_seconds
        self._spare = self._resets_at = self._held_until = 0.0
        self._credit, self._counted_at = float(BURST), time.time()

    @property
    def held(self) -> float:
        """The seconds until the forge accepts requests again. GitHub bans a client that does not wait."""
        return max(self._held_until - time.time(), 0)

    def hold(self, headers: Mapping[str, str]) -> float:
        seconds = _number(headers, "Retry-After")
        if seconds is None and _limit(headers, "Remaining") == 0:
            seconds = (_limit(headers, "Reset") or 0) - time.time()
        seconds = min(seconds, LONGEST_WAIT) if seconds and seconds > 0 else 60
        self._held_until = time.time() + seconds
        return seconds

    def note(self, headers: Mapping[str, str]) -> None:
        limit, remaining, reset = (_limit(headers, name) for name in ("Limit", "Remaining", "Reset"))
        if limit and reset and remaining is not None:
            self._spare, self._resets_at = remaining - limit * RESERVE, min(reset, time.time() + LONGEST_WAIT)

    def poll_wait(self) -> float:
        """Spread what is spare over the time until the reset. The more that polls cost, the further apart they get."""
        now, gap = time.time(), self._poll_seconds
        if self.held:
            return self.held
        if (left := self._resets_at - now) > 0:
            if self._spare <= 0:
                return left
            gap = max(gap, left / self._spare)
        if not gap:
            return 0
        self._credit, self._counted_at = min(self._credit + max(now - self._counted_at, 0) / gap, BURST), now
        if self._credit < 1:
            return (1 - self._credit) * gap + 0.01
        self._credit -= 1
        return 0


_allowances: WeakValueDictionary[tuple[object, ...], Allowance] = WeakValueDictionary()


def shared_allowance(account: tuple[object, ...], poll_seconds: float) -> Allowance:
    return _allowances.setdefault(account, Allowance(poll_seconds))


def is_rate_limit(status: int, headers: Mapping[str, str], message: str) -> bool:
    """GitHub also says so with 403, and with 422 when comments are posted too fast."""
    signs = "Retry-After" in headers or _limit(headers, "Remaining") == 0 or "rate limit" in message.lower()
    return status == 429 or (status == 403 and signs) or (status == 422 and "code abuse" in message)


def _limit(headers: Mapping[str, str], name: str) -> float | None:
    return _number(headers, f"RateLimit-{name}" if "RateLimit-Limit" in headers else f"X-RateLimit-{name}")


def _number(headers: Mapping[str, str], name: str) -> float | None:
    value = headers.get(name, "")
    return float(value) if value.isdecimal() else None
