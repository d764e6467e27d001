"""`crewline init` and `crewline doctor`."""

import asyncio
import sys
from typing import Annotated

import typer

from bot.cli.shell import ConfigOption
from bot.config import loading
from bot.setup import questions
from bot.setup.doctor import examine
from bot.setup.draft import ConfigDraft
from bot.setup.init import set_up

Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="TABLE.KEY=VALUE", help="Set a key, such as slack.api_url. Can be repeated."),
]


def init(
    settings: Settings = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Ask nothing: use --set and the token variables.")] = False,
    web: Annotated[bool, typer.Option("--web", help="Serve the dashboard, with a generated token.")] = False,
    no_check: Annotated[bool, typer.Option("--no-check", help="Do not try the tokens out.")] = False,
    manifest: Annotated[bool, typer.Option("--slack-manifest", help="Only print the Slack app's manifest.")] = False,
    config: ConfigOption = None,
) -> None:
    """Ask a few questions, and write a private config."""
    if manifest:
        return print(questions.slack_manifest())
    draft = ConfigDraft(loading.find(config) or loading.default_path(), settings or [], check_tokens=not no_check)
    if web:
        draft.tables.setdefault("web", {})
    return set_up(draft, ask=not yes and sys.stdin.isatty())


def doctor(config: ConfigOption = None) -> None:
    """Check the set-up, and give the fix for each failure."""
    if not asyncio.run(examine(loading.find(config))):
        raise typer.Exit(1)
