"""Handing work to teammates, as a task or a plan."""

from dataclasses import replace

from pydantic import Field

from agents.board import posting, validation
from agents.board.kinds import PlanSpec
from agents.board.posting import TaskDraft
from agents.board.task import Task, get
from agents.board.validation import TaskInput
from agents.config.settings import Priority
from agents.model.dialogue import conversation_so_far
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox import files, inbox
from router.markdown.quoting import fenced
from router.messages import File
from router.store import Tx


class Route(Arguments):
    tag: str = Field("", description="A role or tag. A teammate who has it is preferred, but anyone free may take it")
    to: str = Field("", description="A teammate's name or role, only if no one else can do it. The task waits for them")
    repo: str = Field(
        "",
        description="The repository to check out. Unset: this space's default, if any. `none` if the work only reads "
        "code or pull requests. To run code or to review it takes a checkout",
    )


class Work(Route):
    text: str = Field(min_length=1, max_length=posting.MAX_TEXT, description="A short title line, then what to do")
    branch: str = Field("", description="An existing branch of `repo` to work on")
    pull_request: int = Field(0, description="Or the number of a pull request there, to review or to add to")


PRIORITY = "`urgent` only for an outage, or when the person says so"


class Post(Work):
    priority: Priority = Field("normal", description=PRIORITY)
    after: list[int] = Field(
        [], description=f"Up to {validation.MAX_AFTER} tasks, finished or not, whose results and files it needs"
    )
    files: list[int] = Field([], description="Numbers of earlier attachments. The last message's go by themselves")


async def _draft(caller: Caller, tx: Tx, work: Work, priority: Priority, after: list[int]) -> TaskDraft:
    given = TaskInput(
        work.text, priority, work.tag, work.to, after, repo=work.repo, branch=work.branch, pr=work.pull_request
    )
    draft = await validation.draft(tx, caller.services.settings, caller.principal, given)
    return replace(draft, title=work.text.partition("\n")[0], spec=replace(draft.spec, author=caller.name))


async def _files(caller: Caller, tx: Tx, earlier: list[int]) -> list[int]:
    attached = await files.of_message(tx, caller.message.id) if caller.message else []
    if unknown := set(earlier) - set(await files.in_space(tx, earlier, caller.origin.space)):
        raise Refused(f"There is no file {min(unknown)} here.")
    if caller.transcript and (said := conversation_so_far(caller.transcript)) and not await _has_thread(tx, attached):
        attached.insert(0, await files.save(tx, File("conversation", files.THREAD_HISTORY, said.encode())))
    return [*earlier, *attached]


async def _has_thread(tx: Tx, file_ids: list[int]) -> bool:
    return bool(file_ids) and any(
        row["media_type"] == files.THREAD_HISTORY for row in await files.describe(tx, file_ids)
    )


async def count_if_delegated(caller: Caller, tx: Tx, draft: TaskDraft) -> TaskDraft:
    """Work that no person asked for counts against the task that led to it, even if that went through the lead."""
    by = caller.task or (await get(tx, caller.payer) if caller.payer else None)
    return await posting.delegated(tx, by, draft, caller.hops) if by else draft


async def post(caller: Caller, tx: Tx, draft: TaskDraft) -> Task:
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


@tool("ask_for_work", who="both", ends_turn=True)
async def post_task(caller: Caller, tx: Tx, args: Post) -> str:
    """Put a task on the board. A teammate claims it, and its answer goes to this thread, not to you. One task can post
    20 others."""
    draft = await _draft(caller, tx, args, args.priority, args.after)
    draft = replace(draft, files=await _files(caller, tx, args.files))
    return f"Posted #{(await post(caller, tx, draft)).id}."


class PlanTask(Work):
    key: str = Field(min_length=1, description="A short name, unique in the plan")
    after: list[str] = Field([], description="Keys of the tasks whose results it needs")


class Plan(Arguments):
    title: str = Field(description="The goal of the whole plan, in a line. Every task is told it")
    tasks: list[PlanTask] = Field(max_length=posting.MAX_PLAN_TASKS, description="Its tasks, with no cycles")
    priority: Priority = Field("normal", description=PRIORITY)


@tool("ask_for_work", asks_why=True, who="lead", ends_turn=True)
async def post_plan(caller: Caller, tx: Tx, args: Plan) -> str:
    """Post a graph of tasks at once. Independent ones run in parallel; the thread gets the last ones' results.
    Each task has its own folder, and gets the results and attached files of those in its `after`."""
    attached, steps, spec = await _files(caller, tx, []), [], PlanSpec()
    for work in args.tasks:
        step = await _draft(caller, tx, work, args.priority, [])
        steps.append(replace(step, spec=replace(step.spec, label=work.key), needs=work.after, files=attached))
    if policy := caller.services.settings.approval_of_plan(len(steps)):
        listed = "\n\n".join(
            f"{work.key}: {work.model_dump_json(exclude_defaults=True, exclude={'key'})}" for work in args.tasks
        )
        spec = PlanSpec(policy=policy, gate=f"Carry out this plan:\n{fenced(listed)}", reason=caller.reason)
    plan = await post(caller, tx, TaskDraft(args.title or "Plan", spec, steps=steps))
    return f"Posted plan #{plan.id}, with {len(steps)} tasks."
