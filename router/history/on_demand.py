"""Reading a chat from its platform.

Only the gateway that holds a platform's lease calls it, and that may be another node. So a request is a pending file,
which the gateway's fetcher fills with the answer.
"""

import asyncio
from contextlib import aclosing
from dataclasses import dataclass, replace

from router.failures import Misconfigured
from router.history import matches
from router.history.lines import MAX_LINES, MAX_SCANNED, Line, Reading, Wanted
from router.inbox import files
from router.messages import Address, Attachment
from router.platforms.protocol import Incomplete, ReadsHistory, SendError, Throttled
from router.store import Database, dump
from router.store.codec import parse
from router.text import clipped, duration, redact

MEDIA_TYPE = "application/x-crewline-chat"
READ_SECONDS = 20.0
"""For how long the platform is read. Someone is waiting, and its rate limits could make a reading take minutes."""
WAIT_SECONDS = 45.0
LONGEST_TEXT = 4000
NO_GATEWAY = "It could not be read, because no node that is connected to the platform answered."


@dataclass(frozen=True, slots=True)
class Request:
    address: Address
    wanted: Wanted


async def read(db: Database, address: Address, wanted: Wanted) -> Reading:
    async with db.transaction(f"history {address.place}") as tx:
        request = Attachment("chat", MEDIA_TYPE, 0, dump(Request(address, wanted)))
        [file_id] = await files.expect(tx, None, address.platform, [request])
    try:
        async with asyncio.timeout(WAIT_SECONDS):
            [row] = await files.once_fetched(db, [file_id])
        answer = await files.get(db, file_id)
        return parse(Reading, answer.data.decode()) if answer else Reading([], f"It could not be read: {row['note']}")
    except TimeoutError:
        return Reading([], NO_GATEWAY)
    finally:
        async with db.transaction(f"history {address.place}") as tx:
            await tx.run("DELETE FROM files WHERE id = :id", id=file_id)


async def answer(platform: ReadsHistory, ref: str) -> bytes:
    """Run by the gateway. Whatever stops the reading, what was read until then is kept."""
    request, lines, found = parse(Request, ref), dict[str, Line](), set[str]()
    try:
        async with asyncio.timeout(READ_SECONDS):
            gap = await _collect(platform, request, lines, found)
    except TimeoutError:
        gap = f"It stopped short after {READ_SECONDS:.0f} s, to keep to the rate limits. Ask for a shorter period."
    except Throttled as error:
        gap = f"It stopped short, because the platform allows no more reads for {duration(error.seconds)}."
    except Incomplete as error:
        gap = str(error)
    except (SendError, Misconfigured) as error:
        gap = f"{'It stopped short' if lines else 'It could not be read'}: {error}"
    covered = filter(request.wanted.covers, lines.values())
    return dump(await asyncio.to_thread(matches.in_context, covered, found, redact(gap))).encode()


async def _collect(platform: ReadsHistory, request: Request, lines: dict[str, Line], found: set[str]) -> str:
    """Matches are found here, since a word may be in the part of a long message that is not kept."""
    wanted, scanned = request.wanted, 0
    async with aclosing(platform.history(request.address, wanted.since, wanted.until)) as messages:
        async for message in messages:
            line = Line.of(message)
            lines[line.message_id] = replace(line, text=clipped(line.text, LONGEST_TEXT))
            if wanted.matches(line):
                found.add(line.message_id)
            if (scanned := scanned + 1) >= MAX_SCANNED or len(found) >= MAX_LINES:
                return f"It stopped short after {scanned:,} messages. Ask for a shorter period."
    return ""
