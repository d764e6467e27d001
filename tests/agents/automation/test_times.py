"""Times as people type them: read rightly, or answered with a question."""

import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agents.automation.schedules import times
from router.failures import Refused

ZONE = "America/New_York"
ZONES = [ZONE, "UTC", "Europe/Berlin", "Asia/Kolkata", "Australia/Lord_Howe", "America/Santiago", "Pacific/Chatham"]


def at(text, zone=ZONE):
    return datetime.fromisoformat(text).replace(tzinfo=ZoneInfo(zone)).timestamp()


def in_utc(moments):
    return [f"{datetime.fromtimestamp(moment, UTC):%m-%d %H:%M}" for moment in moments]


NOW = at("2027-03-12 12:00")  # A Friday. The clocks go forward on Sunday.


@pytest.fixture(params=["UTC", "Pacific/Kiritimati", "America/Los_Angeles"])
def any_host_zone(request, monkeypatch):
    monkeypatch.setenv("TZ", request.param)
    time.tzset()
    yield
    monkeypatch.undo()
    time.tzset()


ONE_OFFS = {
    "2027-03-12 12:10": ["in 10 minutes", "In 10 Mins", "in 10m", "10min", "10 minutes from now", "in 600 seconds"],
    "2027-03-12 13:30": ["in 1.5 hours", "in 1h30m", "in 1 hour and 30 minutes", "in an hour 30 min", "1:30pm"],
    "2027-03-12 12:30": ["in half an hour", "12:30", "today 12:30"],
    "2027-03-12 21:30": ["tonight 9:30", "tonight at 9.30", "this evening at 9:30", "9:30 in the evening", "21:30"],
    "2027-03-13 00:00": ["midnight", "tomorrow 00:00"],
    "2027-03-13 09:00": [
        *("tomorrow 9am", "9am tomorrow", "Tomorrow, 9 A.M.", "tomorrow at 09:00", "tomorrow @ 9am", "9am"),
        *("tomorrow morning at 9", "sat 9:00", "on Saturday at 9am", "tomorrow 2pm UTC", "tomorrow 3pm Europe/Berlin"),
    ],
    "2027-03-14 12:00": ["in 2 days", "in 47 hours", "sun noon", "in 2 days at 12pm"],
    "2027-03-15 09:00": [
        *("mon 9am", "next monday 9am", "in 3 days at 9am", "2027-03-15 9am", "2027-03-15T09:00", "2027-03-15 09:00"),
        *("2027-03-15T13:00Z", "2027-03-15 14:00+01:00", "March 15 9am", "15 mar 9am", "the 15th of March at 9am"),
        *("Monday, March 15th, 2027 at 9:00 AM", "15/3 9am", "3/15/2027 9am", "15.03. 9am", "15.03 9am"),
    ],
    "2027-03-19 09:00": ["fri 9am", "next fri 9am", "in a week at 9am"],
    "2027-04-12 12:00": ["in 1 month"],
    "2028-02-29 09:00": ["feb 29 9am"],
}


def test_one_offs_mean_the_same_on_any_host(any_host_zone):
    for expected, phrases in ONE_OFFS.items():
        for phrase in phrases:
            assert times.once(phrase, ZONE, NOW) == at(expected), phrase
            assert times.split(f"{phrase} check the logs") == (phrase, "check the logs")


RECURRING = {
    "0 9 * * 1-5": ["every weekday 9am", "Every weekday at 9 AM", "weekdays at 09:00", "at 9am every weekday"],
    "0 9 * * *": ["every day 9am", "daily at 9am", "9am daily", "each day at 9:00", "every morning at 9", "0 9 * * *"],
    "30 21 * * *": ["every day at 9:30 in the evening", "every night at 9:30"],
    "0 0 * * *": ["every day at midnight", "every night at midnight"],
    "0 9 * * fri": ["every friday 9am", "fridays 9am", "on Fridays at 9am", "weekly on friday at 9am"],
    "0 17 * * mon,wed,fri": ["every mon, wed and fri at 5pm", "every mon/wed/fri 17:00", "every mon,wed,fri 5pm"],
    "0 9 * * fri,sat,sun,mon": ["every fri-mon 9am", "every friday to monday at 9am"],
    "0 10 * * 0,6": ["every weekend 10am"],
    "0 9 1 * *": ["every month 9am"],
    "0 9 15 * *": ["every month on the 15th at 9am", "monthly on the 15th at 9am"],
    "*/15 * * * *": ["every 15 minutes", "every 15m"],
    "0 * * * *": ["hourly", "every hour", "every 60 minutes"],
    "0 */2 * * *": ["every 2 hours", "every 120 min"],
    "30 */2 * * *": ["every 2 hours at :30", "every 120 minutes at :30"],
    "5 * * * *": ["hourly at :05", "every hour on the :05"],
    "0 0 1 1 *": ["@yearly", "@annually Canada/Eastern"],
    "0 9 l * *": ["0 9 L * *"],
}


