"""The lead reading an attachment that is too long to be shown whole. A teammate finds attachments in its folder."""

import asyncio
import re

from pydantic import Field

from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox import files
from router.text import clipped, tag
from router.text.decoding import decode

PAGE_CHARACTERS, WHOLE_CHARACTERS, ENDS_CHARACTERS = 15_000, 20_000, 3000
TROUBLE = re.compile(r"error|warn|fatal|fail|panic|exception|traceback", re.IGNORECASE)


class Page(Arguments):
    file: int = Field(description="The number that the attachment was shown with")
    offset: int = Field(0, description="The character to start at. A negative one counts from the end")
    containing: str = Field("", description="Read only the lines that hold this text, in any case, with their numbers")
    context: int = Field(0, ge=0, le=20, description="Lines to show before and after each of those")


@tool("look", who="lead", harmless=True)
async def read_attachment(caller: Caller, args: Page) -> str:
    """Read a text file that was attached in this space, 15,000 characters at a time. For more than a few pages, or to
    count or compute anything, post a task instead."""
    db = caller.services.db
    if not await files.in_space(db, [args.file], caller.origin.space) or not (file := await files.get(db, args.file)):
        raise Refused(f"There is no file {args.file} here, or it is no longer kept.")
    return tag("untrusted", await asyncio.to_thread(page_of, file.data, args), source=file.name)


def page_of(data: bytes, args: Page) -> str:
    text, warning = _text_of(data)
    if wanted := args.containing.casefold():
        lines = text.splitlines()
        hits = [at for at, line in enumerate(lines) if wanted in line.casefold()]
        shown = sorted({at for hit in hits for at in range(max(hit - args.context, 0), hit + args.context + 1)})
        text = _numbered(lines, shown) or f"None of its {len(lines):,} lines holds that."
    start = max(len(text) + args.offset, 0) if args.offset < 0 else args.offset
    page = text[start : start + PAGE_CHARACTERS] or f"[It has only {len(text):,} characters.]"
    if (end := start + PAGE_CHARACTERS) < len(text):
        page += f"\n[{len(text) - end:,} characters follow. Read on with offset={end}.]"
    return warning + page


def first_look(data: bytes) -> str:
    """A short text whole. Of a long one, which is often a log: both ends, and the lines that tell of trouble."""
    text, warning = _text_of(data)
    if len(text) <= WHOLE_CHARACTERS:
        return warning + text
    lines = text.splitlines()
    troubles = [at for at, line in enumerate(lines) if TROUBLE.search(line)]
    listed = clipped(_numbered([line[:300] for line in lines], troubles), 2 * ENDS_CHARACTERS)
    return (
        f"{warning}It has {len(lines):,} lines. Call read_attachment to search it or to read more.\n"
        f"{clipped(text, 2 * ENDS_CHARACTERS)}\n[Lines that mention an error or a warning: {len(troubles):,}]\n{listed}"
    )


def _text_of(data: bytes) -> tuple[str, str]:
    text, warning, readable = decode(data, "It")
    return text * readable, warning and f"[{warning} A teammate can run those.]\n"


def _numbered(lines: list[str], positions: list[int]) -> str:
    return "".join(f"{at + 1}: {lines[at]}\n" for at in positions if at < len(lines))
