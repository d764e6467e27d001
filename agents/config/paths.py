"""The paths of a connection's requests, split so that every server reads them as we do."""

import re
from urllib.parse import unquote

# Servers differ over these, so a path that holds one could pass our rules and then lead elsewhere.
AMBIGUOUS = re.compile(r"(?:^|/)\.[. ]*(?:/|$)|//|[\\;%\x00-\x1f\x7f\ufffd]")


def segments(path: str) -> tuple[str, ...]:
    """The decoded segments of a path without a query. An encoded slash stays inside its segment."""
    if not path.startswith("/") or AMBIGUOUS.search(unquote(path)):
        raise ValueError(
            "a path starts with /, and has no . or .. segment, //, backslash, semicolon, control character or "
            "double encoding"
        )
    return tuple(map(unquote, path[1:].split("/")))


def prefix_of(path: str) -> tuple[str, ...]:
    return tuple(filter(None, segments(path or "/")))


def starts_with(path: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    """Compare whole segments. In the pattern, `*` stands for any one of them."""
    pairs = zip(path, pattern, strict=False)
    return len(path) >= len(pattern) and all(
        part == wanted or (wanted == "*" and "/" not in part) for part, wanted in pairs
    )
