"""Which requests only read."""

import re
import zlib
from collections.abc import Container, Mapping
from urllib.parse import unquote

from agents.config import paths
from agents.egress.targets import Route, Target
from router.failures import Refused

MAX_BODY_BYTES = 4 << 20
# Rails, Laravel and others take the method from this parameter.
METHOD_OVERRIDE = re.compile(r"""(?:^|[?&;"'])\s*[_. +]method["'=\[]""", re.IGNORECASE)
GIT_GREETING = "application/x-git-upload-pack-advertisement"
GIT_LINE = re.compile(
    rb"(?:(?:want|have|shallow|oid) [0-9a-f]{40,64}(?: [ -~]{1,400})?"
    rb"|(?:command=|agent=|object-format=|session-id=|ref-prefix |want-ref |filter |deepen)[^\0\n]{0,400}"
    rb"|[a-z-]{1,20}(?: [a-z,]{1,20})?)\n?"
)


def only_reads(route: Route, method: str, body: bytes, git_servers: Container[str] = ()) -> bool:
    """Blocks for a moment on a large body. `git_servers` holds what `git_server_in` has found so far."""
    target, connection = route.target, route.connection
    if connection and METHOD_OVERRIDE.search(unquote(f"{target.query}&{body.decode('latin-1')}")):
        return False
    if method in ("GET", "HEAD") and not body:
        return True
    if method == "POST" and target.url in git_servers and _is_git_fetch(body):
        return True
    for verb, path in (entry.split() for entry in connection.read) if connection else ():
        asked, pattern = paths.segments(target.path), paths.segments(path)
        if verb == method and len(asked) == len(pattern) and paths.starts_with(asked, pattern):
            return True
    return False


def git_server_in(target: Target, status: int, headers: Mapping[str, str]) -> str:
    """The address to which git will post its fetch, if this answer is a git server's greeting.

    The path's ending alone proves nothing: some servers ignore it, and act on what comes before.
    """
    repository, found, rest = target.url.partition("/info/refs?service=git-upload-pack")
    greets = status == 200 and headers.get("Content-Type", "").startswith(GIT_GREETING)
    return f"{repository}/git-upload-pack" if greets and found and not rest and "?" not in repository else ""


def refusal_of_a_write(route: Route, method: str) -> Refused:
    what = f"{method} {route.target.path[:200]}"
    if route.connection:
        return Refused(f"{what} may change something in {route.name}. Use call_api, which asks for an approval.")
    return Refused(f"{route.target.authority} is open only to GET and HEAD without a body, and to git fetches.")


def _is_git_fetch(body: bytes) -> bool:
    """Whether it is nothing but the lines of git's fetch protocol. The path alone would let any upload through."""
    try:
        if body.startswith(b"\x1f\x8b"):
            unzipper = zlib.decompressobj(wbits=31)
            body = unzipper.decompress(body, MAX_BODY_BYTES)
            if not unzipper.eof or unzipper.unused_data:
                return False
        position = 0
        while position < len(body):
            length = int(body[position : position + 4], 16)
            if length not in (0, 1, 2) and not GIT_LINE.fullmatch(body[position + 4 : position + max(length, 4)]):
                return False
            position += max(length, 4)
    except (ValueError, zlib.error):
        return False
    return position == len(body) > 0
