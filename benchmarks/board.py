"""How soon a posted task is claimed, and what a claim costs."""

import asyncio
import math
import statistics
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from agents.board import completion
from agents.board.claiming import Claimer
from agents.board.posting import TaskDraft
from benchmarks.harness import crew_on, post, register
from router.store import Database
from tests.support.crew import Crew

TEAMS = {
    "generalists": {},
    "teammates with tags": {"ada": {"tags": ["ops", "data"]}, "grace": {"role": "backend", "tags": ["docs"]}},
}


async def post_to_claim(url: str, count: int) -> dict[str, float]:
    """The p99 in milliseconds. It ends as the model is called, which is after the claim's commit."""
    async with crew_on(url) as crew:
        await crew.start()
        posters = {"in the service": crew.service.db, "on another connection": crew.db}
        return {where: await _p99(crew, db, count) for where, db in posters.items()}


async def _p99(crew: Crew, db: Database, count: int) -> float:
    calls: asyncio.Queue[float] = asyncio.Queue()

    def answer(request: object) -> str:
        calls.put_nowait(time.perf_counter())
        return "Done."

    crew.model.everything, waits = answer, []
    for number in range(1 + count):
        started = time.perf_counter()
        await post(db, TaskDraft("Say hello."))
        waits.append(await asyncio.wait_for(calls.get(), 60) - started)
        await asyncio.sleep(0.005 + number % 7 * 0.002)  # Out of step with anything that polls.
    return sorted(waits[1:])[math.ceil(count * 0.99) - 1] * 1000


async def claim_costs(urls: Sequence[str], count: int) -> dict[str, list[float]]:
    """On each database, the median in milliseconds. The commit is left out: its constant cost would hide growth."""
    costs = {}
    for team, teammates in TEAMS.items():
        async with AsyncExitStack() as stack:
            crews = [await stack.enter_async_context(crew_on(url, teammates=teammates)) for url in urls]
            for crew in crews:
                await register(crew)
            rounds = [[await _claim(crew) for crew in crews] for _ in range(count)]
        costs[team] = [statistics.median(column) for column in zip(*rounds, strict=True)]
    return costs


async def _claim(crew: Crew) -> float:
    await post(crew.db, TaskDraft("Say hello.", route="ops"))
    async with crew.db.transaction() as tx:
        started = time.perf_counter()
        (claim,) = await Claimer(tx, crew.config, "bench").claim(1)
        cost = (time.perf_counter() - started) * 1000
        await completion.end(tx, claim.task, "completed", "Done.")
    return cost
