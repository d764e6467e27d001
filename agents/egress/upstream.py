"""Sending one request that has been allowed: its headers, its credential, and the way out of this host."""

import asyncio
import ssl
import urllib.request
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import aiohttp
from multidict import CIMultiDict
from yarl import URL

from agents.config.hosts import as_address
from agents.egress import header_rules
from agents.egress.addresses import CheckingResolver
from agents.egress.scrubbing import Scrubber
from agents.egress.targets import Route
from router.config import tls
from router.failures import Refused
from router.failures.network import network_cause
from router.http.client import NETWORK_ERRORS, proxy_for

SILENT_SECONDS = 60
TIMEOUT = aiohttp.ClientTimeout(connect=15, sock_read=SILENT_SECONDS)


class Unreachable(Refused):
    """No whole answer came."""

    def __init__(self, host: str, error: BaseException) -> None:
        not_sent = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, aiohttp.ClientHttpProxyError)
        self.maybe_sent = not isinstance(error, not_sent)
        cause = network_cause(error) or "the connection broke"
        super().__init__(f"{host} {'gave no whole answer' if self.maybe_sent else 'cannot be reached'}: {cause}.")


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: CIMultiDict[str]
    chunks: AsyncIterator[bytes]


class Upstream:
    """The connections of one command or tool call. They are shared with no other, so none can hold another up."""

    def __init__(self) -> None:
        self._sessions: dict[bool, aiohttp.ClientSession] = {}
        self._contexts: dict[Path | None, ssl.SSLContext] = {}
        self._proxies: Mapping[str, str] | None = None

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    @asynccontextmanager
    async def send(
        self,
        route: Route,
        method: str,
        headers: Mapping[str, str],
        body: bytes,
        *,
        once: bool = False,
        unpacked: bool = False,
    ) -> AsyncIterator[Answer]:
        """A redirect is returned, not followed. A connection's answer is always `unpacked`, to be searched."""
        target, connection = route.target, route.connection
        secure = target.scheme == "https"

        async def no_retry(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
            # aiohttp would send a GET, a PUT or a DELETE again after some errors, but not after ours.
            with _translated(target.authority):
                return await send(request)

        with _translated(target.authority):
            proxy = await self._proxy_for(route)
            response = await self._session(route.public_only and not proxy).request(
                method,
                URL(target.url, encoded=True),
                headers=header_rules.to_send(route, headers),
                data=body or None,
                proxy=proxy,
                ssl=await self._authorities(connection.ca_file if connection else None) if secure else True,
                allow_redirects=False,
                auto_decompress=unpacked or bool(connection),
                skip_auto_headers=("Content-Type",),
                middlewares=(no_retry,) if once else (),
            )
        async with response:
            yield _answer(route, response)

    async def _proxy_for(self, route: Route) -> URL | None:
        """The operator's own proxy, if there is one. It resolves the name again, so it must guard addresses too."""
        if route.connection and _is_loopback(route.target.host.name):
            return None  # It would reach its own machine instead, and over plain HTTP it would see the credential.
        if self._proxies is None:
            self._proxies = urllib.request.getproxies()
        proxy = proxy_for(self._proxies, route.target.scheme == "https", route.target.authority)
        if proxy and route.public_only:
            with suppress(OSError):  # Behind a proxy, outside names often do not resolve.
                await CheckingResolver(public_only=True).resolve(route.target.host.name)
        return proxy

    async def _authorities(self, ca_file: Path | None) -> ssl.SSLContext:
        if ca_file not in self._contexts:
            try:
                self._contexts[ca_file] = await asyncio.to_thread(tls.trusted, ca_file)
            except OSError as error:
                raise Refused(f"The connection's `ca_file` cannot be read: {error.strerror}.") from None
        return self._contexts[ca_file]

    def _session(self, public_only: bool) -> aiohttp.ClientSession:
        if public_only not in self._sessions:
            self._sessions[public_only] = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=CheckingResolver(public_only), limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=TIMEOUT,
                read_bufsize=1 << 16,  # Smaller pieces stay in the processor's cache.
                max_field_size=1 << 16,  # Some sites send a very long Content-Security-Policy.
            )
        return self._sessions[public_only]


def _answer(route: Route, response: aiohttp.ClientResponse) -> Answer:
    scrubber = Scrubber(route.connection.secrets if route.connection else ())
    headers = header_rules.to_return(route, response, scrubber)

    async def chunks() -> AsyncIterator[bytes]:
        with _translated(route.target.authority):
            async for chunk in response.content.iter_any():  # `iter_chunks` can spin for ever on an empty body.
                yield scrubber.feed(chunk) if route.connection else chunk
        yield scrubber.finish()

    return Answer(response.status, headers, chunks())


@contextmanager
def _translated(host: str) -> Iterator[None]:
    try:
        yield
    except NETWORK_ERRORS as error:
        raise Unreachable(host, error) from None  # The cause can quote the request's headers.


def _is_loopback(name: str) -> bool:
    address = as_address(name)
    return address.is_loopback if address else name == "localhost"
