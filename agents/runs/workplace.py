"""A task's folder, checkout and sandbox, as one teammate may use them."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property

from agents.board.task import Task
from agents.kit import Kit, folder_name
from agents.media import blocks_for
from agents.model.transcript import text_block
from agents.settings import TeammateSettings
from agents.wording import clipped
from agents.workspace.folder import Folder, safe_name
from agents.workspace.process import Outcome
from agents.workspace.repos import Repo
from agents.workspace.sandbox import Access
from router import files
from router.codec import Json
from router.errors import Refused
from router.inbox import tag
from router.redaction import redact
from router.store.database import Database

OUTPUT_CHARACTERS = 16_000
INLINE_TEXT_BYTES = 20_000
MEDIA_BYTES = 12 << 20
"""Of images and PDFs in one step, so that a request stays within the API's limit."""


class Workplace:
    def __init__(self, kit: Kit, task: Task, teammate: TeammateSettings) -> None:
        self._kit, self._task, self._teammate = kit, task, teammate
        self.branch = f"crewline/task-{folder_name(task.id, task.created_at)[:-3]}"

    @cached_property
    def folder(self) -> Folder:
        return self._kit.folder(self._task.id, self._task.created_at)

    @property
    def repo(self) -> Repo | None:
        name = self._task.spec.repo
        if name and name not in self._kit.repos:
            raise Refused(f"The repository {name} is no longer in the config.")
        return self._kit.repos.get(name)

    def path(self, name: str) -> str:
        """File tools and commands start in the same place: the checkout, if there is one."""
        return f"repo/{name}" if self._task.spec.repo and not name.startswith("/") else name

    async def run(self, command: str, *, read_only: bool = False, timeout: float | None = None) -> Outcome:
        access = self.repo.access if self.repo else Access()
        network = (access.network or self._teammate.network) and not read_only
        access = replace(access, network=network, read_only=read_only)
        return await self._kit.sandbox.run(command, self.folder.ensure(), access, timeout)

    async def shortened(self, output: str, name: str) -> str:
        """Large output is cut, with the whole kept in a file."""
        output = redact(output)
        if len(output) <= OUTPUT_CHARACTERS:
            return output
        path = f"/workspace/output/{safe_name(name)}.txt"
        try:
            await asyncio.to_thread(self.folder.write_bytes, path, output.encode())
        except Refused as refusal:
            return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output could not be kept: {refusal}"
        return f"{clipped(output, OUTPUT_CHARACTERS)}\nThe whole output is in {path}."


async def present_files(db: Database, ids: Collection[int], folder: Folder | None) -> list[Json]:
    """What a model is shown of these files. A teammate also gets them in its folder."""
    blocks: list[Json] = []
    media_bytes = 0
    for row in await files.once_fetched(db, ids) if ids else ():
        if (file := await files.get(db, row["id"])) is None:
            missing = f"{row['name']} could not be fetched: {row['note']}."
            blocks.append(text_block(tag("untrusted", missing, source="an attachment")))
        elif file.media_type == files.THREAD_HISTORY:
            history = file.data.decode(errors="replace")
            blocks.append(text_block(tag("untrusted", history, source="earlier messages in this thread")))
        else:
            about = f"File {row['id']}: {file.name}, {len(file.data):,} bytes."
            if folder:
                about += await _put(folder, f"/workspace/inputs/{row['id']}/{safe_name(file.name)}", file.data)
            shown = await asyncio.to_thread(blocks_for, file)
            media_bytes += sum(len(block.get("source", {}).get("data", "")) for block in shown)
            if shown and media_bytes > MEDIA_BYTES:
                shown, about = [], f"{about} It is not shown, because the files together are too large."
            elif not shown and not folder and len(file.data) <= INLINE_TEXT_BYTES and b"\0" not in file.data:
                about += f"\n{file.data.decode(errors='replace')}"
            blocks += [text_block(tag("untrusted", about, source="an attachment")), *shown]
    return blocks


async def _put(folder: Folder, path: str, data: bytes) -> str:
    try:
        await asyncio.to_thread(folder.write_bytes, path, data)
    except Refused as refusal:
        return f" It could not be put in your folder: {refusal}"
    return f" It is at {path}."
