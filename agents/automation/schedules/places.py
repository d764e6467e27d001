"""Noticing a place after a time, as in "9am London". It may be the time's zone, or the start of the task's text."""

import re
from functools import cache
from zoneinfo import available_timezones

# Zones are named after these too.
ORDINARY_WORDS = {
    "act",
    "center",
    "christmas",
    "east",
    "easter",
    "general",
    "midway",
    "north",
    "reunion",
    "south",
    "wake",
    "west",
}
OTHER_PLACES = {
    "uk": "Europe/London",
    "germany": "Europe/Berlin",
    "france": "Europe/Paris",
    "india": "Asia/Kolkata",
    "china": "Asia/Shanghai",
    "beijing": "Asia/Shanghai",
    "japan": "Asia/Tokyo",
    "nyc": "America/New_York",
    "california": "America/Los_Angeles",
    "san francisco": "America/Los_Angeles",
}
# Three words, two or one, unless they go on as a path, a host's name or "London's".
FIRST_WORDS = [re.compile(rf"(?:\w[\w-]* ){{{more}}}\w[\w-]*+(?![/'’]|\.\w)") for more in (2, 1, 0)]


@cache
def _zones() -> dict[str, str]:
    named = sorted(zone for zone in available_timezones() if "/" in zone and not zone.startswith("Etc/"))
    zones = {zone.rpartition("/")[2].replace("_", " ").lower(): zone for zone in named}
    return {place: zone for place, zone in zones.items() if place not in ORDINARY_WORDS} | OTHER_PLACES


def zone_of(place: str) -> str:
    """Empty for a place that is not known."""
    return _zones().get(place.lower(), "")


def starting(text: str) -> str:
    """The known place that the text starts with, if any."""
    return next((found[0] for words in FIRST_WORDS if (found := words.match(text)) and zone_of(found[0])), "")
