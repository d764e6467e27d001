"""How tasks end, and what follows for those that wait on them."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import asynccontextmanager

from agents.board import asking, cards, handlers, handover, notices, requests, search, stopping, task_files, transitions
from agents.board.task import State, Task, fetch, select
from agents.team import interruptions
from agents.team.claims import CLAIMS
from router.access import audit
from router.failures import Backoff, StoreError, log
from router.inbox import Details, InboxMessage, inbox
from router.markdown.quoting import literal
from router.store import Row, Tx
from router.text import plural, redact

MAX_ATTEMPTS = 3
RETRY = Backoff(2, 10, growth=5, jitter=0)
OUTAGE_RETRY = Backoff(2, 300, growth=1.6)

UNBLOCK = """
    UPDATE tasks SET blockers = blockers - ended.count, ready_at = :now
    FROM (SELECT task_id, count(*) AS count FROM dependencies WHERE needs_id IN :ids GROUP BY task_id) AS ended
    WHERE id = ended.task_id RETURNING id, blockers, ended_at
"""
# `|| ''` and `+ 0` keep SQLite from walking every pending task, or every step, by an index.
PENDING_STEPS = """
    SELECT * FROM tasks WHERE id IN :ids AND state || '' = 'pending' AND parent_id + 0 > 0 ORDER BY id FOR UPDATE
"""
COUNT_ATTEMPT = (
    "UPDATE tasks SET attempts = attempts + 1, failures = :failures, interruptions = :in_a_row WHERE id = :id"
)
UNFINISHED_STEPS = "SELECT id, state FROM tasks WHERE parent_id = :id AND ended_at IS NULL ORDER BY id FOR UPDATE"
UNDER_ROOT = "SELECT * FROM tasks WHERE id = :root OR root_id = :root ORDER BY id FOR UPDATE"
UNMET = """
    SELECT task_id, id, state, skip FROM dependencies JOIN tasks ON id = needs_id
    WHERE task_id IN :ids AND state <> 'completed' ORDER BY id
