"""Reading a task with the steps that it took and its files, so that the same can be done again."""

import asyncio
from dataclasses import dataclass

from pydantic import Field

from agents.board import Task, formatting, task_files, views
from agents.board.task import children
from agents.knowledge import skills
from agents.tools.attachments import first_look
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox import InboxMessage, files, inbox
from router.store import Reader, dump, load
from router.text import clipped, moment, tag

MAX_TURNS, LISTED = 500, 30
REQUEST_CHARACTERS, STEPS_CHARACTERS, LEAST_STEP_CHARACTERS = 4000, 5000, 80
TURNS = f"""
    SELECT content FROM steps WHERE transcript = :name AND kind = 'reply'
    ORDER BY generation, position LIMIT {MAX_TURNS}
"""
# A result can be megabytes long. Its start has the id of its call.
FAILED = """
    SELECT substr(content, 1, 200) FROM steps
    WHERE transcript = :name AND kind = 'result' AND content LIKE :ending
"""


@dataclass(frozen=True, slots=True)
class Step:
    tool: str
    arguments: str
    failed: bool


class Show(Arguments):
    number: int = Field(description="The task's number")
    step: int = Field(0, ge=0, description="Instead, give this one of its steps in full, such as a script it wrote")
    file: int = Field(0, ge=0, description="Instead, read this one of its files. A teammate also gets a copy")


@tool("look", who="both", harmless=True)
async def show_task(caller: Caller, args: Show) -> str:
    """Read a task: its request, its result, its files and the steps that it took. Use it to do something like last
    time. The steps and files of old tasks may have been pruned."""
    db = caller.services.db
    task = await views.visible(db, caller.principal, args.number)
    if args.file:
        text = await _file(caller, task, args.file)
    elif args.step:
        if args.step > len(steps := await _steps(db.slow, task)):
            raise Refused(f"#{task.id} has {len(steps)} stored steps.")
        text = f"{steps[args.step - 1].tool} {steps[args.step - 1].arguments}"
    else:
        text = await _overview(caller, task)
    return tag("untrusted", text, source=f"task #{task.id}")


async def message_behind(db: Reader, task: Task) -> InboxMessage | None:
    """The requester's own message that led to the task, if there was one and it is still kept."""
    asked = await inbox.get(db, task.origin.trace) if task.origin.trace and not task.schedule_id else None
    return asked if asked and asked.kind == "person" and asked.origin.person == task.requester else None


async def _steps(db: Reader, task: Task) -> list[Step]:
    name = f"task:{task.id}"
    failures = "".join(await db.column(FAILED, name=name, ending='%"is_error":true}]'))
    calls = [block for turn in await db.column(TURNS, name=name) for block in load(turn) if block["type"] == "tool_use"]
    return [Step(call["name"], dump(call["input"]), f'"{call["id"]}"' in failures) for call in calls]


def _listed(steps: list[Step]) -> list[str]:
    length, lines = _length_that_fits(steps), []
    for number, step in enumerate(steps, 1):
        size = len(step.arguments)
        rest = f"… [cut: step={number} gives all {size:,} characters]" * (size > length)
        lines.append(f"{number}. {step.tool}{' (failed)' * step.failed} {step.arguments[:length]}{rest}")
    return lines


def _length_that_fits(steps: list[Step]) -> int:
    """Short steps leave their room to long ones, so that a script is cut only if it must be."""
    room, sizes = STEPS_CHARACTERS, sorted(len(step.arguments) for step in steps)
    for done, size in enumerate(sizes):
        if size > (share := room // (len(sizes) - done)):
            return max(share, LEAST_STEP_CHARACTERS)
        room -= size
    return STEPS_CHARACTERS


async def _request(caller: Caller, task: Task) -> str:
    repo = f", in the repository {task.work.repo}" if task.spec.needs_teammate and task.work.repo else ""
    when = moment(task.created_at, caller.services.settings.team.timezone)
    lines = [f"Asked by {task.origin.label} on {when}{repo}:"]
    if task.spec.author:
        # A viewer's work gets none of the chat's history, and neither does a task that is read from another space.
        may_read = caller.principal.may("ask_for_work") and task.space == caller.origin.space
        if may_read and (said := await message_behind(caller.services.db, task)):
            lines.append(clipped(said.content, REQUEST_CHARACTERS))
        lines.append(f"The task, as {task.spec.author} wrote it:")
    return "\n".join([*lines, clipped(task.text, REQUEST_CHARACTERS)])


async def _overview(caller: Caller, task: Task) -> str:
    db = caller.services.db.slow
    made = await task_files.of(db, [task.id], "input", "output", "sent")
    lists = {
        "Its tasks": [formatting.line(each) for each in await children(db, task.id)][:LISTED],
        "Skills": [f"{use.name} ({use.source})" for use in await skills.used_by(db, task.id)],
        "Files": [
            f"{row['id']}. {row['name']}, {row['size']:,} bytes, {'given' if row['role'] == 'input' else 'made'}"
            for row in made[:LISTED]
        ],
        "Steps": _listed(await _steps(db, task)),
    }
    sections = [
        f"{heading}:\n" + clipped("\n".join(lines), STEPS_CHARACTERS * 2) for heading, lines in lists.items() if lines
    ]
    result = [f"Result:\n{task.result}"] if task.result else []
    return "\n\n".join([f"{formatting.line(task)}\n{await _request(caller, task)}", *sections, *result])


async def _file(caller: Caller, task: Task, number: int) -> str:
    db = caller.services.db
    ids = [row["id"] for row in await task_files.of(db, [task.id], "input", "output", "sent")]
    if (file := await files.get(db, number) if number in ids else None) is None:
        raise Refused(f"#{task.id} has no file {number}. show_task lists those that it still has.")
    about = f"{file.name}, {len(file.data):,} bytes."
    if caller.task:
        about += f" It is at {await caller.workplace.put_input(number, file)}."
    return f"{about}\n{await asyncio.to_thread(first_look, file.data)}"
