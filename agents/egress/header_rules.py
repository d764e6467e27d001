"""Which headers pass through the proxy, in each direction."""

from collections.abc import Mapping

import aiohttp
from multidict import CIMultiDict

from agents.egress.scrubbing import Scrubber
from agents.egress.targets import Route
from router.failures import Refused

# All others are dropped: a header can carry the client's own key, another method, or another user's name.
PASSED = {
    "accept",
    "accept-language",
    "cache-control",
    "content-encoding",
    "content-type",
    "git-protocol",
    "if-match",
    "if-modified-since",
    "if-none-match",
    "if-unmodified-since",
    "pragma",
    "user-agent",
}
# These could split or disguise an echoed secret, so a connection does not get them.
PASSED_TO_HOSTS = PASSED | {"accept-encoding", "if-range", "range"}
NOT_RETURNED = {
    "alt-svc",
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-connection",
    "set-cookie",
    "trailer",
    "transfer-encoding",
    "upgrade",
}


def to_send(route: Route, given: Mapping[str, str]) -> CIMultiDict[str]:
    passed = (PASSED if route.connection else PASSED_TO_HOSTS) - set(_listed(given, "connection"))
    sent = CIMultiDict((name, value) for name, value in given.items() if name.lower() in passed)
    if route.connection:
        sent.update(route.connection.header_values)
    sent.setdefault("Accept-Encoding", "identity")
    return sent


def to_return(route: Route, response: aiohttp.ClientResponse, scrubber: Scrubber) -> CIMultiDict[str]:
    """Refuses an answer whose body cannot be passed on as these headers would describe it."""
    dropped = NOT_RETURNED | set(_listed(response.headers, "connection"))
    # aiohttp undoes only the chunking, and the client would not be told of the rest.
    if _listed(response.headers, "transfer-encoding") not in ([], ["chunked"]):
        raise Refused(f"{route.target.authority} answered in a transfer encoding that was not asked for.")
    if route.connection:
        if _listed(response.headers, "content-encoding") not in ([], ["identity"], ["gzip"], ["deflate"]):
            raise Refused(f"{route.name} answered in an encoding that cannot be searched for its credential.")
        dropped |= {"accept-ranges", "content-encoding"}
        if response.method != "HEAD":  # Unpacking and masking change the length.
            dropped.add("content-length")
    return CIMultiDict(
        (scrubber.whole(name).decode(errors="replace"), scrubber.whole(value).decode(errors="replace"))
        for name, value in response.raw_headers
        if name.decode(errors="replace").lower() not in dropped
    )


def _listed(headers: Mapping[str, str], name: str) -> list[str]:
    """The items of a header that is a list, and so may come in several lines."""
    text = ",".join(value for key, value in headers.items() if key.lower() == name)
    return [item.strip() for item in text.lower().split(",")] if text else []
