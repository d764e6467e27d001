"""Telling the secrets among a program's variables or headers from its settings."""

import re
from collections.abc import Iterator, Mapping
from urllib.parse import unquote

from router.redaction import SHORTEST_SECRET

SECRET_NAME = re.compile(
    r"(?:token|secret|password|passwd|pass|passphrase|pwd|credentials?|cookie|auth|authorization|dsn|session"
    r"|(?:api|access|secret|private|signing|license|master|app)[_-]?key|(?<![a-z])(?:pat|pin|pw))(?:[_-]?\d+)?$"
    r"|(?<![a-z])(?:token|secret|password)[_-](?!file|path|dir|url|uri|name|type|mode|id|ttl|limit|endpoint)",
    re.IGNORECASE,
)
SWITCHES = ("true", "false", "yes", "no", "on", "off", "0", "1", "none")
RANDOM = re.compile(r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
URL_PASSWORD = re.compile(r"://[^:/@]*:([^/]*)@|[?&;](?:password|token|secret|(?:api_?)?key)=([^&;]*)", re.IGNORECASE)


def passwords_in(url: str) -> list[str]:
    """Each as it is written, and decoded."""
    passwords = [before_host or in_query for before_host, in_query in URL_PASSWORD.findall(url)]
    return [form for password in passwords if password for form in (password, unquote(password))]


def secrets_among(values: Mapping[str, str]) -> Iterator[str]:
    """A secret is known by its name, by looking random, or by being the password in an address."""
    for name, value in values.items():
        yield from passwords_in(value)
        if value.lower() in SWITCHES or (value.startswith(("/", "~/", "./")) and not RANDOM.search(value)):
            continue
        # A short KEY is more often a project's or a table's.
        is_key = name.lower().endswith("key") and len(value) >= SHORTEST_SECRET
        is_random = RANDOM.search(value) and not re.search(r"(?i)[_-]id$", name)
        if is_key or is_random or SECRET_NAME.search(name):
            yield from (value, re.sub(r"(?i)^(?:bearer|basic|token) ", "", value))
