"""The way to one MCP server, as a program or an address, and why it failed."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from agents.config.mcp import McpSettings
from router.config.tls import trusted
from router.failures import log
from router.failures.network import PROXY_LOGIN, network_cause
from router.text.redaction import redact_output

if TYPE_CHECKING:
    import httpx2
    from mcp import Client

LONGEST_LOG_LINE = 1 << 17
LAST_WORDS = 300


class Link:
    def __init__(self, name: str, settings: McpSettings) -> None:
        self._name, self._settings = name, settings
        self.secrets = set(settings.secrets)
        self._refusal = self._last_said = ""
        self._started = False

    async def open(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        from agents.mcp.size_limit import MAX_ANSWER_BYTES, limit_size

        settings = self._settings
        self._refusal, self._last_said, self._started = "", "", False
        if settings.url:
            headers = {key: value.get_secret_value() for key, value in settings.headers.items()}
            http = httpx2.AsyncClient(
                headers=headers | {"Accept-Encoding": "identity"},  # The size limit counts bytes as they arrive.
                timeout=httpx2.Timeout(30, read=None),
                verify=await asyncio.to_thread(trusted),
                event_hooks={"response": [self._note_refusal, limit_size]},
            )
            await stack.enter_async_context(http)
            transport = streamable_http_client(settings.url, http_client=http, max_sse_event_size=MAX_ANSWER_BYTES)
        else:
            # The SDK adds only HOME, PATH and a few more of our variables.
            env = {key: value.get_secret_value() for key, value in settings.env.items()}
            program = StdioServerParameters(command=settings.command, args=list(settings.args), env=env)
            transport = stdio_client(program, await stack.enter_async_context(self._logged_stderr()))
        client = await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))
        self._started = True
        return client

    async def _note_refusal(self, response: "httpx2.Response") -> None:
        """The SDK's error does not give the status."""
        if response.request.method == "POST":
            status = response.status_code
            key = "headers" if status in (401, 403) else "url"
            answer = f"it answered {status} {response.reason_phrase}; check [mcp.{self._name}] {key}"
            self._refusal = "" if response.is_success else PROXY_LOGIN if status == 407 else answer

    @asynccontextmanager
    async def _logged_stderr(self) -> AsyncIterator[TextIO]:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        unfinished = b""

        def forward(last: bool = False) -> None:
            nonlocal unfinished
            with suppress(BlockingIOError):
                unfinished += os.read(reader, 1 << 16)
            if last or len(unfinished) > LONGEST_LOG_LINE:
                unfinished += b"\n"
            text, _, unfinished = unfinished.rpartition(b"\n")
            if text.strip():
                redacted = redact_output(text.decode(errors="replace"), self.secrets)
                log.info("MCP server said", server=self._name, text=redacted)
                self._last_said = redacted.strip()[-LAST_WORDS:]

        loop = asyncio.get_running_loop()
        loop.add_reader(reader, forward)
        try:
            with open(writer, "w") as stderr:
                yield stderr
        finally:
            loop.remove_reader(reader)
            forward(last=True)
            os.close(reader)

    def explain(self, error: BaseException) -> str:
        cause = self._refusal or (network_cause(error) if self._settings.url else "")
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = cause or (
            "no answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__
        )
        if self._last_said and not self._started:
            cause += f"; it said: {self._last_said}"
        return redact_output(cause, [*self.secrets, self._settings.url])[:2000]
