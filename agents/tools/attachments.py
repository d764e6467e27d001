"""The lead reading an attachment that is too long to be shown whole. A teammate finds attachments in its folder."""

import asyncio

from pydantic import Field

from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox import files
from router.text import tag
from router.text.decoding import decode

PAGE_CHARACTERS = 15_000


class Page(Arguments):
    file: int = Field(description="The number that the attachment was shown with")
    offset: int = Field(0, description="The character to start at. A negative one counts from the end")
    containing: str = Field("", description="Read only the lines that hold this text, in any case, with their numbers")


@tool("look", who="lead", harmless=True)
async def read_attachment(caller: Caller, args: Page) -> str:
    """Read a text file that was attached in this space, 15,000 characters at a time. For more than a few pages, or to
    count or compute anything, post a task instead."""
    db = caller.services.db
    if not await files.in_space(db, [args.file], caller.origin.space) or not (file := await files.get(db, args.file)):
        raise Refused(f"There is no file {args.file} here, or it is no longer kept.")
    return tag("untrusted", await asyncio.to_thread(page_of, file.data, args.offset, args.containing), source=file.name)


def page_of(data: bytes, offset: int = 0, containing: str = "") -> str:
    text, warning, readable = decode(data, "It")
    if not readable:
        return f"{warning} A teammate can run those."
    if wanted := containing.casefold():
        text = "".join(f"{n}: {line}\n" for n, line in enumerate(text.split("\n"), 1) if wanted in line.casefold())
    start = max(len(text) + offset, 0) if offset < 0 else offset
    page = text[start : start + PAGE_CHARACTERS] or "[There is nothing here.]"
    if (end := start + PAGE_CHARACTERS) < len(text):
        page += f"\n[{len(text) - end:,} characters follow. Call read_attachment with offset={end} to read on.]"
    return f"[{warning} A teammate can run those.]\n{page}" if warning else page
