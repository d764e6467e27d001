"""Downloads attachments as soon as their messages are stored, before the platform's links expire, and history."""

import asyncio
from collections.abc import Sequence

from router.failures import Backoff, log
from router.history import on_demand, threads
from router.inbox import files
from router.messages import Attachment
from router.platforms.protocol import Downloads, Forbidden, Gone, Platform, ReadsHistory, Rejected, Throttled
from router.store import Database, Row, retry_on_store_error
from router.text.large import off_the_loop
from router.text.redaction import redact, redact_file

AT_ONCE = 4
RETRY, TRIES = Backoff(1, 60, growth=4), 6

PENDING = """
    SELECT id, inbox_id, name, media_type, size, ref FROM files
    WHERE state = 'pending' AND platform = :platform ORDER BY id
"""
SETTLE = """
    UPDATE files SET state = :state, note = :note, size = :size, data = :data, ref = ''
    WHERE id = :id AND state = 'pending' RETURNING id
"""


class Fetcher:
    def __init__(self, db: Database, name: str, platform: Platform) -> None:
        self._db, self._name, self._platform = db, name, platform
        self._slots = asyncio.Semaphore(AT_ONCE)

    async def run(self) -> None:
        started: set[int] = set()

        async def start_new() -> None:
            nonlocal started
            pending = await self._db.all(PENDING, platform=self._name)
            for row in pending:
                if row["id"] not in started:
                    group.create_task(self._fetch(row))
            started = {row["id"] for row in pending}

        async with asyncio.TaskGroup() as group:
            await self._db.signals.repeat(start_new, files.TO_FETCH)

    async def _fetch(self, row: Row) -> None:
        for tries in range(1, TRIES + 1):
            try:
                return await self._settle(row, *await self._download(row))
            except Exception as error:
                log.warning("could not fetch a file", platform=self._name, file=row["id"], error=str(error))
                hopeless = isinstance(error, Rejected | Forbidden | Gone) or row["media_type"] == on_demand.MEDIA_TYPE
                if tries == TRIES or hopeless:
                    return await self._settle(row, None, note=redact(str(error)) or "the download failed")
                await asyncio.sleep(error.seconds if isinstance(error, Throttled) else RETRY.delay(tries))
        return None

    async def _download(self, row: Row) -> tuple[bytes, Sequence[Attachment]]:
        """The file's contents, and the further files that it names."""
        platform, attachment = self._platform, Attachment(row["name"], row["media_type"], row["size"], row["ref"])
        if attachment.ref.startswith(files.STORED):
            return await self._copy_of(int(attachment.ref.removeprefix(files.STORED))), ()
        # A sender chooses an attachment's media type, but only an agent's request belongs to no message.
        if row["inbox_id"] is None and isinstance(platform, ReadsHistory):
            return await on_demand.answer(platform, attachment.ref), ()
        async with self._slots:
            if attachment.media_type == files.THREAD_HISTORY and isinstance(platform, ReadsHistory):
                text, found = await threads.read(self._db, platform, row["inbox_id"], attachment.ref)
                return text.encode(), found
            if not isinstance(platform, Downloads):
                raise Rejected(f"{self._name} cannot download files")
            return await off_the_loop(redact_file, await platform.download(attachment, files.MAX_BYTES)), ()

    async def _copy_of(self, file_id: int) -> bytes:
        await files.once_fetched(self._db, [file_id])
        if (file := await files.get(self._db, file_id)) is None:
            raise Rejected("it could not be fetched when it was first sent, or is no longer kept")
        return file.data

    async def _settle(self, row: Row, data: bytes | None, found: Sequence[Attachment] = (), note: str = "") -> None:
        async def write() -> None:
            async with self._db.transaction(f"file {row['id']}") as tx:
                state = "failed" if data is None else "ready"
                if await tx.run(SETTLE, id=row["id"], state=state, note=note, size=len(data or b""), data=data):
                    await files.expect(tx, row["inbox_id"], self._name, found, found_in=row["id"])
                tx.notify(files.FETCHED)

        await retry_on_store_error(write)
