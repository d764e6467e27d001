"""The one filter for text on its way into the database, a transcript, a chat or a log."""

import json
import re
from collections.abc import Iterable
from urllib.parse import quote

MASK = "[redacted]"
SHORTEST_SECRET = 8
"""Masking anything shorter would garble ordinary words."""

# PostgreSQL cannot store NUL, and UTF-8 cannot carry half a surrogate pair.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_secrets: list[str] = []


def protect(secrets: Iterable[str]) -> None:
    """Mask these from now on, also as they would be written inside JSON or a URL."""
    known = set(_secrets)
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            known |= {secret, json.dumps(secret, ensure_ascii=False)[1:-1], quote(secret, safe="", errors="replace")}
    _secrets[:] = sorted(known, key=len, reverse=True)


def redact(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, MASK)
    return text if text.isascii() and "\x00" not in text else UNSTORABLE.sub("\ufffd", text)


def redact_bytes(data: bytes) -> bytes:
    for secret in _secrets:
        data = data.replace(secret.encode(), MASK.encode())
    return data
