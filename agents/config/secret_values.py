"""Guessing which of a program's variables, headers and arguments are secrets."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from urllib.parse import unquote

from router.text.redaction import SHORTEST_SECRET

SHORTEST_MASKED = 4
# Names are matched in lower case, with a space between their words.
SECRET_NAME = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|\b(?:pass|pwd?|pin|pat|credentials?|cookie|authorization|dsn)"
    r"|(?:api|access|secret|private|signing|encryption|license|master|app) ?key)\d*\b"
)
MAYBE_SECRET_NAME = re.compile(r"key\b|\b(?:auth|session)\b")
DESCRIBES_A_SECRET = re.compile(r" (?:file|path|dir|url|uri|name|user|type|mode|method|header|id|ttl|limit|endpoint)$")
SWITCHES = ("true", "false", "yes", "no", "on", "off", "0", "1", "none")
PATH = re.compile(r"[~.]?/[\w./-]*")
HEX = re.compile(r"[0-9a-f]{20}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}", re.IGNORECASE)
CHARACTER_CLASS_CHANGE = re.compile(r"(?=\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z]|[!#$%^*+])")
PASSWORD = re.compile(
    r"://[^:/@]*:([^/]*)@|(?:^|[?&; ])(?:password|pwd|token|secret|(?:api_?)?key)=([^&; ]*)", re.IGNORECASE
)


def passwords_in(address: str) -> list[str]:
    """The passwords in a URL or a connection string, each as it is written and decoded."""
    passwords = [before_host or named for before_host, named in PASSWORD.findall(address)]
    return [form for password in passwords if password for form in (password, unquote(password))]


def secrets_among(values: Mapping[str, str]) -> Iterator[str]:
    for name, value in values.items():
        yield from passwords_in(value)
        if _is_secret(_as_words(name), value):
            yield from (value, re.sub(r"(?i)^(?:bearer|basic|token) ", "", value))


def named_secrets_among(values: Mapping[str, str]) -> Iterator[str]:
    """For values that are meant to be shown. Looking random is not enough there, since a commit's id does too."""
    for name, value in values.items():
        found = secrets_among({name: value}) if SECRET_NAME.search(_as_words(name)) else passwords_in(value)
        yield from (secret for secret in found if len(secret) >= SHORTEST_MASKED)


def _as_words(name: str) -> str:
    return " ".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z]+\d*", name)).lower()


def secrets_among_arguments(arguments: Sequence[str]) -> Iterator[str]:
    """The value of an option, as in `--api-key=VALUE` or `--api-key VALUE`, is named by that option."""
    for before, word in pairwise(("", *arguments)):
        name, _, value = word.partition("=")
        if word.startswith("--") and value:
            yield from secrets_among({name: value})
        elif not word.startswith("-"):
            yield from secrets_among({before if before.startswith("--") else "": word})


def _is_secret(name: str, value: str) -> bool:
    surely, maybe = SECRET_NAME.search(name), MAYBE_SECRET_NAME.search(name)
    if _looks_random(value):
        return bool(surely or maybe or not name.endswith(" id"))
    if value.lower() in SWITCHES or PATH.fullmatch(value) or DESCRIBES_A_SECRET.search(name):
        return False
    return bool(surely or (maybe and len(value) >= SHORTEST_SECRET and not value.isalpha()))


def _looks_random(value: str) -> bool:
    """Names that people choose, such as `backups2024`, seldom switch between digits, cases and symbols."""
    for piece in re.split(r"[\s/?=&.,:;@]", value):
        changes = len(CHARACTER_CLASS_CHANGE.findall(piece))
        if len(piece) >= SHORTEST_SECRET and changes >= (3 if len(piece) >= 16 else 4) and not piece.isalpha():
            return True
    return bool(HEX.search(value))
