"""What becomes of a request as time passes: reminders, expiry, and caps that reset."""

from collections.abc import AsyncIterator

from agents.board import asking, completion, decisions, requests
from agents.board.requests import Request
from agents.board.task import Task, fetch
from agents.config.settings import TeamSettings
from router.access import Access
from router.store import Tx
from router.text import duration

END_OF_TIME = 1e18
TO_EXPIRE = "SELECT * FROM requests WHERE state = 'open' AND created_at < :before AND reminded_at IS NOT NULL LIMIT 200"
TO_REMIND = "SELECT * FROM requests WHERE state = 'open' AND reminded_at < :before LIMIT 200"


async def resume_capped(tx: Tx, *, all_of_them: bool = False) -> None:
    """Let the tasks that wait at a daily cap try again, once the day has turned or the cap is lifted."""
    sql = "SELECT * FROM requests WHERE state = 'open' AND resumes_at <= :until"
    async for task, request in _due(tx, sql, until=END_OF_TIME if all_of_them else tx.now()):
        async with completion.fail_task_on_error(tx, task.id):
            await decisions.settle(tx, task, request, "granted", "The daily cap has room again.")


async def _due(tx: Tx, sql: str, **params: float) -> AsyncIterator[tuple[Task, Request]]:
    """Each is read again under its task's lock, since someone may have decided it meanwhile."""
    for found in await requests.select(tx, sql, **params):
        task = await fetch(tx, found.task_id)
        if (request := await requests.open_on(tx, task.id)) and request.serial == found.serial:
            yield task, request


async def attend(tx: Tx, access: Access, team: TeamSettings) -> None:
    """Expire the requests that have waited too long, and remind people of the others."""
    await resume_capped(tx)
    longest = team.expire_days * 86400
    await _expire(tx, longest)
    await _remind(tx, access, team.remind_hours * 3600, longest)


async def _expire(tx: Tx, longest: float) -> None:
    async for task, request in _due(tx, TO_EXPIRE, before=tx.now() - longest):
        missing = "an answer" if request.kind == "question" else "approval"
        why = f"Request {request.number} ran out of time: {duration(longest)} passed without {missing}."
        async with completion.fail_task_on_error(tx, task.id):
            await decisions.give_up(tx, task, request, "expired", f"{why} Nothing was assumed or done in its place.")


async def _remind(tx: Tx, access: Access, every: float, longest: float) -> None:
    async for task, request in _due(tx, TO_REMIND, before=tx.now() - every):
        preface = f"A reminder, with {duration(request.created_at + longest - tx.now())} left: "
        async with completion.fail_task_on_error(tx, task.id):
            await asking.announce(tx, access, task, request, preface)
            sql = "UPDATE requests SET reminded_at = :now WHERE task_id = :id AND serial = :serial"
            await tx.run(sql, id=request.task_id, serial=request.serial)
