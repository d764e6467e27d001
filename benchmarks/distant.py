"""Real `crewline run` processes on a PostgreSQL that is some milliseconds away. The model answers at once."""

import asyncio
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
from aiohttp import web

from benchmarks.peers import lenient
from benchmarks.peers.trial import Trial
from benchmarks.process import CREWLINE, NO_BUDGET, bare_environment
from benchmarks.report import figure, progress, verdict
from router.gateway import presence
from router.store import Database, leases
from router.store.opening import open_database
from tests.standins.base import PEOPLE, ChatStandIn, until
from tests.standins.model import Call, ModelStandIn
from tests.support.crew import as_toml
from tests.support.postgres import PostgresServer
from tests.support.relay import Relay

FAR_MS, IDLE_MS = 5, 20
"""Added round trips. At the second, three nodes and the server together leave two cores mostly idle."""
DEFAULT_AT_ONCE, LIFTED = 8, 1000
PLAN = "Make a plan"
Rows = list[list[str]]


class Model(lenient.Model):
    """It follows its scripts once a plan is spoken of."""

    async def _handle(self, http: web.Request) -> Any:
        scripted = PLAN.encode() in await http.read()
        return await (ModelStandIn._handle(self, http) if scripted else super()._handle(http))


@dataclass
class Scene:
    trial: Trial
    chat: ChatStandIn
    model: Model
    relay: Relay
    db: Database

    async def wait(self) -> float:
        """The seconds from one DM to its answer."""
        asked = self.trial.ask()
        return (await self.trial.answers([asked]))[0] - asked.time

    async def usual_wait(self, count: int) -> float:
        waits = []
        for _ in range(count):
            waits.append(await self.wait())
            await asyncio.sleep(waits[-1])  # Keeps one turn's tidying out of the next turn's time.
        return statistics.median(waits)

    async def rate(self, count: int, *, task: bool = False) -> float:
        """Answers a second, when this many people write at once."""
        batch = [self.trial.ask(task=task) for _ in range(count)]
        times = await self.trial.answers(batch)
        return len(times) / (max(times) - batch[0].time)


