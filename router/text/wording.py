"""Small pieces of text that agents, cards and commands share."""

from collections.abc import Iterable
from datetime import datetime
from difflib import get_close_matches
from zoneinfo import ZoneInfo


def dollars(usd: float) -> str:
    return f"${usd:.4f}" if 0 < usd < 0.01 else f"${max(usd, 0):,.2f}"


def duration(seconds: float) -> str:
    for size, unit in ((86400, "d"), (3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{max(seconds, 0):.0f} s"


def moment(seconds: float, zone: str) -> str:
    return f"{datetime.fromtimestamp(seconds, ZoneInfo(zone)):%a %d %b %Y %H:%M %Z}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def one_line(text: str, length: int = 80) -> str:
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length else line[: length - 1].rstrip() + "…"


def clipped(text: str, length: int) -> str:
    """The start and the end of a long text."""
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n… {len(text) - length:,} characters left out …\n{text[-(length // 2) :]}"


def did_you_mean(typed: str, known: Iterable[str], form: str = "{}") -> str:
    close = get_close_matches(typed.lower(), list(known), n=1, cutoff=0.6)
    return f" Did you mean {form.format(close[0])}?" if close else ""
