"""Reading times as people type them. One that could mean two things gets a question, never a guess."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from agents.automation.schedules import phrases, places
from agents.automation.schedules.phrases import DAY, MONTH, UNIT, WEEK
from agents.config.settings import zone_named
from router.failures import Refused

MAX_CHARACTERS, FURTHEST_DAYS = 200, 5 * 366
ONCE = '"in 10 minutes", "tomorrow 9am", "fri 17:30" or "2027-03-01 9am"'
AGAIN = '"every weekday 9am", "every 15 minutes" or cron, as in "0 9 * * 1"'

CRON = re.compile(r"(?:[\d*][\d*,/-]* +){2}(?:[\d*][\d*,/-]*|LW?) +[\w*,/-]+ +[\w*,/#-]+(?!\S)", re.IGNORECASE)
CRON_NAMES = {"@hourly": "0 * * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
CRON_NAMES |= dict.fromkeys(("@daily", "@midnight"), "0 0 * * *") | dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *")
NAMED_CRON = re.compile(rf"(?:{'|'.join(CRON_NAMES)})\b", re.IGNORECASE)
RECURS = re.compile(r"\b(?:every|each|hourly|daily|weekly|monthly|week(?:day|end)s|[a-z]{3,6}days)\b", re.IGNORECASE)
INTERVAL = re.compile(
    r"(?:hourly|every (?P<count>\d{1,4})? ?(?P<unit>m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?))"
    r"(?: (?:at |on the |@ ?)?:(?P<minute>[0-5]\d))?"
)
MONTHLY = re.compile(r"month(?:ly)?(?: on the (\d\d?)(?:st|nd|rd|th)?)?")
DAYS_OF_WEEK = {"day": "*", "daily": "*", "weekday": "1-5", "weekend": "0,6"}
ZONE = (
    r"(?:utc|gmt|(?:africa|america|antarctica|arctic|asia|atlantic|australia|brazil|canada|chile|europe|indian|mexico"
    r"|pacific|us|etc)/[\w/+-]+)"
)

# These find where a time ends and a task's text begins. They match more words than `timing` can read, so that
# an unreadable time is refused as a whole, and its last words are not taken for the task's text.
NUMBER = r"one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|fifteen|twenty|thirty|forty"
JOINS = re.compile(
    r"every|each|other|in|at|on|next|this|the|of|an?|and|or|&|@|[-–]|to|for|from|between|through|thru"
    rf"|but|not|only|starting|during|after|before|first|last|business|work(?:ing)?|half|quarter|past|{NUMBER}"
)
TIME_WORD = re.compile(
    rf"[(@+~:-]?[\d*].*|{DAY}s?(?:[-–/,]{DAY}s?)*|{MONTH}\.?|{UNIT}|years?|(?:week|work)(?:day|end)s?|now|today|tomorrow"
    rf"|tmrw|tonight|noon|midday|midnight|[ap]\.?m\.?|o['’]clock|\(?(?:{ZONE}(?:[+-][\d:]+)?|[ecmp][sd]?t|[cew]es?t"
    r"|[bijkh]st|a[ecw][sd]t|nz[sd]t|sgt|hkt|msk|eastern|central|mountain|pacific)\)?|except|excluding|until|till"
)
# These words belong to the time only after the ones before them.
TIME_ENDING = re.compile(rf"\b(?:and a (?:half|quarter)|(?:half|quarter|{NUMBER}) past|quarter to|at (?:{NUMBER}))$")
HAS_TIME_OF_DAY = re.compile(r"\d ?[ap]\.?m|\d[:.]\d\d|at \d|noon|midday|midnight")
IN_BRACKETS = re.compile(r"\((?![\d*])[^()\n]{1,40}\)")
SOMEONES_TIME = re.compile(r"\s*\(?(?:(?:[A-Z]\w+ ){1,2}|local |my |our )time\b\)?")


@dataclass(frozen=True, slots=True)
class Timing:
    zone: str
    first: float
    cron: str = ""
    """Empty for a one-off."""


def split(text: str) -> tuple[str, str]:
    """The time that the text starts with, and the rest. A colon or a line break ends the time."""
    end = cron.end() if (cron := CRON.match(text) or NAMED_CRON.match(text)) else 0
    if text.startswith(":", end) and cron:
        return text[:end], text[end:].lstrip(" \n,:")
    for found in re.compile(r"\S+|\n").finditer(text, end, MAX_CHARACTERS):
        word, so_far = found[0].lower().rstrip(",:;"), text[: found.start()].lower()
        if end and (zone := SOMEONES_TIME.match(text, found.start())):
            end = zone.end()
            break
        # In "every day 9am daily report" and "9am morning digest", "daily" and "morning" start the task's text.
        repeats = word in ("hourly", "daily", "weekly", "monthly") and not (cron or RECURS.search(so_far))
        part = word in phrases.PARTS and (so_far.endswith(" the ") or not (cron or re.search(r"\d ?[ap]m", so_far)))
        if repeats or part or TIME_WORD.fullmatch(word.rstrip(".")) or TIME_ENDING.search(so_far + word):
            end = found.end()
        elif not JOINS.fullmatch(word):
            follows_a_clock = (cron or HAS_TIME_OF_DAY.search(so_far)) and so_far[end:].strip() in ("", "in")
            if follows_a_clock and (place := _place_starting(text[found.start() :])):
                end = found.start() + len(place)
            break
        if found[0].endswith(":"):
            break
    return text[:end].rstrip(",:;"), text[end:].lstrip(" \n,:")


def _place_starting(text: str) -> str:
    """Whatever is in brackets may be a place."""
    return found[0] if (found := IN_BRACKETS.match(text)) else places.starting(text)


def check_whole(command: str, at: str, rest: str) -> None:
    """An unquoted `at:` takes one word, so `at:9am tomorrow` must not pass for today."""
    if at and command.endswith(f":{at} {rest}") and len(whole := split(f"{at} {rest}")[0]) > len(at):
        raise Refused(f'Is the time "{whole}" or "{at}"? Send it again with the time in quotes.')


def timing(text: str, zone: str, now: float) -> Timing:
    text, zone = _with_zone(text, zone)
    text = CRON_NAMES.get(text, text)
    if not (CRON.fullmatch(text) or RECURS.search(text)):
        return Timing(zone, once(text, zone, now))
    cron = text if CRON.fullmatch(text) else _cron_of(text)
    if (first := next(runs_after(cron, zone, now), None)) is None:
        raise Refused(f'"{cron}" never comes round.')
    return Timing(zone, first, cron)


def _with_zone(text: str, zone: str) -> tuple[str, str]:
    """The text in lower case without the zone that ends it, if one does, and the zone that applies."""
    if len(text) > MAX_CHARACTERS:
        raise Refused(f"A time can be {MAX_CHARACTERS} characters long. Try {ONCE}.")
    text = " ".join(text.lower().split())
    named = re.fullmatch(rf"(.+?) (?:in )?\(?({ZONE})\)?", text)
    if named:
        return named[1], typed_zone(named[2])
    _check_no_place(text)
    return text, zone


def _check_no_place(text: str) -> None:
    for space in re.finditer(r" \(?", text):
        place = text[space.end() :].removesuffix(")")
        if zone := places.zone_of(place):
            raise Refused(
                f"Is {place.title()} the time's zone? Then end the time with {zone} instead. "
                "If it starts your text, put a colon after the time."
            )


def typed_zone(name: str) -> str:
    try:
        zone = zone_named(name)
    except ValueError as error:
        raise Refused(f"{error}.") from None
    # EST has no summer time, and Etc/GMT+2 is two hours behind GMT.
    if zone in ("EST", "MST") or re.search(r"GMT[+-][1-9]", zone):
        raise Refused(f'{name} may not be the zone that you mean. Name a city, such as "America/New_York".')
    return zone


def runs_after(cron: str, zone: str, now: float) -> Iterator[float]:
    try:
        runs = CronSim(cron, datetime.fromtimestamp(now, ZoneInfo(zone)))
    except CronSimError as error:
        raise Refused(f'"{cron}" is not valid cron: {error}.') from None
    for run in runs:
        # When the clocks change, a time of day can come twice, or two can fall together. Only the first counts.
        if run.timestamp() > now:
            now = run.timestamp()
            yield now


def _cron_of(typed: str) -> str:
    text = re.sub(r"^each |(?<= )each ", "every ", _without_commas(typed))
    if interval := INTERVAL.fullmatch(text):
        return _cron_of_interval(int(interval["count"] or 1), (interval["unit"] or "h")[0], interval["minute"])
    clock, days = phrases.without_clock(text)
    days = re.sub(r"^(?:weekly|every week) on ", "", days).removeprefix("every ")
    if monthly := MONTHLY.fullmatch(days):
        if int(monthly[1] or 1) > 28:
            raise Refused('Some months have no such day. For the last day of each, use cron: "0 9 L * *".')
        fields = f"{monthly[1] or 1} * *"
    elif weekdays := DAYS_OF_WEEK.get(days.removesuffix("s")) or _named_days(days):
        fields = f"* * {weekdays}"
    else:
        raise _unreadable(typed, AGAIN)
    if clock is None:
        raise Refused(f'At what time? Say, for example, "{typed} at 9am".')
    if fields != "* * *":
        clock.check_midnight()
    return f"{clock.time.minute} {clock.time.hour} {fields}"


def _cron_of_interval(count: int, unit: str, minute: str | None) -> str:
    if unit == "m" and count and count % 60 == 0:
        count, unit = count // 60, "h"
    if not count or (60 if unit == "m" else 24) % count:
        whole = "an hour" if unit == "m" else "a day"
        raise Refused(f"{count} does not divide {whole} evenly. Choose another, or use cron.")
    if (count, unit) == (24, "h"):
        raise Refused('At what time? Say, for example, "every day at 9am".')
    if minute and unit == "m":
        raise Refused('Minutes count from the hour. To start later, use cron, as in "5-59/15 * * * *".')
    step = "*" if count == 1 else f"*/{count}"
    return f"{step} * * * *" if unit == "m" else f"{int(minute or 0)} {step} * * *"


def _named_days(text: str) -> str:
    """The cron field for "mon wed and fri" or "monday to friday", or nothing."""
    chosen: list[str] = []
    for word in re.sub(r" ?[-–] ?| (?:to|through) ", "-", re.sub(r" and |[&/]", " ", text)).split():
        if not (found := re.fullmatch(rf"({DAY})s?(?:-({DAY})s?)?", word)):
            return ""
        first, last = WEEK.index(found[1][:3]), WEEK.index((found[2] or found[1])[:3])
        chosen += [WEEK[(first + step) % 7] for step in range((last - first) % 7 + 1)]
    return ",".join(dict.fromkeys(chosen))


def once(text: str, zone: str, now: float) -> float:
    text, zone = _with_zone(text, zone)
    if CRON.fullmatch(text) or RECURS.search(text):
        raise Refused(f'"{text}" repeats. Use `/schedule` for that.')
    at = _moment(text, datetime.fromtimestamp(now, ZoneInfo(zone)))
    if not now < at < now + FURTHEST_DAYS * 86400:
        raise Refused(f'"{text}" is {"in the past" if at <= now else "more than five years away"}, in {zone}.')
    return at


def _moment(typed: str, here: datetime) -> float:
    if re.fullmatch(r"\d{4}-\d\d-\d\d(?:t\d\d:[\d:.]+|[t ]\d\d:[\d:.]+ ?(?:z|[+-]\d\d:?\d\d))", typed):
        return _iso(typed, here)
    text = _without_commas(typed)
    if span := phrases.after_span(text, here):
        # An hour stays an hour when the clocks change, and a day ends at the same time of day.
        return (here.timestamp() if span[0] == here else _instant(span[0])) + span[1]
    clock, days = phrases.without_clock(text)
    day = phrases.day_of(days, clock.time if clock else time(), here)
    if day is None:
        raise _unreadable(typed, ONCE)
    if clock is None:
        raise Refused(f'At what time? Say, for example, "{days or "tomorrow"} at 9am".')
    if days:
        clock.check_midnight()
    elif not clock.sure and clock.time <= here.time() < clock.time.replace(hour=clock.time.hour + 12):
        raise clock.question
    elif re.fullmatch(r"\d\d?\.(?:0[1-9]|1[0-2])", text):
        raise Refused(f"Is {text} a time or a date? Send it again with a colon, or name the month.")
    return _instant(datetime.combine(day, clock.time, here.tzinfo))


def _without_commas(text: str) -> str:
    """A decimal comma is kept, so that such a time is refused and not misread."""
    return " ".join(re.sub(r"(?<!\d),|,(?!\d)", " ", text).split())


def _iso(text: str, here: datetime) -> float:
    try:
        given = datetime.fromisoformat(text.upper())
    except ValueError:
        raise _unreadable(text, ONCE) from None
    return given.timestamp() if given.tzinfo else _instant(given.replace(tzinfo=here.tzinfo))


def _unreadable(text: str, examples: str) -> Refused:
    return Refused(f'I cannot read "{text}" as a time. Try {examples}, and a zone such as Europe/Berlin if need be.')


def _instant(local: datetime) -> float:
    if local.replace(fold=0).utcoffset() != local.replace(fold=1).utcoffset():
        raise Refused(f"The clocks change at {local:%H:%M on %d %b}, so it comes twice or never. Which other time?")
    return local.timestamp()
