"""Posting, reading and claiming tasks."""

from dataclasses import replace

from pydantic import Field

from agents.board import claiming, completion, formatting, handover, posting, validation, views
from agents.board.kinds import PlanSpec
from agents.board.posting import TaskDraft
from agents.board.task import Task, get
from agents.board.validation import TaskInput
from agents.board.views import Filter
from agents.config.settings import Priority
from agents.team import roster
from agents.team.claims import CLAIMS
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused
from router.inbox import files, inbox
from router.markdown.quoting import fenced
from router.store import Tx
from router.text import clipped, one_line, tag


class Work(Arguments):
    text: str = Field(min_length=1, description="All that the teammate needs; it cannot see this conversation")
    tag: str = ""
    to: str = Field("", description="Only if one teammate or role must do it")
    repo: str = ""


class Post(Work):
    priority: Priority = "normal"
    after: list[int] = []
    files: list[int] = Field([], description="Earlier files; the last message's go by themselves")


async def _draft(caller: Caller, tx: Tx, work: Work, priority: Priority, after: list[int]) -> TaskDraft:
    given = TaskInput(work.text, priority, work.tag, work.to, after, repo=work.repo)
    return await validation.draft(tx, caller.services.settings, caller.principal, given)


async def _files(caller: Caller, tx: Tx, earlier: list[int]) -> list[int]:
    attached = await files.of_message(tx, caller.message.id) if caller.message else []
    if unknown := set(earlier) - set(await files.in_space(tx, earlier, caller.origin.space)):
        raise Refused(f"There is no file {min(unknown)} here.")
    return [*earlier, *attached]


async def count_if_delegated(caller: Caller, tx: Tx, draft: TaskDraft) -> TaskDraft:
    """Work that no person asked for counts against the task that led to it, even if that went through the lead."""
    by = caller.task or (await get(tx, caller.payer) if caller.payer else None)
    return await posting.delegated(tx, by, draft, caller.hops) if by else draft


async def _post(caller: Caller, tx: Tx, draft: TaskDraft) -> Task:
    root = None
    if caller.task:
        root = caller.task.card_id
    elif caller.message:
        root = caller.message.details.root
    draft = await count_if_delegated(caller, tx, draft)
    task = await posting.post(tx, caller.services.access, caller.poster, draft, root=root)
    if caller.message and not caller.root_id:  # All that the lead posts for one message shares a budget.
        caller.root_id = task.id
        await inbox.set_details(tx, caller.message.id, replace(caller.message.details, budget=task.id))
    return task


@tool("ask_for_work", who="both")
async def post_task(caller: Caller, tx: Tx, args: Post) -> str:
    """Put a task on the board. A teammate claims it, and its answer goes to this thread by itself."""
    draft = await _draft(caller, tx, args, args.priority, args.after)
    draft = replace(draft, files=await _files(caller, tx, args.files))
    return f"Posted #{(await _post(caller, tx, draft)).id}."


class PlanTask(Work):
    key: str = Field(min_length=1)
    after: list[str] = Field([], description="Keys of the tasks whose results it needs")


class Plan(Arguments):
    title: str
    tasks: list[PlanTask] = Field(max_length=posting.MAX_PLAN_TASKS)
    priority: Priority = "normal"


@tool("ask_for_work", asks_why=True, who="lead")
async def post_plan(caller: Caller, tx: Tx, args: Plan) -> str:
    """Post a graph of tasks at once. Independent ones run in parallel; the thread gets the last ones' results."""
    attached, steps, spec = await _files(caller, tx, []), [], PlanSpec()
    for work in args.tasks:
        step = await _draft(caller, tx, work, args.priority, [])
        steps.append(replace(step, spec=replace(step.spec, label=work.key), needs=work.after, files=attached))
    if policy := caller.services.settings.approval_of_plan(len(steps)):
        listed = "\n\n".join(
            f"{work.key}: {work.model_dump_json(exclude_defaults=True, exclude={'key'})}" for work in args.tasks
        )
        spec = PlanSpec(policy=policy, gate=f"Carry out this plan:\n{fenced(listed)}", reason=caller.reason)
    plan = await _post(caller, tx, TaskDraft(args.title or "Plan", spec, steps=steps))
    return f"Posted plan #{plan.id}, with {len(steps)} tasks."


@tool("look", who="both")
async def list_tasks(caller: Caller, tx: Tx, args: Arguments) -> str:
    """List the board: unfinished tasks, then the latest."""
    tasks = await views.listing(tx, caller.principal, Filter(), 40)
    lines = "\n".join(map(formatting.line, tasks))
    return tag("untrusted", lines, source="the board") if tasks else "The board is empty."


class Numbered(Arguments):
    number: int


@tool("look", who="both")
async def show_task(caller: Caller, tx: Tx, args: Numbered) -> str:
    """Read a task and its result."""
    task = await views.visible(tx, caller.principal, args.number)
    return tag("untrusted", f"{formatting.line(task)}\n{clipped(task.text, 4000)}\n\n{task.result}", source="the board")


@tool("ask_for_work", who="lead")
async def cancel_task(caller: Caller, tx: Tx, args: Numbered) -> str:
    """Cancel a task."""
    task = await views.visible(tx, caller.principal, args.number)
    await validation.cancel(tx, caller.services.access, caller.principal, task)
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
    reason: str = Field(min_length=1)


@tool("look")
async def give_back(caller: Caller, tx: Tx, args: GiveBack) -> Result:
    """Give up your task, saying why. Another attempt follows, up to three."""
    await completion.fail_attempt(tx, caller.own_task, one_line(args.reason, 2000))
    return Result("You gave it back.", ends_run=True)