"""


async def end(tx: Tx, task: Task, state: State, result: str, *, announce: bool = True) -> None:
    """End an unfinished task, which must be freshly read. The result and its reply commit together."""
    await advance(tx, await _end_one(tx, task, state, result, announce=announce))


async def advance(tx: Tx, unblocked: Iterable[int]) -> None:
    """Start, skip or close each task that has nothing left to wait for, and so on down the graph."""
    wave = list(unblocked)
    while wave:
        steps = await select(tx, PENDING_STEPS, ids=wave) if len(wave) > 1 else []
        following = await _advance_steps(tx, [step for step in steps if not step.blockers])
        together = {step.id for step in steps}
        for number in wave:
            if number not in together:
                following += await _advance_one(tx, await fetch(tx, number))
        wave = following


async def _advance_one(tx: Tx, task: Task) -> list[int]:
    """Like the functions below, it returns the tasks that this leaves with no blockers."""
    if task.finished or task.blockers:
        return []
    if task.spec.has_steps:
        succeeded, summary, files = await notices.summarise_plan(tx, task)
        await task_files.attach(tx, task.id, files, "output")
        return await _end_one(tx, task, "completed" if succeeded else "failed", summary)
    is_unstarted = task.state in ("pending", "scheduled")
    if is_unstarted and (skipped := await _reason_to_skip(tx, task, await tx.all(UNMET, ids=[task.id]))):
        return await _end_one(tx, task, "cancelled", skipped[1], skip=skipped[0])
    await handover.offer(tx, task)
    transitions.show_change(tx, task)
    return []


async def _advance_steps(tx: Tx, steps: list[Task]) -> list[int]:
    """One step of a plan can free hundreds, so those that fare alike share their statements."""
    unmet, skipped, ready = defaultdict(list), defaultdict(list), []
    for row in await tx.all(UNMET, ids=[step.id for step in steps]) if steps else ():
        unmet[row["task_id"]].append(row)
    for step in steps:
        transitions.show_change(tx, step)
        if reason := await _reason_to_skip(tx, step, unmet[step.id]):
            skipped[step.top_id, reason].append(step.id)
        else:
            ready.append(step)
    await handover.offer(tx, *ready)
    return [
        number for (plan, (skip, why)), ids in skipped.items() for number in await _end_steps(tx, plan, ids, why, skip)
    ]


async def _end_steps(tx: Tx, plan_id: int, unstarted: list[int], why: str, skip: str = "") -> list[int]:
    await transitions.cancel_unstarted(tx, unstarted, redact(why), skip)
    return [*await _count_ended_steps(tx, plan_id, len(unstarted)), *await _unblock(tx, unstarted)]


async def _count_ended_steps(tx: Tx, plan_id: int, count: int) -> list[int]:
    sql = "UPDATE tasks SET blockers = blockers - :count WHERE id = :id RETURNING blockers"
    return [] if await tx.value(sql, id=plan_id, count=count) else [plan_id]


async def _reason_to_skip(tx: Tx, task: Task, unmet: Sequence[Row]) -> tuple[str, str] | None:
    """If the task must not start, return the value for its `skip` column and the explanation for people."""
    broken = [row for row in unmet if row["skip"] != "unneeded"]
    if task.spec.when == "success" and broken:
        how = "never started" if broken[0]["skip"] else f"ended as {broken[0]['state']}"
        return "upstream", f"It needs #{broken[0]['id']}, which {how}. Retrying that revives this one."
    nothing_to_undo = task.spec.when == "failure" and not await handlers.has_something_to_undo(tx, task)
    if (task.spec.when == "success" and unmet) or nothing_to_undo:
        return "unneeded", "It was not needed."
    return None


async def _end_one(
    tx: Tx, task: Task, state: State, result: str, *, skip: str = "", announce: bool = True
) -> list[int]:
    unblocked = await _withdraw(tx, task) if task.state == "waiting" else []
    task = await transitions.apply(tx, task, transitions.END, state, result=redact(result), skip=skip)
    await search.add(tx, task)
    if task.parent_id:
        unblocked += await _count_ended_steps(tx, task.parent_id, 1)
    elif not task.spec.is_listed:
        await _answer_sender(tx, task)
    elif not await _resume_caller(tx, task):
        if announce:
            await notices.announce_end(tx, task)
        await notices.tell_lead(tx, task)
    if task.blocks:
        unblocked += await _unblock(tx, [task.id])
    return unblocked


async def _unblock(tx: Tx, ended: list[int]) -> list[int]:
    rows = await tx.all(UNBLOCK, ids=ended)
    return sorted(row["id"] for row in rows if not row["blockers"] and row["ended_at"] is None)


async def _withdraw(tx: Tx, task: Task) -> list[int]:
    """Close a waiting task's request. Returns the steps that were waiting only for its approval to start."""
    request = await requests.open_on(tx, task.id)
    if request is None:
        return []
    await asking.close(tx, request, "withdrawn")
    if request.spec.task and not (called := await fetch(tx, request.spec.task)).finished:
        await cancel(tx, called, f"#{task.id}, which called it, has ended.", announce=False)
    return await asking.lift_gate(tx, task) if request.key == requests.GATE else []


async def _resume_caller(tx: Tx, task: Task) -> bool:
    """Whether another task was waiting for this one, and now has its result."""
    caller = task.spec.caller
    if not caller:
        return False
    request = await requests.open_on(tx, caller)
    if request is None or request.spec.task != task.id:
        return False
    await asking.close(tx, request, "granted" if task.state == "completed" else "denied", task.result)
    await handover.release(tx, await fetch(tx, caller))
    return True


async def _answer_sender(tx: Tx, task: Task) -> None:
    """Send a teammate's answer to the task that sent the message, or to the thread if the lead sent it."""
    if not task.result:
        return
    if task.spec.caller is None:
        files = tuple(await task_files.take_unsent(tx, task.id))
        await notices.tell(tx, task, f"{task.owner}: {task.shown_result}", files=files)
    elif not (await fetch(tx, task.spec.caller)).finished:
        details = Details(actors=tuple(task.actors), hops=task.spec.hops + 1)
        message = InboxMessage(
            "task", str(task.spec.caller), task.origin, task.owner, task.result, tx.now(), "agent", details=details
        )
        await inbox.add(tx, message)
        return
    await notices.tell_lead(tx, task)


