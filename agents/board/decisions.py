"""People answering, approving and denying requests."""

import re
from typing import Literal

from agents.board import approvers, asking, completion, handover, notices, requests, transitions
from agents.board.approvers import Approvals
from agents.board.permissions import Principal, may_decide
from agents.board.request_text import not_an_approver
from agents.board.requests import Request
from agents.board.task import State, Task, by_number, fetch, glance_at
from agents.model import ledger
from router.access import Access, Role, audit, names
from router.failures import Refused
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Reader, Tx, dump
from router.text import one_line, plural

NUMBER = re.compile(r"#?(\d{1,15})(?:\.(\d{1,9}))?[.,:]?")
WAITING_FOR = requests.OPEN_FOR_PEOPLE + " AND ({visible}) ORDER BY requests.created_at LIMIT 2000"


def why_not(access: Access, principal: Principal, request: Request) -> str:
    """Why the principal may not decide the request, or "" if they may."""
    if may_decide(access, principal.origin.person, principal.role, request):
        return ""
    if request.kind == "question":
        return f"Only {Role[request.spec.role].phrase} can answer this."
    return not_an_approver(request)


async def _visible_requests(db: Reader, access: Access, principal: Principal, task: Task) -> list[Request]:
    for_people = [request for request in await requests.of_task(db, task.id) if request.kind in requests.FOR_PEOPLE]
    return [request for request in for_people if principal.sees_request(access, task, request)]


async def numbered(db: Reader, access: Access, principal: Principal, number: str) -> tuple[Task, Request]:
    """The open request with this number, if the principal may decide it."""
    match = NUMBER.fullmatch(number)
    task = await glance_at(db, int(match[1])) if match else None
    asked = await _visible_requests(db, access, principal, task) if task else []
    if task and asked and isinstance(db, Tx) and not db.locks_everything:  # Only now may its space be locked.
        asked = await _visible_requests(db, access, principal, task := await fetch(db, task.id))
    if not (match and task and asked):
        raise Refused(f"There is no request {literal(number)} here. `/inbox` lists what waits for you.")
    request = next((request for request in asked if request.serial == int(match[2] or 1)), None)
    if request is None or request.state != "open":
        was = {"granted": "was already settled", "expired": "ran out of time"}
        fate = was.get(request.state, f"was {request.state}") if request else "does not exist"
        now = f" The open one is {asked[-1].number}." if asked[-1].state == "open" else ""
        raise Refused(f"Request {literal(number)} {fate}.{now}")
    if refusal := why_not(access, principal, request):
        raise Refused(refusal)
    return task, request


async def waiting_for(db: Reader, access: Access, principal: Principal) -> list[tuple[Task, Request]]:
    visible = principal.condition
    if principal.origin.private:
        visible += " OR requests.kind = 'approval'"  # `sees_request` checks below whether it names the principal.
    asked = await requests.select(db, WAITING_FOR.format(visible=visible), **principal.params)
    tasks = await by_number(db, [request.task_id for request in asked])
    pairs = [(tasks[request.task_id], request) for request in asked if request.task_id in tasks]
    return [pair for pair in pairs if principal.sees_request(access, *pair) and not why_not(access, principal, pair[1])]


async def question_in(db: Reader, place: str) -> Request | None:
    sql = "SELECT * FROM requests WHERE state = 'open' AND place = :place AND kind = 'question'"
    return await requests.select_one(db, f"{sql} ORDER BY created_at DESC", place=place)


async def answer(tx: Tx, access: Access, principal: Principal, task: Task, request: Request, text: str) -> str:
    """Like `approve` and `deny`, this returns the announcement of the decision, in Markdown."""
    if request.kind != "question":
        raise Refused(f"Request {request.number} takes `/approve {request.number}` or `/deny {request.number}`.")
    if refusal := why_not(access, principal, request) or _why_unreadable(request):
        raise Refused(refusal)
    if not text:
        raise Refused("The answer is empty.")
    # The dashboard shows the choices without numbers, so a number typed there is meant as written.
    numbered_choices = {} if principal.origin.address.platform == "web" else request.numbered_choices
    typed = _normalised(text)
    by_text = (choice for choice in request.spec.choices if _normalised(choice) == typed)
    chosen = numbered_choices.get(typed) or next(by_text, "")
    if request.spec.choices_only and not chosen:
        raise Refused(f"Please answer with one of: {', '.join(request.spec.choices)}.")
    understood = text if text in request.spec.choices and typed not in numbered_choices else chosen or text
    await handover.instruct(tx, task, [principal.origin.person])
    await audit.record(tx, principal.origin.person, "answered", task.space, one_line(understood, 500), task.id)
    await asking.show_outcome(tx, request, f"Answered by {principal.origin.label}.")
    await settle(tx, task, request, "granted", understood)
    return f"{literal(principal.origin.label)} answered #{task.id}: {literal(one_line(understood, 200))}"


