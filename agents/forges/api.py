"""HTTP calls to one repository's forge. Nothing is retried here, and a token never follows a redirect."""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

import aiohttp
import orjson
from yarl import URL

from agents.forges.cache import AnswerCache
from agents.forges.errors import ErrorMessages, Expired, message_in
from agents.forges.limits import Allowance, is_rate_limit
from agents.forges.protocol import GitLogin, NotFound
from router.failures.network import network_cause
from router.http.client import NETWORK_ERRORS, Json, json_payload, new_session
from router.text.redaction import redact_output

MAX_BYTES = 16 << 20
MAX_ITEMS, MAX_PAGES = 3000, 300
MAX_LOG_BYTES = 256 << 20
LOG_END_BYTES = 64 << 10
TIMEOUT = aiohttp.ClientTimeout(total=120, connect=10, sock_read=30)
Query = Mapping[str, str | int]


@dataclass(frozen=True, slots=True)
class Answer:
    headers: Mapping[str, str]
    body: bytes


class Api:
    """A `path` follows the API's root, and is already quoted."""

    def __init__(
        self,
        root: str,
        errors: ErrorMessages,
        allowance: Allowance,
        token: Callable[[], Awaitable[str]],
        headers: Mapping[str, str],
        page_size: tuple[str, int],
    ) -> None:
        self.root, self._errors, self._allowance, self._token = root, errors, allowance, token
        self._headers, self._page_size = {"User-Agent": "crewline", **headers}, page_size
        self._cache = AnswerCache()
        self._session: aiohttp.ClientSession | None = None
        self.rejected_token = ""

    async def get(self, path: str, **query: str | int) -> Any:
        return orjson.loads((await self.read(path, query)).body)

    async def read(self, path: str, query: Query | None = None, fresh: bool = False) -> Answer:
        """Ask for a `fresh` answer to get its headers, which a 304 may leave out."""
        url = self._url(path, query)
        kept = None if fresh else self._cache.get(str(url))
        async with self._call("GET", url, {"If-None-Match": kept.etag} if kept else {}) as response:
            if kept and response.status == 304:
                return Answer(response.headers, kept.body)
            body = await self._body(response)
        if etag := response.headers.get("ETag"):
            self._cache.put(str(url), etag, body)
        return Answer(response.headers, body)

    async def items(self, path: str, inside: str = "", **query: str | int) -> AsyncIterator[Json]:
        """Every item of a list that comes in pages. `inside` is its key, if each page is an object."""
        size_name, size = self._page_size
        count = 0
        for page in range(1, MAX_PAGES + 1):
            answer = await self.read(path, {**query, size_name: size, "page": page})
            listed = orjson.loads(answer.body)
            listed = (listed[inside] if inside else listed) or []
            if (count := count + len(listed)) > MAX_ITEMS:
                break
            for item in listed:
                yield item
            # The page after a full one is always asked for, because a 304 for the full one may have no headers.
            if len(listed) < size and not _announces_more(answer.headers, len(listed), count):
                return
        raise self._errors.too_large(f"{MAX_ITEMS:,} items")

    async def all(self, path: str, inside: str = "", **query: str | int) -> list[Json]:
        return [item async for item in self.items(path, inside, **query)]

    async def send(self, method: str, path: str, body: Json | None = None, token: str = "") -> Any:
        """`token` replaces the usual one."""
        async with self._call(method, self._url(path), {}, body, token) as response:
            return orjson.loads(await self._body(response) or b"null")

    async def graphql(self, query: str, **variables: str) -> None:
        """GitHub's, for what its REST API lacks. An Enterprise Server has it beside `/api/v3`."""
        url = URL(f"{self.root.removesuffix('/v3')}/graphql", encoded=True)
        async with self._call("POST", url, {}, {"query": query, "variables": variables}) as response:
            errors = orjson.loads(await self._body(response)).get("errors")
        if errors:  # These come with HTTP 200.
            status = 403 if errors[0].get("type") == "FORBIDDEN" else 422
            raise self._errors.refusal(status, str(errors[0]["message"])[:300])

    async def log_end(self, path: str) -> bytes:
        """GitHub and GitLab may redirect to storage. That link needs no token, and gets none."""
        async with self._call("GET", self._url(path), {}, redirects=True) as response:
            if response.status == 200:
                return await self._end(response)
        return await self.public_log_end(response.url.join(URL(response.headers["Location"], encoded=True)))

    async def public_log_end(self, url: URL, follow: bool = True) -> bytes:
        async with self._request("GET", url, {}, follow=follow) as response:
            if response.status >= 500:
                raise self._errors.refusal(response.status, "")
            if response.status != 200:
                raise NotFound("The log is no longer kept.")
            return await self._end(response)

    async def git_accepts_pushes(self, remote: str, login: GitLogin) -> bool:
        """Ask as `git push` first does. It is the only test of a token's own rights that every forge has."""
        url = URL(f"{remote.rstrip('/').removesuffix('.git')}.git/info/refs").with_query(service="git-receive-pack")
        headers = {"Authorization": aiohttp.encode_basic_auth(login.username, login.token)}
        async with self._request("GET", url, headers) as response:
            return response.status not in (401, 403, 404)

    async def close(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()

    def _url(self, path: str, query: Query | None = None) -> URL:
        return URL(self.root + path, encoded=True).with_query(query)

    @asynccontextmanager
    async def _call(
        self,
        method: str,
        url: URL,
        headers: dict[str, str],
        body: Json | None = None,
        token: str = "",
        redirects: bool = False,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        if seconds := self._allowance.held:
            raise self._errors.rate_limited(seconds)
        token = token or await self._token()
        headers = {**self._headers, **headers, "Authorization": f"Bearer {token}"}
        async with self._request(method, url, headers, body) as response:
            self._allowance.note(response.headers)
            if response.status < 300 or response.status == 304 or (redirects and response.status in (302, 303, 307)):
                yield response
                return
            message = redact_output(message_in(await self._body(response)), [token])
        if is_rate_limit(response.status, response.headers, message):
            raise self._errors.rate_limited(self._allowance.hold(response.headers))
        refusal = self._errors.refusal(response.status, message)
        if isinstance(refusal, Expired):
            self.rejected_token = token
        raise refusal

    @asynccontextmanager
    async def _request(
        self, method: str, url: URL, headers: dict[str, str], body: Json | None = None, follow: bool = False
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        self._session = self._session or new_session()
        data = None if body is None else json_payload(body)
        try:
            async with self._session.request(
                method, url, headers=headers, data=data, allow_redirects=follow, timeout=TIMEOUT
            ) as response:
                yield response
        except NETWORK_ERRORS as error:
            raise self._errors.unreachable(network_cause(error) or "the connection broke") from None

    async def _body(self, response: aiohttp.ClientResponse) -> bytes:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_BYTES:
                raise self._errors.too_large(f"{MAX_BYTES >> 20} MB")
        return bytes(body)

    async def _end(self, response: aiohttp.ClientResponse) -> bytes:
        end, size = b"", 0
        async for chunk in response.content.iter_any():
            end, size = (end + chunk)[-LOG_END_BYTES:], size + len(chunk)
            if size > MAX_LOG_BYTES:
                raise self._errors.too_large(f"{MAX_LOG_BYTES >> 20} MB")
        # The first line may have been cut, and half of a secret would not be masked.
        return end if size == len(end) else end.partition(b"\n")[2] or end


def _announces_more(headers: Mapping[str, str], on_this_page: int, so_far: int) -> bool:
    """A short page need not be the last.

    GitLab removes what the token may not read after it has cut the page. Gitea can be set to give smaller pages.
    """
    return bool(headers.get("X-Next-Page")) or (on_this_page > 0 and so_far < int(headers.get("X-Total-Count", 0)))
