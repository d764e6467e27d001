"""What a task has asked of hosts and connections: the record for its timeline, and its limits."""

from collections import Counter
from dataclasses import asdict, dataclass
from typing import NamedTuple

from agents.config.sandbox import SandboxSettings
from agents.sandbox.process import MB
from router.failures import Refused
from router.store import Database, Reader
from router.text import redact

MAX_KINDS = 50
"""The rows that one command can add. Further kinds of request share one more."""
MAX_SHOWN = 500
MAX_CHARACTERS = 400
USED = "SELECT coalesce(sum(requests), 0), coalesce(sum(bytes), 0) FROM traffic WHERE task_id = :id"


@dataclass(frozen=True, slots=True)
class RequestKind:
    host: str
    connection: str = ""
    request: str = ""
    """For a connection, the method and the path."""
    status: int = 0
    """For a connection, the answer's status."""
    problem: str = ""
    """Why they were refused or failed, if they were."""


OTHERS = RequestKind("other hosts and calls")


class Traffic(NamedTuple):
    """The requests of one kind that one command or tool call has made."""

    id: int
    at: float
    kind: RequestKind
    requests: int
    bytes: int


async def of_task(db: Reader, task_id: int) -> list[Traffic]:
    rows = await db.all(f"SELECT * FROM traffic WHERE task_id = :id ORDER BY id LIMIT {MAX_SHOWN}", id=task_id)
    names = ("host", "connection", "request", "status", "problem")
    return [
        Traffic(row["id"], row["at"], RequestKind(*(row[name] for name in names)), row["requests"], row["bytes"])
        for row in rows
    ]


class TrafficCounter:
    """Counts the traffic of one command or tool call. The lead's, with the task 0, is limited but not stored."""

    def __init__(self, db: Database, limits: SandboxSettings, task_id: int) -> None:
        self._db, self._limits, self._task_id = db, limits, task_id
        self._requests: Counter[RequestKind] = Counter()
        self._bytes: Counter[RequestKind] = Counter()
        self._earlier = None if task_id else (0, 0)
        self._begun = self._received = 0

    async def begin_request(self) -> None:
        await self.check_not_used_up()
        self._begun += 1

    async def check_not_used_up(self) -> None:
        if self._earlier is None:
            ((requests, received),) = await self._db.all(USED, id=self._task_id)
            self._earlier = int(requests), int(received)
        if self._earlier[0] + self._begun >= self._limits.max_requests:
            raise Refused(f"This task has made the {self._limits.max_requests:,} requests that it may (max_requests).")
        self.check_room(1)

    def check_room(self, size: int) -> None:
        if (self._earlier or (0, 0))[1] + self._received + size > (limit := self._limits.max_download_mb) * MB:
            raise Refused(f"That passes the {limit:,g} MB that one task may download (max_download_mb).")

    def count(self, kind: RequestKind) -> RequestKind:
        """Returns the kind under which its bytes are counted."""
        kind = kind if kind in self._requests or len(self._requests) < MAX_KINDS else OTHERS
        self._requests[kind] += 1
        return kind

    def receive(self, kind: RequestKind, size: int) -> None:
        self._bytes[kind] += size
        self._received += size
        self.check_room(0)

    async def save(self) -> None:
        """It is not fenced: what was sent has been sent, even if the claim is lost."""
        if not (self._task_id and self._requests):
            return
        async with self._db.transaction(f"traffic {self._task_id}") as tx:
            for kind, requests in self._requests.items():
                row = asdict(kind) | {
                    name: redact(getattr(kind, name))[:MAX_CHARACTERS] for name in ("host", "request", "problem")
                }
                size = self._bytes[kind]
                await tx.insert("traffic", task_id=self._task_id, at=tx.now(), requests=requests, bytes=size, **row)
