"""Requests that honour the proxy settings. URLs can hold tokens, so no error from here includes a URL."""

import functools
import urllib.request
from collections.abc import Mapping
from typing import Any

import aiohttp
import orjson
from yarl import URL

from router.config.tls import trusted
from router.failures.network import network_cause
from router.platforms.protocol import NotSent, Rejected, SendError, UnknownOutcome
from router.store.leases import sending_under

Json = dict[str, Any]

# The errors raised by reading a JSON payload of the wrong shape.
PARSE_ERRORS = (LookupError, TypeError, ValueError, AttributeError)
NETWORK_ERRORS = (aiohttp.ClientError, TimeoutError, OSError)
# The total allows for a large file on a slow connection. A silent server times out much sooner.
TIMEOUT = aiohttp.ClientTimeout(total=300, connect=10, sock_read=30)

_CONNECT_ERRORS = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.ClientHttpProxyError,
    aiohttp.InvalidURL,
)


def proxy_for(proxies: Mapping[str, str], secure: bool, host: str) -> URL | None:
    """Choose from the result of `urllib.request.getproxies`. Returns None for a host in `NO_PROXY`."""
    proxy = proxies.get("https" if secure else "http")
    if not proxy or urllib.request.proxy_bypass(host):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


def new_session() -> aiohttp.ClientSession:
    """A session that honours `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`."""
    proxies = urllib.request.getproxies()
    # aiohttp's `trust_env` is not used, because it reads the environment and .netrc in a thread for every request.
    cached_proxy = functools.lru_cache(maxsize=256)(functools.partial(proxy_for, proxies))

    async def through_proxy(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
        request.proxy = request.proxy or cached_proxy(request.is_ssl(), request.url.host_port_subcomponent or "")
        return await send(request)

    before_writing = aiohttp.TraceConfig()
    before_writing.on_request_chunk_sent.append(_check_lease)  # Despite its name, it runs before the write.
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=256, ttl_dns_cache=60, ssl=trusted()),
        timeout=TIMEOUT,
        cookie_jar=aiohttp.DummyCookieJar(),
        middlewares=(through_proxy,) if proxies.keys() & {"http", "https"} else (),
        trace_configs=[before_writing],
    )


async def _check_lease(*_: object) -> None:
    """Stop a send whose lease has expired, as after a long pause: another node may have sent the message by now."""
    if (lease := sending_under.get()) and lease.lapsed:
        raise ConnectionAbortedError("this node's lease has lapsed")


def outcome_of(error: BaseException) -> SendError:
    """Translate one of `NETWORK_ERRORS`. Raise the result `from None`, since the cause may include the URL."""
    if isinstance(error, _CONNECT_ERRORS):
        return NotSent(f"could not connect ({network_cause(error) or type(error).__name__})")
    if isinstance(error, TimeoutError):
        return UnknownOutcome("no answer in time")
    return UnknownOutcome(f"the connection broke ({network_cause(error) or type(error).__name__})")


async def fetch(
    session: aiohttp.ClientSession, method: str, url: str, **options: Any
) -> tuple[aiohttp.ClientResponse, bytes]:
    """Make one request and read its body. A network failure raises `NotSent` or `UnknownOutcome`."""
    try:
        async with session.request(method, url, **options) as response:
            return response, await response.read()
    except NETWORK_ERRORS as error:
        raise outcome_of(error) from None


def json_payload(body: object) -> aiohttp.BytesPayload:
    return aiohttp.BytesPayload(orjson.dumps(body), content_type="application/json")


def printable_name(name: str) -> str:
    """A file name that is safe in a multipart header."""
    return "".join(char if char.isprintable() else "_" for char in name)


def check_size(size: int, max_bytes: int) -> None:
    if size > max_bytes:
        raise Rejected(f"the file is larger than {max_bytes:,} bytes")


async def read_capped(
    session: aiohttp.ClientSession, url: str, max_bytes: int, headers: Mapping[str, str] | None = None
) -> bytes:
    """Download a file. Raises `Rejected` if it is too large or gone, and `NotSent` if a later try may work."""
    try:
        async with session.get(url, headers=headers) as response:
            if response.status != 200:
                temporary = response.status >= 500 or response.status in (408, 429)
                raise (NotSent if temporary else Rejected)(f"the download was answered with HTTP {response.status}")
            check_size(response.content_length or 0, max_bytes)
            data = bytearray()
            async for chunk in response.content.iter_any():
                data += chunk
                check_size(len(data), max_bytes)
            return bytes(data)
    except NETWORK_ERRORS as error:
        raise NotSent(f"the download failed: {outcome_of(error)}") from None
