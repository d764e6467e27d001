"""Any sequence of post, claim, expire, fail, cancel and retry keeps the board's invariants."""

import asyncio
from collections import Counter
from contextlib import nullcontext

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from agents.board import task as tasks
from agents.board.completion import MAX_ATTEMPTS
from agents.team import roster
from agents.team.claims import LEASE_SECONDS
from agents.team.interruptions import MAX_IN_A_ROW
from router.failures import LeaseLost, Refused
from router.store.opening import open_database
from tests.agents.board.bench import Bench, plan
from tests.support.marks import on_both_stores

picks = st.integers(0, 1000)
TABLES = ("tasks", "queues", "dependencies", "attempts", "teammates", "outbox", "links")


class Board(RuleBasedStateMachine):
    def __init__(self, run, bench):
        super().__init__()
        self.run, self.bench = run, bench
        self.tasks, self.edges, self.claims = {}, [], []
        self.times_ended = Counter()
        run(self._clear())

    async def _clear(self):
        async with self.bench.db.transaction() as tx:
            for table in TABLES:
                await tx.run(f"DELETE FROM {table}")
        await self.bench.register()

    def _pick(self, pick, wanted=lambda task: True):
        found = [task.id for task in self.tasks.values() if wanted(task)]
        return found[pick % len(found)] if found else None

    def _needs(self, number):
        return [self.tasks[needed] for waiting, needed in self.edges if waiting == number]

    @rule(
        after=st.lists(picks, max_size=2),
        by=st.sampled_from(["ann", "ben"]),
        priority=st.integers(1, 3),
        route=st.sampled_from(["", "db", "@ada"]),
    )
    def post(self, after, by, priority, route):
        needed = {self._pick(pick) for pick in after} - {None}
        route = route if self.bench.settings.teammates else route.lstrip("@")
        dead = any(self.tasks[number].state in ("failed", "cancelled") for number in needed)
        with pytest.raises(Refused) if dead else nullcontext():
            self.run(self.bench.post("work", by, after=needed, priority=priority, route=route))

    @rule(graph=st.lists(st.sets(st.integers(0, 2), max_size=2), min_size=1, max_size=4))
    def post_plan(self, graph):
        self.run(self.bench.post(plan(**{f"{n}": [f"{m}" for m in needs if m < n] for n, needs in enumerate(graph)})))

    @rule(room=st.integers(1, 3))
    def claim(self, room):
        claimed = self.run(self.bench.claim(room))
        for task in claimed:
            before = self.tasks[task.id]
            assert (before.state, before.due_at, before.lease_until) == ("pending", None, None)
            assert task.route != "@ada" or task.owner == "ada"
            assert task.started_at == before.started_at or all(n.state == "completed" for n in self._needs(task.id))
        self.claims += claimed

    @precondition(lambda self: self.claims)
    @rule(pick=picks, how=st.sampled_from(["finish", "fail", "fail for good"]))
    def report(self, pick, how):
        claim = self.claims.pop(pick % len(self.claims))
        stands = self.tasks[claim.id].epoch == claim.epoch
        with nullcontext() if stands else pytest.raises(LeaseLost):
            self.run(self.bench.finish(claim) if how == "finish" else self.bench.fail(claim, final=how != "fail"))

    @rule(seconds=st.sampled_from([3, LEASE_SECONDS + 1]))
    def expire(self, seconds):
        self.run(self.bench.wait(seconds))

    @rule(pick=picks)
    def cancel(self, pick):
        if number := self._pick(pick, lambda task: not task.finished):
            self.run(self.bench.cancel(number))

    @rule(pick=picks)
    def retry(self, pick):
        if number := self._pick(pick, lambda task: task.state in ("failed", "cancelled")):
            held_up = any(needed.state in ("failed", "cancelled") for needed in self._needs(number))
            with pytest.raises(Refused) if held_up else nullcontext():
                self.run(self.bench.retry(number))

    @invariant()
    def the_board_is_sound(self):
        self.run(self._check())

    async def _check(self):
        db, before = self.bench.db, self.tasks
        self.tasks = {task.id: task for task in await tasks.select(db, "SELECT * FROM tasks ORDER BY id")}
        self.edges = [tuple(row) for row in await db.all("SELECT task_id, needs_id FROM dependencies")]
        queues = await db.column("SELECT key FROM queues")
        for task in self.tasks.values():
            steps = [step for step in self.tasks.values() if step.parent_id == task.id]
            assert task.blockers == sum(not other.finished for other in self._needs(task.id) + steps)
            assert task.finished == (task.state not in tasks.UNFINISHED)
            assert (task.lease_until is not None) == (task.state == "in_progress" and task.kind != "plan")
            assert (task.failures < MAX_ATTEMPTS and task.interruptions < MAX_IN_A_ROW) or task.state == "failed"
            if task.state == "pending" and not task.blockers and task.due_at is None:
                assert task.queue in queues
            if task.kind == "plan":
                assert task.finished == all(step.finished for step in steps)
                assert task.state != "completed" or all(step.state == "completed" for step in steps)
            if (was := before.get(task.id)) and was.state == "completed":
                assert task.state == "completed"
            self.times_ended[task.id] += task.finished and not (was and was.finished)
        holders = Counter(task.owner for task in self.tasks.values() if task.lease_until is not None)
        assert holders == Counter(mate.name for mate in await roster.serving(db, None) if mate.state == "work")
        messages = Counter(await db.column("SELECT subject FROM outbox"))
        for task in self.tasks.values():
            assert messages[task.id] == 0 if task.parent_id else messages[task.id] >= 1 + self.times_ended[task.id]

    def teardown(self):
        """Whatever happened, a working team brings every task to an end."""
        for _ in range(3):
            self.run(self.bench.wait(LEASE_SECONDS + 1))
        self.run(self.bench.drain())
        self.the_board_is_sound()
        assert all(task.finished for task in self.tasks.values())


@on_both_stores
@pytest.mark.parametrize("team", [{"ada": {"tags": ["db"]}, "bob": {}}, {}], ids=["configured", "generalists"])
def test_the_board_keeps_its_invariants(server, tmp_path, clock, team):
    with asyncio.Runner() as runner:
        db = runner.run(open_database(runner.run(server.new_database()) if server else f"sqlite:///{tmp_path}/db"))
        try:
            run_state_machine_as_test(
                lambda: Board(runner.run, Bench(db, clock, **team)),
                settings=settings(max_examples=12, stateful_step_count=40),
            )
        finally:
            runner.run(db.close())
