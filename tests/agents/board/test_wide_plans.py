"""A plan of hundreds of tasks takes a few statements, and not a few for each task."""

from collections import Counter

import pytest

from agents.board.kinds import AgentSpec, PlanSpec
from agents.board.posting import TaskDraft
from router.store import Tx
from tests.agents.board.bench import Bench
from tests.support.marks import on_both_stores

pytestmark = on_both_stores
MIDDLE = [f"step{number}" for number in range(300)]
NEEDS = {"first": [], **{label: ["first"] for label in MIDDLE}, "last": MIDDLE}
PLAN = TaskDraft("Wide", PlanSpec(), steps=[TaskDraft(key, AgentSpec(label=key), needs=NEEDS[key]) for key in NEEDS])


@pytest.mark.parametrize(
    ("ending", "states"),
    [
        ("finish", {"in_progress": 1, "completed": 1, "pending": 301}),
        ("fail", {"failed": 2, "upstream": 301}),
        ("cancel", {"cancelled": 303}),
    ],
)
async def test_posting_it_and_what_follows_from_its_first_step(db, monkeypatch, ending, states):
    statements, run = [], Tx.all

    def counted(tx, sql, /, **params):
        statements.append(sql)
        return run(tx, sql, **params)

    monkeypatch.setattr(Tx, "all", counted)
    monkeypatch.setattr(Tx, "run", counted)
    board = await Bench(db).register()
    plan = await board.post(PLAN)
    (first,) = await board.claim()
    if ending == "cancel":
        await board.cancel(plan)
    else:
        await (board.finish(first) if ending == "finish" else board.fail(first, final=True))
    assert Counter(row["skip"] or row["state"] for row in await db.all("SELECT state, skip FROM tasks")) == states
    assert await db.value("SELECT sum(blockers) FROM tasks") == (301 + 300 if ending == "finish" else 0)
    assert len(statements) < 100
    if ending != "finish":
        statements.clear()
        await board.retry(plan)
        assert await db.column("SELECT DISTINCT state FROM tasks WHERE parent_id > 0") == ["pending"]
        assert await db.value("SELECT sum(blockers) FROM tasks") == 302 + 300 + 300
        assert len(statements) < 100
