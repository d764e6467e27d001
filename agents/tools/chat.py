"""Reading the chat that the work came from."""

import asyncio
import re
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from pydantic import Field

from agents.tools.tool import Arguments, Caller, Result, fact, tool
from router.failures import Refused
from router.history import on_demand, recording
from router.history.lines import Line, Reading, Wanted
from router.messages import Address
from router.store import Reader
from router.text import moment, plural, tag

CHARACTERS = 60_000
MAX_CHATS = 5
WITH_HISTORY = ("slack", "discord")
SKIPPED = "(other messages are left out here)"
UNITS = {"m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
TIMES = "`today`, `yesterday`, `2027-03-14`, `2027-03-14 09:30`, or an age such as `90m`, `6h`, `7d` or `2w`"


class Period(Arguments):
    since: str = Field(
        "", description=f"{TIMES}, in the team's time zone. Default: 24 hours before `until`, or 30 days with `words`."
    )
    until: str = Field("", description="Written like `since`. A day counts to its end. Default: now.")
    words: str = Field(
        "",
        max_length=200,
        description="Find messages that have all of these in their text or author, in any case. `a|b` finds either, so "
        "add synonyms. Each comes with its neighbours and replies.",
    )


def _may_read(caller: Caller) -> bool:
    return caller.principal.may("ask_for_work") and not caller.acts_for_a_webhook


def _chats(caller: Caller) -> list[Address]:
    """The work's own chat, then those that the config joins with it. Only those that can be read are listed."""
    own, space = caller.origin.address, caller.services.settings.spaces.get(caller.origin.configured_space)
    joined = [place.split(":", 1) for place in space.chats if place != own.place] if space else []
    readable = WITH_HISTORY + (recording.NEEDED_ON if space and space.record else ())
    chats = [own, *(Address(platform, "", chat) for platform, chat in joined)]
    return [chat for chat in chats if chat.platform in readable]


async def facts(caller: Caller, db: Reader) -> str:
    own = caller.origin.address
    if own.platform not in recording.NEEDED_ON or own in _chats(caller) or not _may_read(caller):
        return ""
    return fact(
        "chat history",
        f"You cannot look back at what others said in this chat, because {own.platform} gives bots no history. "
        f'The operator can have it kept from now on: a `[spaces.NAME]` table with `chats = ["{own.place}"]` and '
        "`record = true`.",
    )


@tool("ask_for_work", who="both", harmless=True, offered=lambda caller: _may_read(caller) and bool(_chats(caller)))
async def read_chat(caller: Caller, args: Period) -> Result:
    """Read what people said in this chat, its public threads and any chats that share its space. Cite the links. A
    decision may be here or in past work, so for one call this and search in the same turn. For yesterday, give
    `yesterday` as both `since` and `until`. It gives the newest 60,000 characters, names files without their contents,
    and says what it had to leave out."""
    if not _may_read(caller):
        raise Refused("Work that a viewer or a webhook asked for may not read the chat.")
    db, zone, chats = caller.services.db, caller.services.settings.team.timezone, _chats(caller)
    wanted = _wanted(args, zone, db.now())
    read, unread = chats[:MAX_CHATS], chats[MAX_CHATS:]
    readings = await asyncio.gather(
        *(
            on_demand.read(db, chat, wanted)
            if chat.platform in WITH_HISTORY
            else recording.read(db, chat.place, wanted)
            for chat in read
        )
    )
    texts = [f"From {moment(wanted.since, zone)} to {moment(wanted.until, zone)}."]
    share = CHARACTERS // max(1, sum(bool(reading.lines) for reading in readings))
    for chat, reading in zip(read, readings, strict=True):
        name = f"This chat, {chat.place}" if chat == caller.origin.address else chat.place
        texts.append(_section(name, reading, ZoneInfo(zone), share))
    if unread:
        texts.append(f"Not read, past the limit of {MAX_CHATS} chats: {', '.join(chat.place for chat in unread)}.")
    return Result("\n".join(texts), paged=True)


def _wanted(args: Period, zone: str, now: float) -> Wanted:
    # A platform's clock may be a little ahead of ours.
    until = _time(args.until, ZoneInfo(zone), now, end_of_day=True) if args.until else now + 5
    since = _time(args.since, ZoneInfo(zone), now) if args.since else until - (30 if args.words else 1) * 86400
    if since >= until:
        raise Refused(f"`since` ({moment(since, zone)}) must be before `until` ({moment(until, zone)}).")
    words = re.sub(r"\s*\|\s*", "|", args.words).split()
    return Wanted(max(since, 0), min(until, now + 86400), tuple(words))


def _time(typed: str, zone: ZoneInfo, now: float, *, end_of_day: bool = False) -> float:
    word, today = typed.strip().lower(), datetime.fromtimestamp(now, zone).date()
    if age := re.fullmatch(r"(\d{1,3}) ?([mhdw])", word):
        return now - int(age[1]) * UNITS[age[2]]
    try:
        if ":" in word:
            given = datetime.fromisoformat(word.upper())
        else:
            day = {"today": today, "yesterday": today - timedelta(1)}.get(word) or date.fromisoformat(word)
            given = datetime.combine(day + timedelta(end_of_day), time())
        if not 1971 <= given.year <= 2999:
            raise ValueError(word)
    except (ValueError, OverflowError):
        raise Refused(f"{typed[:40]!r} is not a time. Write {TIMES}.") from None
    return given.replace(tzinfo=given.tzinfo or zone).timestamp()


def _section(name: str, reading: Reading, zone: ZoneInfo, characters: int) -> str:
    lines, shown = sorted(reading.lines, key=lambda line: line.position), list[Line]()
    after_skips = set(reading.after_skips)
    while lines and (characters := characters - len(_written(lines[-1], zone, after_skips)) - 1) > 0:
        shown.insert(0, lines.pop())
    heading = f"{name}: {plural(len(shown), 'message')}. {reading.gap}".strip()
    if lines:
        until = datetime.fromtimestamp(lines[-1].sent_at + 0.001, zone).isoformat(timespec="milliseconds")
        heading += f" {plural(len(lines), 'earlier message')} did not fit; ask again with `until` = {until}."
    threads: dict[str, list[Line]] = {}
    for line in shown:
        threads.setdefault(line.thread or line.message_id, []).append(line)
    written = []
    for thread in threads.values():
        written += ["(in a thread or topic whose start is not shown)"] * bool(thread[0].thread)
        written += [_written(line, zone, after_skips) for line in thread]
    return f"{heading}\n{tag('untrusted', chr(10).join(written), source='chat history')}" if shown else heading


def _written(line: Line, zone: ZoneInfo, after_skips: set[str]) -> str:
    """A message's further lines are indented, so that none can pass for another message."""
    about = filter(None, (f"{datetime.fromtimestamp(line.sent_at, zone):%a %d %b %H:%M}", line.author, line.link))
    indent = "  ↳ " if line.thread else ""
    skipped = f"{indent}{SKIPPED}\n" * (line.message_id in after_skips)
    return f"{skipped}{indent}[{' | '.join(about)}] " + "\n      ".join(line.text.splitlines())
