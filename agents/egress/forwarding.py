"""Passing a command's requests on, and their answers back."""

import asyncio

from aiohttp import HttpVersion11, web

from agents.config.hosts import Host
from agents.egress.client import Client
from agents.egress.reads import MAX_BODY_BYTES
from agents.egress.targets import AS_SENT, Target, host_of
from agents.egress.upstream import Unreachable
from router.failures import Refused

MAX_NOTES = 10


class Forwarder:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.notes: list[str] = []
        """The refusals, for the command's result. Most clients do not show the proxy's answer."""

    def note(self, why: str) -> str:
        if (text := f"Proxy: {why}") not in self.notes and len(self.notes) < MAX_NOTES:
            self.notes.append(text)
        return f"{text}\n"

    async def handle(self, scheme: str, hosts: tuple[Host, ...], request: web.BaseRequest) -> web.StreamResponse:
        """`hosts` are those that the client has connected to. With none, it names a whole address."""
        await asyncio.sleep(0)  # A refusal awaits nothing, so many pipelined ones would block the loop.
        response = web.StreamResponse()
        try:
            target = _target(scheme, hosts, request)
            async with self._client.request(request.method, target, request.headers, await _body(request)) as answer:
                response = web.StreamResponse(status=answer.status, headers=answer.headers)
                if request.version < HttpVersion11:  # Only the closing tells such a client that the answer is whole.
                    response.force_close()
                await response.prepare(request)
                async for chunk in answer.chunks:
                    if chunk:
                        await response.write(chunk)
        except Refused as refusal:
            text = self.note(str(refusal))
            if not response.prepared:
                return web.Response(status=502 if isinstance(refusal, Unreachable) else 403, text=text)
            if request.transport:  # Ending it properly would pass half an answer off as a whole one.
                request.transport.abort()
        return response


def _target(scheme: str, hosts: tuple[Host, ...], request: web.BaseRequest) -> Target:
    named = request.headers.getall("Host", ())
    if hosts:
        if len(named) != 1 or host_of(named[0], scheme) not in hosts or not request.raw_path.startswith("/"):
            raise Refused(f"A request on a connection to {hosts[0]} must name that host, and no other.")
        return Target.parse(f"{scheme}://{named[0]}{request.raw_path}", AS_SENT)
    # The Host header is not passed on, so the address alone decides.
    return Target.parse(request.raw_path, AS_SENT)


async def _body(request: web.BaseRequest) -> bytes:
    """Reading stops just past the limit, so that the caller can see that the body is too large."""
    # aiohttp's low-level server leaves this to us. The client holds its body back until it comes.
    if request.version >= HttpVersion11 and request.headers.get("Expect", "").lower() == "100-continue":
        await request.writer.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    body = bytearray()
    async for chunk in request.content.iter_any():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            break
    return bytes(body)
