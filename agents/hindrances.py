"""What can hold up all work at once: a pause, and a model that is missing or failing."""

import time
from dataclasses import dataclass

from router.codec import RowReader, dump
from router.origin import Origin
from router.outbox import queue as outbox
from router.redaction import redact
from router.store import facts
from router.store.database import Reader, Tx

PAUSE, MODEL = "paused", "model_problem"
NO_MODEL = (
    "No model is set up. Set ANTHROPIC_API_KEY, or api_key or base_url under [model] in the config, "
    "and start crewline again."
)
FIRST_WAIT, LONGEST_WAIT = 1.0, 60.0
SAME_OUTAGE_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Hindrance:
    kind: str
    since: float
    text: str

    async def announce(self, tx: Tx, origin: Origin, root: int | None = None) -> None:
        """Tell a space once, however much of its work is waiting."""
        reply = origin.reply(f"{self.text} Your request is kept, and will go on by itself.")
        await outbox.add(tx, origin, reply, root=root, once=f"{self.kind}:{self.since}:{origin.space}")


async def current(db: Reader, *, needs_model: bool = True) -> Hindrance | None:
    """A pause comes before a problem with the model."""
    sql = "SELECT key, value FROM facts WHERE key = :pause OR key = :model ORDER BY key DESC LIMIT 1"
    row = await db.one(sql, pause=PAUSE, model=MODEL if needs_model else PAUSE)
    if row is None:
        return None
    return RowReader(row).read("value", Hindrance, lambda: Hindrance(row["key"], 0, "Work is held up."))


async def record(tx: Tx, hindrance: Hindrance) -> None:
    await facts.put(tx, hindrance.kind, dump(hindrance))
    tx.notify("board")


class ModelHealth:
    """Whether this node should try the model now."""

    def __init__(self, configured: bool) -> None:
        self._configured = configured
        self.troubled = False
        self._since, self._failed_at, self._retry_at, self._wait = 0.0, float("-inf"), 0.0, FIRST_WAIT

    @property
    def worth_trying(self) -> bool:
        return self._configured and time.monotonic() >= self._retry_at

    async def start(self, tx: Tx) -> None:
        if self._configured:
            await self.refresh(tx)
            if (problem := await facts.read(tx, MODEL, Hindrance)) and problem.text == NO_MODEL:
                await self.worked(tx)
        else:
            await record(tx, Hindrance(MODEL, tx.now(), NO_MODEL))

    async def refresh(self, db: Reader) -> None:
        self.troubled = await facts.get(db, MODEL) is not None

    async def failed(self, tx: Tx, why: str, retry_after: float) -> Hindrance:
        now = time.monotonic()
        if stored := await facts.read(tx, MODEL, Hindrance):
            self._since = stored.since
        elif now - self._failed_at > SAME_OUTAGE_SECONDS:
            self._since = tx.now()
        if now >= self._retry_at:
            self._retry_at, self._wait = now + max(self._wait, retry_after), min(self._wait * 2, LONGEST_WAIT)
        self.troubled, self._failed_at = True, now
        await record(tx, hindrance := Hindrance(MODEL, self._since, redact(why)))
        return hindrance

    async def worked(self, tx: Tx) -> None:
        if self.troubled:
            self.troubled, self._retry_at, self._wait = False, 0.0, FIRST_WAIT
            await facts.drop(tx, MODEL)
            tx.notify("work")
