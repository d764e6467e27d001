"""The patch that came with a request for approval, as lines to show."""

from dataclasses import dataclass

from agents.board import Request
from router.outbox import outbox
from router.store import Reader
from router.text import redact

MAX_BYTES = 200_000
START = """
    SELECT id, size, substr(data, 1, :most) AS start FROM files
    WHERE id IN :ids AND state = 'ready' AND media_type = 'text/x-diff'
"""
HUNK_LINES = {"+": "added", "-": "removed", "@": "hunk"}


@dataclass(frozen=True, slots=True)
class Patch:
    file_id: int
    lines: list[tuple[str, str]]
    """Each with its kind: file, about, hunk, added, removed or same."""
    whole: bool


async def files_of(db: Reader, request: Request) -> tuple[int, ...]:
    entry = await outbox.get(db, request.outbox_id) if request.outbox_id else None
    return entry.reply.files if entry else ()


async def of(db: Reader, request: Request, most_lines: int) -> Patch | None:
    ids = await files_of(db, request) if request.kind == "approval" else ()
    if (row := await db.one(START, ids=ids, most=MAX_BYTES) if ids else None) is None:
        return None
    lines = redact(row["start"].decode(errors="replace")).removesuffix("\n").split("\n")
    if cut := row["size"] > MAX_BYTES:
        lines.pop()  # It may end in half a secret.
    return Patch(row["id"], marked(lines[:most_lines]), not cut and len(lines) <= most_lines)


def marked(lines: list[str]) -> list[tuple[str, str]]:
    """Only its place tells a file's `--- a/name` from a removed line that began with two dashes."""
    found, in_hunk = [], False
    for line in lines:
        starts_file = line.startswith("diff ")
        in_hunk = not starts_file and (in_hunk or line.startswith("@@"))
        found.append((HUNK_LINES.get(line[:1], "same") if in_hunk else "file" if starts_file else "about", line))
    return found
