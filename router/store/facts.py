"""Single values that all nodes share, such as whether work is paused."""

from router.store.database import Reader, Tx


async def get(db: Reader, key: str) -> str | None:
    value: str | None = await db.value("SELECT value FROM facts WHERE key = :key", key=key)
    return value


async def put(tx: Tx, key: str, value: str) -> None:
    await tx.run(
        "INSERT INTO facts (key, value) VALUES (:key, :value) ON CONFLICT (key) DO UPDATE SET value = excluded.value",
        key=key,
        value=value,
    )


async def drop(tx: Tx, key: str) -> bool:
    return bool(await tx.run("DELETE FROM facts WHERE key = :key RETURNING key", key=key))
