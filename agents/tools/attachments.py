"""The lead reading an attachment that is too long to be shown whole. A teammate finds attachments in its folder."""

import asyncio
import re
from collections import deque
from collections.abc import Iterator
from itertools import accumulate, islice

from pydantic import Field

from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox import files
from router.text import clipped, large, tag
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
    pieces = [text]
    if wanted := args.containing.casefold():
        pieces = _numbered(_holding(wanted, text, args.context))
        pieces = pieces or [f"None of its {_count_lines(text):,} lines holds that."]
    size = sum(map(len, pieces))
    start = max(size + args.offset, 0) if args.offset < 0 else args.offset
    page = _part(pieces, start, end := start + PAGE_CHARACTERS) or f"[It has only {size:,} characters.]"
    if end < size:
        page += f"\n[{size - end:,} characters follow. Read on with offset={end}.]"
    return warning + page


def _holding(wanted: str, text: str, context: int) -> Iterator[tuple[int, str]]:
    before: deque[tuple[int, str]] = deque(maxlen=context)
    shown_until = 0
    for number, line in enumerate(large.lines(text), 1):
        if _holds(line, wanted):
            yield from before
            before.clear()
            shown_until = number + context
        if number <= shown_until:
            yield number, line
        else:
            before.append((number, line))


def _holds(line: str, wanted: str) -> bool:
    if len(line) <= large.SLICE:
        return wanted in line.casefold()
    return large.contains("".join([piece.casefold() for piece in large.slices(line)]), wanted)


def first_look(data: bytes) -> str:
    """A short text whole. Of a long one, which is often a log: both ends, and the lines that tell of trouble."""
    text, warning = _text_of(data)
    if len(text) <= WHOLE_CHARACTERS:
        return warning + text
    pieces = _numbered((number, line[:300]) for number, line in enumerate(large.lines(text), 1) if _is_trouble(line))
    troubles, listed = sum(piece.count("\n") for piece in pieces), clipped("".join(pieces), 2 * ENDS_CHARACTERS)
    return (
        f"{warning}It has {_count_lines(text):,} lines. Call read_attachment to search it or to read more.\n"
        f"{clipped(text, 2 * ENDS_CHARACTERS)}\n[Lines that mention an error or a warning: {troubles:,}]\n{listed}"
    )


def _is_trouble(line: str) -> bool:
    if len(line) <= large.SLICE:
        return bool(TROUBLE.search(line))
    return any(large.matches(TROUBLE, line, len(TROUBLE.pattern)))


def _text_of(data: bytes) -> tuple[str, str]:
    text, warning, readable = decode(data, "It")
    return text * readable, warning and f"[{warning} A teammate can run those.]\n"


def _count_lines(text: str) -> int:
    return sum(1 for _ in large.lines(text))


def _numbered(lines: Iterator[tuple[int, str]]) -> list[str]:
    """In pieces of many lines, since joining or even freeing millions of strings would hold up the event loop."""
    pieces = []
    while piece := "".join([f"{number}: {line}\n" for number, line in islice(lines, 1000)]):
        pieces.append(piece)
    return pieces


def _part(pieces: list[str], start: int, end: int) -> str:
    """`"".join(pieces)[start:end]`, without making the whole."""
    starts = accumulate(map(len, pieces), initial=0)
    return "".join([piece[max(start - at, 0) : max(end - at, 0)] for piece, at in zip(pieces, starts, strict=False)])
