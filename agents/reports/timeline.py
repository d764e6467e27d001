"""One task's timeline, files and dependencies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import orjson

from agents.board import Principal, notices, requests, task_files, views
from agents.board.task import Task, dependencies, select
from agents.model import transcript
from agents.model.client import text_of
from router.access import audit
from router.inbox import files, inbox
from router.outbox import outbox
from router.store import Json, Reader, Row, load
from router.text import clipped, one_line

STEPS_A_PAGE, MAX_CHARACTERS, MAX_MESSAGES = 100, 6000, 100
DEPENDANTS = "SELECT tasks.* FROM dependencies JOIN tasks ON id = task_id WHERE needs_id = :id ORDER BY task_id"
ASKED = {
    "question": "Asked a question",
    "approval": "Asked for approval",
    "budget": "Reached a spending cap",
    "shared_budget": "Waited with others at a spending cap",
    "review": "Sent its plan for review",
    "subtask": "Waited for a subtask",
}


@dataclass(slots=True)
class Event:
    key: str
    """Stays the same as the timeline grows."""
    at: float
    kind: str
    title: str
    summary: str = ""
    markdown: str = ""
    detail: str = ""
    """Plain text, shown on demand, as is `output`."""
    output: str = ""
    failed: bool = False


async def timeline(db: Reader, task: Task, page: int) -> tuple[list[Event], bool]:
    """One page of the transcript with the board's events of that time, and whether there is another page."""
    rows = await transcript.history(db, f"task:{task.id}", STEPS_A_PAGE + 1, page * STEPS_A_PAGE)
    more = len(rows) > STEPS_A_PAGE
    start, end = (rows[0]["at"] if rows else inf) if page else -inf, rows[-1]["at"] if more else inf
    board_events = [event for event in await _board_events(db, task) if start <= event.at < end]
    transcript_events = list(_transcript_events(rows[:STEPS_A_PAGE], page * STEPS_A_PAGE, task.result))
    return sorted([*transcript_events, *board_events], key=lambda event: event.at), more


async def _board_events(db: Reader, task: Task) -> list[Event]:
    events = [Event("posted", task.created_at, "person", f"{task.origin.label} posted it", f"in {task.space}")]
    if task.started_at and not task.spec.has_steps:
        events.append(Event("started", task.started_at, "start", f"{task.owner} took it" if task.owner else "Started"))
    for row in await audit.of_task(db, task.id):
        if row["action"] in ("approved", "denied", "answered", "cancelled", "retried"):
            who = task.origin.label if row["person"] == task.requester else row["person"]
            said = row["detail"] if row["action"] in ("denied", "answered") else ""
            events.append(Event(f"audit-{row['id']}", row["at"], "person", f"{who} {row['action']} it", said))
    for n, row in enumerate(await views.attempts(db, task.id), 1):
        title = f"Attempt {n} failed" + (row["teammate"] and f" for {row['teammate']}")
        reason = clipped(row["reason"], MAX_CHARACTERS)
        events.append(Event(f"attempt-{n}", row["at"], "failed", title, one_line(reason), detail=reason, failed=True))
    for request in await requests.of_task(db, task.id):
        key, text = f"asked-{request.serial}", clipped(request.text, MAX_CHARACTERS)
        events.append(Event(key, request.created_at, "waiting", ASKED[request.kind], request.state, text))
    for message in await inbox.of_task(db, task.id, MAX_MESSAGES):
        title, text = f"{message.sender} wrote", clipped(message.content, MAX_CHARACTERS)
        events.append(Event(f"message-{message.id}", message.sent_at, "person", title, one_line(text), detail=text))
    if task.ended_at:
        events.append(Event("ended", task.ended_at, task.state, task.status.capitalize()))
    return events


def _transcript_events(rows: Sequence[Row], first: int, result: str) -> Iterator[Event]:
    """The model's thinking is left out. A tool's result is added to the event of its call."""
    calls: dict[str, Event] = {}
    for n, row in enumerate(rows, first):
        key, at, blocks = f"step-{n}", row["at"], load(row["content"])
        text = text_of(blocks)
        if row["kind"] == "check":
            yield Event(key, at, "failed", "The check failed", detail=clipped(text, MAX_CHARACTERS), failed=True)
        elif row["kind"] == "input":
            yield Event(key, at, "input", "Read its instructions", detail=clipped(text, MAX_CHARACTERS))
        elif text.strip() and text.strip() != result.strip():
            yield Event(key, at, "reply", "Said", markdown=clipped(text, MAX_CHARACTERS))
        for i, block in enumerate(blocks):
            if block["type"] == "tool_use":
                calls[block["id"]] = _tool_call_event(f"{key}-{i}", at, block)
                yield calls[block["id"]]
            elif block["type"] == "tool_result":
                if (call := calls.get(block["tool_use_id"])) is None:
                    yield (call := Event(key, at, "tool", "Result", "of a call on the page before"))
                content = block["content"]
                call.output = clipped(content if isinstance(content, str) else text_of(content), MAX_CHARACTERS)
                call.failed = bool(block.get("is_error"))


def _tool_call_event(key: str, at: float, block: Json) -> Event:
    arguments = orjson.dumps(block["input"], option=orjson.OPT_INDENT_2).decode()
    gist = next((value for value in block["input"].values() if isinstance(value, str)), "")
    return Event(key, at, "tool", block["name"], one_line(gist, 120), detail=clipped(arguments, MAX_CHARACTERS))


async def files_of(db: Reader, task: Task) -> Sequence[Row]:
    """What it was given, what it made, and what it showed with its requests."""
    ids = [row["id"] for row in await task_files.of(db, [task.id], "input", "output", "sent")]
    for request in await requests.of_task(db, task.id):
        if request.outbox_id and (entry := await outbox.get(db, request.outbox_id)):
            ids += entry.reply.files
    return await files.describe(db, ids)


async def neighbours(db: Reader, principal: Principal, task: Task) -> tuple[list[Task], list[Task]]:
    """The task's dependencies and dependants, except those in spaces that the principal cannot see."""
    before, after = (
        [other for other in found if principal.sees(other.space, other.requester)]
        for found in (await dependencies(db, task.id), await select(db, DEPENDANTS, id=task.id))
    )
    return before, after


async def edges(db: Reader, plan_id: int) -> list[tuple[int, int]]:
    """Each task of a plan, with one that it needs."""
    return [(row["task_id"], row["needs_id"]) for row in await db.all(notices.EDGES, id=plan_id)]
