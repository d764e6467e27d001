"""Checks across the config's tables: every name that one of them uses must exist."""

import re
import time
from collections import Counter
from collections.abc import Collection, Iterator
from fnmatch import filter as matching

from pydantic import SecretStr

from agents.automation.runbooks import compiling, params
from agents.automation.schedules import times
from agents.board import Principal
from agents.config.secret_values import SHORTEST_MASKED, secrets_among
from agents.config.settings import APPROVING_ROLES, WorkSettings
from agents.team import roster
from agents.tools.names import TEAMMATE_TOOLS
from bot.config.schema import Config
from router.access import Role
from router.config.settings import PLATFORMS
from router.failures import Refused
from router.text import did_you_mean


def cross_check(config: Config) -> Iterator[str]:
    checks = (
        _check_pasted,
        _check_team,
        _check_approvals,
        _check_runbooks,
        _check_secrets,
        _check_schedules,
        _check_spaces,
    )
    for check in (*checks, _check_names):
        yield from check(config)
    for name, hook in config.webhooks.items():
        yield from _check_work(config, f"[webhooks.{name}]", hook)
    if config.web and config.webhooks and config.web.port == config.webhook_listener.port:
        yield "[webhook_listener] port: it must differ from the dashboard's."


def _check_pasted(config: Config) -> Iterator[str]:
    """Catch stray characters copied with a token or id, which would otherwise cause an obscure error later."""
    models = {f"models.{name}": model for name, model in config.models.items()}
    for name, table in {"model": config.model, **models, **config.platforms}.items():
        for key, value in table:
            is_token = isinstance(value, SecretStr) and key != "verify_token"
            if is_token and not re.fullmatch(r"[!#-&(-~]+", value.get_secret_value()):
                yield f"[{name}] {key}: it holds a space, a quote or a character that no token has. Copy it again."
            if isinstance(value, tuple) and not all(re.fullmatch(r"[!-~]+", entry) for entry in value):
                yield f"[{name}] {key}: an id holds a space or an unusual character. List ids, with commas between."


def _check_exists(where: str, value: str, known: Collection[str], what: str) -> Iterator[str]:
    if value and not matching(known, value):
        yield f"{where}: there is no {what} {value}.{did_you_mean(value, known)}"


def _check_tools(config: Config, where: str, globs: Collection[str], *extra: str) -> Iterator[str]:
    known = [*TEAMMATE_TOOLS, *extra, *(f"runbook_{name}" for name in config.all_runbooks)]
    # An MCP server's tools are known only once it runs, so their names cannot be checked.
    mcp_prefixes = ("mcp_*", *(f"mcp_{name}_" for name in config.mcp)) if config.mcp else ()
    for glob in globs:
        if not glob.startswith(mcp_prefixes):
            yield from _check_exists(where, glob, known, "tool")


def _check_assignee(config: Config, where: str, to: str) -> Iterator[str]:
    return _check_exists(where, roster.as_tag(to), roster.names_and_roles(config.teammates), "teammate or role")


def _check_team(config: Config) -> Iterator[str]:
    yield from _check_tools(config, "[team] tools", config.team.tools, "default")
    for glob in config.team.lead_tools:
        if not glob.startswith(("runbook_", "mcp_")):
            yield f'[team] lead_tools: it takes only "runbook_NAME" and "mcp_SERVER_TOOL", not {glob}.'
    yield from _check_tools(config, "[team] lead_tools", config.team.lead_tools)
    for name, teammate in config.teammates.items():
        if roster.is_reserved(name):
            yield f"[teammates.{name}]: that name is kept for the lead or for generalists. Choose another."
        yield from _check_tools(config, f"[teammates.{name}] tools", teammate.tools or (), "default")
    for name, server in config.mcp.items():
        for mate in server.no_approval_for:
            yield from _check_exists(f"[mcp.{name}] no_approval_for", mate, config.teammates, "teammate")


def _check_approvals(config: Config) -> Iterator[str]:
    for name, connection in config.connections.items():
        yield from _check_exists(f"[connections.{name}] policy", connection.policy, config.approvals, "approval policy")
    for name, rule in config.approvals.items():
        table = f"[approvals.{name}]"
        yield from _check_tools(config, f"{table} tools", rule.tools)
        for glob in rule.runbooks:
            yield from _check_exists(f"{table} runbooks", glob, config.all_runbooks, "runbook")
        for approver in rule.approvers:
            if not approver.startswith(tuple(f"{platform}:" for platform in PLATFORMS)):
                known = [*APPROVING_ROLES, *config.people]
                yield from _check_exists(f"{table} approvers", approver, known, 'role, person or "platform:id"')


