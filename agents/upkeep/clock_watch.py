"""Noticing that the clock has jumped, so that a wrong time does no lasting harm."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from agents.automation.schedules import storage
from agents.automation.schedules.storage import Schedule
from agents.team.claims import LEASE_SECONDS
from router.failures import Refused, log
from router.store import Reader, Tx, dump, key_values

KEY = "clock"
SAVE_EVERY_SECONDS = 30
JUMP_SECONDS = 300
LONGEST_DOWNTIME = 86400
"""After a longer downtime, the clock is doubted as it is after a jump."""
SETTLE_BEATS = 150
"""The heartbeats for which a new time must hold before it is believed: five minutes, by default."""

# After the clock goes back, these times are far ahead, although each was meant as "now" or "soon".
PULL_BACK = (
    "UPDATE tasks SET due_at = :now WHERE due_at > :soon AND state = 'pending'",
    "UPDATE tasks SET lease_until = :soon WHERE lease_until > :soon",
    "UPDATE conversations SET due_at = :now WHERE due_at > :soon",
    "UPDATE conversations SET lease_until = :soon WHERE lease_until > :soon",
    "UPDATE leases SET expires_at = :soon WHERE expires_at > :soon",
    "UPDATE queues SET served_at = :now WHERE served_at > :soon",
    "UPDATE outbox SET edited_at = :now WHERE edited_at > :soon",
    "UPDATE requests SET reminded_at = :now WHERE state = 'open' AND reminded_at > :soon",
    "UPDATE requests SET resumes_at = :now WHERE state = 'open' AND resumes_at > :tomorrow",
    "DELETE FROM logins WHERE expires_at > :tomorrow",
    "DELETE FROM ticks WHERE due_at > :tomorrow",
)


@dataclass(frozen=True, slots=True)
class Readings:
    believed: float
    highest: float


async def is_believed(db: Reader) -> bool:
    """Whether the time now is close to the last that a heartbeat believed."""
    seen = await key_values.read(db, KEY, Readings)
    return seen is None or db.now() - seen.believed <= JUMP_SECONDS


class ClockWatch:
    def __init__(self) -> None:
        self._believed_at = time.monotonic() - LONGEST_DOWNTIME
        self.doubting_beats = 0
        self._offset = 0.0

    def is_steady(self, db: Reader) -> bool:
        """Whether the clock has run evenly since `is_believable` last looked."""
        return abs(db.now() - time.monotonic() - self._offset) < LEASE_SECONDS / 3

    async def is_believable(self, tx: Tx) -> bool:
        """Call at each heartbeat. While it is False, nothing should expire or fall due."""
        now, stored = tx.now(), await key_values.read(tx, KEY, Readings)
        seen, self._offset = stored or Readings(now, now), tx.now() - time.monotonic()
        if went_back := now < seen.highest - JUMP_SECONDS:
            log.warning("the clock went back", seconds=round(seen.highest - now))
            await _pull_back(tx)
        jumped = now - seen.believed > time.monotonic() - self._believed_at + JUMP_SECONDS
        if jumped and self.doubting_beats < SETTLE_BEATS:
            if not self.doubting_beats:
                log.warning("the clock jumped ahead, so nothing expires or falls due for a while")
            self.doubting_beats += 1
            await key_values.put(tx, KEY, dump(replace(seen, highest=now)))
            return False
        self._believed_at, self.doubting_beats = time.monotonic(), 0
        if went_back or stored is None or now - seen.believed > SAVE_EVERY_SECONDS:
            await key_values.put(tx, KEY, dump(Readings(now, now)))
        return True


async def _pull_back(tx: Tx) -> None:
    for sql in PULL_BACK:
        await tx.run(sql, soon=tx.now() + LEASE_SECONDS, tomorrow=tx.now() + 25 * 3600)
    for row in await tx.all("SELECT * FROM schedules WHERE cron <> '' AND next_at > :now"):
        with suppress(Refused, LookupError, ValueError):  # An unreadable schedule is paused when it falls due.
            await storage.plan_next_run(tx, Schedule.of(row))
