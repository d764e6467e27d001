"""Who takes which task, and what becomes of a claim that fails or lapses."""

from collections import Counter

import pytest

from agents.board import posting, views
from agents.board.kinds import AgentSpec, PlanSpec
from agents.board.posting import TaskDraft
from agents.board.task import PRIORITIES
from agents.config.settings import TeammateSettings
from agents.team import roster
from agents.team.claims import LEASE_SECONDS
from router.failures import LeaseLost, Refused
from tests.agents.board.bench import Bench, plan
from tests.support.marks import on_both_stores

pytestmark = on_both_stores
HIGH, LOW = PRIORITIES.index("high"), PRIORITIES.index("low")


@pytest.fixture
def team(db, clock):
    return lambda **teammates: Bench(db, clock, **teammates).register()


def owners(claimed):
    return {task.text: task.owner for task in claimed}


async def test_the_order_is_priority_match_requesters_in_turn_blocking_then_age(team):
    board = await team(ada={"tags": ["db"]})
    await board.post("low match", priority=LOW, route="db")
    await board.post("old")
    await board.post("young")
    blocker = await board.post("blocker")
    await board.post("blocked", after=[blocker], priority=LOW)
    await board.post("ben's", by="ben")
    await board.post("match", route="db")
    await board.post("high", priority=HIGH)
    assert await board.drain() == ["high", "match", "ben's", "blocker", "old", "young", "low match", "blocked"]


async def test_a_tag_prefers_its_teammate_but_never_starves_and_a_pin_waits(team):
    board = await team(ada={}, bob={"role": "DB admin"}, cy={})
    for text, route in (("first", "db-admin"), ("second", "db-admin"), ("pinned", "@bob"), ("odd", "nobody-has-it")):
        await board.post(text, route=route)
        if text == "first":
            (first,) = await board.claim()
    assert first.owner == "bob"
    assert owners(await board.claim()) == {"second": "ada", "odd": "cy"}
    await board.finish(first)
    assert owners(await board.claim()) == {"pinned": "bob"}


@pytest.mark.parametrize("tags", [1, 500])
async def test_one_persons_500_tasks_do_not_hold_up_anothers_one(team, tags):
    board = await team(ada={})
    steps = [TaskDraft("work", AgentSpec(label=f"{n}"), route=f"tag{n % tags}") for n in range(500)]
    await board.post(TaskDraft("plan", PlanSpec(), steps=steps))
    await board.post("ben's", by="ben")
    served = []
    for _ in range(2):
        served += await board.claim()
        await board.finish(served[-1])
    assert "ben's" in owners(served)


async def test_a_trickle_of_work_goes_round_equal_teammates(team):
    board, done = await team(ada={}, bob={}, cy={}), Counter()
    for _ in range(9):
        await board.post("work")
        (task,) = await board.claim()
        done[task.owner] += 1
        await board.finish(task)
    assert done == {"ada": 3, "bob": 3, "cy": 3}


async def test_a_spawned_teammate_serves_only_its_space(team, db):
    board = await team(ada={})
    async with db.transaction() as tx:
        await roster.register(tx, "sam", "spawned", TeammateSettings(role="writer"), "slack:C2")
    await board.post("elsewhere", route="writer")
    await board.post("elsewhere too", route="writer")
    assert owners(await board.claim()) == {"elsewhere": "ada"}
    await board.post("at home", space="slack:C2")
    assert owners(await board.claim()) == {"at home": "sam"}


@pytest.mark.parametrize("teammates", [{"ada": {"tags": ["db"]}, "bob": {}}, {"ada": {}, "bob": {}}, {}])
async def test_a_retry_waits_and_prefers_a_teammate_who_has_not_failed_it(team, teammates):
    board = await team(**teammates)
    await board.post("work", route="db")
    (first,) = await board.claim()
    await board.fail(first)
    assert await board.claim() == []
    await board.wait(3)
    (second,) = await board.claim()
    assert second.owner != first.owner


async def test_a_team_of_one_retries_with_growing_waits_then_gives_up(team, db):
    board = await team(ada={})
    number, waits = await board.post("work"), []
    for attempt in (1, 2, 3):
        (task,) = await board.claim()
        before = db.now()
        await board.fail(task, f"reason {attempt}")
        waits.append(((await board.task(number)).due_at or before) - before)
        await board.wait(waits[-1] + 1)
    assert waits[0] >= 2 and waits[1] >= 10
    assert (await board.task(number)).state == "failed"
    assert [tuple(row)[:2] for row in await views.attempts(db, number)] == [("ada", f"reason {n}") for n in (1, 2, 3)]


async def test_an_expired_claim_counts_runs_again_later_and_its_late_result_is_refused(team):
    board = await team(ada={})
    number = await board.post("work")
    (stale,) = await board.claim()
    await board.wait(LEASE_SECONDS + 1)
    lapsed = await board.task(number)
    assert (lapsed.state, lapsed.attempts) == ("pending", 1)
    assert lapsed.due_at is not None
    await board.wait(1)
    (fresh,) = await board.claim()
    with pytest.raises(LeaseLost):
        await board.finish(stale, "too late")
    await board.finish(fresh, "in time")
    assert (await board.task(number)).result == "in time"


async def test_an_urgent_task_does_not_wait_for_a_busy_team(team):
    board = await team(ada={"tools": ["read_file"]})
    await board.post("slow")
    await board.claim(1)
    await board.post("normal")
    await board.post("fire", priority=0)
    assert owners(await board.claim(0)) == {"fire": "ada+1"}
    assert (await roster.get(board.db, "ada+1")).settings.tools == ("read_file",)


@pytest.mark.parametrize("teammates", [{}, {"ada": {}}])
async def test_a_teammate_whom_another_config_dropped_still_holds_one_task_at_a_time(team, teammates):
    board = await team(**teammates)
    await board.post("held")
    (held,) = await board.claim()
    await team(zed={})
    await board.register()
    await team(**teammates)
    await board.post("next")
    assert held.owner not in owners(await board.claim()).values()


async def test_a_revived_task_still_waits_for_its_start_time(team, db):
    board = await team(ada={})
    first = await board.post("build")
    later = await board.post("deploy", after=[first], due_at=db.now() + 3600)
    await board.fail(*await board.claim(), final=True)
    assert (await board.task(later)).status == "skipped"
    await board.retry(first)
    assert await board.drain() == ["build"]
    await board.wait(3601)
    assert await board.drain() == ["deploy"]


@pytest.mark.parametrize(
    ("draft", "words"),
    [
        (plan(a="c", b="a", c="b", d=""), "depend on each other: (a → b → c → a|b → c → a → b|c → a → b → c)"),
        (plan(a="a"), "a → a"),
        (plan(a="", b=["zed"]), "b depends on zed, which is not in the plan"),
        (TaskDraft("plan", PlanSpec(), steps=[*plan(a="").steps] * 2), "Two tasks have the key a"),
        (plan(), "from 1 to 1000"),
        (plan(**{f"t{n}": "" for n in range(1001)}), "from 1 to 1000"),
        (plan(t0="", **{f"t{n + 1}": [f"t{n}"] for n in range(100)}), "100 tasks long"),
        (plan(a="", **{"b" * (posting.MAX_TEXT + 1): "a"}), "100,000 characters"),
    ],
)
async def test_a_bad_plan_is_refused_by_name_and_leaves_nothing(team, db, draft, words):
    with pytest.raises(Refused, match=words):
        await (await team()).post(draft)
    assert await db.all("SELECT 1 FROM tasks UNION ALL SELECT 1 FROM outbox UNION ALL SELECT 1 FROM queues") == []
