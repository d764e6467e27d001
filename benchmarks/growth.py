"""The suites that run on each store. `board` and `wide` share one large database, because it is slow to make."""

import itertools
import tempfile
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager

from benchmarks import board, costs, memory
from benchmarks.harness import Timings
from benchmarks.report import figure, print_table, progress, verdict
from benchmarks.seed import seed
from benchmarks.wide import cli, commands, inputs, tools, webhooks
from router.store.opening import open_database
from tests.support import postgres

NewDatabase = Callable[[], Awaitable[str]]
STORES = {"sqlite": "SQLite", "postgres": "PostgreSQL"}
# Those that start the service come first, so that it does not pick up what the others post.
PARTS = {"tools": tools, "webhooks": webhooks, "commands": commands, "cli": cli}
CLAIM_MS, CLAIM_RATIO = 50, 2


@asynccontextmanager
async def databases(store: str) -> AsyncIterator[NewDatabase]:
    if store == "postgres":
        with postgres.PostgresServer(durable=True) as server:
            yield server.new_database
        return
    with tempfile.TemporaryDirectory(prefix="crewline-bench-") as folder:
        numbers = itertools.count()

        async def new_file() -> str:
            return f"sqlite:///{folder}/{next(numbers)}.db"

        yield new_file


async def fill(url: str, finished: int, pending: int) -> None:
    progress(f"adding {finished:,} finished and {pending:,} pending tasks")
    db = await open_database(url)
    try:
        await seed(db, finished, pending)
    finally:
        await db.close()


async def run(suites: Collection[str], stores: Sequence[str], parts: Collection[str], runs: int, scale: float) -> None:
    finished, parts = round(1_000_000 * scale), parts if "wide" in suites else ()
    for store in stores:
        if store == "postgres" and not postgres.programs():
            progress("PostgreSQL is not installed, so it is left out")
            continue
        async with databases(store) as new:
            if "costs" in suites:
                rows = await costs.measure(new, max(5, round(300 * scale)))
                print_table(f"Costs on {STORES[store]}", costs.HEADER, rows)
            if "memory" in suites:
                rows = await memory.recall(await new(), round(2000 * scale))
                print_table(f"Recall on {STORES[store]}", memory.RECALL_HEADER, rows)
                rows = await memory.speed(await new(), finished, runs)
                print_table(f"Searching {finished:,} tasks on {STORES[store]}, ms", memory.SPEED_HEADER, rows)
            if "inputs" in parts:
                progress("inputs")
                rows = await inputs.measure(new, runs, scale)
                print_table(f"Large inputs on {STORES[store]}, ms", inputs.HEADER, rows)
            if "board" in suites or PARTS.keys() & set(parts):
                await fill(old := await new(), finished, 0)
            for name in (name for name in PARTS if name in parts):
                progress(name)
                timings = [await PARTS[name].measure(url, runs) for url in (await new(), old)]
                header = (PARTS[name].TITLE, "New database", f"{finished:,} finished tasks")
                print_table(f"{name.title()} on {STORES[store]}, ms", header, _side_by_side(*timings))
            if "board" in suites:
                header = ("Measure", "Empty board", "Full board", "Goal", "Met")
                print_table(f"The board on {STORES[store]}, ms", header, await _board(new, old, scale))


def _side_by_side(*columns: Timings) -> list[list[str]]:
    return [
        [label, *(" / ".join(figure(value) or "–" for value in column[label]) for column in columns)]
        for label in columns[0]
    ]


async def _board(new: NewDatabase, old: str, scale: float) -> list[list[str]]:
    progress("board")
    rows, count, pending = [], max(10, round(200 * scale)), round(100_000 * scale)
    for where, p99 in (await board.post_to_claim(await new(), count)).items():
        rows.append([f"Post {where} → claim, p99", figure(p99), "", f"< {CLAIM_MS}", verdict(p99 < CLAIM_MS)])
    await fill(old, 0, pending)
    for team, (empty, full) in (await board.claim_costs((await new(), old), count)).items():
        label = f"A claim by {team}; full is {pending:,} pending or blocked and {pending * 10:,} finished"
        met = verdict(full <= CLAIM_RATIO * empty)
        rows.append([label, figure(empty), figure(full), f"≤ {CLAIM_RATIO} × empty", met])
    return rows
