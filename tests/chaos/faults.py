"""The faults. Each is a coroutine that strikes, lasts a while, and puts back what it took."""

import asyncio
import math
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing, suppress

from agents.team.claims import LEASE_SECONDS
from router.failures import StoreError
from router.store import copying
from router.store.opening import sqlite_path
from router.store.signals import retry_on_store_error

PASSING = ("500", "429", "drop", "drop-after")
THAW_SECONDS = 3
"""What a thawed node is given to connect again and renew its leases."""
DAMAGED = "damaged on purpose"
# Work that is due at once, in rows that no version can read.
DAMAGE = (
    f"""INSERT INTO tasks (
        kind, state, title, space, requester, platform, priority, route, queue, blockers, due_at, created_at, actors,
        origin, spec, text
    ) VALUES (
        'agent', 'scheduled', '{DAMAGED}', '', '', 'cli', 2, '', '["","",1,2,""]', 0, :now, :now, '[]', '[', :spec, ''
    )""",
    f"""INSERT INTO schedules (space, requester, cron, zone, next_at, origin, spec)
    VALUES ('{DAMAGED}', '', '* * * * *', 'UTC', :now, '[', :spec)""",
    f"""INSERT INTO outbox (platform, lane, space, trace, draft, state, created_at, reply)
    VALUES ('telegram', '', '{DAMAGED}', 0, 0, 'pending', :now, :spec)""",
)


def plan(random, messages, kills):
    """For each message's number, the faults that start with it. Every kind comes at least once."""
    rare = max(1, kills // 20)
    counts = {"kill": kills, "freeze": rare, "lose_a_machine": max(1, kills // 40), "upset_the_database": rare}
    counts |= {"cut_sockets": kills // 3 + 1, "fail_sends": kills + 1, "fail_reads": kills // 5 + 1}
    counts |= {"fail_the_model": kills // 3 + 1, "redeliver": kills // 3 + 1}
    counts |= {"damage_rows": rare, "jump_the_clock": rare}
    planned = {messages // 2: ["back_up"]}
    for name, count in counts.items():
        for _ in range(count):
            planned.setdefault(random.randrange(messages), []).append(name)
    return planned


class Faults:
    def __init__(self, cluster, traffic, server, random):
        self._cluster, self._traffic, self._server, self._random = cluster, traffic, server, random
        self._past_a_lease = LEASE_SECONDS * 1.3 * cluster.options["lease_scale"]
        self._struck, self._database = set(), asyncio.Lock()
        self.counts, self.backup = Counter(), cluster.folder / "backup.db"
        self.exits = []
        """Nodes that ended by themselves."""
        self._unwell = []
        """For each kill and freeze: the start of the process's name, and from when until when."""

    def was_healthy(self, name, moment):
        return not any(name.startswith(prefix) and start <= moment <= end for prefix, start, end in self._unwell)

    async def strike(self, name, tasks):
        """Returns once the fault has begun. What is left of it runs in `tasks`."""
        self.counts[name] += 1
        if rest := await getattr(self, name)():
            tasks.create_task(rest)

    async def _victim(self):
        """A node that is up and at work. Half the time, one that listens to a platform."""
        cluster = self._cluster
        while True:
            free = [node for node in cluster.nodes if node not in self._struck]
            self.revive(free)
            with suppress(StoreError):
                working = await cluster.db.column("SELECT node FROM leases WHERE expires_at > :now")
                listener = await cluster.listener(self._random.choice(cluster.chats).name)
                if ready := [node for node in free if any(map(node.is_named, working))]:
                    node = listener if listener in ready and self._random.random() < 0.5 else self._random.choice(ready)
                    self._struck.add(node)
                    return node
            await asyncio.sleep(0.1)

    def revive(self, nodes):
        """As a supervisor would. No node has a reason to end by itself."""
        for node in nodes:
            if not node.alive:
                self.exits.append(f"{node.machine} ended by itself: {node.log.read_text()[-300:]}")
                node.start()

    async def kill(self, down=None):
        node = await self._victim()
        self._unwell.append((node.prefix, time.monotonic(), math.inf))
        await node.kill()

        async def restart():
            await asyncio.sleep(down or self._random.uniform(0, 0.5))
            self._struck.remove(node.start())

        return restart()

    async def lose_a_machine(self):
        return await self.kill(self._past_a_lease)

    async def freeze(self):
        (node := await self._victim()).send(signal.SIGSTOP)
        self._unwell.append(spell := [node.prefix, time.monotonic(), math.inf])

        async def thaw():
            await asyncio.sleep(self._past_a_lease)
            spell[2] = time.monotonic() + THAW_SECONDS
            node.send(signal.SIGCONT)
            self._struck.remove(node)

        return thaw()

    async def upset_the_database(self):
        """PostgreSQL is stopped, cleanly or not, and started again. SQLite is locked by another process."""
        seconds, mode = self._random.uniform(0.1, 0.4) * self._past_a_lease, self._random.choice(["fast", "immediate"])

        async def outage():
            async with self._database:
                if self._server:
                    await asyncio.to_thread(self._server.stop, mode)
                    await asyncio.sleep(seconds)
                    await asyncio.to_thread(self._server.start)
                    return
                path = sqlite_path(self._cluster.config.store.url)
                with closing(sqlite3.connect(path, timeout=120, check_same_thread=False)) as other:
                    await asyncio.to_thread(other.execute, "BEGIN IMMEDIATE")
                    await asyncio.sleep(seconds)

        return outage()

    async def damage_rows(self):
        async def insert():
            async with self._cluster.db.transaction() as tx:
                for sql in DAMAGE:
                    await tx.run(sql, spec='{"unknown":1}')

        return retry_on_store_error(insert)

    async def jump_the_clock(self):
        """Eight days ahead, and back."""

        async def jump():
            async with self._database:
                self._cluster.jump.value = 8 * 86400
                await asyncio.sleep(self._past_a_lease / 4)
                self._cluster.jump.value = 0

        return jump()

    async def back_up(self):
        async def copy():
            async with self._database:
                await retry_on_store_error(lambda: copying.back_up(self._cluster.config.store.url, self.backup))

        return copy()

    async def cut_sockets(self):
        chat = self._random.choice(self._cluster.chats)
        if chat.name == "discord":
            chat.gateway.refuse_resume = self._random.random() < 0.5
        if chat.name == "slack" and self._random.random() < 0.3:
            chat.give_up_on_events()
        chat.drop_connections()

    async def fail_sends(self):
        faults = self._random.choice(self._cluster.chats).faults
        faults.start(self._random.choice(PASSING), seconds=3, count=self._random.randint(1, 8))

    async def fail_reads(self):
        faults = self._random.choice([chat for chat in self._cluster.chats if chat.name != "telegram"]).read_faults
        faults.start(self._random.choice(PASSING), seconds=3, count=self._random.randint(1, 3))

    async def fail_the_model(self):
        self._cluster.model.faults.start(self._random.choice(PASSING), count=self._random.randint(1, 3))

    async def redeliver(self):
        ask = self._random.choice(self._traffic.asks[-50:])
        ask.chat.redeliver(ask.said)