@pytest.mark.parametrize(("cron", "phrases"), RECURRING.items())
def test_recurring_phrases_become_cron(cron, phrases):
    for phrase in phrases:
        assert times.timing(phrase, ZONE, NOW).cron == cron, phrase
        assert times.split(f"{phrase} check the logs") == (phrase, "check the logs")


QUESTIONS = {
    "Do you mean 9am or 9pm": ["tomorrow at 9", "every day at 9"],
    "Do you mean 3:30am or 3:30pm": ["tomorrow 3:30", "every weekday 3:30"],
    "Do you mean 7:30am or 7:30pm": ["7:30"],
    "Do you mean 2027-03-14 or 2027-03-21": ["next sunday 9am"],
    "day/month or month/day": ["3/4 9am", "04.05.2027 9am"],
    "a time or a date": ["15.03"],
    "midnight that starts": ["fri midnight", "tomorrow 12am", "every friday at midnight"],
    "Which day is 2am": ["tonight 2am"],
    "is a Monday": ["tuesday 15 march 9am"],
    "At what time": ["tomorrow", "march 15", "2027-03-15", "every weekday", "every 24 hours", "tomorrow morning"],
    "twice or never": ["sun 2:30am", "2027-11-07 1:30am"],
    "in the past": ["today 9am", "this fri 9am", "2020-01-01 9am", "in 0 minutes"],
    "five years": ["in 99999 weeks", "in 99999 months", "9999-01-01 9am"],
    "no such day": ["feb 30 9am", "2027-13-01 9am"],
    "not a time of day": ["tomorrow 25:00", "13pm"],
    "does not divide": ["every 7 minutes", "every 5 hours", "every 0 minutes"],
    "not valid cron": ["61 9 * * *", "0 9 31 2 *"],
    "Name a city": ["tomorrow 9am Etc/GMT+2"],
    "end the time with Europe/London": ["9am London", "every day at 09:00 in london", "0 9 * * * London", "9am, UK"],
    "end the time with Europe/Berlin": ["5pm (Berlin)", "@daily Berlin"],
    "end the time with America/New_York": ["tomorrow 9am New York"],
    "Minutes count from the hour": ["every 15 minutes at :05"],
    "not a time zone": ["tomorrow 9am Europe/Berlinn"],
    "cannot read": [
        *("fri 15", "15", "in 10", "in 1h30", "in 1,5 hours", "in march", "tomorrow 9am EST", "9am pst", "9am UTC+2"),
        *("tomorrow 9am Berlin time", "every day 9am, 5pm", "every day 9am and 5pm", "every other monday 9am"),
        *("every day 9am except sunday", "every 15 minutes between 9 and 5", "every hour on weekdays", "0 0 9 * * *"),
        *("every day 9am for 5 days", "every day 9am starting monday", "every first monday 9am", "every day 9am-5pm"),
        *("every 2 days 9am", "in 2 hours at 9am", "28/01/29 9am", "mon and tue 9am", "every day 9am (CET)"),
        *("march 32 9am", "45/3 9am", "5pm (Munich)", "every 2 hours at :75", "every 2 hours at half past"),
        *("in an hour and a half", "in 2 days at nine", "every day 9am for two weeks", "@daily 9am"),
    ],
}


@pytest.mark.parametrize(("words", "phrases"), QUESTIONS.items())
def test_a_doubtful_time_gets_a_question_and_none_of_it_passes_for_text(words, phrases):
    for phrase in phrases:
        when, what = times.split(f"{phrase} check the logs")
        assert (when, what) == (phrase, "check the logs")
        with pytest.raises(Refused, match=words):
            times.timing(when, ZONE, NOW)


