"""What the lead is told of its teammates and the runbooks."""

from agents.automation.runbooks.compiling import open_to
from agents.config.settings import TeammateSettings
from agents.tools.tool import Caller, fact
from router.access import Role
from router.text import one_line


def of_team(caller: Caller) -> str:
    settings = caller.services.settings
    lines = ["Who takes your tasks:"]
    if settings.has_generalists:
        lines.append(f"- Generalists, as many as are needed. {_tools(caller, settings.team.tools)}")
    lines += [_teammate(caller, name, mate) for name, mate in settings.teammates.items()]
    lines += ["", "Runbooks, which people start with the command `run NAME KEY=VALUE`:"]
    for name, runbook in open_to(settings, caller.principal).items():
        needs = f"For {runbook.role}s" + " and up" * (runbook.least_role < Role.admin)
        needs += ", after an approval" if settings.approval_of_runbook(name) else ""
        lines.append(f"- {name}({', '.join(runbook.params)}): {runbook.description} {needs}.")
    lines.append("\nNo one in the team can reach a machine or a service that these facts do not name.")
    return fact("the team", *lines)


def _teammate(caller: Caller, name: str, mate: TeammateSettings) -> str:
    tags = f", tags {', '.join(mate.tags)}" if mate.tags else ""
    words = [f"- {name}, role {mate.role}{tags}."]
    words += ["Takes only tasks whose `to` or `tag` names it."] if mate.reserved else []
    words += ["Its commands have the whole network."] if mate.network else []
    words += [f'Its instructions begin: "{one_line(mate.prompt, 200)}"'] if mate.prompt else []
    return " ".join([*words, _tools(caller, caller.services.settings.tools_of(mate))])


def _tools(caller: Caller, globs: tuple[str, ...]) -> str:
    """Leaves out the runbooks and MCP servers that this space may not use."""
    settings = caller.services.settings
    runbooks = {
        glob: settings.runbooks.get(glob.removeprefix("runbook_")) for glob in globs if glob.startswith("runbook_")
    }
    closed = [glob for glob, each in runbooks.items() if each and not caller.principal.may_use(each.spaces)]
    servers = tuple(f"mcp_{name}_" for name, each in settings.mcp.items() if not caller.principal.may_use(each.spaces))
    usual = "the usual ones, for commands, files and code"
    named = [usual if glob == "default" else glob for glob in globs if not (glob in closed or glob.startswith(servers))]
    return f"Tools: {'; '.join(named) or 'none'}."
