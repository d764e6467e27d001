"""What has changed in an alert's evidence, so that a teammate need not read all of it again."""

from typing import Any

import orjson


def between(before: str, after: str) -> str:
    """Of two JSON objects, the fields that differ, with null for one that is gone. Of other texts, the new lines."""
    try:
        old, new = orjson.loads(before), orjson.loads(after)
        if isinstance(old, dict) and isinstance(new, dict):
            changed = _fields(old, new)
            return orjson.dumps(changed, option=orjson.OPT_SORT_KEYS).decode() if changed else ""
    except (orjson.JSONDecodeError, orjson.JSONEncodeError, RecursionError):
        pass
    known = set(before.splitlines())
    return "\n".join(line for line in after.splitlines() if line not in known)


def _fields(old: Any, new: Any) -> Any:
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return new
    return {key: _fields(old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)}
