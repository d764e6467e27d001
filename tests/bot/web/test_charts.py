"""The charts count each request and dollar once, and never change a past day."""

import re
from dataclasses import replace

import pytest

from agents.board import Principal
from agents.model.ledger import Ledger
from agents.reports.trends import Trends
from router.access import Role
from router.messages.origin import operator_at
from router.text import dollars
from tests.standins.model import Stop
from tests.support.crew import ANN
from tests.support.marks import on_both_stores

EVERYONE = Principal(operator_at("web"), Role.admin)


def restarted(crew):
    return Trends(crew.db.slow, Ledger(crew.config))


def skip_to_next_morning(crew):
    crew.advance(Ledger(crew.config).midnight(crew.db.now(), 1) + 7200 - crew.db.now())


async def counted(trends, *names):
    """Yesterday's figures and today's."""
    return [tuple(day[name] for name in names) for day in (await trends.seen_by(EVERYONE, 2)).days.values()]


@on_both_stores
async def test_the_charts_count_each_task_and_dollar_once_as_days_pass(dashboard, crew):
    await dashboard.start(team={"timezone": "Asia/Kolkata"})
    trends = restarted(crew)
    await crew.operator("/pause")
    await crew.operator("/task queued for a while")
    await crew.operator('/task at:"in 20 hours" meant to wait')
    crew.advance(3000)
    await crew.operator("/resume")
    for number in (1, 2):
        await crew.task(number, "completed")
        for seconds in (0, 120, 86400):
            crew.advance(seconds)
            if (number, seconds) == (1, 86400):
                break
            days = (await trends.seen_by(EVERYONE, 7)).days.values()
            assert sum(day["completed"] for day in days) == number
            spent = await crew.db.value("SELECT sum(usd) FROM ledger")
            assert abs(sum(day["usd"] for day in days) - spent) < 1e-9 < spent
    page = await (await dashboard.operator()).reads("/charts")
    total = re.match(r"\*\*(.*?)\*\*", (await crew.operator("/cost 14")).text)[1]
    assert f"Requests finished 2 Completed 2 Spend {total} Spend per request {dollars(spent / 2)} Mean wait 5" in page
    assert len(re.findall(r"\d+ [A-Z][a-z]{2} 1 1 0 0 \$", page.partition("By day")[2])) == 2
    assert "Nothing to chart" in await (await dashboard.person(ANN)).page("/charts")
    origin = (await crew.task(1)).origin
    colleague = replace(origin, person="someone", private=False)
    for principal in (EVERYONE, *(Principal(each, Role.member) for each in (origin, EVERYONE.origin, colleague))):
        trend = await trends.seen_by(principal, 7)
        assert sum(day["completed"] for day in trend.days.values()) == 2
        assert [trend.spend[by].total() for by in ("person", "space", "model")] == pytest.approx([spent] * 3)


@on_both_stores
async def test_a_request_counts_once_whatever_its_steps_and_retries_and_its_day_stays_as_it_ended(
    dashboard, crew, model
):
    refusing = True
    model.on("risky", lambda _: Stop("refusal") if refusing else "Done.")
    steps = [{"name": name, "command": ["true"]} for name in "ab"]
    steps.append({"name": "undo", "command": ["true"], "when": "failure"})
    await dashboard.start(runbooks={"deploy": {"steps": steps}})
    skip_to_next_morning(crew)
    running, states = restarted(crew), ("completed", "failed", "cancelled")
    for number in (1, 2):
        await crew.operator("/task risky")
        await crew.task(number, "failed")
    await crew.operator("/run deploy")
    await crew.task(3, "completed")
    crew.advance(120)
    assert await counted(running, *states) == [(0, 0, 0), (1, 2, 0)]

    refusing = False
    await crew.operator("/retry 1")
    await crew.task(1, "completed")
    assert await counted(running, *states) == [(0, 0, 0), (2, 1, 0)]

    skip_to_next_morning(crew)
    before = await counted(running, *states, "queued")
    await crew.operator("/retry 2")
    await crew.task(2, "completed")
    await (await dashboard.operator()).do("reply", target="1", text="once more")
    await crew.quiet()
    for trends in (running, restarted(crew)):
        assert await counted(trends, *states, "queued") == before == [(2, 1, 0, 2), (0, 0, 0, 0)]


@on_both_stores
async def test_a_tasks_page_links_to_its_pull_request_and_the_charts_count_the_merge(dashboard, crew):
    await dashboard.start()
    await crew.operator("/task fix it")
    await crew.task(1, "completed")
    skip_to_next_morning(crew)
    async with crew.db.transaction() as tx:
        shared = {
            "task_id": 1,
            "top_id": 1,
            "repo": "api",
            "title": "Fix",
            "branch": "b",
            "seen": "[]",
            "active_at": 0.0,
        }
        for number, url, merged_at in ((7, "https://example.com/pull/7", tx.now()), (8, "javascript:1", None)):
            state = "merged" if merged_at else "open"
            await tx.insert("pull_requests", **shared, number=number, url=url, state=state, merged_at=merged_at)
    operator = await dashboard.operator()
    assert re.findall(r'<a href="([^"]*)"[^>]*>api #', await operator.page("/tasks/1")) == [
        "https://example.com/pull/7"
    ]
    assert await counted(restarted(crew), "merged") == [(0,), (1,)]
    assert "Pull requests merged 1" in await operator.reads("/charts")
