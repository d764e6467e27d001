"""Who gets which tools."""

from dataclasses import replace
from functools import lru_cache
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules

from agents.automation.runbooks import compiling
from agents.config.settings import TeammateSettings, matches
from agents.tools import mcp, names, runbooks
from agents.tools.tool import Caller, Tool

FAMILIES = [import_module(f"agents.tools.{found.name}") for found in iter_modules([str(Path(__file__).parent)])]
BUILT_IN = list(dict.fromkeys(tool for family in FAMILIES for tool in vars(family).values() if isinstance(tool, Tool)))


async def of_lead(caller: Caller) -> dict[str, Tool]:
    settings = caller.services.settings
    tools = [tool for tool in BUILT_IN if tool.who != "teammates" and tool.offered(caller)]
    if wanted := settings.team.lead_tools:
        tools += [runbooks.for_the_lead(settings, name) for name in _runbooks(caller)]
        tools += [tool for tool in await _of_servers(caller, wanted) if tool.harmless]
    return {tool.name: tool for tool in tools}


async def of_teammate(caller: Caller, teammate: TeammateSettings) -> dict[str, Tool]:
    services, settings = caller.services, caller.services.settings
    wanted = settings.tools_of(teammate)
    no_sandbox = bool(await services.sandbox.problem())
    tools = [
        tool
        for tool in BUILT_IN
        if tool.who != "lead" and tool.offered(caller)
        if tool.name in names.PROTOCOL or caller.is_given(tool.name)
        if tool.name != "bash" or settings.sandbox.allow_unsandboxed or not no_sandbox
    ]
    tools += [runbooks.runbook_tool(name, settings.all_runbooks[name]) for name in _runbooks(caller)]
    tools += await _of_servers(caller, wanted)
    on_the_host = ("bash",) if no_sandbox else ()
    return {
        tool.name: _asking_why(tool) if tool.name in on_the_host or settings.approval_of_tool(tool.name) else tool
        for tool in tools
    }


def _runbooks(caller: Caller) -> list[str]:
    open_here = compiling.open_to(caller.services.settings, caller.principal)
    return [name for name in open_here if caller.may_call(f"runbook_{name}")]


async def _of_servers(caller: Caller, wanted: tuple[str, ...]) -> list[Tool]:
    servers = caller.services.settings.mcp
    if not (servers and any(glob.startswith(("mcp", "*")) for glob in wanted)):
        return []
    return [
        mcp.mcp_tool(found, servers[found.server])
        for found in await caller.services.mcp.tools()
        if matches(found.full_name, wanted) and caller.principal.may_use(servers[found.server].spaces)
    ]


@lru_cache(maxsize=256)
def _asking_why(tool: Tool) -> Tool:
    return replace(tool, asks_why=True)
