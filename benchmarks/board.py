"""How soon a posted task is claimed, and what a claim costs."""

import asyncio
import math
import statistics
import time

from agents import roster
from agents.board import endings
from agents.board.claiming import Claimer
from agents.board.posting import Draft
from benchmarks.harness import crew_on, post, stopwatch
from router.store.database import Database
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
    crew.model.everything = lambda request: calls.put_nowait(time.perf_counter()) or "Done."
    waits = []
    for number in range(1 + count):
        started = time.perf_counter()
        await post(db, Draft("Say hello."))
        waits.append(await asyncio.wait_for(calls.get(), 60) - started)
        await asyncio.sleep(0.005 + number % 7 * 0.002)  # Out of step with anything that polls.
    return sorted(waits[1:])[math.ceil(count * 0.99) - 1] * 1000


async def claim_costs(url: str, count: int) -> dict[str, float]:
    """The median in milliseconds, without the commit, whose constant cost would hide any growth."""
    costs = {}
    for team, teammates in TEAMS.items():
        async with crew_on(url, teammates=teammates) as crew:
            async with crew.db.transaction() as tx:
                await roster.match_config(tx, crew.config.teammates)
            costs[team] = statistics.median([await _claim(crew) for _ in range(count)])
    return costs


async def _claim(crew: Crew) -> float:
    await post(crew.db, Draft("Say hello.", route="ops"))
    async with crew.db.transaction() as tx:
        claiming = asyncio.ensure_future(Claimer(tx, crew.config, "bench", True).claim(1))
        cost = await stopwatch(claiming)
        (claim,) = claiming.result()
        await endings.end(tx, claim.task, "completed", "Done.")
    return cost
