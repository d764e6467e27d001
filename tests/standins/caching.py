"""The Messages API's rules for its prompt cache, with tokens of four bytes."""

import hashlib
import json
import time

MAX_MARKS, LOOKS_BACK, LEAST_TOKENS, SECONDS = 4, 20, 1024, 300


def unmarked(value):
    """Marks are no part of what is cached, or of what thinking is signed against."""
    if isinstance(value, dict):
        return {key: unmarked(inner) for key, inner in value.items() if key != "cache_control"}
    return list(map(unmarked, value)) if isinstance(value, list) else value


class Cache:
    """Each mark writes the prefix that ends at it. It can read only such a prefix, and only one that ends close by."""

    def __init__(self):
        self._expiries = {}

    def usage(self, body):
        system = body.get("system", [])
        parts = [body.get("tools", []), system, *(message["content"] for message in body["messages"])]
        blocks = [block for part in parts for block in ([{"text": part}] if isinstance(part, str) else part)]
        digest, tokens, prefixes = hashlib.sha256(body["model"].encode()), 0, []
        for block in blocks:
            digest.update(text := json.dumps(unmarked(block), sort_keys=True).encode())
            prefixes.append((digest.digest(), tokens := tokens + len(text) // 4))
        marks = [at for at, block in enumerate(blocks) if "cache_control" in block]
        marks += [len(blocks) - 1] * ("cache_control" in body)
        marks, now = [at for at in marks if prefixes[at][1] >= LEAST_TOKENS], time.monotonic()
        near = (prefix for at in marks for prefix in prefixes[max(at + 1 - LOOKS_BACK, 0) : at + 1])
        read = max((size for key, size in near if self._expiries.get(key, 0) > now), default=0)
        self._expiries |= {prefixes[at][0]: now + SECONDS for at in marks}
        written = max((prefixes[at][1] for at in marks), default=0) - read
        return {
            "input_tokens": tokens - read - written,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": read,
        }
