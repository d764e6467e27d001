"""Working on megabytes of text without holding up the event loop.

A thread is not enough. One call of a string's method or of a pattern keeps the GIL until it returns, so each is given
only a slice.
"""

import asyncio
import re
from collections.abc import Callable, Iterator, Sized
from typing import AnyStr, Concatenate, ParamSpec, TypeVar

SLICE = 1 << 16
LINE_END = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
Data = TypeVar("Data", bound=Sized)
Result = TypeVar("Result")
Rest = ParamSpec("Rest")


async def off_the_loop(
    work: Callable[Concatenate[Data, Rest], Result], data: Data, /, *args: Rest.args, **options: Rest.kwargs
) -> Result:
    """In a thread, unless the data is so small that the thread would cost more."""
    if len(data) <= SLICE:
        return work(data, *args, **options)
    return await asyncio.to_thread(work, data, *args, **options)


def slices(text: AnyStr) -> Iterator[AnyStr]:
    return (text[at : at + SLICE] for at in range(0, len(text), SLICE))


def contains(text: AnyStr, part: AnyStr) -> bool:
    return any(text.find(part, at, at + SLICE + len(part)) >= 0 for at in range(0, len(text), SLICE))


def matches(pattern: re.Pattern[str], text: str, longest: int) -> Iterator[re.Match[str]]:
    """For a pattern of a few fixed words, of at most `longest` characters."""
    for at in range(0, len(text), SLICE):
        yield from (found for found in pattern.finditer(text, at, at + SLICE + longest) if found.start() < at + SLICE)


def lines(text: str) -> Iterator[str]:
    """As `str.splitlines` gives them."""
    start = 0
    for at in range(SLICE, len(text), SLICE):
        if found := LINE_END.search(text, at, at + SLICE):
            end = found.end() + text.startswith("\r\n", found.start())
            yield from text[start:end].splitlines()
            start = end
    yield from text[start:].splitlines()


def blocks(text: str) -> Iterator[str]:
    """Slices of whole lines, without the LF between one slice and the next."""
    start = 0
    while (end := text.find("\n", start + SLICE)) >= 0:
        yield text[start:end]
        start = end + 1
    yield text[start:]


def split(text: str) -> Iterator[str]:
    """As `str.split` gives them, at each LF."""
    for block in blocks(text):
        yield from block.split("\n")
