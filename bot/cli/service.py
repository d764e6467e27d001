"""Setting up and running the service. These import the web stack late, since it would slow every other command."""

import asyncio
import shlex
import sys
from functools import partial
from typing import Annotated

import typer

from bot.cli.shell import ConfigOption, Session, with_database
from bot.config import loading
from bot.setup.draft import ConfigDraft
from router.failures import Misconfigured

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
    from bot.setup import init, questions

    if manifest:
        return print(questions.slack_manifest())
    draft = ConfigDraft(loading.find(config) or loading.default_path(), settings or [], check_tokens=not no_check)
    if web:
        draft.tables.setdefault("web", {})
    return init.set_up(draft, ask=not yes and sys.stdin.isatty())


def doctor(
    chat: Annotated[
        str | None,
        typer.Option("--live", metavar="CHAT", help="Also try a chat, such as slack:C0123, and one small task."),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Check the set-up, and give the fix for each failure."""
    from bot.setup import doctor, live

    if chat is not None:
        print(live.what_it_does(chat), end="\n\n")
        if sys.stdin.isatty():
            typer.confirm("Go on?", default=True, abort=True)
    doctor.silence_the_log()
    if not asyncio.run(doctor.examine(loading.find(config), chat)):
        raise typer.Exit(1)


def run(context: typer.Context, config: ConfigOption = None) -> None:
    """Run the service."""
    if words := context.args:  # In chat, /run NAME starts a runbook.
        raise Misconfigured(f"`crewline run` starts the service. For a runbook: crewline runbook {shlex.join(words)}")
    with_database(config, partial(_serve, terminal=False), create=True, wait_for_database=True)


def chat(config: ConfigOption = None) -> None:
    """Run the service, with this terminal as a chat."""
    if sys.stdin.isatty():
        from bot.setup import first_key

        first_key.offer(config)
    with_database(config, partial(_serve, terminal=True), create=True)


async def _serve(session: Session, *, terminal: bool) -> None:
    from bot.cli.launch import serve

    await serve(session, terminal=terminal)
