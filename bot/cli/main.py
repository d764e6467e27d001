"""The `crewline` command."""

import sys
import traceback
from importlib.metadata import version
from typing import Annotated

import typer

from bot.cli import board, reloading, service, upkeep
from bot.cli.shell import ConfigOption
from bot.commands.in_shell import ONLY_IN_CHAT
from bot.commands.table import COMMANDS
from router.failures import Misconfigured, Refused, StoreError
from router.text import redact

app = typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"crewline {version('crewline')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def crewline(
    context: typer.Context,
    config: ConfigOption = None,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Post a task in chat, and a team of Claude agents answers in the thread."""
    if config:  # --config is accepted before the command's name as well as after it.
        context.default_map = {str(context.invoked_subcommand): {"config": config}}


def show_help(context: typer.Context, words: board.Words = None, config: ConfigOption = None) -> None:
    """List the commands, or explain one."""
    names = [word.lower().lstrip("/") for word in words or []][:1]
    context.find_root().command.main([*names, "--help"], prog_name="crewline")


def _register() -> None:
    first = (service.init, service.doctor, service.chat, service.run, upkeep.backup, upkeep.restore, upkeep.move)
    for function in (*first, reloading.reload, board.post, board.runbook, board.tasks, board.cost):
        app.command(context_settings={"allow_extra_args": function is service.run})(function)
    app.command("task", hidden=True)(board.post)
    app.command("show")(board.show_task)
    for name, command in COMMANDS.items():
        if name not in (*ONLY_IN_CHAT, "task", "run", "tasks", "show", "cost", "help", "reload"):
            handler = board.mailbox_command(name) if name in ("inbox", "outbox") else board.chat_command(name)
            app.command(name, help=f"{command.summary}.\n\ncrewline {command.usage[1:]}")(handler)
    app.command("help")(show_help)


_register()


def main() -> None:
    try:
        app(prog_name="crewline")
    except (Misconfigured, Refused, StoreError) as error:
        print(redact(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, Misconfigured) else 1)
    except Exception:
        sys.exit(redact(traceback.format_exc()))
