"""The proxy's connections for one command. It terminates TLS, since a tunnel would hide methods, paths and `Host`."""

import asyncio
import logging
import re
import resource
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any

from aiohttp import web

from agents.config.hosts import Host
from agents.egress.client import Client
from agents.egress.forwarding import Forwarder
from agents.egress.policy import Policy
from agents.egress.targets import Target, host_of
from agents.egress.traffic import RequestKind
from agents.sandbox.listeners import readable
from router.failures import Refused, StoreError
from router.store import Database

OPENING_SECONDS = 30
IDLE_SECONDS = 60
MAX_HEAD_BYTES = 8192
CONNECT = re.compile(rb"CONNECT (\S+) HTTP/1\.[01]\r\n(?:[^\r\n]+\r\n)*\r\n")
TLS_HANDSHAKE = b"\x16"
SILENT = logging.Logger("silent", logging.CRITICAL + 1)
"""A command could otherwise fill the service's log with malformed requests."""

_open_in_this_process: set[asyncio.Task[None]] = set()


@asynccontextmanager
async def serving(
    db: Database, policy: Policy, hosts: Sequence[tuple[Host, ...]], listeners: list[socket.socket]
) -> AsyncIterator[Sequence[str]]:
    """`hosts` has, for each listener, the loopback hosts whose port it takes. For the proxy's own port it is empty."""
    with ExitStack() as stack:
        for listener in listeners:
            stack.enter_context(listener).setblocking(False)
        async with Client(db, policy) as client:
            connections = _Connections(client)
            accepting = [asyncio.create_task(connections.accept(*pair)) for pair in zip(listeners, hosts, strict=True)]
            try:
                yield connections.forwarder.notes
            finally:
                for task in (tasks := [*accepting, *connections.open]):
                    task.cancel()
                await asyncio.wait(tasks)


class _Server(web.Server):
    """Serves one connection, and tells when it has ended."""

    def __init__(self, handler: Any) -> None:
        options: dict[str, Any] = {"access_log": None, "logger": SILENT, "keepalive_timeout": IDLE_SECONDS}
        super().__init__(handler, handler_cancellation=True, auto_decompress=False, **options)
        self.ended = asyncio.Event()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        self.ended.set()


class _Connections:
    def __init__(self, client: Client) -> None:
        self._client, self._loop = client, asyncio.get_running_loop()
        self.forwarder = Forwarder(client)
        self.open: set[asyncio.Task[None]] = set()

    async def accept(self, listener: socket.socket, hosts: tuple[Host, ...]) -> None:
        while True:
            await readable(listener)  # It always yields, so a flood of connections cannot block the loop.
            try:
                peer = listener.accept()[0]
            except OSError:
                await asyncio.sleep(0.1)  # Without a free descriptor, the listener stays readable.
                continue
            with suppress(OSError):
                peer.setblocking(False)
                if refusal := self._why_full():
                    with peer:
                        peer.send(self._refusing(refusal, "503 Service Unavailable"))
                    continue
                task = asyncio.create_task(self._serve(peer, hosts))
                task.add_done_callback(partial(self._forget, peer))
                self.open.add(task)
                _open_in_this_process.add(task)

    def _forget(self, peer: socket.socket, task: asyncio.Task[None]) -> None:
        peer.close()
        self.open.discard(task)
        _open_in_this_process.discard(task)

    def _why_full(self) -> str:
        if len(self.open) >= (limit := self._client.policy.limits.max_connections):
            return f"A command may have {limit} connections open at once (max_connections)."
        # Each takes two descriptors, and the rest of the service needs its share.
        if len(_open_in_this_process) >= resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4:
            return "All commands together have too many connections open. Try again soon."
        return ""

    def _refusing(self, why: str, status: str = "403 Forbidden") -> bytes:
        body = self.forwarder.note(why).encode()
        return f"HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body

    async def _serve(self, peer: socket.socket, hosts: tuple[Host, ...]) -> None:
        with suppress(OSError, StoreError):  # The client hung up, or took too long.
            async with asyncio.timeout(OPENING_SECONDS):
                if not hosts and await _first_byte(peer) == b"C":
                    try:
                        hosts = (await self._tunnel(peer),)
                    except Refused as refusal:
                        return await self._loop.sock_sendall(peer, self._refusing(str(refusal)))
                    await self._loop.sock_sendall(peer, b"HTTP/1.1 200 OK\r\n\r\n")
                secure = bool(hosts) and await _first_byte(peer) == TLS_HANDSHAKE
                context = await self._client.in_a_thread(partial(_context_for, hosts)) if secure else None
                server = _Server(partial(self.forwarder.handle, "https" if secure else "http", hosts))
                # The transport gets a socket object of its own, so that only one of us closes the descriptor.
                own = socket.socket(fileno=peer.detach())
                transport, _ = await self._loop.connect_accepted_socket(server, own, ssl=context)
            try:
                await server.ended.wait()
            finally:
                transport.abort()
                await server.shutdown(0.1)

    async def _tunnel(self, peer: socket.socket) -> Host:
        head = b""
        while b"\r\n\r\n" not in head and len(head) < MAX_HEAD_BYTES:
            if not (more := await self._loop.sock_recv(peer, MAX_HEAD_BYTES)):
                raise ConnectionResetError
            head += more
        if not (found := CONNECT.fullmatch(head)):
            raise Refused("The proxy passes only HTTP requests that read.")
        host = host_of(found[1].decode("latin-1"), "https")
        try:
            await self._client.policy.admit(host)
        except Refused as refusal:
            await self._client.counter.begin_request()
            self._client.counter.count(RequestKind(Target("https", host, "/").authority, problem=str(refusal)))
            raise
        return host


async def _first_byte(peer: socket.socket) -> bytes:
    await readable(peer)
    return peer.recv(1, socket.MSG_PEEK)


def _context_for(hosts: tuple[Host, ...]) -> Any:
    from agents.egress import authority

    return authority.server_context(tuple(host.name for host in hosts), datetime.now(UTC).date())
