"""One run: start the nodes, send the messages through the faults, let it all settle, and check."""

import asyncio
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from random import Random

from router.failures import StoreError
from router.store import copying
from tests.chaos import faults, traffic
from tests.chaos.history import History
from tests.chaos.nodes import Cluster
from tests.standins.base import until
from tests.standins.model import ModelStandIn
from tests.support.clock import Clock
from tests.support.crew import stand_in
from tests.support.relay import Relay

PLATFORMS = ("slack", "telegram", "discord")
PLENTY = dict.fromkeys(("per_task_usd", "per_person_daily_usd", "daily_usd"), 1e9)
IN_FLIGHT, GIVEN_UP_SECONDS = 100, 10
BUSY = """
    SELECT 1 FROM tasks WHERE lease_until IS NOT NULL OR (state = 'pending' AND blockers = 0)
    UNION ALL SELECT 1 FROM conversations WHERE due_at IS NOT NULL
    UNION ALL SELECT 1 FROM outbox WHERE state = 'pending' LIMIT 1
"""
DEATHS = "SELECT value FROM facts WHERE key LIKE 'witness:dead:%'"


@asynccontextmanager
async def started(
    folder, url, *, seed=1, nodes=1, people=3, think_seconds=0.2, server=None, round_trip_ms=0, **options
):
    """A Run whose nodes are up, and know each person's DM: a first DM during downtime cannot be given back."""
    async with AsyncExitStack() as stack:
        model = await stack.enter_async_context(ModelStandIn())
        chats = [await stack.enter_async_context(stand_in(name)) for name in PLATFORMS]
        relay = stack.enter_context(Relay(server.port, round_trip_ms)) if round_trip_ms else None
        cluster = Cluster(folder, url, model, chats, Clock(), relay=relay, **{"lease_scale": 1.0} | options)
        stack.push_async_callback(cluster.close)
        run = Run(cluster, server, seed, people, think_seconds)
        await cluster.configure(
            team={"max_active": 32, "heartbeat_seconds": 2 * cluster.options["lease_scale"]},
            budget=PLENTY,
            runbooks={"release": traffic.runbook(run.effects)},
            log={"level": "warning"},
            **{chat.name: {"allow": [chat.user(person) for person in range(1, people + 1)]} for chat in chats},
        )
        for _ in range(nodes):
            cluster.add()
        await cluster.listening()
        await until(lambda: chats[-1].commands, 60)
        first = [run.traffic.ask("dm", chat, person) for chat in chats for person in range(1, people + 1)]
        await until(lambda: all(ask.done for ask in first), 60 + people)
        yield run


class Run:
    def __init__(self, cluster, server, seed, people, think_seconds):
        self.cluster, self.effects, self._plan = cluster, cluster.folder / "effects", Random(f"plan {seed}")
        self._server = server
        self.effects.touch()
        self.traffic = traffic.Traffic(cluster.chats, cluster.model, Random(f"traffic {seed}"), people, think_seconds)
        self.faults = faults.Faults(cluster, self.traffic, server, Random(f"faults {seed}"))

    async def send(self, messages, kills=None, *, per_second=40, mix=traffic.MIX, each=lambda number: None):
        """With `kills` unset there is no fault of any kind. Sending slows down when the answers fall behind."""
        planned = {} if kills is None else faults.plan(self._plan, messages, kills)
        async with asyncio.TaskGroup() as tasks:
            for number, kind in enumerate(self._plan.choices(list(mix), list(mix.values()), k=messages)):
                await asyncio.sleep(1 / per_second if per_second else 0)
                while self.traffic.in_flight(GIVEN_UP_SECONDS) >= IN_FLIGHT:
                    await asyncio.sleep(0.05)
                self.traffic.ask(kind)
                for name in planned.get(number, ()):
                    await self.faults.strike(name, tasks)
                each(number + 1)

    async def check(self, patience=90):
        """Wait until all is answered and idle, or nothing new has shown for `patience` seconds. Then judge."""
        cluster, self.traffic.progress_at = self.cluster, time.monotonic()
        history = History(cluster, self.traffic, self.effects)
        while time.monotonic() - self.traffic.progress_at < patience:
            await asyncio.sleep(0.5 + len(self.traffic.asks) / 4000)
            self.faults.revive(cluster.nodes)
            with suppress(StoreError):
                idle = not await cluster.db.all(BUSY)
                if idle and not (await history.read()).outcomes()["lost"] and not await cluster.db.all(BUSY):
                    break
        for node in cluster.nodes:
            await node.kill()
        await history.read()
        refused = [
            f"malformed call: {call}" for server in (*cluster.chats, cluster.model) for call in server.violations
        ]
        deaths = [note.split() for note in await cluster.db.column(DEATHS)]
        healthy = [f"task {task} on {node}" for task, node, at in deaths if self.faults.was_healthy(node, float(at))]
        report = {
            "messages": len(self.traffic.asks),
            "outcomes": history.outcomes(),
            "faults": self.faults.counts,
            "calls_failed": {chat.name: chat.faults.hits for chat in cluster.chats}
            | {"model": cluster.model.faults.hits},
            "attempts_used": await cluster.db.value("SELECT count(*) FROM attempts"),
            "spaces": await cluster.db.value("SELECT count(DISTINCT space) FROM inbox"),
            "declared_dead": len(deaths),
            "healthy_but_declared_dead": healthy,
            "marked_as_possible_repeats": len(self.traffic.marked),
            "violations": history.violations() + refused + self.faults.exits,
        }
        if cluster.options["lease_scale"] >= 1:  # A shortened lease can run out on a machine that is merely busy.
            report["violations"] += [f"declared dead while healthy: {task}" for task in healthy]
        if self.faults.backup.exists():
            report["violations"] += await self._restore(patience)
        return report

    async def _restore(self, patience):
        """Go back to the backup from the middle of the run. Nothing that has run since may run again."""
        cluster = self.cluster
        last_task, effects = await cluster.db.value("SELECT max(id) FROM tasks"), self.effects.read_text().splitlines()
        url = await self._server.new_database() if self._server else f"sqlite:///{cluster.folder}/restored.db"
        await copying.restore(self.faults.backup, url)
        await cluster.db.close()
        cluster.db, count, cluster.nodes = None, len(cluster.nodes), []
        await cluster.configure(store={"url": url})
        restored = await cluster.db.value("SELECT max(id) FROM tasks")
        for _ in range(count):
            await cluster.add().running()
        ask = self.traffic.ask("task", cluster.chats[1])

        async def settled():
            return ask.done and not await cluster.db.all(BUSY)

        await until(settled, patience + len(self.traffic.asks) / 20)
        reused = await cluster.db.column("SELECT id FROM tasks WHERE id > :a AND id <= :b", a=restored, b=last_task)
        again = set(self.effects.read_text().splitlines()[len(effects) :]) & set(effects)
        return [f"number reused after the restore: {number}" for number in reused] + [
            f"ran twice across the restore: {effect}" for effect in again
        ]
