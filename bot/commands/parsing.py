"""Parsing commands, tolerating the curly quotes and invisible characters that phones add."""

import re
from collections.abc import Collection

from router.failures import Refused

COMMAND = re.compile(r"[\s\u200b-\u200f\ufeff]*([/!])([A-Za-z][\w-]{0,40})(?:@\w+)?(?:[.:,]?(?:\s+|$)|(?=#\d))")
# Between straight double quotes any value can be written, with each double quote of its own doubled.
EXACT = r'"(?P<exact>(?:[^"]|"")*+)"(?=\s|$)'
QUOTED = rf"""{EXACT}|["“”„«](?P<double>[^"“”«»]*)["“”»]|['‘’](?P<single>[^'‘’]*)['‘’]"""
OPTION = re.compile(rf"(?P<key>[A-Za-z]+):(?:{QUOTED}|(?P<bare>\S*))(?:\s+|$)")
WORD = re.compile(rf"(?:(?P<key>[A-Za-z_]\w*)=)?(?:(?:{QUOTED})(?=\s|$)|(?P<bare>\S*))(?:\s+|$)")
END_OF_OPTIONS = re.compile(r"(?:--|—)(?:\s+|$)")
OPENING_QUOTES = tuple("\"“”„«'‘’")
ALIASES = {"start": "help", "post": "task", "runbook": "run", "runbooks": "run", "board": "tasks", "note": "notes"}
OPTION_ALIASES = {"p": "priority", "prio": "priority", "tags": "tag", "tz": "timezone", "when": "at", "cron": "at"}


class Usage(Refused):
    """A refusal that is shown with the command's usage line."""


def split_command(text: str) -> tuple[str, str] | None:
    """The name and arguments, if the text has the shape of a command."""
    found = COMMAND.match(text)
    return (found[2].lower(), text[found.end() :].strip()) if found else None


def _value(found: re.Match[str]) -> str:
    if found["bare"] and found["bare"].startswith(OPENING_QUOTES):
        raise Usage(f"A quote is not closed: {found[0].strip()}")
    return found["bare"] or unquoted(found)


def unquoted(found: re.Match[str]) -> str:
    """The value in a match of `QUOTED`."""
    return (found["exact"] or "").replace('""', '"') or found["double"] or found["single"] or ""


def option_name(typed: str) -> str:
    return OPTION_ALIASES.get(typed.lower(), typed.lower())


def leading_options(text: str, known: Collection[str]) -> tuple[dict[str, str], str]:
    """The `key:value` options at the start, and the rest. `--` ends the options."""
    options: dict[str, str] = {}
    position = 0
    while found := OPTION.match(text, position):
        typed = found["key"]
        key = option_name(typed)
        if key not in known:
            break
        value = _value(found).strip()
        if not value or value.endswith(","):
            advice = "If it is part of your text, put `--` before it."
            raise Usage(f"Write `{typed}:` and its value with no space. {advice}")
        if key in options:
            raise Usage(f"`{typed}:` is given twice.")
        options[key], position = value, found.end()
    ending = END_OF_OPTIONS.match(text, position)
    return options, text[ending.end() if ending else position :]


def words(text: str) -> list[tuple[str, str]]:
    """Split into (key, value) pairs; a lone value has an empty key. A quoted value may contain spaces."""
    return [(found["key"] or "", _value(found)) for found in WORD.finditer(text.strip()) if found[0]]


def first_word(text: str) -> tuple[str, str]:
    first, rest = (*text.split(None, 1), "", "")[:2]
    return first, rest


def number(text: str) -> int:
    if not (found := re.fullmatch(r"(?:#|№|no\.? ?)?([0-9]{1,15})[.,!]?", text.strip(), re.IGNORECASE)):
        raise Usage(f"{text[:40]} is not a number." if text else "Which number?")
    return int(found[1])


def page_of(text: str) -> tuple[int, str]:
    """The page asked for, counted from 0, and the rest."""
    found = re.search(r"(?:^|\s)page:? ?([0-9]{1,4})(?=\s|$)", text, re.IGNORECASE)
    return (max(int(found[1]) - 1, 0), (text[: found.start()] + text[found.end() :]).strip()) if found else (0, text)


def quoted(value: str) -> str:
    """The inverse of `words`, for one value."""
    if value and not re.search(r"\s", value) and not value.startswith(OPENING_QUOTES):
        return value
    return '"' + value.replace('"', '""') + '"'
