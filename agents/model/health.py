"""Whether the model works, and when to try it again."""

import time

from agents.team.claims import WORK
from agents.team.pauses import MODEL, NO_MODEL, WorkPause, record
from router.failures import Backoff
from router.store import Reader, Tx, key_values
from router.text import redact

RETRY = Backoff(1, 60)
SAME_OUTAGE_SECONDS = 600


class ModelHealth:
    """Whether this node should try the model now."""

    def __init__(self, configured: bool) -> None:
        self._configured = configured
        self.troubled = False
        self._since, self._failed_at, self._retry_at, self._failures = 0.0, float("-inf"), 0.0, 0

    @property
    def worth_trying(self) -> bool:
        return self._configured and time.monotonic() >= self._retry_at

    async def start(self, tx: Tx) -> None:
        if self._configured:
            await self.refresh(tx)
            if (problem := await key_values.read(tx, MODEL, WorkPause)) and problem.text == NO_MODEL:
                await self.worked(tx)
        else:
            await record(tx, WorkPause(MODEL, tx.now(), NO_MODEL))

    async def refresh(self, db: Reader) -> None:
        self.troubled = await key_values.get(db, MODEL) is not None

    async def failed(self, tx: Tx, why: str, retry_after: float) -> WorkPause:
        now = time.monotonic()
        if stored := await key_values.read(tx, MODEL, WorkPause):
            self._since = stored.since
        elif now - self._failed_at > SAME_OUTAGE_SECONDS:
            self._since = tx.now()
        if now >= self._retry_at:
            self._failures += 1
            self._retry_at = now + max(RETRY.delay(self._failures), retry_after)
        self.troubled, self._failed_at = True, now
        await record(tx, pause := WorkPause(MODEL, self._since, redact(why)))
        return pause

    async def worked(self, tx: Tx) -> None:
        if self.troubled:
            self.troubled, self._retry_at, self._failures = False, 0.0, 0
            await key_values.drop(tx, MODEL)
            tx.notify(WORK)
