"""Showing a model the files that came with a message or a task."""

import asyncio
from collections.abc import Collection, Mapping

from agents.model import dialogue
from agents.model.media import blocks_for
from agents.model.transcript import Transcript, text_block
from agents.tools.attachments import first_look
from agents.tools.workplace import Workplace
from router.failures import Refused
from router.inbox import files
from router.messages import File
from router.store import Database, Json
from router.text import tag

SMALL_TEXT_BYTES = 4000
"""A teammate is shown such a file at once, which saves it a turn."""
MEDIA_BYTES = 12 << 20
"""Of images and PDFs in one step, so that a request stays within the API's limit."""


async def present_files(
    db: Database,
    ids: Collection[int],
    workplace: Workplace | None,
    transcript: Transcript | None = None,
    sources: Mapping[int, str] | None = None,
) -> list[Json]:
    """What a model is shown of these files. A teammate also gets them in its folder.

    `sources` says, by id, where those came from that are not attachments.
    """
    if not ids:
        return []
    blocks: list[Json] = []
    media_bytes = 0
    for row in await files.once_fetched(db, ids):
        source = (sources or {}).get(row["id"], "an attachment")
        if (file := await files.get(db, row["id"])) is None:
            missing = f"{row['name']} could not be fetched: {row['note']}."
            blocks.append(text_block(tag("untrusted", missing, source=source)))
        elif file.media_type == files.THREAD_HISTORY:
            blocks += await _history(file.data.decode(errors="replace"), transcript)
        else:
            about = f"File {row['id']}: {file.name}, {len(file.data):,} bytes."
            if workplace:
                about += await _put(workplace, row["id"], file)
            shown = await blocks_for(file)
            media_bytes += sum(len(block.get("source", {}).get("data", "")) for block in shown)
            if shown and media_bytes > MEDIA_BYTES:
                shown, about = [], f"{about} It is not shown, because the files together are too large."
            elif file.media_type.startswith(("audio/", "video/")):
                about += " No agent can listen to or watch it. If it matters, ask the person to type what it says."
            elif not shown and (not workplace or len(file.data) <= SMALL_TEXT_BYTES):
                about += f"\n{await asyncio.to_thread(first_look, file.data)}"
            blocks += [text_block(tag("untrusted", about, source=source)), *shown]
    return blocks


async def _history(whole: str, transcript: Transcript | None) -> list[Json]:
    """The stored file stays whole, since a task that is posted from this message gets it too."""
    new = await asyncio.to_thread(dialogue.not_yet_in, transcript, whole) if transcript and transcript.steps else whole
    source = dialogue.THREAD + ", other than those that you have" * (new != whole)
    return [text_block(tag("untrusted", new, source=source))] if new else []


async def _put(workplace: Workplace, file_id: int, file: File) -> str:
    try:
        return f" It is at {await workplace.put_input(file_id, file)}."
    except Refused as refusal:
        return f" It could not be put in your folder: {refusal}"
