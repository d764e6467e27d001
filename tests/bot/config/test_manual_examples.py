"""The manual's configs load, and its commands are understood."""

import re
import shlex
import tomllib
from contextlib import suppress

import pytest
import typer

from bot.cli.main import app
from bot.commands import parsing
from bot.commands.table import lookup
from bot.config import loading
from router.failures import Misconfigured
from tests.bot.config.test_manual import PAGES, tokens
from tests.support.crew import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.toml"))
PLATFORM_TOKENS = {
    "SLACK_BOT_TOKEN": "xoxb-1-example",
    "SLACK_APP_TOKEN": "xapp-1-example",
    "TELEGRAM_BOT_TOKEN": "123456:example-token",
    "DISCORD_BOT_TOKEN": "example-discord-token",
}
SET_UP_ELSEWHERE = {
    "people": {"kim": {"accounts": ["slack:U0999"]}},
    "runbooks": {"logs": {"command": ["true"]}, "deploy": {"command": ["true"]}},
    "mcp": {"jira": {"command": "true"}, "cloud": {"command": "true"}},
    "repos": {"infra": {"url": "https://git.example.com/acme/infra.git"}},
}
"""What an example may name without defining it."""
PART_OF_A_WEBHOOK = '[webhooks.ci]\nkind = "github"\nsecret = "env:CI_SECRET"\nchat = "slack:C0OPS"\n'
NOT_OURS = {
    *("etc", "home", "proc", "tmp", "usr", "workbench", "workspace"),  # Folders.
    *("api", "events", "healthz", "login", "merge", "metrics", "readyz", "v1"),  # Parts of addresses.
    *("invite", "newbot", "setprivacy"),  # The platforms' own commands.
    "command",
}
PLACEHOLDER = re.compile(r"\b(?!INC-)[A-Z]{3,}\b|[…\[|]")
POSTING = ("task", "run", "schedule")
"""These must succeed. The others meet an empty board, so they may be refused, but not for how they are written."""
on_each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def load(tables):
    variables = {name: f"s3cr3t-0f-{name}-s3cr3t" for name in re.findall(r"'env:(\w+)'", repr(tables))}
    return loading.parse(tables, None, variables | PLATFORM_TOKENS)


def configs(page):
    """Each TOML block, loaded. One that does not load alone may build on those above it."""
    above = dict(SET_UP_ELSEWHERE)
    for text in (
        token.content.replace("…", "example")
        for token in tokens(page)
        if token.type == "fence" and token.info == "toml"
    ):
        tables = tomllib.loads(text if re.search(r"(?m)^\[", text) else PART_OF_A_WEBHOOK + text)
        above |= {name: above.get(name, {}) | table for name, table in tables.items()}
        try:
            yield load(tables)
        except Misconfigured:
            yield load(above)


def shown_lines(page):
    """Each piece of inline code, and each line of a plain or shell block, without its speaker or its remark."""
    for token in tokens(page):
        yield from (child.content for child in token.children or () if child.type == "code_inline")
        if token.type == "fence" and token.info in ("", "text", "sh"):
            for line in token.content.replace("\\\n", "").splitlines():
                said = re.sub(r"^(› |\$ |\w+: +)", "", line)
                if not line.startswith("crewline:"):
                    yield re.split(r"  +| # ", said)[0]


def chat_commands(page):
    for line in shown_lines(page):
        line = re.sub(r"^/crew (?=[a-z])", "/", line.removeprefix("@crewline "))
        if (found := parsing.split_command(line)) and found[0] not in (*NOT_OURS, "crew"):
            yield found[0], re.sub(r"\bN\b", "1", found[1])


def shell_commands(page):
    for line in shown_lines(page):
        if found := re.match(r"(?:\S+/bin/)?crewline (?!COMMAND|…)([^|>&;]+)", line):
            yield shlex.split(found[1])


@on_each_page
def test_every_config_loads(page):
    assert len(list(configs(page))) == page.read_text(encoding="utf-8").count("```toml")


@on_each_page
def test_every_command_line_parses(page, capsys):
    crewline = typer.main.get_command(app)
    for name, *arguments in shell_commands(page):
        with suppress(typer.Exit):  # --help and --version answer while they are parsed.
            if name.startswith("-"):
                crewline.make_context("crewline", [name, *arguments])
            else:
                assert name in crewline.commands
                # A command with no arguments may be only named, and an option may be named without its value.
                if arguments and arguments[-1] not in ("--live", "--set", "--config"):
                    crewline.commands[name].make_context(name, arguments)


async def test_every_chat_command_is_understood(crew):
    shown = [load(tomllib.loads(path.read_text(encoding="utf-8"))) for path in EXAMPLES]
    shown += [config for page in PAGES for config in configs(page)]
    await crew.configure()
    crew.config = crew.config.model_copy(
        update={
            kind: {name: table for config in shown for name, table in getattr(config, kind).items()}
            for kind in ("runbooks", "repos", "approvals", "teammates")
        }
    )
    commands, faults = sorted({(page.name, *found) for page in PAGES for found in chat_commands(page)}), []
    for page, name, text in commands:
        if not (command := lookup(name)):
            faults.append(f"{page}: there is no /{name}")
        elif text not in command.usage and not PLACEHOLDER.search(text):  # `/people remove` is only named.
            answer = await crew.operator(f"/{name} {text}")
            if answer.refused and (command.name in POSTING or "Usage:" in answer.text):
                faults.append(f"{page}: /{name} {text}: {answer.text}")
    assert len(commands) > 100
    assert not faults, "\n".join(faults)
