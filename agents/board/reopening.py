"""Bringing finished tasks back: `/retry`, and follow-ups in a task's thread."""

from collections import defaultdict
from dataclasses import replace

from agents.board import asking, completion, handlers, handover, notices, task_files, transitions
from agents.board.task import State, Task, children, dependencies, fetch, select
from agents.config.runbooks import RunbookSettings
from agents.team.interruptions import MAX_IN_A_ROW
from router.access import Access
from router.failures import Refused
from router.markdown.quoting import literal
from router.messages import Origin
from router.store import Tx, dump

BLOCK = """
    UPDATE tasks SET blockers = blockers + reopened.count
    FROM (SELECT task_id, count(*) AS count FROM dependencies WHERE needs_id IN :ids GROUP BY task_id) AS reopened
    WHERE id = reopened.task_id RETURNING id, skip
"""
CANCELLED = "SELECT * FROM tasks WHERE id IN :ids AND state || '' = 'cancelled' ORDER BY id FOR UPDATE"


async def check_exclusive(tx: Tx, exclusive: str | None) -> None:
    if not exclusive:
        return
    await tx.lock(f"runbook {exclusive}")
    if running := await tx.value("SELECT id FROM tasks WHERE exclusive = :name AND ended_at IS NULL", name=exclusive):
        raise Refused(f"{exclusive} runs one at a time, and #{running} is not finished.")


async def retry(tx: Tx, access: Access, task: Task, by: Origin, runbook: RunbookSettings | None) -> None:
    """Start a failed or cancelled task again from a clean context, and revive all that it held up."""
    if not task.unsuccessful:
        raise Refused(f"#{task.id} is {task.status}. Only a failed or cancelled task can be retried.")
    unmet = [other for other in await dependencies(tx, task.id) if other.unsuccessful]
    if unmet and task.spec.when == "success":
        raise Refused(f"#{task.id} needs #{unmet[0].id}, which is {unmet[0].status}. Retry that one.")
    steps = await children(tx, task.id) if task.spec.has_steps else [task]
    broken = [step.id for step in steps if step.unsuccessful and (step is task or not step.skip)]
    if task.spec.runbook and (task.spec.has_steps or task.parent_id):
        broken += await handlers.to_run_again(tx, task.top_id, broken, runbook)
    await _reopen(tx, access, broken, by, retried=True)


async def follow_up(tx: Tx, access: Access, task: Task, by: Origin) -> None:
    """Continue a finished task, with its transcript and folder."""
    await _reopen(tx, access, [task.id], by, retried=False)


async def _reopen(tx: Tx, access: Access, first: list[int], by: Origin, *, retried: bool) -> None:
    reopening, wave = _Reopening(tx, set(first), by, retried), first
    while wave:
        wave = await reopening.reopen(wave)
    for task_id in (*reopening.plans, *reopening.tasks):
        await notices.post_card_if_merged(tx, task := await fetch(tx, task_id))
        # An approval covers one run.
        if task.spec.gate and task.state != "waiting":
            await asking.gate(tx, access, task)
    await completion.advance(tx, [*reopening.tasks, *reopening.unstarted_steps])


class _Reopening:
    """Each method returns the skipped tasks that must be reopened next."""

    def __init__(self, tx: Tx, named: set[int], by: Origin, retried: bool) -> None:
        self._tx, self._named, self._by, self._retried = tx, named, by, retried
        self.tasks: list[int] = []
        self.unstarted_steps: list[int] = []
        self.plans: set[int] = set()

    async def reopen(self, wave: list[int]) -> list[int]:
        """A plan can have hundreds of steps that never started, so those share their statements."""
        by_plan, following = defaultdict(list), []
        for task in await select(self._tx, CANCELLED, ids=wave) if len(wave) > 1 else ():
            if task.parent_id and not (task.started_at or task.owner or task.damage):
                by_plan[task.parent_id].append(task)
        for plan_id, steps in by_plan.items():
            following += await self._steps(plan_id, steps)
        done = set(self.unstarted_steps)
        for number in wave:
            if number not in done and (task := await fetch(self._tx, number)).finished:
                following += await self._task(task)
        return following

    async def _task(self, task: Task) -> list[int]:
        tx = self._tx
        await check_exclusive(tx, task.exclusive)
        await self._instruct(task)
        # A task that failed only because of crashes keeps its transcript.
        afresh = self._retried and not (task.spec.takes_replies and task.interruptions >= MAX_IN_A_ROW)
        if afresh:
            await task_files.set_aside(tx, task.id, "output", "sent")
        task = await self._restart(task, "pending", afresh)
        wait = max((task.spec.starts_at or 0) - tx.now(), 0)
        await handover.release(tx, task, "scheduled" if wait else "pending", delay=wait, afresh=afresh)
        self.tasks.append(task.id)
        return await self._block([task.id]) + (await self._plan(task.parent_id, 1) if task.parent_id else [])

    async def _steps(self, plan_id: int, steps: list[Task]) -> list[int]:
        for step in steps:
            await self._instruct(step)
            transitions.show_change(self._tx, step)
        ids = [step.id for step in steps]
        await transitions.reopen_unstarted(self._tx, ids, self._origin(steps[0]), self._retried)
        self.unstarted_steps += ids
        return await self._block(ids) + await self._plan(plan_id, len(ids))

    async def _plan(self, plan_id: int, reopened_steps: int) -> list[int]:
        self.plans.add(plan_id)
        sql = "UPDATE tasks SET blockers = blockers + :count WHERE id = :id RETURNING ended_at"
        if await self._tx.value(sql, id=plan_id, count=reopened_steps) is None:
            return []
        plan = await fetch(self._tx, plan_id)
        await check_exclusive(self._tx, plan.exclusive)
        await self._restart(plan, "in_progress", afresh=False)
        return await self._block([plan_id])

    async def _block(self, reopened: list[int]) -> list[int]:
        return sorted(row["id"] for row in await self._tx.all(BLOCK, ids=reopened) if row["skip"])

    async def _instruct(self, task: Task) -> None:
        if task.id in self._named:
            await handover.instruct(self._tx, task, [self._by.person])

    async def _restart(self, task: Task, state: State, afresh: bool) -> Task:
        if task.damage:
            raise Refused(f"#{task.id} cannot be started again: {literal(task.damage)}. Post it anew.")
        values = {"started": self._tx.now() if state == "in_progress" else None, "origin": self._origin(task)}
        return await transitions.apply(self._tx, task, transitions.REOPEN, state, **values, afresh=int(afresh))

    def _origin(self, task: Task) -> str:
        return dump(replace(task.origin, asked_at=self._by.asked_at))
