"""Who gets which tools."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from agents.config.settings import TeammateSettings, matches
from agents.tools import (
    mcp,
    names,
    runbooks,
)
from agents.tools.tool import Caller, Tool

FAMILIES = [import_module(f"agents.tools.{found.name}") for found in iter_modules([str(Path(__file__).parent)])]
BUILT_IN = list(dict.fromkeys(tool for family in FAMILIES for tool in vars(family).values() if isinstance(tool, Tool)))


def of_lead(caller: Caller) -> dict[str, Tool]:
    return {tool.name: tool for tool in BUILT_IN if tool.who != "teammates" and tool.offered(caller)}


async def of_teammate(caller: Caller, teammate: TeammateSettings) -> dict[str, Tool]:
    services, settings = caller.services, caller.services.settings
    wanted = settings.team.tools if teammate.tools is None else teammate.tools
    no_sandbox = bool(await services.sandbox.problem())
    tools = [
        tool
        for tool in BUILT_IN
        if tool.who != "lead" and tool.offered(caller)
        if "default" in wanted or tool.name in names.PROTOCOL or matches(tool.name, wanted)
        if tool.name != "bash" or settings.sandbox.allow_unsandboxed or not no_sandbox
    ]
    tools += await _of_the_operator(caller, wanted)
    on_the_host = ("bash",) if no_sandbox else ()
    return {
        tool.name: _asking_why(tool) if tool.name in on_the_host or settings.approval_of_tool(tool.name) else tool
        for tool in tools
    }


async def _of_the_operator(caller: Caller, wanted: tuple[str, ...]) -> list[Tool]:
    """The runbooks and MCP tools that match, and are open to the caller's space."""
    settings, may_use = caller.services.settings, caller.principal.may_use
    tools = [
        runbooks.runbook_tool(name, runbook)
        for name, runbook in settings.all_runbooks.items()
        if matches(f"runbook_{name}", wanted) and may_use(runbook.spaces)
    ]
    if settings.mcp and any(glob.startswith(("mcp", "*")) for glob in wanted):
        found = [(each, settings.mcp[each.server]) for each in await caller.services.mcp.tools()]
        tools += [
            mcp.mcp_tool(each, server)
            for each, server in found
            if matches(each.full_name, wanted) and may_use(server.spaces)
        ]
    return tools


@lru_cache(maxsize=256)
def _asking_why(tool: Tool) -> Tool:
    return replace(tool, asks_why=True)
