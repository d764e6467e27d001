"""What agents are told about the sandbox, the network and the connections."""

import re
from weakref import WeakKeyDictionary

from agents.config.connections import ConnectionSettings
from agents.egress.policy import Policy
from agents.sandbox.grants import WORKBENCH
from agents.tools.tool import Caller, fact
from agents.tools.web import policy_of
from agents.tools.workplace import Workplace
from router.store import Reader
from router.text import one_line

MAX_HOSTS_NAMED = 40
HOST = re.compile(r"https?://(?:[^/]*@)?([\w.-]+(?::\d+)?)(?:/|$)")

_from_chat: WeakKeyDictionary[Workplace, list[str]] = WeakKeyDictionary()
"""Read once for each run. A run that asks for a host ends there, and the next one reads them again."""


async def facts(caller: Caller, db: Reader) -> str:
    policy = policy_of(caller)
    if caller.task is None:
        return fact("the network", *_for_the_lead(caller, policy), *_connections(caller, policy))
    if caller.workplace not in _from_chat:
        _from_chat[caller.workplace] = await policy.from_chat(db)
    from_chat = _from_chat[caller.workplace] if caller.principal.may("change_things") else []
    lines = [_network(caller, policy, [*policy.hosts, *from_chat]), *_connections(caller, policy)]
    if policy.connections:
        through_the_proxy = not (policy.unrestricted or caller.services.sandbox.found_problem)
        lines.append(
            "Your commands can read from these addresses with any client. crewline adds the credential."
            if through_the_proxy
            else "Your commands cannot use these connections."
        )
    return "\n".join([fact("the sandbox", *_sandbox(caller)), fact("the network", *lines)])


def _sandbox(caller: Caller) -> list[str]:
    sandbox, grants = caller.services.sandbox, caller.workplace.grants
    limits = sandbox.settings
    if sandbox.found_problem:
        on_the_host = "Each command runs on the host itself, after an admin's approval."
        return [f"There is no sandbox. {on_the_host if limits.allow_unsandboxed else 'You cannot run commands.'}"]
    lines = [
        "Commands can write only in /workspace and in /tmp."
        if caller.principal.may("change_things")
        else "Your folder is read-only. Commands can write only in /tmp.",
        f"Each command starts with an empty /tmp, and may take {limits.timeout_seconds:g} s and "
        f"{limits.memory_mb:,} MB of memory. There is no root or sudo.",
        f"The system has {', '.join(sandbox.installed) or 'only basic tools'}.",
    ]
    if sandbox.missing:
        lines[-1] += f" It lacks {', '.join(sandbox.missing)}."
    if toolchain := [*grants.toolchain, *limits.toolchain]:
        lines.append(f"Further programs, which come first on PATH, are in {', '.join(map(str, toolchain))}.")
    if variables := {**limits.env, **grants.env}:
        named = ", ".join(_variable(name, variables[name]) for name in sorted(variables))
        lines.append(f"The operator has set these for your commands: {named}.")
        if caller.principal.may("change_things") and any(map(HOST.match, variables.values())):
            lines[-1] += " Installs work from a package index among them whose host you can read. Ask for no other."
    if limits.setup:
        lines.append(
            f"{WORKBENCH} is read-only, and its bin comes before the system's on PATH. "
            f"It is prepared before your first command, by: {one_line(limits.setup, 600)}"
        )
    return lines


def _variable(name: str, value: str) -> str:
    """Of its value only a host is shown, since an address can hold a password."""
    return f"{name} (on {found[1]})" if (found := HOST.match(value)) else name


def _network(caller: Caller, policy: Policy, hosts: list[str]) -> str:
    if policy.unrestricted:
        pages = ", and fetch_url can read any public host" * caller.is_given("fetch_url")
        return f"Your commands have an unrestricted network{pages}."
    may_ask = caller.principal.may("change_things") and caller.is_given("request_host")
    more = "Ask for a public host with request_host." if may_ask else "You cannot get more."
    if caller.services.sandbox.found_problem:
        if not caller.is_given("fetch_url"):
            return "You have no tool that reads the web."
        return f"fetch_url can read from {_named(hosts) or 'no host'}. {more}"
    if not hosts:
        but = " but the connections below" if policy.connections else ""
        return f"You have no network{but}: no host is allowed, so you cannot read the web or install packages. {more}"
    return (
        f"Of the web, you can read only from {_named(hosts)}. curl, git, pip and the like need no set-up for that. "
        f"Only GET, HEAD and git fetches pass. {more}"
    )


def _for_the_lead(caller: Caller, policy: Policy) -> list[str]:
    settings = caller.services.settings
    if caller.services.sandbox.found_problem:
        how = "only with an admin's approval for each" if settings.sandbox.allow_unsandboxed else "not at all"
        lines = [f"There is no sandbox here, so teammates can run commands {how}."]
    else:
        setup = one_line(settings.sandbox.setup, 300)
        more = f", and what this command installs: {setup}" if setup else "."
        lines = [f"Teammates have a Linux shell, the host's programs and each repository's own set-up{more}"]
    lines.append(
        f"Of the web, you and teammates can read {_named(policy.hosts)}."
        if policy.hosts
        else "You cannot read any web page yourself."
    )
    lines.append(
        "A teammate can read a public host once an admin has allowed it, and asks for that by itself. It cannot log in "
        "or upload there."
    )
    if not policy.connections:
        lines.append(
            "No private service, such as metrics or a tracker, is connected here. The operator can add one under "
            "[connections] in the config."
        )
    unrestricted = [f"the teammate {name}" for name, mate in settings.teammates.items() if mate.network]
    for name, repo in settings.repos.items():
        if caller.principal.may_use(repo.spaces):
            if repo.network:
                unrestricted.append(f"tasks in {name}")
            if repo.allow_hosts:
                lines.append(f"Tasks in {name} can also read {_named(list(repo.allow_hosts))}.")
    if unrestricted:
        lines.append(f"These have an unrestricted network instead: {', '.join(unrestricted)}.")
    return lines


def _connections(caller: Caller, policy: Policy) -> list[str]:
    known, whose = policy.connections, "Other" if caller.task else "A teammate's other"
    heading = f"Connections, for call_api. Reads are sent at once. {whose} requests wait for a person's approval."
    heading = heading if caller.is_given("call_api") else "Connections, which you can only read."
    return [heading, *(_described(*each) for each in known.items())] if known else []


def _described(name: str, connection: ConnectionSettings) -> str:
    reads = f" These also only read: {', '.join(connection.read)}." if connection.read else ""
    excluded = f" Closed: {', '.join(connection.exclude)}." if connection.exclude else ""
    return f"- {name} ({connection.url}): {connection.description}".rstrip(": ") + reads + excluded


def _named(hosts: list[str]) -> str:
    more = len(hosts) - MAX_HOSTS_NAMED
    return ", ".join(hosts[:MAX_HOSTS_NAMED]) + (f" and {more} more hosts" if more > 0 else "")