async def cancel(tx: Tx, task: Task, why: str, *, announce: bool = True, state: State = "cancelled") -> None:
    """End a task from outside, with all its steps, stopping whoever works on them."""
    await stopping.begin(tx, task)
    unblocked = await _end_one(tx, task, state, why, announce=announce)
    if task.spec.has_steps:
        if task.spec.runbook:
            await handlers.tell_of_unstarted(tx, task)
        states = {row["id"]: row["state"] for row in await tx.all(UNFINISHED_STEPS, id=task.id)}
        unstarted = [number for number, state in states.items() if state in ("scheduled", "pending")]
        unblocked += await _end_steps(tx, task.id, unstarted, why)
        for number in sorted(states.keys() - unstarted):
            step = await fetch(tx, number)  # Ending an earlier step may have changed it.
            if not step.finished:
                await stopping.begin(tx, step)
                unblocked += await _end_one(tx, step, "cancelled", why)
    await advance(tx, unblocked)
    tx.notify(CLAIMS)


async def cancel_all_under(tx: Tx, root_id: int, why: str, state: State = "cancelled") -> None:
    """End the unfinished work of one request. A change that is under way may finish, since half of it could do harm."""
    tasks = {task.id: task for task in await select(tx, UNDER_ROOT, root=root_id)}
    spared: set[int] = set()
    for task in tasks.values():
        top = tasks.get(task.top_id, task)
        if task.acting or (top.spec.runbook and task is not top and task.started_at):
            spared |= {top.id, tasks.get(top.spec.caller or 0, top).top_id}
    for task in tasks.values():
        if not (task.parent_id or task.id in spared or (task := await fetch(tx, task.id)).finished):
            await cancel(tx, task, why, state=state)


async def fail_attempt(tx: Tx, task: Task, reason: str, *, final: bool = False) -> None:
    """Count a failure of the task's own making. The next attempt, if there is one, starts a new transcript."""
    reason, failures = redact(reason), task.failures + 1
    await _record_attempt(tx, task, reason, failures, 0)
    if final or failures >= MAX_ATTEMPTS:
        gave_up = f"It gave up after {plural(failures, 'attempt')}. The last: {reason}"
        await _fail(tx, task, reason if final else gave_up)
    else:
        await handover.next_transcript(tx, task)
        await task_files.set_aside(tx, task.id, "output")
        await handover.release(tx, task, delay=RETRY.delay(failures), afresh=True)


async def interrupt(tx: Tx, task: Task, reason: str, *, keep_claim: bool = False) -> bool:
    """Resume a task whose worker died or whose model answer was cut off. Returns True if it gave up instead."""
    in_a_row = task.interruptions + 1
    gives_up = in_a_row >= interruptions.MAX_IN_A_ROW
    if keep_claim and not gives_up:
        await tx.run("UPDATE tasks SET interruptions = :in_a_row WHERE id = :id", id=task.id, in_a_row=in_a_row)
        return False
    await _record_attempt(tx, task, redact(reason), task.failures, in_a_row)
    if gives_up:
        await _fail(tx, task, f"{interruptions.gave_up(reason)} A retry goes on from where it was.")
    else:
        await handover.release(tx, task, delay=interruptions.delay_after_crash(in_a_row))
    return gives_up


async def postpone(tx: Tx, task: Task, reason: str) -> None:
    """Give the task back until an outside service works again. Its thread is told once."""
    text = f"#{task.id} has to wait, and will go on by itself.\n{literal(reason)}"
    await notices.tell(tx, task, text, once=f"unavailable:{task.id}:{task.started_at}", buttons=cards.buttons_of(task))
    seconds_waited = int(tx.now() - (task.started_at or 0))
    await handover.release(tx, task, delay=OUTAGE_RETRY.delay(seconds_waited.bit_length()))


async def _record_attempt(tx: Tx, task: Task, reason: str, failures: int, in_a_row: int) -> None:
    await tx.insert("attempts", task_id=task.id, teammate=task.owner, reason=reason, at=tx.now())
    await tx.run(COUNT_ATTEMPT, id=task.id, failures=failures, in_a_row=in_a_row)


async def _fail(tx: Tx, task: Task, why: str) -> None:
    await audit.record(tx, task.owner or task.requester, "failed", task.space, why[:500], task.id)
    await end(tx, task, "failed", why)


@asynccontextmanager
async def fail_task_on_error(tx: Tx, task_id: int) -> AsyncIterator[None]:
    """If the block raises, undo it and fail this one task, so that a loop over many tasks can go on."""
    try:
        async with tx.undone_on_error():
            yield
    except StoreError:
        raise
    except Exception as error:
        log.exception("set a task aside", task=task_id)
        if not (task := await fetch(tx, task_id)).finished:
            await cancel(tx, task, f"It was set aside, because it broke: {error!r}", state="failed")
