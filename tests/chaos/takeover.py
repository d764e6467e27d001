"""How long the survivors take to pick up after a node: `python -m tests.chaos.takeover`. It prints seconds."""

import asyncio
import json
import signal
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.chaos.run import started
from tests.standins.base import until
from tests.support.postgres import PostgresServer

ROUNDS = 5


async def once(run, number, comes_back):
    """Strike the only node, which has every listener and a task. Its successor is a standby, or its own restart."""
    cluster, traffic = run.cluster, run.traffic
    (victim,) = [node for node in cluster.nodes if node.alive]
    traffic.model_may_answer.clear()
    task = traffic.ask("task", native=False)
    await until(lambda: cluster.model.active)
    if not comes_back:
        await cluster.add().running()
    await asyncio.sleep(len(traffic.asks) * 0.37 % 3)  # To meet the renewals at different points.
    began = time.monotonic()
    await victim.kill(number)
    if comes_back:
        victim.start()
    traffic.model_may_answer.set()
    asks = [traffic.ask("dm", chat) for chat in cluster.chats]
    await until(lambda: all(ask.done for ask in (task, *asks)), 90)
    answered = [ask.shown[ask.markers[-1]][0].time - began for ask in (task, *asks)]
    return round(max(answered[1:]), 1), round(answered[0], 1)


async def measure(folder, server):
    cases = {"kill -9": (signal.SIGKILL, False), "SIGTERM": (signal.SIGTERM, False), "restart": (signal.SIGKILL, True)}
    seconds = defaultdict(list)
    async with started(folder, await server.new_database(), think_seconds=0) as run:
        for name, case in cases.items():
            for _ in range(ROUNDS):
                listeners, task = await once(run, *case)
                seconds[f"{name}: a new message is answered on every platform"].append(listeners)
                seconds[f"{name}: its task is answered"].append(task)
    return seconds


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, PostgresServer() as postgres:
        for case, found in asyncio.run(measure(Path(scratch), postgres)).items():
            print(f"{case}: {json.dumps(sorted(found))}")