@asynccontextmanager
async def started(
    server: PostgresServer, *, nodes: int = 1, at_once: int = DEFAULT_AT_ONCE, relayed: bool = True
) -> AsyncIterator[Scene]:
    """Nodes that have warmed up. The relay adds no delay yet."""
    async with AsyncExitStack() as stack:
        chat, model = await stack.enter_async_context(lenient.Slack()), await stack.enter_async_context(Model())
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crewline-bench-")))
        relay, url = stack.enter_context(Relay(server.port)), await server.new_database()
        stack.push_async_callback((db := await open_database(url)).close)
        people = [chat.user(person) for person in range(PEOPLE)]
        tables = {
            "store": {"url": relay.url(url) if relayed else url},
            "model": model.settings(),
            "slack": chat.settings() | {"allow": people, "sends_per_second": 100_000},
            "team": {"max_active": at_once},
            "budget": NO_BUDGET,
        }
        (config := home / "crewline.toml").write_text(as_toml(tables))
        log = stack.enter_context(closing((home / "log").open("ab")))
        for _ in range(nodes):
            command, environment = [*CREWLINE, "run", "--config", str(config)], bare_environment(home)
            node = psutil.Popen(command, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            stack.callback(node.wait)
            stack.callback(node.kill)

        async def all_up() -> bool:
            return chat.listening() and sum(n.startswith(presence.WORKER) for n in await leases.holders(db)) == nodes

        scene = Scene(Trial(chat, model), chat, model, relay, db)
        try:
            await until(all_up, 120)
            for task in (False, True):
                await scene.rate(nodes * DEFAULT_AT_ONCE * 2, task=task)
            await until(lambda: _idle(db))
            yield scene
            if any((faults := scene.trial.faults())[name] for name in ("lost", "repeated", "misrouted")):
                raise RuntimeError(f"not every answer came once and to its chat: {faults}")
        except Exception as error:
            error.add_note(f"The log ends:\n{(home / 'log').read_text()[-3000:]}")
            raise


async def _idle(db: Database) -> bool:
    return not await db.all("SELECT 1 FROM outbox WHERE state = 'pending' LIMIT 1")


def _count(full: int, scale: float) -> int:
    return max(3, round(full * scale))


async def replies(server: PostgresServer, runs: int, scale: float) -> Rows:
    """With none added there is no relay either, since its CPU time would flatter the ratio."""
    rows = []
    for at_once in (LIFTED, DEFAULT_AT_ONCE):
        rates = []
        for added in (0, FAR_MS):
            async with started(server, at_once=at_once, relayed=bool(added)) as scene:
                scene.relay.set_round_trip(added)
                rates.append(statistics.median([await scene.rate(_count(300, scale)) for _ in range(runs)]))
        near, far = rates
        label = f"Replies a second at {FAR_MS} ms of added round trip, over those at none; `max_active` {at_once}"
        shown = f"{figure(far / near)} ({figure(far)} / {figure(near)})"
        rows.append([label, shown, "≥ 0.5", verdict(far / near >= 0.5)])
    return rows


async def trips(server: PostgresServer, runs: int, scale: float) -> Rows:
    """Each round trip that a reply waits for makes it a millisecond later for each millisecond that is added."""
    async with started(server) as scene:
        waits = []
        for added in (FAR_MS, IDLE_MS):
            scene.relay.set_round_trip(added)
            waits.append(await scene.usual_wait(_count(5 * runs, scale)) * 1000)
    slope = (waits[1] - waits[0]) / (IDLE_MS - FAR_MS)
    shown = f"{figure(slope)} ({figure(waits[0])} ms at {FAR_MS} ms, {figure(waits[1])} ms at {IDLE_MS} ms)"
    return [["Round trips that a reply waits for", shown, "≤ 20", verdict(slope <= 20)]]


async def plan(server: PostgresServer, runs: int, scale: float) -> Rows:
    """Other people write one after another all the while. Their longest wait is compared with the usual one."""
    size = _count(1000, scale)
    middle = [f"t{number}" for number in range(size - 2)]
    needs = {"first": [], **{key: ["first"] for key in middle}, "last": middle}
    steps = [{"key": key, "text": f"{PLAN}: {key}.", "after": after} for key, after in needs.items()]
    async with started(server) as scene:
        scene.model.on(PLAN, Call("post_plan", title="Big", tasks=steps), "Posted.", agent="lead")
        scene.model.on(PLAN, lambda _: asyncio.Event().wait(), agent="teammate")  # Only the posting is measured.
        scene.relay.set_round_trip(FAR_MS)
        usual, delays, took = await scene.usual_wait(_count(7, scale)), [], []
        for run in range(1, runs + 1):
            said, waits = scene.chat.dm(PEOPLE - run, PLAN), []
            while not waits or not any(shown.chat == said.chat for shown in scene.chat.shown):
                waits.append(await scene.wait())
            if (posted := await scene.db.value("SELECT count(parent_id) FROM tasks")) != size * run:
                raise RuntimeError(f"{posted} tasks were posted, not {size * run}")
            delays.append(max(0, max(waits) - usual))
            took.append(time.monotonic() - said.time)
    delay = statistics.median(delays)
    label = f"Another space's added delay while a {size:,}-task plan is posted, at {FAR_MS} ms"
    shown = f"{figure(delay)} s (the plan takes {figure(statistics.median(took))} s)"
    return [[label, shown, "≤ 0.25 s", verdict(delay <= 0.25)]]


async def nodes(server: PostgresServer, runs: int, scale: float) -> Rows:
    """Each task is a `/task` from another person, timed until its answer shows."""
    rates = []
    for count in (1, 3):
        async with started(server, nodes=count) as scene:
            scene.relay.set_round_trip(IDLE_MS)
            psutil.cpu_percent()
            rates.append(statistics.median([await scene.rate(_count(120, scale), task=True) for _ in range(runs)]))
            busy = psutil.cpu_percent()
    one, three = rates
    label = f"Three nodes over one, running tasks, at {IDLE_MS} ms"
    shown = f"{figure(three / one)} ({figure(three)} / {figure(one)} a second; the cores {busy:.0f}% busy)"
    return [[label, shown, "≥ 2", verdict(three / one >= 2)]]


ROWS = {"replies": replies, "trips": trips, "plan": plan, "nodes": nodes}


async def measure(names: Collection[str], runs: int, scale: float) -> Rows:
    rows = []
    with PostgresServer(durable=True) as server:
        for name in (name for name in ROWS if name in names):
            progress(f"{name}, with the machine's load at {os.getloadavg()[0]:.1f}")
            rows += await ROWS[name](server, runs, scale)
    return rows
