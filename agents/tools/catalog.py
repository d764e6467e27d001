"""Who gets which tools."""

from dataclasses import replace
from functools import lru_cache

from agents.config.settings import TeammateSettings, matches
from agents.services import Services
from agents.tools import board, folder, messages, names, notes, outside, questions, review, schedules, team
from agents.tools.tool import Tool

BUILT_IN = {
    name: tool
    for module in (board, folder, messages, notes, outside, questions, review, schedules, team)
    for name, tool in vars(module).items()
    if isinstance(tool, Tool)
}
LEAD_TOOLS = (
    *("post_task", "post_plan", "list_tasks", "show_task", "cancel_task", "schedule_task", "save_note"),
    *("send_message", "broadcast", "list_teammates", "spawn_teammate", "shutdown_request", "plan_review"),
)
# The model sees `plan_review` as `plan_approval`: it answers the teammates' tool of that name.
LEAD = {BUILT_IN[name].name: BUILT_IN[name] for name in LEAD_TOOLS}


async def of_teammate(services: Services, teammate: TeammateSettings, has_repo: bool) -> dict[str, Tool]:
    settings = services.settings
    wanted = settings.team.tools if teammate.tools is None else teammate.tools
    no_sandbox = bool(await services.sandbox.problem())
    usable = {"push_branch": has_repo, "bash": settings.sandbox.allow_unsandboxed or not no_sandbox}
    chosen = [name for name in names.DEFAULT if "default" in wanted or matches(name, wanted)]
    tools = [BUILT_IN[name] for name in (*chosen, *names.PROTOCOL) if usable.get(name, True)]
    for name, runbook in settings.all_runbooks.items():
        if matches(f"runbook_{name}", wanted):
            tools.append(outside.runbook_tool(name, runbook))
    if settings.mcp and any(glob.startswith(("mcp", "*")) for glob in wanted):
        offered = [found for found in await services.mcp.tools() if matches(found.full_name, wanted)]
        tools += [outside.mcp_tool(found, settings.mcp[found.server]) for found in offered]
    on_the_host = ("bash",) if no_sandbox else ()
    return {
        tool.name: _asking_why(tool) if tool.name in on_the_host or settings.approval_of_tool(tool.name) else tool
        for tool in tools
    }


@lru_cache(maxsize=256)
def _asking_why(tool: Tool) -> Tool:
    return replace(tool, asks_why=True)
