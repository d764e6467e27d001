"""What a person's reply in a task's thread does."""

from dataclasses import dataclass

from agents.board import requests
from agents.board.permissions import Principal
from agents.board.requests import Request
from agents.board.task import Task, get, select
from router.outbox import outbox
from router.store import Reader

MAX_STEERED = 50
OPEN_STEPS = """
    SELECT * FROM tasks WHERE parent_id = :id AND ended_at IS NULL
    ORDER BY CASE state WHEN 'waiting' THEN 0 WHEN 'in_progress' THEN 1 ELSE 2 END, id LIMIT :limit
"""


@dataclass(frozen=True, slots=True)
class Effect:
    """At most one of the fields other than `undecided` is set. With none, the reply is not for a task."""

    answers: tuple[Task, Request] | None = None
    steers: tuple[Task, ...] = ()
    continues: Task | None = None
    questions: tuple[Request, ...] = ()
    """Set if several questions are open here, so that the reply could be meant for any of them."""
    undecided: Request | None = None
    """An approval request that is open here. An ordinary reply never approves it."""


async def effect(db: Reader, principal: Principal, subjects: list[int], quoted_id: str = "") -> Effect:
    """`subjects` are the thread's tasks, the newest first."""
    found = [await get(db, number) for number in subjects]
    tasks = [task for task in found if task and principal.sees(task.space, task.requester)]
    groups = [
        [task, *await select(db, OPEN_STEPS, id=task.id, limit=MAX_STEERED)] if task.spec.has_steps else [task]
        for task in tasks
        if not task.finished
    ]
    undecided, questions = None, dict[int, tuple[Task, Request]]()
    for task in (task for group in groups for task in group if task.state == "waiting"):
        request = await requests.open_on(db, task.id)
        if request and request.kind == "question":
            if await _could_be_meant(db, request, quoted_id):
                questions[task.id] = (task, request)
        elif request and request.kind in requests.FOR_PEOPLE:
            undecided = undecided or request
    if len(questions) > 1:
        return Effect(questions=tuple(request for _, request in questions.values()))
    if questions:
        return Effect(answers=questions.popitem()[1])
    # A plan's tasks are linked to the thread one by one as they speak, but a reply there is for all of them.
    for group in sorted(groups, key=lambda group: group[0].parent_id is not None):
        if steered := tuple(task for task in group if task.spec.takes_replies):
            return Effect(steers=steered, undecided=undecided)
    latest = next((task for task in tasks if task.spec.is_listed and not (task.parent_id or task.spec.caller)), None)
    resumable = latest and latest.spec.takes_replies and latest.finished and not (latest.skip or latest.damage)
    return Effect(continues=latest if resumable else None, undecided=undecided)


async def _could_be_meant(db: Reader, question: Request, quoted_id: str) -> bool:
    """A reply cannot answer a question that is not sent yet, or one asked after the request that it quotes."""
    for request in await requests.of_task(db, question.task_id):
        if asked := await outbox.get(db, request.outbox_id) if request.outbox_id else None:
            if request.serial == question.serial:
                return asked.state != "pending" or bool(asked.sent_parts or asked.unsure_since)
            if quoted_id and asked.receipt and asked.receipt.message_id == quoted_id:
                return False
    return True
