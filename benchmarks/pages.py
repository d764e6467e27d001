"""How long each page of the dashboard takes, over HTTP, with a long history: `python -m benchmarks.pages`."""

import argparse
import tempfile
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

import uvloop
from aiohttp import ClientSession, CookieJar
from aiohttp.test_utils import TestServer

from agents.board import NewRequest, asking
from agents.board.kinds import AgentSpec, PlanSpec
from agents.board.posting import TaskDraft
from agents.model.transcript import Transcript
from benchmarks.harness import IN_A_GROUP, crew_on, post, stopwatch, typical
from benchmarks.memory import index_history
from benchmarks.report import figure, print_table, progress, verdict
from benchmarks.seed import seed
from bot.web.server import application
from bot.web.site import Site
from router.access import Access, logins
from router.messages import File
from router.store import Database
from tests.support.postgres import PostgresServer

TOKEN = "the-benchmark-token"
GOAL_MS, PENDING, PLAN_TASKS, TOOL_CALLS, APPROVALS = 100, 1000, 100, 50, 100
FOR_ADMINS = ("/outbox", "/audit", "/api/tasks", "/metrics")
Timings = dict[str, float | None]


async def long_task_and_plan(db: Database) -> dict[str, str]:
    task = await post(db, TaskDraft("A long task"))
    async with db.transaction() as tx:
        steps = Transcript(f"task:{task.id}", 0)
        for n in range(TOOL_CALLS):
            call = {"type": "tool_use", "id": str(n), "name": "bash", "input": {"command": f"make test-{n}"}}
            await steps.append(tx, "reply", [{"type": "text", "text": f"Now for **part {n}**."}, call])
            await steps.append(tx, "result", [{"type": "tool_result", "tool_use_id": str(n), "content": "ok\n" * 1000}])
    parts = [
        TaskDraft(f"Part {n}", AgentSpec(label=str(n)), needs=[str(n // 2)] if n else []) for n in range(PLAN_TASKS)
    ]
    plan = await post(db, TaskDraft("A plan", PlanSpec(), steps=parts))
    return {f"Task, {TOOL_CALLS} tool calls": f"/tasks/{task.id}", f"Plan of {PLAN_TASKS}": f"/tasks/{plan.id}"}


async def ask_for_approvals(db: Database, access: Access) -> None:
    """Every page counts them, and the Inbox shows their patches."""
    patch = File("fix.patch", "text/x-diff", b"diff --git a/a b/a\n@@ -1 +1 @@\n" + b"-old line\n+new line\n" * 200)
    for _ in range(APPROVALS):
        task = await post(db, TaskDraft("Fix the tests"))
        async with db.transaction() as tx:
            await asking.wait(tx, access, task, NewRequest("push", "approval", "Push the branch.", file=patch))


async def fetch(client: ClientSession, path: str) -> float:
    async def whole() -> None:
        async with client.get(path, allow_redirects=False) as response:
            assert response.status == 200, f"{path}: {response.status}"
            await response.read()

    return await stopwatch(whole())


async def measure(url: str, tasks: int, runs: int) -> tuple[list[Timings], float]:
    """Milliseconds for the operator and for the busiest member, and those that the charts take once, at start-up."""
    async with crew_on(url, web={"token": TOKEN}) as crew, AsyncExitStack() as stack:
        await seed(crew.db, tasks - PENDING, PENDING)
        await index_history(crew.db)
        if "pg_tables" in crew.db.driver.tables_query:
            await crew.db.all("VACUUM tasks")  # As autovacuum would have done.
        await ask_for_approvals(crew.db, crew.config.access())
        pages = {
            "Board": "/",
            "Board, filtered": "/?tag=ops&teammate=mate-3",
            "Board, search with no match": "/?q=nowhere",
            "Tasks": "/tasks",
            "Tasks, search": "/tasks?q=deploy",
            "Tasks, search with no match": "/tasks?q=nowhere",
            "Tasks, a teammate with no match": "/tasks?teammate=nobody",
            "Tasks, the same in all history": "/tasks?teammate=nobody&all=1",
            **await long_task_and_plan(crew.db),
            **{name.capitalize(): f"/{name}" for name in ("inbox", "team", "schedules", "skills", "hosts")},
            **{name.capitalize(): f"/{name}" for name in ("outbox", "audit")},
            "Audit, filters with no match": "/audit?q=nowhere&action=asked&from=2000-01-01",
            "Charts, 30 days": "/charts?days=30",
            "`/api/tasks`": "/api/tasks",
            "`/metrics`": "/metrics",
        }
        site = Site(crew.db, crew.config.access(), crew.config)
        start_up = await stopwatch(site.trends.catch_up())
        server = await stack.enter_async_context(TestServer(application(site)))
        async with crew.db.transaction() as tx:
            link = await logins.issue(tx, TOKEN, "link", replace(IN_A_GROUP, private=True))
        found = []
        for fields in ({"token": TOKEN}, {"link": link}):
            options = {"cookie_jar": CookieJar(unsafe=True), "headers": {"Authorization": f"Bearer {TOKEN}"}}
            client = await stack.enter_async_context(ClientSession(server.make_url(""), **options))
            (await client.post("/login", data=fields)).release()
            timings: Timings = dict.fromkeys(pages)
            for name, path in pages.items():
                if "token" in fields or not path.startswith(FOR_ADMINS):
                    timings[name] = await typical(runs, partial(fetch, client, path))
            found.append(timings)
        return found, start_up


async def run(stores: list[str], tasks: int, runs: int) -> None:
    columns: dict[str, Timings] = {}
    start_ups = []
    for store in stores:
        progress(f"pages on {store}")
        with tempfile.TemporaryDirectory() if store == "sqlite" else PostgresServer() as place:
            url = f"sqlite:///{place}/pages.db" if isinstance(place, str) else await place.new_database()
            (operator, member), start_up = await measure(url, tasks, runs)
        columns |= {f"{store}, operator": operator, f"{store}, member": member}
        start_ups.append(f"{figure(start_up)} ms on {store}")
    rows = []
    for name in operator:
        times = [column[name] for column in columns.values()]
        rows.append([name, *map(figure, times), verdict(max(filter(None, times)) < GOAL_MS)])
    print_table(f"Pages with {tasks:,} tasks, median ms", ["Page", *columns, f"Under {GOAL_MS} ms"], rows)
    print(f"Adding up the charts, once at start-up: {', '.join(start_ups)}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.pages", description=__doc__)
    parser.add_argument("--stores", nargs="+", choices=("sqlite", "postgres"), default=["sqlite", "postgres"])
    parser.add_argument("--tasks", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=7, help="each figure is the median of this many (default: 7)")
    uvloop.run(run(**vars(parser.parse_args())))
