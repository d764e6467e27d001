"""Claiming from several processes at once."""

from tests.agents.board.crowd import crowd
from tests.support.crew import ROOT
from tests.support.marks import on_both_stores

pytestmark = on_both_stores


async def test_no_task_runs_twice_among_four_processes(db, store_url, monkeypatch):
    monkeypatch.chdir(ROOT)
    figures = await crowd(db, store_url, tasks=400, teammates=16, processes=4)
    assert figures["runs"] == figures["tasks_run"] == figures["completed"] == 400
    assert sum(map(bool, figures["by_process"])) > 1


async def test_equal_teammates_in_one_process_share_the_work(db, store_url, monkeypatch):
    monkeypatch.chdir(ROOT)
    figures = await crowd(db, store_url, tasks=320, teammates=16, processes=1)
    assert figures["runs"] == 320
    assert figures["busiest"] <= 1.5 * figures["least_busy"]
