"""crewline on one database, among the tests' stand-ins, with a stopwatch."""

import asyncio
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from agents.board import Task, posting
from agents.board.posting import Poster, TaskDraft
from agents.team import roster
from benchmarks.process import NO_BUDGET
from benchmarks.seed import BUSIEST_PERSON, BUSIEST_SPACE
from router.messages import Address, Origin
from router.store import Database
from tests.agents.board.bench import NO_ONE
from tests.standins.model import ModelStandIn
from tests.standins.slack import SlackStandIn
from tests.support.crew import Crew

Timings = dict[str, list[float | None]]
"""Milliseconds, by what was timed. None stands for what does not apply."""
IN_A_GROUP = Origin(Address("slack", "", "C0"), BUSIEST_SPACE, BUSIEST_PERSON, "U0")
WARM_UPS, WARM_UP_SECONDS = 6, 0.2
"""PostgreSQL may change to a generic plan once a statement has run five times, so that is the plan to time."""


@asynccontextmanager
async def crew_on(url: str, **config: Any) -> AsyncIterator[Crew]:
    """Configured, and not yet started."""
    async with ModelStandIn() as model, SlackStandIn() as chat:
        with tempfile.TemporaryDirectory(prefix="crewline-bench-") as folder:
            model.keep_requests = False
            crew = Crew(Path(folder), url, model, [chat], clock=None)
            crew.tables["slack"]["allow"].append(IN_A_GROUP.user)
            try:
                await crew.configure(budget=NO_BUDGET, team={"heartbeat_seconds": None})
                await crew.configure(**config)
                yield crew
            finally:
                await crew.close()


async def register(crew: Crew) -> None:
    """Put the configured teammates on the roster, as starting the service would."""
    async with crew.db.transaction() as tx:
        await roster.match_config(tx, crew.config.teammates)


async def post(db: Database, draft: TaskDraft) -> Task:
    async with db.transaction() as tx:
        return await posting.post(tx, NO_ONE, Poster(IN_A_GROUP, [IN_A_GROUP.person]), draft)


async def stopwatch(work: Awaitable[object]) -> float:
    started = time.perf_counter()
    await work
    return (time.perf_counter() - started) * 1000


async def soon(condition: Callable[[], Awaitable[object]], seconds: float = 120) -> None:
    """Looks often enough to time a wait of a few milliseconds, and seldom during a long one."""
    started = time.monotonic()
    async with asyncio.timeout(seconds):
        while not await condition():
            await asyncio.sleep(max(0.001, (time.monotonic() - started) / 50))


async def typical(runs: int, sample: Callable[[], Awaitable[float]]) -> float:
    """The median, once warm."""
    deadline = time.monotonic() + WARM_UP_SECONDS
    for _ in range(WARM_UPS):
        if time.monotonic() < deadline:
            await sample()
    return statistics.median([await sample() for _ in range(runs)])
