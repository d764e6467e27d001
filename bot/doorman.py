"""Turning messages away: from strangers, from people who send too fast, and from bots that talk in circles."""

import math

from agents.wording import duration
from router import people
from router.markdown.quoting import code
from router.messages import Message
from router.origin import Origin
from router.store.database import Tx

MAX_BOT_TURNS = 3
WINDOW_SECONDS = 60
SWEEP_FROM = 5000


class Doorman:
    """Each check gives None to let the message in, or else what to tell its sender, which may be nothing."""

    def __init__(self, messages_per_minute: int) -> None:
        self._allowed = messages_per_minute
        self._windows: dict[str, tuple[float, int]] = {}
        self._bot_turns: dict[str, int] = {}
        self._sweep_at = SWEEP_FROM

    def too_fast(self, message: Message, origin: Origin) -> str | None:
        """By the time of sending, so that messages read back after downtime do not count as a flood."""
        started, count = self._windows.get(origin.person, (-math.inf, 0))
        if abs(message.time - started) >= WINDOW_SECONDS:
            started, count = message.time, 0
        self._windows[origin.person] = started, count + 1
        if len(self._windows) > self._sweep_at:
            self._windows = {who: seen for who, seen in self._windows.items() if seen[0] > started - WINDOW_SECONDS}
            self._sweep_at = SWEEP_FROM + len(self._windows)
        if count < self._allowed:
            return None
        wait = duration(max(started + WINDOW_SECONDS - message.time, 1))
        text = f"That is over {self._allowed} messages a minute. I set this one aside, and any in the next {wait}."
        return f"{text} Send them again after that." if count == self._allowed or message.respond else ""

    def bot_loop(self, message: Message) -> str | None:
        place = message.address.place
        if not message.sender.bot:
            self._bot_turns.pop(place, None)
            return None
        turns = self._bot_turns[place] = self._bot_turns.get(place, 0) + 1
        return None if turns <= MAX_BOT_TURNS else ""

    @staticmethod
    async def for_stranger(tx: Tx, message: Message, origin: Origin) -> str:
        if message.direct and not message.sender.outsider and (given := await people.pairing_code(tx, origin)):
            return f"I only work for people I know. Ask an admin to send me {code(f'/pair {given}')} within a day."
        # A command or a press left unanswered shows as a fault of the bot.
        return "You do not have access. Send me a DM to get a pairing code." if message.respond else ""
