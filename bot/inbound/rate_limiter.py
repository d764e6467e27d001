"""Refusing messages from people who send too fast, and from bots that answer each other."""

import math

from router.messages import Message, Origin
from router.text import duration

MAX_BOT_TURNS = 3
SWEEP_FROM = 5000


class WindowCounter:
    """Counts each person's messages in fixed windows.

    It goes by the time of sending, so that messages read back after downtime do not count as a flood.
    """

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._windows: dict[str, tuple[float, int]] = {}
        self._sweep_at = SWEEP_FROM

    def add(self, person: str, at: float) -> tuple[int, float]:
        """The count with this one, and the seconds that its window has left."""
        started, count = self._windows.get(person, (-math.inf, 0))
        if abs(at - started) >= self._seconds:
            started, count = at, 0
        self._windows[person] = started, count + 1
        if len(self._windows) > self._sweep_at:
            self._windows = {who: seen for who, seen in self._windows.items() if seen[0] > started - self._seconds}
            self._sweep_at = SWEEP_FROM + len(self._windows)
        return count + 1, started + self._seconds - at


class RateLimiter:
    def __init__(self, messages_per_minute: int) -> None:
        self._allowed = messages_per_minute
        self._messages = WindowCounter(60)
        self._bot_turns: dict[str, int] = {}

    def refusal(self, message: Message, origin: Origin) -> str | None:
        """None lets the message in. Otherwise this is what to tell its sender, which may be nothing."""
        if self._in_a_bot_loop(message):
            return ""
        count, left = self._messages.add(origin.person, message.time)
        if count <= self._allowed or message.address.platform == "terminal":
            return None
        if count > self._allowed + 1 and not message.respond:
            return ""
        return (
            f"That is over {self._allowed} messages a minute. I set this one aside, and any in the next "
            f"{duration(max(left, 1))}. Send them again after that."
        )

    def _in_a_bot_loop(self, message: Message) -> bool:
        place = message.address.place
        if not message.sender.bot:
            self._bot_turns.pop(place, None)
            return False
        turns = self._bot_turns[place] = self._bot_turns.get(place, 0) + 1
        return turns > MAX_BOT_TURNS
