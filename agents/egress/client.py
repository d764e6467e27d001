"""Checking, sending and counting a request. The proxy, `fetch_url` and `call_api` all go through here."""

import asyncio
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self, TypeVar

from multidict import CIMultiDict

from agents.egress import reads
from agents.egress.policy import Policy
from agents.egress.targets import Route, Target
from agents.egress.traffic import RequestKind, TrafficCounter
from agents.egress.upstream import Answer, Unreachable, Upstream
from agents.sandbox.process import MB
from router.failures import Refused
from router.store import Database

WHOLE_BYTES = 10 * MB
WHOLE_SECONDS = 120
T = TypeVar("T")


class WholeAnswer(NamedTuple):
    status: int
    headers: CIMultiDict[str]
    body: bytes
    cut: bool
    """There was more than `WHOLE_BYTES`."""


class Client:
    """Serves one command or tool call. Its traffic is stored when the `async with` block ends."""

    def __init__(self, db: Database, policy: Policy) -> None:
        self.policy, self._upstream = policy, Upstream()
        self.counter = TrafficCounter(db, policy.limits, policy.task_id)
        self._git_servers: set[str] = set()
        self._one_thread = asyncio.Lock()

    async def in_a_thread(self, work: Callable[[], T]) -> T:
        """One at a time, since the whole service shares a few threads, and a command has many connections."""
        async with self._one_thread:
            running = asyncio.ensure_future(asyncio.to_thread(work))
            try:
                return await asyncio.shield(running)
            finally:
                await asyncio.wait([running])  # A thread goes on even if its caller has hung up.

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._upstream.close()
        await self.counter.save()

    @asynccontextmanager
    async def request(
        self,
        method: str,
        to: Target | Route,
        headers: Mapping[str, str],
        body: bytes = b"",
        *,
        approved: bool = False,
        unpacked: bool = False,
    ) -> AsyncIterator[Answer]:
        """Raises `Refused` unless the request only reads, or a person has `approved` it."""
        kind, counted = RequestKind((to if isinstance(to, Target) else to.target).authority), False
        try:
            await self.counter.begin_request()
            route = await self.policy.route(to) if isinstance(to, Target) else to
            if route.connection:
                kind = replace(kind, connection=route.name, request=f"{method} {route.target.path}")
            await self._check(route, method, body, approved)
            async with self._upstream.send(route, method, headers, body, once=approved, unpacked=unpacked) as answer:
                if git_server := reads.git_server_in(route.target, answer.status, answer.headers):
                    self._git_servers.add(git_server)
                if method != "HEAD" and (length := answer.headers.get("Content-Length", "")).isdecimal():
                    self.counter.check_room(int(length))
                kind, counted = self.counter.count(replace(kind, status=answer.status if route.connection else 0)), True
                yield replace(answer, chunks=self._counted(kind, answer.chunks))
        except (Refused, asyncio.CancelledError) as error:
            if not counted:
                self.counter.count(replace(kind, problem=str(error) or "It was given up before an answer came."))
            raise

    async def _check(self, route: Route, method: str, body: bytes, approved: bool) -> None:
        if len(body) > reads.MAX_BODY_BYTES:
            raise Refused(f"A request's body can have {reads.MAX_BODY_BYTES // MB} MB.")
        only_reads = partial(reads.only_reads, route, method, body, self._git_servers)
        if not (approved or (await self.in_a_thread(only_reads) if body else only_reads())):
            raise reads.refusal_of_a_write(route, method)

    async def _counted(self, kind: RequestKind, chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
        async for chunk in chunks:
            self.counter.receive(kind, len(chunk))
            yield chunk
            await asyncio.sleep(0)  # A small compressed answer can unpack to gigabytes without once waiting.

    async def read(
        self, method: str, to: Target | Route, headers: Mapping[str, str], body: bytes = b"", *, approved: bool = False
    ) -> WholeAnswer:
        """Like `request`, for an answer that is to be held in memory. It is never compressed."""
        data = bytearray()
        try:
            async with (
                asyncio.timeout(WHOLE_SECONDS),
                self.request(method, to, headers, body, approved=approved, unpacked=True) as got,
            ):
                async for chunk in got.chunks:
                    data += chunk
                    if len(data) > WHOLE_BYTES:
                        break
        except TimeoutError as error:
            raise Unreachable("The server", error) from None
        return WholeAnswer(got.status, got.headers, bytes(data[:WHOLE_BYTES]), len(data) > WHOLE_BYTES)
