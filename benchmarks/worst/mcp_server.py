"""An MCP server with as many tools as are allowed, and long answers."""

from mcp.server import MCPServer

from agents.mcp.servers import MAX_TOOLS

server = MCPServer("large", log_level="CRITICAL")


@server.tool(structured_output=False)
def text(size: int) -> str:
    return "é <b>one</b>\n" * (size // 14)


@server.tool()
def rows(size: int) -> dict[str, list[dict[str, int]]]:
    return {"rows": [{"id": number, "count": 1} for number in range(size // 80)]}


def add(a: int, b: int) -> int:
    return a + b


if __name__ == "__main__":
    for number in range(MAX_TOOLS - 2):
        server.add_tool(add, name=f"add_{number}", description="Add two numbers. " * 100, structured_output=False)
    server.run()
