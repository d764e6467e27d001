"""Asking a person, and keeping things for later: notes and schedules."""

from typing import Annotated

from pydantic import Field

from agents import notes
from agents.board import orders, posting, requests
from agents.board.requests import Need, Terms
from agents.schedules import book, times
from agents.tools.board import counted
from agents.tools.tool import Arguments, Caller, Result, tool
from router.access import Role
from router.errors import Refused
from router.store.database import Tx


class Ask(Arguments):
    question: str = Field(min_length=1, max_length=10_000)
    choices: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field([], max_length=4, description="Up to 4")


@tool(Role.viewer)
async def ask_person(caller: Caller, tx: Tx, args: Ask) -> Result:
    """Ask in the task's thread and wait, for days if need be. Ask rather than guess at something that matters."""
    need = Need(caller.key, "question", args.question, Terms(tuple(args.choices)), caller.reason or None)
    request = await requests.require(tx, caller.own_task, need)
    return Result(request.answer, is_error=request.state != "granted")


class Note(Arguments):
    text: str = Field(min_length=1)


@tool(Role.member)
async def save_note(caller: Caller, tx: Tx, args: Note) -> str:
    """Keep a short, lasting fact for all future work in this space."""
    author = f"{caller.name} for {caller.origin.label}"
    return f"Saved as note {await notes.add(tx, caller.origin.space, author, args.text)}."


class Schedule(Arguments):
    when: str = Field(description='"in 2 hours", "fri 9am", "every weekday 9am" or cron')
    text: str = Field(min_length=1, max_length=posting.MAX_TEXT)
    timezone: str = ""
    quiet: bool = Field(False, description="Post only if there is something to report")


@tool(Role.member)
async def schedule_task(caller: Caller, tx: Tx, args: Schedule) -> str:
    """Have a task posted later, once or repeatedly."""
    settings, task = caller.kit.settings, caller.task
    zone = times.typed_zone(args.timezone) if args.timezone else settings.team.timezone
    timing = times.timing(args.when, zone, tx.now())
    if task and task.schedule_id and timing.cron:
        raise Refused("A scheduled task cannot start another recurring schedule.")
    draft = await counted(caller, tx, await orders.draft(tx, settings, caller.viewer, args.text))
    job = book.Job(args.text, quiet=args.quiet, actors=list(caller.actors), depth=draft.spec.depth)
    return (await book.add(tx, caller.viewer, timing, job)).confirmation(tx.now())
