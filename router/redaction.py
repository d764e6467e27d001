"""The one filter for text on its way into the database, a transcript, a chat or a log."""

import re
from collections.abc import Iterable

MASK = "[redacted]"
SHORTEST_SECRET = 8
"""Masking anything shorter would garble ordinary words."""

# PostgreSQL cannot store NUL, and UTF-8 cannot carry half a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_secrets: list[str] = []


def protect(secrets: Iterable[str]) -> None:
    known = {*_secrets, *(secret for secret in secrets if len(secret) >= SHORTEST_SECRET)}
    _secrets[:] = sorted(known, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text if text.isascii() and "\x00" not in text else UNSTORABLE.sub("\ufffd", text)


def redact_bytes(data: bytes) -> bytes:
    for secret in _secrets:
        data = data.replace(secret.encode(), MASK.encode())
    return data
