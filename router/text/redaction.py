"""Hiding secrets, without damaging other text.

A secret that cannot occur by chance is masked everywhere. One that is short, or could be an ordinary word, is masked
only in the output of the program that was given it.
"""

import re
from collections.abc import Iterable

from router.text.colours import without_colours
from router.text.large import SLICE, contains, slices
from router.text.secret_forms import SHORTEST_SECRET, however_spaced, printed_forms, spellings

MASK = "[redacted]"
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


def redact(text: str) -> str:
    """Mask secrets. Call this on all text that goes to the database, a transcript, a chat or a log."""
    is_short = len(text) <= SLICE
    for secret in _secrets:
        if is_short or contains(text, secret):
            text = text.replace(secret, MASK)
    return _storable(text)


def _storable(text: str) -> str:
    if text.isascii() and "\x00" not in text:
        return text
    return "".join([UNSTORABLE.sub("\ufffd", piece) for piece in slices(text)])


def redact_output(text: str, given: Iterable[str]) -> str:
    """Redact the output of a program or a service. The secrets that it was `given` are masked however short.

    Its colours are removed first, since one can stand in the middle of a secret.
    """
    secrets = {secret.strip() for secret in given} - {""}
    # Until the end NUL stands for the mask, since a short secret could match inside the real one.
    text = _storable(without_colours(text)).replace(MASK, "\0")
    for secret in sorted(secrets, key=len, reverse=True):
        if "\n" in secret and contains(text, max(secret.split(), key=len)):
            text = however_spaced(secret).sub("\0", text)
    # The longest come first, so that a short secret does not break up a longer one.
    for form in sorted(set(_secrets).union(*map(printed_forms, secrets)), key=len, reverse=True):
        if contains(text, form):
            text = text.replace(form, "\0")
    return text.replace("\0", MASK)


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
