"""What becomes of a request as time passes: reminders, expiry, and caps that reset."""

from agents.board import endings, notices, requests
from agents.board.decisions import settle
from agents.board.requests import Request
from agents.board.task import Task, fetch
from agents.settings import APPROVING_ROLES, TeamSettings
from agents.wording import duration
from router.access import Access, Role
from router.markdown.quoting import literal
from router.outbox import queue as outbox
from router.store.database import Tx

END_OF_TIME = 1e18
TO_EXPIRE = "SELECT * FROM requests WHERE state = 'open' AND created_at < :before AND reminded_at IS NOT NULL LIMIT 200"
TO_REMIND = "SELECT * FROM requests WHERE state = 'open' AND reminded_at < :before LIMIT 200"


async def resume_capped(tx: Tx, *, all_of_them: bool = False) -> None:
    """Let the tasks that wait at a daily cap try again, once the day has turned or the cap is lifted."""
    sql = "SELECT * FROM requests WHERE state = 'open' AND resumes_at <= :until"
    for request in map(Request.of, await tx.all(sql, until=END_OF_TIME if all_of_them else tx.now())):
        await settle(tx, await fetch(tx, request.task_id), request, "granted", "The daily cap has room again.")


async def attend(tx: Tx, access: Access, team: TeamSettings) -> None:
    """Expire the requests that have waited too long, and remind people of the others."""
    await resume_capped(tx)
    longest = team.expire_days * 86400
    await _expire(tx, longest)
    await _remind(tx, access, team.remind_hours * 3600, longest)


async def _expire(tx: Tx, longest: float) -> None:
    for request in map(Request.of, await tx.all(TO_EXPIRE, before=tx.now() - longest)):
        task = await fetch(tx, request.task_id)
        if task.state == "waiting":
            missing = "an answer" if request.kind == "question" else "approval"
            why = f"Request {request.number} ran out of time: {duration(longest)} passed without {missing}."
            await endings.cancel(tx, task, f"{why} Nothing was assumed or done in its place.", state="failed")
            await requests.close(tx, request, "expired", why)


async def _remind(tx: Tx, access: Access, every: float, longest: float) -> None:
    """A new request has `reminded_at` 0, so it is due at once: that first turn is for the approvers elsewhere."""
    now = tx.now()
    for request in map(Request.of, await tx.all(TO_REMIND, before=now - every)):
        task = await fetch(tx, request.task_id)
        if request.reminded_at:
            left = duration(request.created_at + longest - now)
            await notices.tell(
                tx, task, f"A reminder, with {left} left: {request.prompt}", buttons=request.buttons, hints=True
            )
        elif request.kind == "budget" or (request.kind == "approval" and task.origin.private):
            await _ask_elsewhere(tx, access, task, request)
        sql = "UPDATE requests SET reminded_at = :at WHERE task_id = :id AND serial = :serial"
        await tx.run(sql, id=task.id, serial=request.serial, at=now if request.reminded_at else request.created_at)


async def _ask_elsewhere(tx: Tx, access: Access, task: Task, request: Request) -> None:
    """Reach the approvers who may never see the task's thread."""
    named = [access.person(entry) for entry in request.policy.approvers if entry not in APPROVING_ROLES]
    by_role = await access.admins(tx) if len(named) < len(request.policy.approvers) else []
    for approver in [*by_role, *access.direct_chats(named)]:
        if approver.person != task.requester and await access.role(tx, approver.person) >= Role.member:
            # One notice is enough for all the tasks that reach the same daily cap.
            about = f"{request.resumes_at}:{task.requester}" if request.resumes_at else request.number
            text = f"For {literal(task.origin.label)}: {literal(task.title)}\n{request.prompt}"
            reply = approver.reply(text, buttons=request.buttons, hints=True, audience="direct")
            await outbox.add(tx, approver, reply, once=f"request:{about}:{approver.person}")
