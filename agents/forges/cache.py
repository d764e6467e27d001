"""Answers kept for conditional requests. GitHub does not count one that it answers with 304."""

import zlib
from typing import NamedTuple

MAX_BYTES = 32 << 20


class Kept(NamedTuple):
    etag: str
    packed: bytes

    @property
    def body(self) -> bytes:
        return zlib.decompress(self.packed)


class AnswerCache:
    """Drops the answers that were least recently used."""

    def __init__(self) -> None:
        self._kept: dict[str, Kept] = {}
        self._bytes = 0

    def get(self, url: str) -> Kept | None:
        if kept := self._kept.pop(url, None):
            self._kept[url] = kept
        return kept

    def put(self, url: str, etag: str, body: bytes) -> None:
        self._drop(url)
        self._kept[url] = kept = Kept(etag, zlib.compress(body, 1))
        self._bytes += _size(url, kept)
        while self._bytes > MAX_BYTES:
            self._drop(next(iter(self._kept)))

    def _drop(self, url: str) -> None:
        if kept := self._kept.pop(url, None):
            self._bytes -= _size(url, kept)


def _size(url: str, kept: Kept) -> int:
    return len(url) + len(kept.etag) + len(kept.packed) + 300  # The last term is Python's own overhead.
