"""People answering, approving and denying requests."""

import re

from agents.board import endings, moves, requests
from agents.board.requests import Request
from agents.board.task import Task, get, select
from agents.board.views import Viewer
from agents.settings import APPROVING_ROLES
from agents.wording import one_line
from router import audit
from router.access import Access, Role
from router.codec import dump, load
from router.errors import Refused
from router.markdown.quoting import literal
from router.origin import OPERATOR
from router.store.database import Reader, Tx

NUMBER = re.compile(r"#?(\d{1,15})(?:\.(\d{1,6}))?[.,:]?")
WAITING_FOR = requests.OPEN_FOR_PEOPLE + " AND ({visible}) ORDER BY requests.created_at LIMIT 2000"


def _is_approver(access: Access, person: str, role: Role, request: Request) -> bool:
    named = any(
        role >= Role[entry] if entry in APPROVING_ROLES else access.person(entry) == person
        for entry in request.policy.approvers
    )
    return person == OPERATOR or (named and role >= Role.member)


async def standing_approvals(db: Reader, access: Access, request: Request) -> list[str]:
    """Those who have approved it and still may. A request can wait for days, and people are removed."""
    return [who for who in request.approvers if _is_approver(access, who, await access.role(db, who), request)]


def _may_see(access: Access, viewer: Viewer, task: Task, request: Request) -> bool:
    """An approver whom the policy names in person may also decide from a DM."""
    named = viewer.origin.person in map(access.person, request.policy.approvers) and request.kind == "approval"
    return viewer.sees(task.space, task.requester) or (named and viewer.origin.private)


def _why_not_answer(viewer: Viewer, question: Request) -> str:
    needed = Role[question.spec.get("role", "member")]
    return f"Only {needed.phrase} can answer this." if viewer.role < needed else ""


def _why_not(access: Access, viewer: Viewer, task: Task, request: Request) -> str:
    """Empty if the viewer may decide it."""
    if request.kind == "question":
        return _why_not_answer(viewer, request)
    if not _is_approver(access, viewer.origin.person, viewer.role, request):
        return f"You are not an approver for #{task.id}. The request stays open."
    return ""


async def _seen_by(db: Reader, access: Access, viewer: Viewer, task: Task) -> list[Request]:
    for_people = [request for request in await requests.of_task(db, task.id) if request.kind in requests.FOR_PEOPLE]
    return [request for request in for_people if _may_see(access, viewer, task, request)]


async def numbered(db: Reader, access: Access, viewer: Viewer, number: str) -> tuple[Task, Request]:
    """The open request with this number, if the viewer may decide it."""
    match = NUMBER.fullmatch(number)
    task = await get(db, int(match[1])) if match else None
    asked = await _seen_by(db, access, viewer, task) if task else []
    if not (match and task and asked):
        raise Refused(f"There is no request {literal(number)} here. `/inbox` lists what waits for you.")
    request = next((request for request in asked if request.serial == int(match[2] or 1)), None)
    if request is None or request.state != "open":
        was = {"granted": "was already settled", "expired": "ran out of time"}
        fate = was.get(request.state, f"was {request.state}") if request else "does not exist"
        now = f" The open one is {asked[-1].number}." if asked[-1].state == "open" else ""
        raise Refused(f"Request {literal(number)} {fate}.{now}")
    if why_not := _why_not(access, viewer, task, request):
        raise Refused(why_not)
    return task, request


async def waiting_for(db: Reader, access: Access, viewer: Viewer) -> list[tuple[Task, Request]]:
    visible = viewer.condition
    if viewer.origin.private:
        visible += " OR requests.kind = 'approval'"  # Any may name the viewer, which only `_may_see` can tell.
    asked = [Request.of(row) for row in await db.all(WAITING_FOR.format(visible=visible), **viewer.params)]
    ids = [request.task_id for request in asked]
    tasks = {task.id: task for task in await select(db, "SELECT * FROM tasks WHERE id IN :ids", ids=ids)}
    pairs = [(tasks[request.task_id], request) for request in asked if request.task_id in tasks]
    return [pair for pair in pairs if _may_see(access, viewer, *pair) and not _why_not(access, viewer, *pair)]


