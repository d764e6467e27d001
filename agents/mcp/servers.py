"""Connections to MCP servers. Each has one owner task, so a server that fails takes nothing else with it."""

import asyncio
import importlib
from collections.abc import Collection, Mapping
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING, Any

from agents.config.mcp import McpSettings
from agents.mcp.link import Link
from agents.mcp.results import McpResult, result_of
from agents.mcp.tools import McpTool, full_name, input_schema
from router.failures import Backoff, Refused, log

if TYPE_CHECKING:
    from mcp import Client

WAIT_SECONDS = 10.0
"""How long a caller waits for a server that is not connected."""
START_SECONDS = 120
RELIST_SECONDS = 60
RETRY = Backoff(0.25, 60)
MAX_TOOLS = MAX_PAGES = 1000
CONNECTION_KEYS = ("command", "args", "env", "url", "headers")
MAX_DESCRIPTION = 8000


class McpServers:
    def __init__(self, settings: Mapping[str, McpSettings], other_secrets: Collection[str] = ()) -> None:
        self._servers: dict[str, _Server] = {}
        self._changed = asyncio.Event()
        self.configure(settings, other_secrets)

    def configure(self, settings: Mapping[str, McpSettings], other_secrets: Collection[str]) -> None:
        """A server that is reached as before stays connected."""
        kept = {name: server for name, server in self._servers.items() if server.is_reached_by(settings.get(name))}
        self._servers = {name: kept.get(name) or _Server(name, table) for name, table in settings.items()}
        for name, server in self._servers.items():
            server.settings, server.all_names = settings[name], list(settings)
            server.link.secrets.update(other_secrets)
        self._changed.set()

    async def run(self) -> None:
        """Keep every server connected, until cancelled."""
        owners: dict[_Server, asyncio.Task[None]] = {}
        async with asyncio.TaskGroup() as group:
            while await self._changed.wait():
                self._changed.clear()
                if self._servers:  # This import is slow enough to stall the loop.
                    await asyncio.to_thread(importlib.import_module, "mcp")
                for server in owners.keys() - self._servers.values():
                    group.create_task(server.retire(owners.pop(server)))
                for server in set(self._servers.values()) - owners.keys():
                    owners[server] = group.create_task(server.keep_connected())

    async def tools(self) -> list[McpTool]:
        """The last known tools of every server, whether or not it is up."""
        servers = list(self._servers.values())  # The caller knows no server that a reload adds meanwhile.
        with suppress(TimeoutError):
            async with asyncio.timeout(WAIT_SECONDS):
                for server in servers:
                    await server.startup_over.wait()
        for server in servers:
            server.startup_over.set()
        return list({tool.full_name: tool for server in servers for tool in server.tools}.values())

    async def call(self, tool: McpTool, arguments: Mapping[str, Any]) -> McpResult:
        """A server's failure is a result that is an error."""
        if tool.server not in self._servers:
            return McpResult(f"The MCP server {tool.server} is no longer configured.", True)
        return await self._servers[tool.server].call(tool.name, dict(arguments))


async def try_server(name: str, settings: McpSettings, other_secrets: Collection[str]) -> list[McpTool]:
    """Connect once, and list its tools. Raises `Refused` with the cause."""
    server = _Server(name, settings)
    server.link.secrets.update(other_secrets)
    return await server.try_once()


class _Server:
    def __init__(self, name: str, settings: McpSettings) -> None:
        self._name, self.settings, self.all_names = name, settings, [name]
        self.link = Link(name, settings)
        self.tools: list[McpTool] = []
        self.startup_over = asyncio.Event()
        """Set once the first connection has succeeded, failed, or been waited for long enough."""
        self._client: Client | None = None
        self._healthy = asyncio.Event()
        self._check_now = asyncio.Event()
        self._failure = "it is still starting"
        self._failures = self._calls = 0

    def is_reached_by(self, settings: McpSettings | None) -> bool:
        return all(getattr(settings, key, None) == getattr(self.settings, key) for key in CONNECTION_KEYS)

    async def keep_connected(self) -> None:
        while True:
            try:
                async with AsyncExitStack() as stack:
                    async with asyncio.timeout(START_SECONDS):
                        client = await self.link.open(stack)
                    await self._serve(client)
            except Exception as error:
                self._failure = self.link.explain(error)
                log.warning("MCP server is down", server=self._name, cause=self._failure, check=f"[mcp.{self._name}]")
            # An error while the SDK shuts down can take the place of our cancellation.
            if (task := asyncio.current_task()) and task.cancelling():
                raise asyncio.CancelledError
            self.startup_over.set()
            self._check_now.clear()
            self._failures += 1
            await asyncio.sleep(RETRY.first)
            await self._wait_for_next_check(RETRY.delay(self._failures) - RETRY.first)

    async def retire(self, owner: asyncio.Task[None]) -> None:
        """Let the calls that have begun finish first. Each has a time limit."""
        while self._calls:
            await asyncio.sleep(RETRY.first)
        owner.cancel()

    async def try_once(self) -> list[McpTool]:
        try:
            async with asyncio.timeout(START_SECONDS), AsyncExitStack() as stack:
                return await self._list_tools(await self.link.open(stack))
        except Exception as error:
            raise Refused(self.link.explain(error)) from None

    async def call(self, tool: str, arguments: dict[str, Any]) -> McpResult:
        if not self._healthy.is_set():
            self._check_now.set()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._healthy.wait(), WAIT_SECONDS)
        if (client := self._client) is None:
            return McpResult(
                f"The MCP server {self._name} is not connected ({self._failure}). The call was not made.", True
            )
        self._calls += 1
        try:
            async with asyncio.timeout(self.settings.timeout_seconds):
                # Use the session's `call_tool`, because the client's may send the call again.
                result = await client.session.call_tool(tool, arguments)
        except Exception as error:
            if client is self._client:
                self._healthy.clear()
                self._check_now.set()
            cause = self.link.explain(error)
            return McpResult(
                f"The call to {self._name} failed ({cause}). It may have taken effect: check before repeating.", True
            )
        finally:
            self._calls -= 1
        return await asyncio.to_thread(result_of, result, set(self.link.secrets))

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
            async with asyncio.timeout(self.settings.timeout_seconds):
                page = await client.list_tools(cursor=cursor)
            for tool in page.tools:
                name = full_name(self._name, tool.name, self.all_names)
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
