"""Real crewline processes on one database, each believing that it has a machine to itself."""

import copy
import os
import signal

from router.store import leases
from tests.chaos.launcher import launch
from tests.standins.base import until
from tests.support.crew import Setup, as_toml, merged
from tests.support.processes import PROCESSES


class Node:
    def __init__(self, cluster, machine, changes):
        self._cluster, self.machine, self.process = cluster, machine, None
        self.path, self.log = cluster.folder / f"{machine}.toml", cluster.folder / f"{machine}.log"
        tables = merged(copy.deepcopy(cluster.tables), changes)
        if cluster.relay:
            tables["store"]["url"] = cluster.relay.url(tables["store"]["url"])
        self.path.write_text(as_toml(tables), encoding="utf-8")

    def start(self):
        options = self._cluster.options | {"clock": self._cluster.clock.offset, "jump": self._cluster.jump}
        self.process = PROCESSES.Process(target=launch, args=(self.path, self.log, self.machine), kwargs=options)
        self.process.start()
        return self

    @property
    def alive(self):
        return self.process.is_alive()

    @property
    def megabytes(self):
        """Resident memory, on Linux."""
        with open(f"/proc/{self.process.pid}/statm") as file:
            return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    @property
    def prefix(self):
        """Of the name that its present process goes by."""
        return f"{self.machine}-{self.process.pid}-"

    def is_named(self, name):
        return bool(name) and name.startswith(self.prefix)

    def send(self, number):
        if self.alive:
            os.kill(self.process.pid, number)

    async def ended(self):
        await until(lambda: not self.alive, 60)
        return self.process.exitcode

    async def kill(self, number=signal.SIGKILL):
        self.send(number)
        return await self.ended()

    async def running(self):
        """Wait until it holds a lease, as a worker or as a listener."""

        async def holds_one():
            return any(map(self.is_named, (await leases.holders(self._cluster.db)).values()))

        await until(holds_one, 60)
        return self


class Cluster(Setup):
    """`await configure(...)`, then `add` each node. `options` go to the launcher.

    With a `relay`, the nodes reach the database through it.
    """

    def __init__(self, *setup, relay=None, **options):
        super().__init__(*setup)
        self.nodes, self.relay, self.options = [], relay, options
        self.jump = PROCESSES.Value("d", 0.0, lock=False)
        """The seconds by which every node's clock is wrong just now."""

    def add(self, **changes):
        self.nodes.append(Node(self, f"machine{len(self.nodes) + 1}", changes).start())
        return self.nodes[-1]

    def named(self, name):
        return next((node for node in self.nodes if node.is_named(name)), None)

    async def listener(self, platform):
        return self.named((await leases.holders(self.db)).get(f"platform:{platform}"))

    async def freeze(self, node):
        """Stop a node between its transactions. On SQLite, one that is frozen inside would hold up all the others."""
        async with self.db.transaction():
            node.send(signal.SIGSTOP)

    async def close(self):
        for node in self.nodes:
            await node.kill()
        if self.db:
            await self.db.close()