async def question_in(db: Reader, place: str) -> Request | None:
    sql = (
        "SELECT * FROM requests WHERE state = 'open' AND place = :place AND kind = 'question' ORDER BY created_at DESC"
    )
    row = await db.one(sql, place=place)
    return Request.of(row) if row else None


async def answer(tx: Tx, viewer: Viewer, task: Task, request: Request, text: str) -> str:
    """Returns the answer as it was understood: a choice's number stands for the choice."""
    if request.kind != "question":
        raise Refused(f"Request {request.number} takes `/approve {request.number}` or `/deny {request.number}`.")
    if why_not := _why_not_answer(viewer, request):
        raise Refused(why_not)
    by_name = {choice.casefold(): choice for choice in request.choices}
    typed = text.strip().rstrip(".!").casefold()
    chosen = request.numbered_choices.get(typed) or by_name.get(typed)
    if request.spec.get("choices_only") and not chosen:
        raise Refused(f"Please answer with one of: {', '.join(request.choices)}.")
    await moves.instruct(tx, task, [viewer.origin.person])
    await audit.record(tx, viewer.origin.person, "answered", task.space, one_line(chosen or text, 500), task.id)
    await settle(tx, task, request, "granted", chosen or text)
    return chosen or text


async def _who_asked(db: Reader, task: Task) -> set[str]:
    """In a plan or a runbook, whoever has steered any step has had a hand in the whole."""
    steps = await db.column("SELECT actors FROM tasks WHERE parent_id = :plan", plan=task.top_id)
    return set(task.actors).union(*map(load, steps))


async def approve(tx: Tx, viewer: Viewer, task: Task, request: Request) -> int:
    """Returns how many more people must approve."""
    person = viewer.origin.person
    if request.kind == "question":
        raise Refused(f"Request {request.number} is a question. Send `/answer {request.number} …`.")
    if request.policy.not_requester and person in await _who_asked(tx, task):
        raise Refused("Someone other than the people who asked for this work must approve it.")
    if person in request.approvers:
        raise Refused("You have approved it already. It waits for someone else.")
    approvers = [*request.approvers, person]
    sql = "UPDATE requests SET approvers = :approvers WHERE task_id = :id AND serial = :serial"
    await tx.run(sql, approvers=dump(approvers), id=task.id, serial=request.serial)
    await audit.record(tx, person, "approved", task.space, f"request {request.number}: {request.text}", task.id)
    if (missing := request.policy.people - len(approvers)) > 0:
        return missing
    if request.kind == "budget":
        sql = "UPDATE tasks SET allowance = cost + :more WHERE id = :id"
        await tx.run(sql, more=request.spec["more"], id=task.payer_id)
    await settle(tx, task, request, "granted", f"Approved by {', '.join(approvers)}.")
    return 0


async def deny(tx: Tx, viewer: Viewer, task: Task, request: Request, reason: str) -> None:
    if request.kind == "question":
        raise Refused(f"Request {request.number} is a question. Answer it, or `/cancel {task.id}`.")
    why = f"{viewer.origin.label} denied it" + (f": {reason}" if reason else ".")
    await audit.record(tx, viewer.origin.person, "denied", task.space, f"request {request.number}: {reason}", task.id)
    if request.key == requests.GATE or request.kind == "budget":
        await endings.cancel(tx, task, why)
        await requests.close(tx, request, "denied", why)
    else:
        await settle(tx, task, request, "denied", why)


async def settle(tx: Tx, task: Task, request: Request, state: requests.State, answer: str) -> None:
    """Put the task back on the board. The step that asked runs again, and finds the outcome."""
    await requests.close(tx, request, state, answer)
    await moves.let_go(tx, task, "in_progress" if task.kind == "plan" else "pending")
    if request.key == requests.GATE:
        await endings.advance(tx, [*await requests.lift_gate(tx, task), task.id])
