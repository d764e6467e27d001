"""Opening a request, telling the people who can decide it, and closing it."""

from dataclasses import replace
from typing import Any

from agents.board import approvers, handover, notices, request_text, requests
from agents.board.requests import FOR_PEOPLE, GATE, NewRequest, Request, State, Terms
from agents.board.task import Task, fetch
from router.access import Access
from router.inbox import files
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Tx, dump, restoring
from router.text import redact

NO_ONE_NOTIFIED = "I could not notify anyone who can decide this. On the host, the operator can run `crewline {} {}`."

SAME_CAP = "SELECT * FROM requests WHERE state = 'open' AND key = :key AND kind = :kind"
CLOSE = "UPDATE requests SET state = :state, answer = :answer WHERE task_id = :id AND serial = :serial"
MESSAGES = "SELECT outbox_id FROM request_messages WHERE task_id = :id AND serial = :serial"
TAKE_MESSAGES = "DELETE FROM request_messages WHERE task_id = :id AND serial = :serial RETURNING outbox_id"


async def wait(tx: Tx, access: Access, task: Task, new_request: NewRequest) -> None:
    """Release the task's teammate, open the request, and announce it if a person must decide it."""
    task = await handover.release(tx, task, "waiting")
    if new_request.terms.root and await tx.all(SAME_CAP, key=new_request.key, kind="budget"):
        new_request = replace(new_request, kind="shared_budget", resumes_at=None)
    row = await tx.insert_returning(
        "requests",
        "*",
        state="open",
        created_at=tx.now(),
        task_id=task.id,
        serial=await _next_serial(tx, task),
        key=new_request.key,
        kind=new_request.kind,
        place=task.origin.address.place,
        text=redact(new_request.text),
        spec=dump(replace(new_request.terms, choices=tuple(map(redact, new_request.terms.choices)))),
        reason=new_request.reason and redact(new_request.reason),
        reminded_at=tx.now() if new_request.kind in FOR_PEOPLE else None,
        resumes_at=new_request.resumes_at,
    )
    request = Request.of(row)
    if new_request.kind in FOR_PEOPLE:
        attached = (await files.save(tx, new_request.file),) if new_request.file else ()
        asked = await announce(tx, access, task, request, attached=attached)
        sql = "UPDATE requests SET outbox_id = :asked WHERE task_id = :id AND serial = :serial"
        await tx.run(sql, asked=asked, id=task.id, serial=request.serial)


async def _next_serial(tx: Tx, task: Task) -> int:
    last: int = await tx.value("SELECT coalesce(max(serial), 0) FROM requests WHERE task_id = :id", id=task.id)
    if (restore := await restoring.latest(tx)) and task.created_at < restore.at + 1:
        last = max(last, restore.last_serial)
    return last + 1


async def announce(
    tx: Tx, access: Access, task: Task, request: Request, preface: str = "", attached: tuple[int, ...] = ()
) -> int | None:
    """Ask in the thread, pinging someone who can decide. The others who can are asked in their DMs."""
    origin = task.origin
    in_a_chat = origin.address.platform not in outbox.READ_FROM_THE_BOARD
    deciders = await approvers.to_notify(tx, access, task, request, requester_hears=bool(origin.user))
    pinged = origin.user if in_a_chat and task.requester in deciders else ""
    copies = []
    for person in access.direct_chats(person for person in deciders if not (pinged and person == task.requester)):
        # One notice is enough for all the tasks that reach the same daily cap.
        once = f"cap:{request.resumes_at}:{task.requester}:{person.person}" if request.resumes_at else None
        if not (once and await outbox.has(tx, once)):
            copies.append((person, once))
    if not (pinged or origin.private):  # A bot may be unable to start a DM, so ping a decider here too.
        here = (access.accounts(person.person).get(origin.address.platform, "") for person, _ in copies)
        pinged = next(filter(None, here), "")
    shown: dict[str, Any] = {"buttons": request.buttons, "files": attached, "hints": True, "urgent": not preface}
    warning = ""
    if in_a_chat and not deciders and origin.address.platform != "terminal":  # There, the operator is reading.
        warning = "\n\n" + NO_ONE_NOTIFIED.format("answer" if request.kind == "question" else "approve", request.number)
    text = preface + await request_text.prompt(tx, access, task, request) + warning
    messages = [await notices.tell(tx, task, text, user=pinged or origin.user, notify=bool(pinged), **shown)]
    text = preface + await request_text.prompt(tx, access, task, request, in_thread=False)
    for person, once in copies:
        messages.append(await outbox.add(tx, person, person.reply(text, audience="direct", **shown), once=once))
    for message in filter(None, messages):
        await tx.insert("request_messages", task_id=task.id, serial=request.serial, outbox_id=message)
    return messages[0]


async def show_outcome(tx: Tx, request: Request, outcome: str) -> None:
    """Take the buttons off every message that asked, and add how it ended. Only the first outcome is shown."""
    for message in await tx.column(TAKE_MESSAGES, id=request.task_id, serial=request.serial):
        await outbox.close(tx, message, literal(outcome))


async def close(tx: Tx, request: Request, state: State, answer: str = "") -> None:
    await tx.run(CLOSE, id=request.task_id, serial=request.serial, state=state, answer=redact(answer))
    if request.kind in FOR_PEOPLE:
        if state == "withdrawn":
            await outbox.drop_untried(tx, await tx.column(MESSAGES, id=request.task_id, serial=request.serial))
        await show_outcome(tx, request, answer or "It is no longer needed.")
    if request.kind == "budget" and request.key:  # Tasks that share the cap then go on, or ask for themselves.
        for other in await requests.select(tx, SAME_CAP, key=request.key, kind="shared_budget"):
            await close(tx, other, "withdrawn")
            await handover.release(tx, await fetch(tx, other.task_id))


async def gate(tx: Tx, access: Access, task: Task) -> None:
    """Hold a plan or a runbook, and all its steps, until its start is approved."""
    await tx.run("UPDATE tasks SET blockers = blockers + 1 WHERE parent_id = :id", id=task.id)
    new_request = NewRequest(GATE, "approval", task.spec.gate, Terms(policy=task.spec.policy), task.spec.reason)
    await wait(tx, access, task, new_request)


async def lift_gate(tx: Tx, task: Task) -> list[int]:
    """Returns the steps that now wait for nothing."""
    sql = "UPDATE tasks SET blockers = blockers - 1, ready_at = :now WHERE parent_id = :id RETURNING id, blockers"
    return sorted(row["id"] for row in await tx.all(sql, id=task.id) if not row["blockers"])
