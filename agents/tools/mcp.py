"""An MCP server's tools, as agents call them."""

from agents.board import NewRequest, Terms
from agents.config.mcp import McpSettings
from agents.config.settings import ApprovalSettings, matches
from agents.mcp.tools import McpTool
from agents.model.media import blocks_for
from agents.team import roster
from agents.tools.approvals import call_as_text
from agents.tools.tool import Caller, Result, Tool
from router.access import Role
from router.store import Json


def mcp_tool(found: McpTool, server: McpSettings) -> Tool:
    read_only = matches(found.name, server.read_only)

    async def approval(caller: Caller, args: Json) -> NewRequest | None:
        policy = caller.services.settings.approval_of_tool(found.full_name)
        own = server.no_approval_for.get(roster.original_of(caller.name), ())
        # A run with the viewer role acts on text from outside, so it may change nothing without approval.
        trusted = caller.principal.may("change_things") and matches(found.name, server.no_approval + own)
        if policy is None and (read_only or trusted):
            return None
        terms = Terms(policy=policy or ApprovalSettings())
        return NewRequest("", "approval", call_as_text(found.full_name, args), terms)

    async def act(caller: Caller, args: Json) -> Result:
        result = await caller.services.mcp.call(found, args)
        blocks = [block for picture in result.pictures for block in await blocks_for(picture)]
        return Result(result.text, result.is_error, blocks)

    return Tool(
        found.full_name,
        found.description,
        found.schema,
        Role.viewer,
        act=act,
        harmless=read_only,
        approval=approval,
        outside=not read_only,
        asks_why=not read_only,
    )
