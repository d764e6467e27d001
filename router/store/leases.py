"""Named leases, for jobs that must have one owner among all nodes."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Coroutine
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NoReturn

from router.failures import LeaseLost, StoreError, log
from router.store.database import Database
from router.store.reader import Reader
from router.store.transaction import Tx

SECONDS = 10.0
RENEWALS = 5
"""In the length of one lease."""

TAKE = """
    INSERT INTO leases (name, node, epoch, expires_at) VALUES (:name, :node, 1, :until)
    ON CONFLICT (name) DO UPDATE SET node = excluded.node, epoch = leases.epoch + 1, expires_at = excluded.expires_at
    WHERE leases.expires_at < :now OR leases.node = excluded.node
    RETURNING epoch
"""
EPOCH = "SELECT epoch FROM leases WHERE name = :lease"
EXTEND = "UPDATE leases SET expires_at = :until WHERE name = :name AND epoch = :epoch RETURNING epoch"


@dataclass
class Lease:
    name: str
    epoch: int
    safe_until: float
    """On the monotonic clock: no other node can hold the lease before then."""

    @property
    def lapsed(self) -> bool:
        return time.monotonic() > self.safe_until

    async def write(self, tx: Tx, update: str, **params: object) -> None:
        """Run an UPDATE. If another node has the lease now, raise `LeaseLost`, which undoes the transaction."""
        epoch = await tx.value(f"{update} RETURNING ({EPOCH})", lease=self.name, **params)
        if (epoch or await tx.value(EPOCH, lease=self.name)) != self.epoch:
            raise LeaseLost(self.name)

    async def write_alone(self, db: Database, update: str, **params: object) -> bool:
        """The same, for an UPDATE that needs no transaction. Returns whether it changed a row."""
        sql = f"{update} AND ({EPOCH}) = :epoch RETURNING 1"
        written = await db.write_alone(sql, urgent=False, lease=self.name, epoch=self.epoch, **params)
        if not written and await db.value(EPOCH, lease=self.name) != self.epoch:
            raise LeaseLost(self.name)
        return bool(written)


sending_under: ContextVar[Lease | None] = ContextVar("sending_under", default=None)
"""No platform can fence a call, so the HTTP client checks this lease at the last moment before it writes."""


async def take(db: Database, name: str, node: str) -> Lease | None:
    """It waits for every open transaction, so that none commits a write that it made under the last holder's lease."""
    asked = time.monotonic()
    if (await holders(db)).get(name, node) != node:
        return None
    async with db.transaction() as tx:
        epoch = await tx.value(TAKE, name=name, node=node, until=tx.now() + SECONDS)
    return Lease(name, epoch, asked + SECONDS) if epoch else None


async def holders(db: Reader) -> dict[str, str]:
    return {row["name"]: row["node"] for row in await db.all("SELECT name, node FROM leases WHERE expires_at > :now")}


async def release(tx: Tx, nodes: Collection[str]) -> None:
    """The rows stay, so that a lease's epoch never repeats."""
    await tx.run("UPDATE leases SET expires_at = 0 WHERE node IN :nodes", nodes=nodes)
    tx.notify("leases")


async def hold(db: Database, name: str, node: str, job: Callable[[Lease], Coroutine[Any, Any, object]]) -> NoReturn:
    """Run `job` whenever this node has the lease, and stand by whenever another has."""
    offset = math.inf

    async def take_if_free() -> Lease | None:
        nonlocal offset
        if offset + SECONDS / 2 < (offset := db.now() - time.monotonic()):
            await asyncio.sleep(SECONDS)  # The clock jumped, so the lease looks expired until its holder renews it.
        return await take(db, name, node)

    while True:
        lease = await db.signals.until(take_if_free, "leases", every=SECONDS / 10)
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(job(lease))
                await _renew(db, lease)
        except* LeaseLost:
            log.warning("another node took over", lease=name)


async def _renew(db: Database, lease: Lease) -> NoReturn:
    while True:
        await asyncio.sleep(SECONDS / RENEWALS)
        asked = time.monotonic()
        with suppress(StoreError):
            renewal = {"name": lease.name, "epoch": lease.epoch, "until": db.now() + SECONDS}
            if not await db.write_alone(EXTEND, urgent=True, **renewal):
                raise LeaseLost(lease.name)
            lease.safe_until = asked + SECONDS
