"""What a teammate is told at the start of a task, and again after each compaction."""

from dataclasses import replace

from agents.automation.runbooks import compiling
from agents.automation.schedules import ticks
from agents.board import requests, task_files, views
from agents.board.task import Task, dependencies, fetch, get, select
from agents.tools.past_tasks import message_behind
from router.inbox import inbox, timestamp
from router.store import Reader
from router.text import clipped, one_line, tag

RESULTS_CHARACTERS, LEAST_CHARACTERS = 60_000, 150
MAX_SIBLINGS = 30
SIBLINGS = "SELECT * FROM tasks WHERE parent_id = :plan AND id <> :id ORDER BY id LIMIT :limit"
SINCE_LAST_STEP = """
    SELECT teammate, reason FROM attempts
    WHERE task_id = :id AND at > (SELECT max(at) FROM steps WHERE transcript = :transcript AND generation = :generation)
    ORDER BY id
"""


async def assignment(db: Reader, task: Task) -> list[str]:
    """The background, the task itself, and what people added that an earlier transcript held."""
    texts = [await _plan_of(db, task)] if task.parent_id and not task.spec.runbook else []
    needed = await dependencies(db, task.id) if task.may_have_dependencies else []
    named = await compiling.steps_named_in(db, task, [task.text]) if task.spec.runbook else {}
    needed += [step for step in named.values() if step.id not in {other.id for other in needed}]
    share = max(RESULTS_CHARACTERS // max(len(needed), 1), LEAST_CHARACTERS)
    texts += [_result_of(other, _as_needed(other), share) for other in needed]
    if task.schedule_id and (previous := await ticks.previous_run(db, task)):
        texts.append(_result_of(previous, f"the previous run, #{previous.id}", 4000))
    if task.generation and (failed := await views.attempts(db, task.id)):
        reasons = "\n".join(f"{row['teammate']}: {row['reason']}" for row in failed[-5:])
        source = "why earlier attempts failed; their files are still here, but none is attached to your answer"
        texts.append(tag("untrusted", reasons, source=source))
    if task.generation and (called := await _runbooks_called(db, task)):
        texts.append(tag("untrusted", called, source="runbooks that this task has already run; do not repeat them"))
    if task.work.evidence:
        source = task.requester if task.is_from_a_webhook else "what came with the task"
        texts.append(tag("untrusted", task.work.evidence, source=source))
    text = compiling.text_for_a_teammate(task, named) if task.spec.runbook else task.text
    texts += await _request(db, task, text) if task.spec.is_listed else [text]
    said_since = await inbox.of_task(db, task.id, 10) if task.generation else []
    later = [message.tagged() for message in said_since if message.kind == "person" and message.state == "read"]
    return [text for text in (*texts, *later) if text]


async def _request(db: Reader, task: Task, text: str) -> list[str]:
    """The task in the name of whoever wrote it, after the person's message that led to it."""
    asked, posted_at = await message_behind(db, task), timestamp(task.created_at)
    if task.spec.author:
        summary = tag("channel:team", text, sender=task.spec.author, time=posted_at, about="your task")
        return [asked.tagged(), summary] if asked else [summary]
    if task.is_from_a_webhook and not task.spec.runbook:
        return [tag("channel:webhook", text, sender="the operator", time=posted_at, about="what to do on this alert")]
    if asked and asked.origin.address.platform == task.platform:
        return [replace(asked, content=text).tagged()]  # With what it quotes, and without the command's name.
    return [tag(f"channel:{task.platform}", text, sender=task.origin.label, time=posted_at)]


async def _plan_of(db: Reader, task: Task) -> str:
    plan = await fetch(db, task.top_id)
    others = await select(db, SIBLINGS, plan=plan.id, id=task.id, limit=MAX_SIBLINGS + 1)
    lines = [f"Your task is one part of plan #{plan.id}. Its goal: {plan.text}", "Others do these parts:"]
    lines += [f"#{other.id} ({other.status}): {_in_a_line(other.text)}" for other in others[:MAX_SIBLINGS]]
    lines += ["And more."] if len(others) > MAX_SIBLINGS else []
    return tag("channel:team", "\n".join(lines), sender=plan.spec.author or "lead", about="the plan")


def _in_a_line(text: str) -> str:
    title, _, rest = text.partition("\n")
    return one_line(f"{title} — {rest}" if rest.strip() else title, 200)


async def _runbooks_called(db: Reader, task: Task) -> str:
    asked = await requests.of_task(db, task.id)
    called = [await get(db, request.spec.task) for request in asked if request.spec.task]
    return "\n".join(f"#{other.id} {other.title}: {other.status}" for other in called if other)


async def interruptions(db: Reader, task: Task) -> list[str]:
    """The attempts that ended since the transcript's last step, which it resumes from."""
    return [
        tag("crewline", f"An attempt by {row['teammate']} ended here: {row['reason']} You carry on from it.")
        for row in await db.all(SINCE_LAST_STEP, id=task.id, transcript=f"task:{task.id}", generation=task.generation)
    ]


def _as_needed(other: Task) -> str:
    return f"#{other.id} ({other.title}), which yours depends on"


def _result_of(task: Task, source: str, characters: int) -> str:
    return tag("untrusted", clipped(task.result, characters), source=source, state=task.status)


async def given_files(db: Reader, task: Task) -> tuple[list[int], dict[int, str]]:
    """Its own attachments and what its dependencies handed on, and where each of the latter came from."""
    own = [row["id"] for row in await task_files.of(db, [task.id], "input")]
    needed = {other.id: other for other in await dependencies(db, task.id)} if task.may_have_dependencies else {}
    handed_on = await task_files.of(db, list(needed), "output", "sent") if needed else []
    sources = {row["id"]: f"a file from {_as_needed(needed[row['task_id']])}" for row in handed_on}
    return [*own, *sources], sources
