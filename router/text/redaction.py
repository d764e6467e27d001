"""Hiding secrets, without damaging other text.

A secret that cannot occur by chance is masked everywhere. One that is short, or could be an ordinary word, is masked
only in the output of the program that was given it.
"""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

from router.text.large import SLICE, contains, slices

MASK = "[redacted]"
SHORTEST_SECRET = 8
"""A shorter secret can occur in ordinary text by chance."""
LONGEST_WORD = 15
WORD_LIKE = re.compile(r"[\d.-]+|(?:[A-Z]?[a-z]+|[A-Z]+)(?:[-_. ][A-Za-z]+)*[-_.]?\d{0,4}")
# PostgreSQL cannot store NUL, and UTF-8 cannot carry half a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")

_secrets: list[str] = []


def is_distinctive(secret: str) -> bool:
    """Whether the secret is too long or unusual to occur in text by chance."""
    return len(secret) > LONGEST_WORD or (len(secret) >= SHORTEST_SECRET and not WORD_LIKE.fullmatch(secret))


def protect(secrets: Iterable[str]) -> None:
    """Mask the distinctive secrets everywhere from now on."""
    _secrets[:] = sorted({*_secrets, *spellings(filter(is_distinctive, secrets))}, key=len, reverse=True)


def spellings(secrets: Iterable[str]) -> set[str]:
    """Each secret as it is, and as it would be written inside JSON or a URL."""
    return {
        form
        for secret in filter(None, map(str.strip, secrets))
        for form in (secret, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="", errors="replace"))
    }


def redact(text: str) -> str:
    """Mask secrets. Call this on all text that goes to the database, a transcript, a chat or a log."""
    is_short = len(text) <= SLICE
    for secret in _secrets:
        if is_short or contains(text, secret):
            text = text.replace(secret, MASK)
    if text.isascii() and "\x00" not in text:
        return text
    return "".join([UNSTORABLE.sub("\ufffd", piece) for piece in slices(text)])


def redact_output(text: str, given: Iterable[str]) -> str:
    """Redact the output of a program or a service. The secrets that it was `given` are masked however short."""
    # This takes one pass, since otherwise a short secret could match inside a mask, or break up a longer secret.
    found = [form for form in {*_secrets, *spellings(given)} if contains(text, form)]
    forms = sorted({MASK, *found}, key=len, reverse=True)
    return redact(re.sub("|".join(map(re.escape, forms)), MASK, text) if found else text)


def holds_secret(data: bytes) -> bool:
    return any(contains(data, secret.encode()) for secret in _secrets)


def redact_file(data: bytes) -> bytes:
    """A binary file is left as it is, since a mask of another length would break it."""
    if b"\0" in data or data[:1024].lstrip().startswith(b"%PDF-"):
        return data
    for secret in _secrets:
        if contains(data, secret.encode()):
            data = data.replace(secret.encode(), MASK.encode())
    return data
