"""Reading times as people type them. One that could mean two things gets a question, never a guess."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from agents.settings import zone_named
from router.errors import Refused

DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DAY = r"(?:mon(?:day)?|tue(?:s|sday)?|wed(?:nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)s?\b"
CLOCK = r"(?:noon|midnight|\d{1,2}(?:[:.]\d\d)?(?::00)?(?: ?[ap]\.?m\b\.?)?)(?![\w/:-])"
EVERY = re.compile(
    rf"""(?:hourly\b | every\s+(?:(?P<count>\d{{1,4}})\s*)?(?P<unit>min(?:ute)?s?|h(?:ou)?rs?|[mh])\b)
    | (?:daily | every\s+(?P<days>day|weekday|weekend|month|{DAY}(?:(?:\s*,\s*|\s+)(?:and\s+)?{DAY})*))s?\b
      (?:\s+(?:at\s+)?(?P<clock>{CLOCK.replace(" ", "[ ]")}))?""",
    re.VERBOSE | re.IGNORECASE,
)
CRON = re.compile(r"(?:[\d*][\d*,/-]*\s+){3}[\w*,/-]+\s+[\w*,/#-]+(?=\s|$)")
DAY_AND_CLOCK = re.compile(rf"(?:(?P<day>.*?)[\s,]+(?:at\s+)?|at\s+)?(?P<clock>{CLOCK})")
CLOCK_AND_DAY = re.compile(r"(?:at\s+)?(?P<clock>noon|midnight|\d[\d:.]*(?: ?[ap]\.?m\.?|:\d\d))[\s,]+(?P<day>.+)")
EXAMPLES = '"in 10 minutes", "tomorrow 9am", "fri 17:30" or "2027-03-01 9am"'
FURTHEST_DAYS = 5 * 366


@dataclass(frozen=True, slots=True)
class Timing:
    zone: str
    first: float
    cron: str = ""
    """Empty for a one-off."""


def timing(text: str, zone: str, now: float) -> Timing:
    text, zone = " ".join(text.split()), checked_zone(zone)
    if (every := EVERY.fullmatch(text)) or CRON.fullmatch(text):
        cron = _cron_of(every) if every else text
        if (first := next(runs_after(cron, zone, now), None)) is None:
            raise Refused(f'"{cron}" never comes round.')
        return Timing(zone, first, cron)
    if text.lower().startswith("every"):
        raise Refused(
            f'I cannot read "{text}". Try "every weekday 9am", "every 15 minutes" or cron, as in "0 9 * * 1".'
        )
    return Timing(zone, once(text, zone, now))


def checked_zone(zone: str) -> str:
    try:
        return zone_named(zone)
    except ValueError as error:
        raise Refused(f"{error}.") from None


def runs_after(cron: str, zone: str, now: float) -> Iterator[float]:
    from cronsim import CronSim, CronSimError

    try:
        runs = CronSim(cron, datetime.fromtimestamp(now, ZoneInfo(zone)))
    except CronSimError as error:
        raise Refused(f'"{cron}" is not valid cron: {error}.') from None
    # When clocks go back, a time of day comes twice; only the first counts.
    return (at for run in runs if (at := run.timestamp()) > now)


def _cron_of(every: re.Match[str]) -> str:
    days = (every["days"] or "day").lower()
    if every["unit"] or every[0].lower() == "hourly":
        count, minutes = int(every["count"] or 1), (every["unit"] or "h").lower().startswith("m")
        if not count or (60 if minutes else 24) % count:
            raise Refused(
                f"{count} does not divide {'an hour' if minutes else 'a day'} evenly. Choose another, or use cron."
            )
        if minutes and count < 60:
            return f"*/{count} * * * *"
        return "0 * * * *" if minutes or count == 1 else "0 0 * * *" if count == 24 else f"0 */{count} * * *"
    if not every["clock"]:
        raise Refused(f'At what time? Say, for example, "{every[0]} 9am".')
    clock = _clock(every["clock"].lower())
    named = ",".join(day[:3] for day in re.findall(DAY, days))
    weekdays = {"day": "*", "month": "*", "weekday": "1-5", "weekend": "0,6"}.get(days, named)
    return f"{clock.minute} {clock.hour} {'1' if days == 'month' else '*'} * {weekdays}"


def _clock(text: str) -> time:
    if text in ("noon", "midnight"):
        return time(12 if text == "noon" else 0)
    digits, half = re.findall(r"\d+", text), re.search("[ap]", text)
    hour, minute = int(digits[0]), int(digits[1]) if len(digits) > 1 else 0
    if minute > 59 or not (1 <= hour <= 12 if half else hour < 24):
        raise Refused(f"{text} is not a time of day.")
    if half:
        return time(hour % 12 + 12 * (half[0] == "p"), minute)
    # "9:30" is read on the 24-hour clock, but few who type "3:30" mean the night.
    if not text.startswith("0") and hour <= (6 if len(digits) > 1 else 12):
        raise Refused(f"Do you mean {text}am or {text}pm? Send it again with one of those.")
    return time(hour, minute)


def once(text: str, zone: str, now: float) -> float:
    text = " ".join(text.lower().split())[:100]
    here = datetime.fromtimestamp(now, ZoneInfo(zone))
    if text.startswith("in "):
        # Reckoned in UTC, so that an hour stays an hour when the clocks change.
        at = _parsed(text, datetime.fromtimestamp(now, UTC)).replace(tzinfo=UTC).timestamp()
    elif re.match(r"\d{4}-\d\d-\d\dt\d", text):
        at = _iso(text, here)
    elif parts := CLOCK_AND_DAY.fullmatch(text) or DAY_AND_CLOCK.fullmatch(text):
        clock = _clock(parts["clock"])
        at = _instant(datetime.combine(_day(parts["day"] or "", clock, here), clock, here.tzinfo))
    else:
        _day(text, time(), here)
        raise Refused(f'At what time? Say, for example, "{text} 9am".')
    if not now < at < now + FURTHEST_DAYS * 86400:
        raise Refused(f'"{text}" is {"in the past" if at <= now else "more than five years away"}, in {zone}.')
    return at


def _iso(text: str, here: datetime) -> float:
    try:
        given = datetime.fromisoformat(text.upper())
    except ValueError:
        raise Refused(f'I cannot read "{text}" as a time. Try {EXAMPLES}.') from None
    return given.timestamp() if given.tzinfo else _instant(given.replace(tzinfo=here.tzinfo))


def _day(text: str, clock: time, here: datetime) -> date:
    text, passed = text.removeprefix("on ").removeprefix("this "), clock <= here.time()
    if not text:
        return here.date() + timedelta(days=passed)
    if text in ("today", "tonight", "tomorrow"):
        if clock == time():
            raise Refused('Midnight starts a day or ends one. Say "23:59", or give the date with "00:01".')
        return here.date() + timedelta(days=text == "tomorrow")
    if re.fullmatch(rf"(?:next )?{DAY}", text):
        weekday = next(n for n, name in enumerate(DAYS) if name.startswith(text.removeprefix("next ")[:3]))
        ahead = (weekday - here.weekday()) % 7
        coming = here.date() + timedelta(days=ahead or (7 if passed or text.startswith("next") else 0))
        if text.startswith("next") and weekday > here.weekday():
            raise Refused(f"Do you mean {coming} or {coming + timedelta(days=7)}? Send it again with the date.")
        return coming
    numeric = re.fullmatch(r"(\d{1,2})[/.-](\d{1,2})(?:[/.-]\d{2,4}|\.)?", text)
    if numeric and int(numeric[1]) != int(numeric[2]) and max(int(numeric[1]), int(numeric[2])) <= 12:
        raise Refused(f"Is {text} day/month or month/day? Send it again as YYYY-MM-DD, or name the month.")
    return _parsed(text, here).date()


def _parsed(text: str, base: datetime) -> datetime:
    import dateparser

    # From the day before, or today's date would be taken for next year's.
    start = base.replace(tzinfo=None) - timedelta(days=not text.startswith("in "))
    found = dateparser.parse(
        text,
        languages=["en"],
        settings={
            "RELATIVE_BASE": start,
            "PREFER_DATES_FROM": "future",
            "REQUIRE_PARTS": ["day", "month"],
            "TIMEZONE": "UTC",
        },
    )
    if found is None or (not text.startswith("in ") and not re.search(r"\d", text)):
        raise Refused(f'I cannot read "{text}" as a time. Try {EXAMPLES}.')
    return found


def _instant(local: datetime) -> float:
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise Refused(f"The clocks change at {local:%H:%M on %d %b}, so it comes twice or never. Which other time?")
    return local.timestamp()
