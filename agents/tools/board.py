"""Listing and cancelling tasks, and a teammate taking, updating or giving back its own."""

from pydantic import Field

from agents.board import claiming, completion, formatting, handover, task_actions, views
from agents.board.task import Task
from agents.board.views import Filter
from agents.team import roster
from agents.team.claims import CLAIMS
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused
from router.store import Tx
from router.text import one_line, redact, tag


@tool("look", who="both")
async def list_tasks(caller: Caller, tx: Tx, args: Arguments) -> str:
    """List this space's board: unfinished tasks, then the latest, 40 in all."""
    tasks = await views.listing(tx, caller.principal, Filter(), 40)
    lines = "\n".join(map(formatting.line, tasks))
    return tag("untrusted", lines, source="the board") if tasks else "The board is empty."


class Numbered(Arguments):
    number: int = Field(description="The task's number")


@tool("ask_for_work", who="lead")
async def cancel_task(caller: Caller, tx: Tx, args: Numbered) -> str:
    """Cancel an unfinished task or plan. Only its requester or an admin may."""
    task = await views.visible(tx, caller.principal, args.number)
    await task_actions.cancel(tx, caller.services.access, caller.principal, task)
    return f"Cancelled #{args.number}."


def _require_no_listed_task(caller: Caller) -> Task:
    if caller.own_task.spec.is_listed:
        raise Refused(f"You hold #{caller.own_task.id}. Finish it by giving your answer, or call give_back.")
    return caller.own_task


@tool("ask_for_work")
async def claim_task(caller: Caller, tx: Tx, args: Numbered) -> Result:
    """Take a pending task by its number, when you hold none."""
    current, wanted = _require_no_listed_task(caller), await views.visible(tx, caller.principal, args.number)
    assert current.node
    claiming.check_claimable(wanted, await roster.named(tx, caller.name, None))
    await completion.end(tx, current, "completed", "")
    taken = await handover.take(tx, wanted, caller.name, current.node)
    tx.notify(CLAIMS)  # The worker then starts it, from a clean context.
    return Result(f"You hold #{taken.id}.", ends_run=True)


@tool("look")
async def idle(caller: Caller, tx: Tx, args: Arguments) -> Result:
    """Go idle without answering, when you hold no task."""
    await completion.end(tx, _require_no_listed_task(caller), "completed", "")
    return Result("You are idle.", ends_run=True)


class GiveBack(Arguments):
    reason: str = Field(min_length=1, description="What the next teammate should know. 2,000 characters are kept")


@tool("look")
async def give_back(caller: Caller, tx: Tx, args: GiveBack) -> Result:
    """Put your task back for a fresh attempt, up to three in all. If no one could do it, answer and say why instead."""
    await completion.fail_attempt(tx, caller.own_task, one_line(args.reason, 2000))
    return Result("You gave it back.", ends_run=True)


class Update(Arguments):
    text: str = Field(min_length=1, description="One plain sentence. The card shows 200 characters")


@tool("look", offered=lambda caller: caller.own_task.spec.is_listed)
async def post_update(caller: Caller, tx: Tx, args: Update) -> str:
    """Show progress on your task's card, in place of your last update. It notifies no one, and is not your answer."""
    await handover.post_update(tx, caller.own_task, one_line(redact(args.text), 200))
    return "The card shows it."
