"""`crewline run` and `crewline chat`."""

import shlex
from functools import partial

import typer

from bot.cli.launch import serve
from bot.cli.shell import ConfigOption, with_database
from router.failures.errors import Misconfigured


def run(context: typer.Context, config: ConfigOption = None) -> None:
    """Run the service."""
    if words := context.args:  # In chat, /run NAME starts a runbook.
        raise Misconfigured(f"`crewline run` starts the service. For a runbook: crewline runbook {shlex.join(words)}")
    with_database(config, partial(serve, terminal=False), patient=True)


def chat(config: ConfigOption = None) -> None:
    """Run the service, with this terminal as a chat."""
    with_database(config, partial(serve, terminal=True))
