"""The limit on an answer from an MCP server's address. The SDK has one for an event, but none for plain JSON."""

from collections.abc import AsyncIterator

import httpx2

MAX_ANSWER_BYTES = 25 << 20


async def limit_size(response: httpx2.Response) -> None:
    """A hook, which runs before the body is read."""
    is_events = response.headers.get("content-type", "").lower().startswith("text/event-stream")
    if isinstance(response.stream, httpx2.AsyncByteStream) and not is_events:
        response.stream = _Limited(response.stream)


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > MAX_ANSWER_BYTES:
                # On this kind of error the SDK fails the one call, and keeps the connection.
                raise httpx2.StreamError(f"the answer is over the limit of {MAX_ANSWER_BYTES} bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
