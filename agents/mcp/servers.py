"""Connections to MCP servers. Each has one owner task, so a server that fails takes nothing else with it."""

import asyncio
import importlib
import json
import os
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any, TextIO

from agents.config.mcp import McpSettings
from agents.mcp.tools import McpTool, full_name, input_schema
from router.failures import Backoff, Refused, log
from router.text.redaction import redact_output

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import CallToolResult

WAIT_SECONDS = 10.0
"""How long a caller waits for a server that is not connected."""
START_SECONDS = 120
RELIST_SECONDS = 60
RETRY = Backoff(0.25, 60)
MAX_TOOLS = MAX_PAGES = 1000
MAX_DESCRIPTION = 8000
LONGEST_LOG_LINE = 1 << 17


class McpServers:
    def __init__(self, settings: Mapping[str, McpSettings], other_secrets: Collection[str] = ()) -> None:
        self._servers = {name: _Server(name, table, settings.keys(), other_secrets) for name, table in settings.items()}

    async def run(self) -> None:
        """Keep every server connected, until cancelled."""
        if self._servers:
            await asyncio.to_thread(importlib.import_module, "mcp")  # This import is slow enough to stall the loop.
        async with asyncio.TaskGroup() as group:
            for server in self._servers.values():
                group.create_task(server.keep_connected())
            await asyncio.Future()

    async def tools(self) -> list[McpTool]:
        """The last known tools of every server, whether or not it is up."""
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                for server in self._servers.values():
                    await server.startup_over.wait()
        for server in self._servers.values():
            server.startup_over.set()
        return list({tool.full_name: tool for server in self._servers.values() for tool in server.tools}.values())

    async def call(self, tool: McpTool, arguments: Mapping[str, Any]) -> tuple[str, bool]:
        """The result's text, and whether it is an error. A server's failure is such a result."""
        if tool.server not in self._servers:
            return f"The MCP server {tool.server} is no longer configured.", True
        return await self._servers[tool.server].call(tool.name, dict(arguments))


class _Server:
    def __init__(
        self, name: str, settings: McpSettings, all_names: Collection[str], other_secrets: Collection[str]
    ) -> None:
        self._name, self._settings, self._all_names = name, settings, all_names
        self._env = {key: value.get_secret_value() for key, value in settings.env.items()}
        self._headers = {key: value.get_secret_value() for key, value in settings.headers.items()}
        self._secrets = {*settings.secrets, *other_secrets}
        self.tools: list[McpTool] = []
        self.startup_over = asyncio.Event()
        """Set once the first connection has succeeded, failed, or been waited for long enough."""
        self._client: Client | None = None
        self._healthy = asyncio.Event()
        self._check_now = asyncio.Event()
        self._failure = "it is still starting"
        self._failures = 0

    async def keep_connected(self) -> None:
        while True:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(START_SECONDS):
                        client = await self._connect(stack)
                    await self._serve(client)
            except Exception as error:
                self._failure = self._explain(error)
                log.warning("MCP server is down", server=self._name, cause=self._failure, check=f"[mcp.{self._name}]")
            # An error while the SDK shuts down can take the place of our cancellation.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            self.startup_over.set()
            self._check_now.clear()
            self._failures += 1
            await asyncio.sleep(RETRY.first)
            await self._wait_for_next_check(RETRY.delay(self._failures) - RETRY.first)

    async def call(self, tool: str, arguments: dict[str, Any]) -> tuple[str, bool]:
        if not self._healthy.is_set():
            self._check_now.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._healthy.wait(), WAIT_SECONDS)
        if (client := self._client) is None:
            return f"The MCP server {self._name} is not connected ({self._failure}). The call was not made.", True
        try:
            async with asyncio.timeout(self._settings.timeout_seconds):
                # Use the session's `call_tool`, because the client's may send the call again.
                result = await client.session.call_tool(tool, arguments)
        except Exception as error:
            if client is self._client:
                self._healthy.clear()
                self._check_now.set()
            cause = self._explain(error)
            return f"The call to {self._name} failed ({cause}). It may have taken effect: check before repeating.", True
        return redact_output(_text(result), self._secrets), result.is_error

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        settings = self._settings
        if settings.url:
            timeout = httpx2.Timeout(30, read=None)
            # Loading the CA certificates blocks.
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=self._headers, timeout=timeout)
            transport = streamable_http_client(settings.url, http_client=await stack.enter_async_context(http))
        else:
            # The SDK adds only HOME, PATH and a few more of our variables.
            program = StdioServerParameters(command=settings.command, args=list(settings.args), env=self._env)
            transport = stdio_client(program, await stack.enter_async_context(self._logged_stderr()))
        return await stack.enter_async_context(Client(transport, cache=None, validate_tool_results=False))

    async def _serve(self, client: "Client") -> None:
        """Listing the tools doubles as the health check, so one slow call does not cut off the others."""
        try:
            while True:
                self.tools = await self._list_tools(client)
                self._client, self._failures = client, 0
                self._check_now.clear()
                self._healthy.set()
                self.startup_over.set()
                await self._wait_for_next_check(RELIST_SECONDS)
        finally:
            self._client = None
            self._healthy.clear()

    async def _wait_for_next_check(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._check_now.wait()

    async def _list_tools(self, client: "Client") -> list[McpTool]:
        tools: list[McpTool] = []
        cursor = None
        for _ in range(MAX_PAGES):
            async with asyncio.timeout(self._settings.timeout_seconds):
                page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                name = full_name(self._name, tool.name, self._all_names)
                description = (tool.description or tool.name)[:MAX_DESCRIPTION]
                try:
                    tools.append(McpTool(self._name, tool.name, name, description, input_schema(tool.input_schema)))
                except Refused as refusal:
                    log.warning("MCP tool left out", server=self._name, tool=tool.name, cause=str(refusal))
            if len(tools) > MAX_TOOLS:
                break
            if not (cursor := page.next_cursor):
                return tools
        raise Refused(f"it lists more than {MAX_TOOLS} tools or pages")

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
                redacted = redact_output(text.decode(errors="replace"), self._secrets)
                log.info("MCP server said", server=self._name, text=redacted)

        loop = asyncio.get_running_loop()
        loop.add_reader(reader, forward)
        try:
            with open(writer, "w") as stderr:
                yield stderr
        finally:
            loop.remove_reader(reader)
            forward(last=True)
            os.close(reader)

    def _explain(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return "no answer in time"
        return redact_output(str(error) or type(error).__name__, [*self._secrets, self._settings.url])[:2000]


def _text(result: "CallToolResult") -> str:
    parts = []
    for block in result.content:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource":
            parts.append(getattr(block.resource, "text", f"[A binary resource is not shown: {block.resource.uri}]"))
        elif block.type == "resource_link":
            parts.append(f"[{block.name}: {block.uri}]")
        else:
            parts.append(f"[Content of type {block.mime_type} is not shown.]")
    if not parts and result.structured_content is not None:
        return json.dumps(result.structured_content, ensure_ascii=False)
    return "\n".join(parts)
