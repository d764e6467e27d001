"""How tasks end, and what follows for those that wait on them."""

from collections import deque
from collections.abc import Iterable

from agents import roster
from agents.board import moves, notices, requests, task_files
from agents.board.task import CLAIMS, State, Task, children, fetch, select
from router import audit, inbox
from router.inbox import Letter
from router.redaction import redact
from router.store.database import Tx

MAX_ATTEMPTS = 3
RETRY_SECONDS = (2.0, 10.0)
CRASH_RETRY_SECONDS = 0.5

END = """
    UPDATE tasks SET state = :state, result = :result, skip = :skip, ended_at = :now, epoch = epoch + 1, node = NULL,
        lease_until = NULL, due_at = NULL, step = ''
    WHERE id = :id RETURNING *
"""
UNBLOCK = """
    UPDATE tasks SET blockers = blockers - 1 WHERE id IN (SELECT task_id FROM dependencies WHERE needs_id = :id)
    RETURNING id, blockers
"""
OUTCOMES = "SELECT id, state, skip FROM dependencies JOIN tasks ON id = needs_id WHERE task_id = :id ORDER BY id"


async def end(tx: Tx, task: Task, state: State, result: str, *, announce: bool = True) -> None:
    """End an unfinished task, given as it is now. The result and its reply commit together."""
    await advance(tx, await _end_one(tx, task, state, result, announce=announce))


async def advance(tx: Tx, unblocked: Iterable[int]) -> None:
    """Start, skip or close each task that has nothing left to wait for, and so on down the graph."""
    remaining = deque(unblocked)
    while remaining:
        task = await fetch(tx, remaining.popleft())
        if task.finished or task.blockers:
            continue
        if task.kind == "plan":
            succeeded, summary, files = await notices.summarise_plan(tx, task)
            await task_files.attach(tx, task.id, files, "output")
            remaining += await _end_one(tx, task, "completed" if succeeded else "failed", summary)
        elif task.state in ("pending", "scheduled") and (skipped := await _reason_to_skip(tx, task)):
            skip, why = skipped
            remaining += await _end_one(tx, task, "cancelled", why, skip=skip)
        else:
            await moves.offer(tx, task)
            await moves.touch(tx, task)


async def _reason_to_skip(tx: Tx, task: Task) -> tuple[str, str] | None:
    """The value for its `skip` column and the words for people, if it must not start."""
    unmet = [row for row in await tx.all(OUTCOMES, id=task.id) if row["state"] != "completed"]
    broken = [row for row in unmet if row["skip"] != "unneeded"]
    if task.spec.when == "success" and broken:
        how = "never started" if broken[0]["skip"] else f"ended as {broken[0]['state']}"
        return "upstream", f"It needs #{broken[0]['id']}, which {how}. Retrying that revives this one."
    # A step that never started did nothing that needs undoing.
    if (task.spec.when == "success" and unmet) or (task.spec.when == "failure" and all(row["skip"] for row in unmet)):
        return "unneeded", "It was not needed."
    return None


async def _end_one(
    tx: Tx, task: Task, state: State, result: str, *, skip: str = "", announce: bool = True
) -> list[int]:
    """Returns the tasks that this leaves with no blockers."""
    if task.lease_until is not None:
        await roster.set_free(tx, task.owner)
    unblocked = await _withdraw(tx, task) if task.state == "waiting" else []
    (task,) = await select(tx, END, id=task.id, state=state, result=redact(result), skip=skip)
    await moves.touch(tx, task)
    if task.parent_id:
        sql = "UPDATE tasks SET blockers = blockers - 1 WHERE id = :id RETURNING blockers"
        if not await tx.value(sql, id=task.parent_id):
            unblocked.append(task.parent_id)
    elif task.kind == "message":
        await _answer_sender(tx, task)
    elif not await _resume_caller(tx, task):
        if announce:
            await notices.announce_end(tx, task)
        await notices.brief_lead(tx, task)
    if task.blocks:
        unblocked += sorted(row["id"] for row in await tx.all(UNBLOCK, id=task.id) if not row["blockers"])
    return unblocked


async def _withdraw(tx: Tx, task: Task) -> list[int]:
    """Close what a waiting task asked. Returns the steps that only its gate held."""
    request = await requests.open_on(tx, task.id)
    if request is None:
        return []
    await requests.close(tx, request, "withdrawn")
    if request.kind == "subtask" and not (called := await fetch(tx, request.spec["task"])).finished:
        await cancel(tx, called, f"#{task.id}, which called it, has ended.", announce=False)
    return await requests.lift_gate(tx, task) if request.key == requests.GATE else []


async def _resume_caller(tx: Tx, task: Task) -> bool:
    """Whether another task was waiting for this one, and now has its result."""
    caller = task.spec.caller
    if not caller:
        return False
    request = await requests.open_on(tx, caller)
    if request is None or request.spec.get("task") != task.id:
        return False
    await requests.close(tx, request, "granted" if task.state == "completed" else "denied", task.result)
    await moves.let_go(tx, await fetch(tx, caller))
    return True


async def _answer_sender(tx: Tx, task: Task) -> None:
    """What a teammate makes of a message goes to the task that sent it, or for the lead's, to the thread."""
    if not task.result:
        return
    if task.spec.caller is None:
        files = tuple(await task_files.take_unsent(tx, task.id))
        await notices.tell(tx, task, f"{task.owner}: {notices.shown_result(task)}", files=files)
    elif not (await fetch(tx, task.spec.caller)).finished:
        extra = {"actors": task.actors, "hops": task.spec.hops + 1}
        letter = Letter(
            "task", str(task.spec.caller), task.origin, task.owner, task.result, tx.now(), "agent", extra=extra
        )
        await inbox.add(tx, letter)
        return
    await notices.brief_lead(tx, task)


async def cancel(tx: Tx, task: Task, why: str, *, announce: bool = True, state: State = "cancelled") -> None:
    """End a task from outside, with all its steps, stopping whoever works on them."""
    unblocked = await _end_one(tx, task, state, why, announce=announce)
    if task.kind == "plan":
        for listed in await children(tx, task.id):
            step = await fetch(tx, listed.id)  # Ending an earlier step may have changed it.
            if not step.finished:
                unblocked += await _end_one(tx, step, "cancelled", why)
    await advance(tx, unblocked)
    tx.notify(CLAIMS)


async def fail_attempt(tx: Tx, task: Task, reason: str, *, crashed: bool = False, final: bool = False) -> None:
    """Use up an attempt. After a crash the next one resumes the transcript; after a failure it starts a new one."""
    reason, attempts = redact(reason), task.attempts + 1
    sql = "INSERT INTO attempts (task_id, teammate, reason, at) VALUES (:id, :teammate, :reason, :now)"
    await tx.run(sql, id=task.id, teammate=task.owner, reason=reason)
    await tx.run("UPDATE tasks SET attempts = :attempts WHERE id = :id", id=task.id, attempts=attempts)
    if final or attempts >= MAX_ATTEMPTS:
        await audit.record(tx, task.owner, "failed", task.space, reason[:500], task.id)
        await end(tx, task, "failed", reason if final else notices.gave_up(attempts, reason))
    elif crashed:
        await moves.let_go(tx, task, delay=CRASH_RETRY_SECONDS * attempts)
    else:
        await moves.next_transcript(tx, task)
        await moves.let_go(tx, task, delay=RETRY_SECONDS[attempts - 1], afresh=True)