def _normalised(answer: str) -> str:
    return answer.strip().rstrip(".!").casefold()


def _why_unreadable(request: Request) -> str:
    return request.damage and f"Request {request.number} cannot be granted: {literal(request.damage)}. Cancel its task."


async def approve(tx: Tx, access: Access, principal: Principal, task: Task, request: Request) -> str:
    person = principal.origin.person
    if request.kind == "question":
        raise Refused(f"Request {request.number} is a question. Send `/answer {request.number} …`.")
    approvals = await Approvals.of(tx, access, task, request)
    if refusal := _why_unreadable(request) or await approvals.why_not(person):
        raise Refused(refusal)
    approvals.given.append(access.person(person))
    sql = "UPDATE requests SET approvers = :approvers WHERE task_id = :id AND serial = :serial"
    await tx.run(sql, approvers=dump(approvals.given), id=task.id, serial=request.serial)
    await audit.record(tx, person, "approved", task.space, f"request {request.number}: {request.text}", task.id)
    news = f"{literal(principal.origin.label)} approved request {request.number}."
    if approvals.missing > 0:
        transitions.show_change(tx, task)
        why = f" The operator asked for it, and may be one of you. {approvers.NAME_THE_OPERATOR}"
        return f"{news} It needs {plural(approvals.missing, 'more approval')}.{why * approvals.operator_asked}"
    if request.kind == "budget":
        await ledger.allow(tx, request.spec.more, task.payer_id, request.spec.root)
    named = await names.of(tx, access, approvals.given)
    await settle(tx, task, request, "granted", f"Approved by {', '.join(named.values())}.")
    return news


async def deny(tx: Tx, access: Access, principal: Principal, task: Task, request: Request, reason: str) -> str:
    if request.kind == "question":
        raise Refused(f"Request {request.number} is a question. Answer it, or `/cancel {task.id}`.")
    # The teammate reads the reason as an instruction, so the task drops to its author's role if that is lower.
    if reason and principal.role < await access.lowest(tx, task.actors):
        await handover.instruct(tx, task, [principal.origin.person])
    ending = f": {reason}" if reason else "."
    why = f"{principal.origin.label} denied it{ending}"
    detail = f"request {request.number}: {request.text}" + (f"\n\nReason: {literal(reason)}" if reason else "")
    await audit.record(tx, principal.origin.person, "denied", task.space, detail, task.id)
    if request.key == requests.GATE or request.kind == "budget":
        await give_up(tx, task, request, "denied", why)
    else:
        await settle(tx, task, request, "denied", why)
    return literal(f"{principal.origin.label} denied request {request.number}{ending}")


async def tell_thread(tx: Tx, principal: Principal, task: Task, request: Request, news: str, *, notify: bool) -> bool:
    """Announce a decision where the request was made. Returns False, and says nothing, if it was decided there."""
    asked = await outbox.get(tx, request.outbox_id) if request.outbox_id else None
    here, there = principal.origin.address, asked and asked.receipt
    if there and (here.platform, here.chat, here.thread) == (task.platform, there.chat, there.thread):
        return False
    await notices.tell(tx, task, news, notify=notify and principal.origin.person != task.requester)
    return True


async def settle(tx: Tx, task: Task, request: Request, state: requests.State, answer: str) -> None:
    """Put the task back on the board. The call that asked runs again, and finds the outcome."""
    await asking.close(tx, request, state, answer)
    await handover.release(tx, task, "in_progress" if task.spec.has_steps else "pending")
    if request.key == requests.GATE:
        await completion.advance(tx, [*await asking.lift_gate(tx, task), task.id])


async def give_up(tx: Tx, task: Task, request: Request, state: Literal["denied", "expired"], why: str) -> None:
    """End the task, and every task that shares the budget that it asked to raise."""
    ending: State = "cancelled" if state == "denied" else "failed"
    await asking.show_outcome(tx, request, why)
    if request.spec.root:
        await completion.cancel_all_under(tx, request.spec.root, why, ending)
    if not (task := await fetch(tx, task.id)).finished:
        await completion.cancel(tx, task, why, state=ending)
    await asking.close(tx, request, state, why)
