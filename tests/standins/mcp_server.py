"""A real MCP server. Run it with no argument for stdio, or with the number of a listening socket for HTTP.

It wants the bearer token in MCP_TOKEN, and notes each call of `crash`, `freeze` and `slow` in the file MCP_CALLS.
"""

import asyncio
import os
import signal
import socket
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ListToolsResult

PAGE = 2


class PagingServer(MCPServer):
    async def _handle_list_tools(self, context, params):
        tools = (await super()._handle_list_tools(context, params)).tools
        start = int(params.cursor) if params and params.cursor else 0
        more = start + PAGE < len(tools)
        return ListToolsResult(tools=tools[start : start + PAGE], next_cursor=str(start + PAGE) if more else None)


server = PagingServer("stand-in", log_level="CRITICAL")


def note(call):
    if path := os.environ.get("MCP_CALLS"):
        with open(path, "a") as calls:
            print(call, file=calls)


@server.tool()
def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@server.tool(name="env.get")
def get_variable(name: str) -> str:
    return os.environ.get(name, "unset")


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def fail() -> str:
    raise ToolError("no such ticket")


@server.tool()
async def slow() -> str:
    note("slow")
    while not os.path.exists(f"{os.environ.get('MCP_CALLS')}.release"):
        await asyncio.sleep(0.05)
    return "late"


@server.tool()
async def freeze() -> str:
    note("freeze")
    os.kill(os.getpid(), signal.SIGSTOP)
    return "late"


@server.tool()
def crash() -> str:
    note("crash")
    os._exit(1)


def serve_http(fd):
    import uvicorn
    from starlette.responses import Response

    app = server.streamable_http_app()
    login = (b"authorization", f"Bearer {os.environ['MCP_TOKEN']}".encode())

    async def guarded(scope, receive, send):
        allowed = scope["type"] != "http" or login in scope["headers"]
        await (app if allowed else Response(status_code=401))(scope, receive, send)

    uvicorn.Server(uvicorn.Config(guarded, log_level="critical")).run([socket.socket(fileno=fd)])


if __name__ == "__main__":
    if sys.argv[1:]:
        serve_http(int(sys.argv[1]))
    else:
        print("starting with", os.environ.get("MCP_TOKEN"), file=sys.stderr, flush=True)
        server.run()
