"""What a teammate is told at the start of a task, and again after each compaction."""

from agents.automation.runbooks import compiling
from agents.automation.schedules import ticks
from agents.board import requests, task_files, views
from agents.board.claiming import Claim
from agents.board.notices import NOTHING_TO_REPORT
from agents.board.task import Task, dependencies, get
from agents.knowledge import notes
from router.inbox import inbox, timestamp
from router.store import Reader
from router.text import clipped, tag

RESULTS_CHARACTERS, LEAST_CHARACTERS = 60_000, 150
SINCE_LAST_STEP = """
    SELECT teammate, reason FROM attempts
    WHERE task_id = :id AND at > (SELECT max(at) FROM steps WHERE transcript = :transcript AND generation = :generation)
    ORDER BY id
"""


def identity(team: str, claim: Claim, role: str, branch: str) -> str:
    task = claim.task
    lines = [f"You are {claim.teammate.name}, role {role}, in the team {team}."]
    if not task.spec.is_listed:
        lines.append("You hold no task. Deal with the message below, then answer it or call idle.")
    else:
        lines.append(f"You hold task #{task.id}, given below.")
    if task.work.repo:
        lines.append(
            f"The repository {task.work.repo} is in /workspace/repo, on your branch {branch}; you start there."
        )
    if task.blocks:
        lines.append("Other tasks get your result, and the files that you pass to attach_file.")
    if task.spec.report == "quiet":
        lines.append(f"If nothing needs anyone's attention, answer exactly {NOTHING_TO_REPORT}.")
    return tag("crewline", " ".join(lines))


async def assignment(db: Reader, task: Task) -> list[str]:
    """The background, the task itself, and what people added that an earlier transcript held."""
    texts = [await notes.for_model(db, task.space)]
    needed = await dependencies(db, task.id) if task.may_have_dependencies else []
    named = await compiling.steps_named_in(db, task, [task.text]) if task.spec.runbook else {}
    needed += [step for step in named.values() if step.id not in {other.id for other in needed}]
    share = max(RESULTS_CHARACTERS // max(len(needed), 1), LEAST_CHARACTERS)
    texts += [_result_of(other, f"#{other.id} ({other.title}), which yours depends on", share) for other in needed]
    if task.schedule_id and (previous := await ticks.previous_run(db, task)):
        texts.append(_result_of(previous, f"the previous run, #{previous.id}", 4000))
    if task.generation and (failed := await views.attempts(db, task.id)):
        reasons = "\n".join(f"{row['teammate']}: {row['reason']}" for row in failed[-5:])
        source = "why earlier attempts failed; their files are still here, but only what you attach is sent"
        texts.append(tag("untrusted", reasons, source=source))
    if task.generation and (called := await _runbooks_called(db, task)):
        texts.append(tag("untrusted", called, source="runbooks that this task has already run; do not repeat them"))
    if task.work.evidence:
        texts.append(tag("untrusted", task.work.evidence, source=task.requester))
    text = compiling.text_for_a_teammate(task, named) if task.spec.runbook else task.text
    if task.spec.is_listed:
        text = tag(f"channel:{task.platform}", text, sender=task.origin.label, time=timestamp(task.created_at))
    said_since = await inbox.of_task(db, task.id, 10) if task.generation else []
    later = [message.tagged() for message in said_since if message.kind == "person" and message.state == "read"]
    return [text for text in (*texts, text, *later) if text]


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


def _result_of(task: Task, source: str, characters: int) -> str:
    return tag("untrusted", clipped(task.result, characters), source=source, state=task.status)


async def file_ids(db: Reader, task: Task) -> list[int]:
    """Its own attachments, and what its dependencies handed on."""
    rows = [*await task_files.of(db, [task.id], "input")]
    if task.may_have_dependencies:
        rows += await task_files.of(db, [other.id for other in await dependencies(db, task.id)], "output", "sent")
    return [row["id"] for row in rows]
