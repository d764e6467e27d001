"""What any node or command can learn about the others: who is working, and how each platform is doing."""

from dataclasses import dataclass

from router.store import Reader, key_values, leases

WORKER = "worker:"
SILENT_SECONDS = 360.0
"""Longer than the quietest platform goes between signs of life."""


@dataclass(frozen=True, slots=True)
class Status:
    last_contact: float = 0.0
    problem: str = ""
    last_sent: float = 0.0
    failing_since: float = 0.0
    """When the first send failed since the last one that worked, or 0."""
    send_problem: str = ""

    def healthy(self, now: float) -> bool:
        return not self.problem and now - self.last_contact < SILENT_SECONDS


async def status(db: Reader, platform: str) -> Status:
    return await key_values.read(db, f"{platform}:status", Status) or Status()


async def workers(db: Reader) -> list[str]:
    return [node for name, node in (await leases.holders(db)).items() if name.startswith(WORKER)]
