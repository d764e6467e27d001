"""Single values that all nodes share, such as whether work is paused."""

from typing import TypeVar

from router.failures import log
from router.store.codec import parse
from router.store.reader import Reader
from router.store.transaction import Tx

T = TypeVar("T")


async def get(db: Reader, key: str) -> str | None:
    value: str | None = await db.value("SELECT value FROM facts WHERE key = :key", key=key)
    return value


async def read(db: Reader, key: str, kind: type[T]) -> T | None:
    """A value that is stored as JSON. One that cannot be read counts as unset, and so is soon written afresh."""
    stored = await get(db, key)
    try:
        return None if stored is None else parse(kind, stored)
    except ValueError:
        log.error("a stored value cannot be read", key=key)
        return None


async def put(tx: Tx, key: str, value: str) -> None:
    await tx.upsert("facts", "key", key=key, value=value)


async def drop(tx: Tx, key: str) -> bool:
    return bool(await tx.run("DELETE FROM facts WHERE key = :key RETURNING key", key=key))
