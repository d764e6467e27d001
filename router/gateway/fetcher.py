"""Downloads attachments as soon as their messages are stored, before the platform's links expire."""

import asyncio

from router.failures import Backoff, log
from router.inbox import files
from router.messages import Address, Attachment
from router.platforms.protocol import Downloads, Forbidden, Gone, Platform, ReadsThreads, Rejected, Throttled
from router.store import Database, Row, load, retry_on_store_error
from router.text.redaction import redact, redact_file

AT_ONCE = 4
RETRY, TRIES = Backoff(1, 60, growth=4), 6
HISTORY_MESSAGES, HISTORY_CHARACTERS = 30, 2000

PENDING = """
    SELECT id, name, media_type, size, ref FROM files WHERE state = 'pending' AND platform = :platform AND id > :seen
    ORDER BY id
"""
SETTLE = "UPDATE files SET state = :state, note = :note, size = :size, data = :data, ref = '' WHERE id = :id"


class Fetcher:
    def __init__(self, db: Database, name: str, platform: Platform) -> None:
        self._db, self._name, self._platform = db, name, platform
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def run(self) -> None:
        seen = 0

        async def start_new() -> None:
            nonlocal seen
            for row in await self._db.all(PENDING, platform=self._name, seen=seen):
                group.create_task(self._fetch(row))
                seen = row["id"]

        async with asyncio.TaskGroup() as group:
            await self._db.signals.repeat(start_new, files.TO_FETCH)

    async def _fetch(self, row: Row) -> None:
        attachment = Attachment(row["name"], row["media_type"], row["size"], row["ref"])
        for tries in range(1, TRIES + 1):
            try:
                async with self._slots:
                    return await self._settle(row["id"], redact_file(await self._download(attachment)), "")
            except Exception as error:
                log.warning("could not fetch a file", platform=self._name, file=row["id"], error=str(error))
                if tries == TRIES or isinstance(error, Rejected | Forbidden | Gone):
                    return await self._settle(row["id"], None, redact(str(error)) or "the download failed")
                await asyncio.sleep(error.seconds if isinstance(error, Throttled) else RETRY.delay(tries))
        return None

    async def _download(self, attachment: Attachment) -> bytes:
        platform = self._platform
        if attachment.media_type == files.THREAD_HISTORY and isinstance(platform, ReadsThreads):
            address, before = load(attachment.ref)
            recent = await platform.recent(Address(**address), before, HISTORY_MESSAGES)
            return redact("\n".join(f"{author}: {text[:HISTORY_CHARACTERS]}" for author, text in recent)).encode()
        if not isinstance(platform, Downloads):
            raise Rejected(f"{self._name} cannot download files")
        return await platform.download(attachment, files.MAX_BYTES)

    async def _settle(self, file_id: int, data: bytes | None, note: str) -> None:
        async def write() -> None:
            async with self._db.transaction() as tx:
                state = "failed" if data is None else "ready"
                await tx.run(SETTLE, id=file_id, state=state, note=note, size=len(data or b""), data=data)
                tx.notify(files.FETCHED)

        await retry_on_store_error(write)
