"""Guessing which of a program's variables, headers and arguments are secrets."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import pairwise
from urllib.parse import unquote

from router.text.redaction import is_distinctive
from router.text.secret_forms import SETTING, SHORTEST_SECRET

SHORTEST_MASKED = 4
# Names are matched in lower case, with a space between their words.
SECRET_NAME = re.compile(
    r"(?:token|secret|passw(?:or)?d|passphrase|pwd|\b(?:pw|pin|pat|credentials?|cookie|authorization|dsn)"
    r"|(?<!by)(?<!ask|com)(?<!multi)pass|redis(?:cli)? auth"
    r"|(?:api|access|secret|private|signing|encryption|license|master|app) ?key)\d*\b"
)
PASSWORD_NAME = re.compile(r"pass|pwd|\bpw\b")
MAYBE_SECRET_NAME = re.compile(r"key\b|\b(?:auth|session)\b")
KEY_NAME = re.compile(r"\b(?:key|auth)\d*$")
ORDINARY_KEY_NAME = re.compile(
    r"\b(?:cache|sort|partition|primary|foreign|idempotency|lock|object|s3|state|project|space|issue|public"
    r"|flag|feature|queue|dedup) key"
)
PUBLIC_FIELD = re.compile(r"^$|\b(?:host|hostname|server|endpoint|email|user|username)$")
DESCRIBES_A_SECRET = re.compile(
    r" (?:file|path|dir|url|uri|name|user|type|mode|method|header|id|ttl|limit|endpoint|domain|host|port|region|prefix"
    r"|issuer|audience|scopes?|algorithm|version|length|age|expiry|expires(?: in)?|lifetime|timeout|seconds|days|ms)$"
)
SWITCHES = ("true", "false", "yes", "no", "on", "off", "0", "1", "none")
PATH = re.compile(r"[~.]?/[\w./-]*")
FILE_NAME = re.compile(r"[\w./-]+\.[a-z]{2,7}|id_(?:rsa|ecdsa|ed25519)")
# As in `k8s-prod-us-east1` and `jobs:pending`.
JOINED_WORDS = re.compile(r"(?:(?:[a-z]+\d*|\d+|[a-z]\d\d?[a-z])(?:[-_:](?!$)|$)){2,}")
# Two spaces end the value too, since comments are often lined up.
BEFORE_A_COMMENT = re.compile(r"""^(?:"[^"]*"|'[^']*'|.*?)(?=\s#|\s\s)""")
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
        found = secrets_among({name: value}) if _is_named_secret(_as_words(name), value) else passwords_in(value)
        yield from (secret for secret in found if len(secret) >= SHORTEST_MASKED)


def _is_named_secret(name: str, value: str) -> bool:
    is_redis_name = name.endswith("redis key") and JOINED_WORDS.fullmatch(value)
    is_ordinary = ORDINARY_KEY_NAME.search(name) or FILE_NAME.fullmatch(value) or is_redis_name
    return bool((KEY_NAME.search(name) and not is_ordinary) or SECRET_NAME.search(name))


def without_rotating_secrets(name: str, value: str) -> str:
    """The part of a value that says what a command acts on. If in doubt it is kept, so that a change is noticed."""
    words = _as_words(name)
    is_address = "://" in value or "dsn" in words or passwords_in(value)
    is_credential = _looks_random(value) or PASSWORD_NAME.search(words)
    if is_credential and not is_address and any(named_secrets_among({name: value})):
        return ""
    return PASSWORD.sub(_without_password, value)


def _without_password(found: re.Match[str]) -> str:
    if found[1]:
        return found[0].removesuffix(f"{found[1]}@")
    name, _, value = found[0].partition("=")
    return name if PASSWORD_NAME.search(name.lower()) or _looks_random(value) else found[0]


def secrets_within(secret: str) -> Iterator[str]:
    """The parts that a program may print alone: a URL's password, and the secret fields of JSON or a settings file."""
    for name, value in _fields(secret):
        found = passwords_in(value) if PUBLIC_FIELD.search(_as_words(name)) else secrets_among({name: value})
        for part in found:
            # In postgres://postgres:postgres@db the password is an ordinary word too.
            if len(part) >= SHORTEST_MASKED and (is_distinctive(part) or value.count(part) <= 1):
                yield part


def _fields(secret: str) -> list[tuple[str, str]]:
    """Its values at any depth, each with its name if it has one."""
    pairs: list[tuple[str, object]] = []
    with suppress(ValueError, RecursionError):
        json.loads(secret, object_pairs_hook=pairs.extend)
    if not pairs and "\n" not in secret:
        return [("", secret)]
    if not pairs:
        return [field for line in secret.splitlines() for field in _as_fields(line.strip())]
    values = [(name, each) for name, value in pairs for each in (value if isinstance(value, list) else [value])]
    return [(name, value) for name, value in values if isinstance(value, str)]


def _as_fields(line: str) -> set[tuple[str, str]]:
    """With and without what looks like a comment, since formats differ on where one can start."""
    if not (setting := SETTING.fullmatch(line)):
        return {("", line)}
    values = (setting["value"], *BEFORE_A_COMMENT.findall(setting["value"]))
    return {(setting["name"], value.strip("\"',")) for value in values}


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
        is_name = piece.isalpha() or JOINED_WORDS.fullmatch(piece)
        if len(piece) >= SHORTEST_SECRET and changes >= (3 if len(piece) >= 16 else 4) and not is_name:
            return True
    return bool(HEX.search(value))
