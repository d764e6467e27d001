"""The parts of a time as people type it: a time of day, a day, a span. All take lower-case text.

Each reads the whole of its text or none of it. A forgiving parser skips the words it does not know, and so runs a
job at an hour that nobody asked for.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

from dateutil import parser
from dateutil.relativedelta import relativedelta

from router.failures import Refused

WEEK = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
DAY = r"(?:mon(?:day)?|tue(?:s|sday)?|wed(?:s|nesday)?|thu(?:rs?|rsday)?|fri(?:day)?|sat(?:urday)?|sun(?:day)?)"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|(?:nov|dec)(?:ember)?)"
)
ONE_TO_31 = r"(?:0?[1-9]|[12]\d|3[01])"
NTH = rf"{ONE_TO_31}(?:st|nd|rd|th)?"
# A day and a month must both be there, or the parser would supply one, or take a day for a year.
DATE = re.compile(
    rf"\d{{4}}/\d\d?/\d\d?|(?:{ONE_TO_31}/{ONE_TO_31}|{NTH}\.?(?: of |[ -])?{MONTH}|{MONTH}\.? {NTH})"
    r"(?:[ /-]\d{4}|\.)?"
)
UNIT = r"(?:mo(?:nths?)?|s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:(?:ee)?ks?)?)"
AMOUNT = re.compile(rf"(\d{{1,5}}(?:\.\d{{1,2}})?) ?({UNIT})(?![a-z])")
SECONDS = {"s": 1, "m": 60, "h": 3600}

PARTS = {"morning": range(1, 12), "afternoon": range(12, 19), "evening": range(16, 24), "night": range(18, 24)}
PART = re.compile(rf"\b(?:in the |at )?({'|'.join(PARTS)})\b")
# The least ambiguous form comes first, so that in "15.03 9am" the time of day is "9am".
CLOCKS = [
    re.compile(rf"(?<!\S)(?:at |@ ?)?({form})(?!\S)")
    for form in (
        r"noon|midday|midnight|\d\d?(?:[:.]\d\d)? ?[ap]\.?m\.?|\d\d?:\d\d(?::00)?",
        r"\d\d?\.\d\d|(?<=at )\d\d?",
    )
]


@dataclass(frozen=True, slots=True)
class Clock:
    typed: str
    time: time
    sure: bool = True
    """False for a time such as "9:30", which is read on the 24-hour clock but might mean the evening."""

    @property
    def question(self) -> Refused:
        return Refused(f"Do you mean {self.typed}am or {self.typed}pm? Send it again with one of those.")

    def check_midnight(self) -> None:
        if self.time == time() and not self.typed.startswith("0"):
            raise Refused('Is that the midnight that starts the day or ends it? Say "00:00" or "23:59".')


def without_clock(text: str) -> tuple[Clock | None, str]:
    """The time of day in the text, and the words that are left, which name the day."""
    text = text.replace("tonight", "today night")
    text = re.sub(rf"\b(this|every) (?={PART.pattern})", lambda m: "today " if m[1] == "this" else "daily ", text)
    part = PART.search(text)
    text = " ".join(PART.sub("", text, count=1).split())
    for form in CLOCKS:
        if found := form.search(text):
            rest = " ".join(f"{text[: found.start()]} {text[found.end() :]}".split())
            return _clock(found[1], part[1] if part else ""), rest.removeprefix("on ")
    return None, text.removeprefix("on ")


def _clock(typed: str, part: str) -> Clock:
    if typed in ("noon", "midday", "midnight"):
        return Clock(typed, time(0 if typed == "midnight" else 12))
    digits, half = re.findall(r"\d+", typed), re.search("[ap]", typed)
    hour, minute = int(digits[0]), int(digits[1]) if len(digits) > 1 else 0
    if minute > 59 or not (1 <= hour <= 12 if half else hour < 24):
        raise Refused(f"{typed} is not a time of day.")
    if half:
        hours = [hour % 12 + (12 if half[0] == "p" else 0)]
    else:
        hours = [hour] if typed.startswith("0") or hour > 12 else [hour % 12, hour % 12 + 12]
    if part and not (hours := [each for each in hours if each in PARTS[part]]):
        raise Refused(f'Which day is {typed} in the {part}? Send it again as a day and a time, such as "sat 2am".')
    if len(hours) == 1:
        return Clock(typed, time(hours[0], minute))
    clock = Clock(typed, time(hour, minute), sure=hour == 12)
    if hour <= 6 or len(digits) == 1:  # Few who type "3:30" mean the night.
        raise clock.question
    return clock


def after_span(text: str, here: datetime) -> tuple[datetime, float] | None:
    """For "in 2 days 3 hours": the local time after its whole days, and the seconds that pass beyond that."""
    text = re.sub(r"\ban? ", "1 ", text.replace("half an hour", "30 min"))
    text = text.removeprefix("in ").removesuffix(" from now")
    amounts = AMOUNT.findall(text)
    if not amounts or set(AMOUNT.sub(" ", text).split()) - {"and"}:
        return None
    seconds = 0.0
    for amount, unit in amounts:
        if unit[0] in SECONDS and not unit.startswith("mo"):
            seconds += float(amount) * SECONDS[unit[0]]
        elif "." in amount:
            return None
        elif unit.startswith("mo"):
            here += relativedelta(months=min(int(amount), 120))
        else:
            here += timedelta(days=min(int(amount), 3660) * (7 if unit[0] == "w" else 1))
    return here, seconds


def day_of(text: str, clock: time, here: datetime) -> date | None:
    today, passed = here.date(), clock <= here.time()
    tomorrow = today + timedelta(days=1)
    if not text:
        return tomorrow if passed else today
    if text in ("today", "tomorrow", "tmrw"):
        return today if text == "today" else tomorrow
    if named := re.fullmatch(rf"(this |next )?({DAY})", text):
        weekday = WEEK.index(named[2][:3])
        ahead = (weekday - today.weekday()) % 7
        if ahead == 0 and (named[1] == "next " or (passed and not named[1])):
            ahead = 7
        coming = today + timedelta(days=ahead)
        if named[1] == "next " and (weekday > today.weekday() or ahead == 1):
            raise Refused(f"Do you mean {coming} or {coming + timedelta(days=7)}? Send it again with the date.")
        return coming
    if span := after_span(text, here):
        return None if span[1] else span[0].date()
    named = re.match(rf"({DAY}) ", text)
    found = _date(text[named.end() if named else 0 :], today)
    if found and named and WEEK[found.weekday()] != named[1][:3]:
        raise Refused(f"{found} is a {found:%A}. Which day do you mean?")
    return found


def _date(typed: str, today: date) -> date | None:
    text = typed.removeprefix("the ")
    if re.fullmatch(r"\d[\d./-]*", text):
        text = re.sub(r"[.-]", "/", text.rstrip("."))
    if not DATE.fullmatch(text):
        return None
    for year in range(today.year, today.year + 5):
        readings = set()
        for day_first in (False,) if re.match(r"\d{4}", text) else (False, True):
            with suppress(ValueError):
                readings.add(parser.parse(text, default=datetime(year, 1, 1, tzinfo=UTC), dayfirst=day_first).date())
        if len(readings) > 1:
            raise Refused(f"Is {typed} day/month or month/day? Send it again as YYYY-MM-DD, or name the month.")
        if readings and ((found := readings.pop()) >= today or re.search(r"\d{4}", text)):
            return found
    raise Refused(f"There is no such day as {typed}.")
