"""One task's timeline, files and dependencies."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf

import orjson

from agents.board import Principal, Request, earlier_ends, notices, requests, task_files, views
from agents.board.task import Task, dependencies, select
from agents.egress import traffic
from agents.knowledge import skills
from agents.model import transcript
from agents.model.client import text_of
from agents.reports import patches
from router.access import Access, audit, names
from router.inbox import files, inbox
from router.store import Json, Reader, Row, load
from router.text import clipped, one_line, plural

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
GRANTED = {"question": "answered", "approval": "approved", "budget": "allowed", "review": "accepted", "subtask": "done"}
OUTCOMES = {"open": "waiting", "denied": "denied", "expired": "ran out of time", "withdrawn": "no longer needed"}
DECISIONS = ("approved", "denied", "answered", "cancelled", "retried")


@dataclass(slots=True)
class Event:
    key: str
    """Stays the same as the timeline grows."""
    at: float
    kind: str
    title: str
    summary: str = ""
    markdown: str = ""
    text: str = ""
    """A person's words, shown whole."""
    detail: str = ""
    """Plain text, shown on demand, as is `output`."""
    output: str = ""
    failed: bool = False


async def timeline(db: Reader, access: Access, task: Task, page: int) -> tuple[list[Event], bool]:
    """One page of the transcript with the board's events of that time, and whether there is another page."""
    rows = await transcript.history(db, f"task:{task.id}", STEPS_A_PAGE + 1, page * STEPS_A_PAGE)
    more = len(rows) > STEPS_A_PAGE
    start, end = (rows[0]["at"] if rows else inf) if page else -inf, rows[-1]["at"] if more else inf
    board_events = [event for event in await _board_events(db, access, task) if start <= event.at < end]
    transcript_events = list(_transcript_events(rows[:STEPS_A_PAGE], page * STEPS_A_PAGE, task.result))
    return sorted([*transcript_events, *board_events], key=lambda event: event.at), more


async def _board_events(db: Reader, access: Access, task: Task) -> list[Event]:
    asked = await requests.of_task(db, task.id)
    events = [Event("posted", task.created_at, "person", f"{task.origin.label} posted it")]
    events += await _starts_and_ends(db, task) + await _decisions(db, access, task, asked)
    events += map(_traffic_event, await traffic.of_task(db, task.id))
    for use in await skills.used_by(db, task.id):
        events.append(Event(f"skill-{use.name}", use.at, "book", f"Loaded the skill {use.name}", f"from {use.source}"))
    for n, row in enumerate(await views.attempts(db, task.id), 1):
        title = f"Attempt {n} failed" + (row["teammate"] and f" for {row['teammate']}")
        reason = clipped(row["reason"], MAX_CHARACTERS)
        events.append(Event(f"attempt-{n}", row["at"], "failed", title, one_line(reason), detail=reason, failed=True))
    for request in asked:
        key, text = f"asked-{request.serial}", clipped(request.text, MAX_CHARACTERS)
        events.append(Event(key, request.created_at, "waiting", ASKED[request.kind], _outcome(request), text))
    for message in await inbox.of_task(db, task.id, MAX_MESSAGES):
        title, text = f"{message.sender} wrote", clipped(message.content, MAX_CHARACTERS)
        events.append(Event(f"message-{message.id}", message.sent_at, "person", title, text=text))
    return events


def _traffic_event(seen: traffic.Traffic) -> Event:
    kind, key = seen.kind, f"traffic-{seen.id}"
    verb = "Could not reach" if kind.problem else "Called" if kind.connection else "Reached"
    status, amount = f"status {kind.status}" * bool(kind.status), f"{seen.bytes:,} bytes" * (not kind.problem)
    summary = ", ".join(filter(None, (kind.request, status, plural(seen.requests, "request"), amount)))
    title = f"{verb} {kind.connection or kind.host}"
    return Event(key, seen.at, "globe", title, summary, text=kind.problem, failed=bool(kind.problem))


def _outcome(request: Request) -> str:
    if request.kind == "subtask" and request.state == "denied":
        return "it did not complete"
    return OUTCOMES.get(request.state) or GRANTED.get(request.kind, "")


async def _starts_and_ends(db: Reader, task: Task) -> list[Event]:
    """A start names no one: it is the first of several attempts, and only the last teammate is stored."""
    runs = [
        (row["started_at"], row["ended_at"], row["state"], row["owner"]) for row in await earlier_ends.of(db, task.id)
    ]
    runs.append((task.started_at, task.ended_at, task.state, task.owner))
    events = []
    for n, (started_at, ended_at, state, owner) in enumerate(runs):
        if started_at and not task.spec.has_steps:
            events.append(Event(f"started-{n}", started_at, "start", "Started again" if n else "Started"))
        if ended_at:
            title = task.status if ended_at == task.ended_at else state
            by = f"by {owner}" if owner and state == "completed" else ""
            events.append(Event(f"ended-{n}", ended_at, state, title.capitalize(), by))
    return events


async def _decisions(db: Reader, access: Access, task: Task, asked: Sequence[Request]) -> list[Event]:
    rows = [row for row in await audit.of_task(db, task.id) if row["action"] in DECISIONS]
    called = await names.of(db, access, {row["person"] for row in rows}) | {task.requester: task.origin.label}
    # The audit log has who and when, and the requests have the whole words. Both are in order.
    for_people = [request for request in asked if request.kind in requests.FOR_PEOPLE]
    words = {
        "answered": (each.answer for each in for_people if each.kind == "question" and each.state == "granted"),
        "denied": (each.answer.partition(" denied it: ")[2] for each in for_people if each.state == "denied"),
    }
    events = []
    for row in rows:
        said = clipped(next(words[row["action"]], ""), MAX_CHARACTERS) if row["action"] in words else ""
        only_unfollowed = row["action"] == "cancelled" and row["at"] > (task.ended_at or inf)
        did = "stopped it from following its pull requests" if only_unfollowed else f"{row['action']} it"
        title = f"{called[row['person']]} {did}"
        events.append(Event(f"audit-{row['id']}", row["at"], "person", title, text=said))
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
        ids += await patches.files_of(db, request)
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