def _check_runbooks(config: Config) -> Iterator[str]:
    for name, runbook in config.runbooks.items():
        for step in runbook.steps:
            where = f"[runbooks.{name}] step {step.name}"
            yield from _check_exists(where, step.policy, config.approvals, "approval policy")
            yield from _check_exists(where, step.repo, config.repos, "repository")
            yield from _check_assignee(config, where, step.to)
        for key, param in runbook.params.items():
            try:
                if param.default is not None:
                    params.checked_value(key, param, param.default)
            except Refused as refusal:
                yield f"[runbooks.{name}.params.{key}] default: {refusal}"


def _check_secrets(config: Config) -> Iterator[str]:
    """Refuse a secret that cannot be masked in a program's output without masking ordinary text too."""
    too_short = f"has under {SHORTEST_MASKED} characters, so hiding it would garble the output"
    for name, runbook in config.runbooks.items():
        shown = [name, *(word for command in (runbook, *runbook.steps) for word in command.command)]
        shown += [str(value) for param in runbook.params.values() for value in (*param.choices, param.default or "")]
        for variable, value in runbook.secret_values.items():
            where, fix = f"[runbooks.{name}] secrets: {variable}", "Change it or, if it is no secret, set it in `env`."
            if len(value) < SHORTEST_MASKED:
                yield f"{where} {too_short}. {fix}"
            elif value in re.findall(r"[\w-]+", " ".join(shown)):
                yield f"{where} is also a word of this runbook, which the chat is shown. {fix}"
    for name, server in config.mcp.items():
        for key, given in (server.env | server.headers).items():
            if any(len(secret) < SHORTEST_MASKED for secret in secrets_among({key: given.get_secret_value()})):
                yield f"[mcp.{name}] {key}: this secret {too_short}. Change it."
        if any(len(secret.get_secret_value()) < SHORTEST_MASKED for secret in server.mask):
            yield f"[mcp.{name}] mask: a secret {too_short}. Change it."


def _check_work(config: Config, table: str, work: WorkSettings) -> Iterator[str]:
    platform = work.chat.partition(":")[0]
    if platform != "terminal" and platform not in config.platforms:
        yield f"{table} chat: {platform} is not set up."
    yield from _check_exists(f"{table} repo", work.repo, config.repos, "repository")
    here = Principal(config.access().configured_origin("", work.chat, work.thread), Role.viewer)
    if work.repo in config.repos and not here.may_use(config.repos[work.repo].spaces):
        yield f"{table} repo: {work.chat} is not among the `spaces` of [repos.{work.repo}]."
    yield from _check_assignee(config, f"{table} to", work.to)


def _check_schedules(config: Config) -> Iterator[str]:
    for name, entry in config.schedules.items():
        table = f"[schedules.{name}]"
        yield from _check_work(config, table, entry)
        try:
            if bool(entry.task) == bool(entry.runbook):
                raise Refused("give it either a task or a runbook.")
            if entry.runbook:
                origin = config.access().configured_origin(f"schedule:{name}", entry.chat, entry.thread)
                compiling.draft(config, entry.runbook, entry.params, Principal(origin, Role[entry.role]))
            if not times.timing(entry.when, entry.timezone or config.team.timezone, time.time()).cron:
                raise Refused('`when` must recur, as "every weekday 9am" and "0 9 * * 1-5" do.')
        except Refused as refusal:
            yield f"{table}: {refusal}"


def _check_spaces(config: Config) -> Iterator[str]:
    for kind in ("repos", "connections", "mcp", "runbooks"):
        for name, table in getattr(config, kind).items():
            for space in (space for space in table.spaces or () if ":" not in space):
                yield from _check_exists(f"[{kind}.{name}] spaces", space, config.spaces, 'space or "platform:id"')
    for name, space in config.spaces.items():
        yield from _check_exists(f"[spaces.{name}] repo", space.repo.lower(), config.repos, "repository")


def _check_names(config: Config) -> Iterator[str]:
    accounts = Counter(account for person in config.people.values() for account in set(person.accounts))
    chats = Counter(chat for space in config.spaces.values() for chat in set(space.chats))
    for table, counts in (("people", accounts), ("spaces", chats)):
        yield from (f"[{table}]: {key} is listed under two names." for key, count in counts.items() if count > 1)
    for name in config.people:
        if name in Role.__members__:
            yield f"[people.{name}]: that name is a role. Choose another."