@pytest.mark.parametrize(
    ("when", "between", "what"),
    [
        ("every monday 9am", " ", "weekly report"),
        ("every weekday 9am", " ", "morning digest"),
        ("every day 9am", " ", "for each repo, list stale branches"),
        ("tomorrow 9am", " ", "to do: tidy up"),
        ("tomorrow 9am", ": ", "3 reports"),
        ("tomorrow 9am", ": ", "London office report"),
        ("tomorrow 9am", " ", "London's report"),
        ("tomorrow 9am", " ", "for London, list the orders"),
        ("tomorrow 9am", " ", "wake the build server"),
        ("tomorrow 9am", " ", "two reports are due"),
        ("in 10 minutes", " ", "Berlin health check"),
        ("@daily", " ", "morning digest"),
        ("@daily", ": ", "3 reports"),
        ("tomorrow 9am", "\n", "Monday's notes"),
        ("*/5 * * * mon-fri", " ", "/run disk"),
    ],
)
def test_a_task_may_start_with_words_that_look_like_a_time(when, between, what):
    assert times.split(f"{when}{between}{what}") == (when, what)


@pytest.mark.parametrize("limit", ["except holidays", "until Christmas"])
def test_a_limit_that_is_not_understood_does_not_become_the_text(limit):
    with pytest.raises(Refused, match="cannot read"):
        times.timing(times.split(f"every day 9am {limit} check the logs")[0], ZONE, NOW)


def test_a_start_time_cannot_recur():
    with pytest.raises(Refused, match="/schedule"):
        times.once("fridays 9am", ZONE, NOW)


def test_nine_in_new_york_follows_the_clocks(any_host_zone):
    spring, autumn = (times.runs_after("0 9 * * *", ZONE, start) for start in (NOW, at("2027-11-06 08:00")))
    assert in_utc(islice(spring, 3)) == ["03-13 14:00", "03-14 13:00", "03-15 13:00"]
    assert in_utc(islice(autumn, 3)) == ["11-06 13:00", "11-07 14:00", "11-08 14:00"]


def test_a_time_that_the_clocks_skip_or_repeat_runs_once():
    assert in_utc(islice(times.runs_after("30 2 * * *", ZONE, NOW), 3)) == ["03-13 07:30", "03-14 07:00", "03-15 06:30"]
    assert in_utc(islice(times.runs_after("0 2,3 * * *", ZONE, at("2027-03-14 00:00")), 2)) == [
        "03-14 07:00",
        "03-15 06:00",
    ]
    first = next(times.runs_after("30 1 * * *", ZONE, at("2027-11-07 00:00")))
    for later in (0, 1800, 3000, 3600):
        assert in_utc([first, next(times.runs_after("30 1 * * *", ZONE, first + later))]) == [
            "11-07 05:30",
            "11-08 06:30",
        ]


moments = st.integers(int(NOW), int(NOW) + 400 * 86400)


@given(st.sampled_from(ZONES), moments, st.integers(1, 5000))
def test_minutes_are_minutes_whatever_the_clocks_do(zone, now, minutes):
    assert times.once(f"in {minutes} minutes", zone, now) == now + 60 * minutes


@given(st.sampled_from(ZONES), moments, st.integers(1, 300), st.integers(4, 22), st.integers(0, 59))
def test_a_written_date_reads_back_as_itself(zone, now, days, hour, minute):
    wanted = (datetime.fromtimestamp(now, ZoneInfo(zone)) + timedelta(days)).replace(hour=hour, minute=minute, second=0)
    for form in ("%Y-%m-%d %I:%M%p", "%a %d %b %I:%M %p", "%I:%M %p on %B %d, %Y"):
        assert times.once(wanted.strftime(form), zone, now) == wanted.timestamp()


WORDS = sorted(
    {
        word
        for table in (ONE_OFFS, RECURRING, QUESTIONS)
        for phrases in table.values()
        for word in " ".join(phrases).split()
    }
)


@settings(max_examples=500)
@given(st.lists(st.sampled_from(WORDS) | st.text(max_size=4), max_size=6), st.sampled_from(ZONES), moments)
def test_any_jumble_is_a_future_time_or_a_refusal(words, zone, now):
    with suppress(Refused):
        assert times.timing(" ".join(words), zone, now).first > now
