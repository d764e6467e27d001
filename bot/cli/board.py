"""The chat commands on the command line, run as the operator. They work whether or not the service is running."""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import orjson
import typer

from agents.board import formatting, request_text, requests, views
from agents.board.task import Task, fetch
from agents.model.ledger import Ledger
from agents.reports import costs
from bot.cli.arguments import command_text
from bot.cli.shell import ConfigOption, Session, show, with_database
from bot.commands import in_shell, parsing
from bot.commands.call import Answer, Call
from bot.commands.money import days_in
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from bot.commands.tasks import filter_of
from router.gateway import presence
from router.inbox import inbox
from router.outbox import outbox

Words = Annotated[list[str] | None, typer.Argument(metavar="ARGS", hidden=True)]
Number = Annotated[str, typer.Argument(metavar="N", hidden=True)]
Wait = Annotated[bool, typer.Option("--wait", help="Wait for the result, and exit with 1 unless it succeeds.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsJsonLines = Annotated[bool, typer.Option("--jsonl", help="Export every message, as one line of JSON each.")]
EXPORT_BATCH = 1000


async def _run_command(session: Session, name: str, text: str) -> Answer:
    call = Call(session.db, session.config, session.config.access(), session.operator, text)
    answer = await run_directly(session.db, COMMANDS[name], call)
    # The answer of `show` includes a model's text, which must not be rewritten. It adapts its own hints.
    if answer.refused or name != "show":
        answer = replace(answer, text=in_shell.respelled(answer.text, COMMANDS))
    if answer.refused:
        show(answer.text, error=True)
        raise typer.Exit(1)
    return answer


def chat_command(name: str) -> Callable[..., None]:
    def command(words: Words = None, config: ConfigOption = None) -> None:
        show(with_database(config, lambda session: _run_command(session, name, command_text(name, words or []))).text)

    return command


def _print_json(value: object, *, indent: bool = True) -> None:
    sys.stdout.buffer.write(orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2 * indent))


async def _post(session: Session, name: str, text: str, wait: bool, as_json: bool) -> None:
    answer = await _run_command(session, name, text)
    task = answer.posted
    show(answer.text, error=bool(task) and (wait or as_json))
    if task is None:
        return
    if not await presence.workers(session.db):
        print("No worker is running, so it waits on the board. Start `crewline run`.", file=sys.stderr)
    task = await _until_finished(session, task) if wait else task
    if as_json:
        _print_json(formatting.exported(task))
    elif wait:
        show(task.shown_result, error=task.state != "completed")
    if wait and task.state != "completed":
        raise typer.Exit(1)


async def _until_finished(session: Session, task: Task) -> Task:
    shown = set()

    async def finished_task() -> Task | None:
        for request in await requests.open_under(session.db, task.id):
            if request.number not in shown:
                shown.add(request.number)
                asked = await request_text.prompt(session.db, session.config.access(), task, request)
                show(in_shell.prompt(asked), error=True)
        return current if (current := await fetch(session.db, task.id)).finished else None

    return await session.db.signals.until(finished_task, every=0.05)


def post(words: Words = None, wait: Wait = False, as_json: AsJson = False, config: ConfigOption = None) -> None:
    """Post a task.

    crewline post [p:high] [tag:db] [to:ada] [after:3,4] [at:"fri 9am"] [repo:api] [pr:12] [branch:NAME] TEXT

    With - as TEXT, it is read from standard input.
    """
    text = command_text("task", [*words[:-1], sys.stdin.read()] if words and words[-1] == "-" else words or [])
    with_database(config, lambda session: _post(session, "task", text.strip(), wait, as_json))


def runbook(words: Words = None, wait: Wait = False, as_json: AsJson = False, config: ConfigOption = None) -> None:
    """Run a runbook, or list them.

    crewline runbook [NAME [KEY=VALUE…]]
    """
    with_database(config, lambda session: _post(session, "run", command_text("run", words or []), wait, as_json))


def tasks(
    words: Words = None,
    as_json: AsJson = False,
    limit: Annotated[int, typer.Option(min=1, help="The most tasks in the JSON.")] = 1000,
    config: ConfigOption = None,
) -> None:
    """List the board.

    crewline tasks [open|done|STATE] [mine] [tag:db] [WORDS] [page:2]
    """

    async def export(session: Session) -> None:
        wanted = filter_of(" ".join(words or []), session.operator.origin.person)
        found = await views.listing(session.db, session.operator, wanted, limit + 1)
        _print_json([formatting.exported(task) for task in found[:limit]])
        if len(found) > limit:
            print(f"There are more than {limit}. Raise --limit to get them all.", file=sys.stderr)

    return with_database(config, export) if as_json else chat_command("tasks")(words, config)


def show_task(number: Number, as_json: AsJson = False, config: ConfigOption = None) -> None:
    """Show a task and its result."""

    async def export(session: Session) -> None:
        _print_json(formatting.exported(await views.visible(session.db, session.operator, parsing.number(number))))

    return with_database(config, export) if as_json else chat_command("show")([number], config)


def cost(
    words: Words = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    config: ConfigOption = None,
) -> None:
    """Show what the model has cost.

    crewline cost [today|week|month|DAYS]
    """

    async def export(session: Session) -> None:
        since = Ledger(session.config).midnight(session.db.now(), 1 - days_in(" ".join(words or [])))
        report = await costs.report(session.db, None, since)
        sys.stdout.write((await report.with_names(session.db, session.config.access())).csv())

    return with_database(config, export) if csv else chat_command("cost")(words, config)


def mailbox_command(name: str) -> Callable[..., None]:
    async def export(session: Session) -> None:
        last = 0
        while batch := await (inbox if name == "inbox" else outbox).after(session.db, last, EXPORT_BATCH):
            for message in batch:
                _print_json(message.exported(), indent=False)
                last = message.id

    def command(words: Words = None, jsonl: AsJsonLines = False, config: ConfigOption = None) -> None:
        return with_database(config, export) if jsonl else chat_command(name)(words, config)

    return command
