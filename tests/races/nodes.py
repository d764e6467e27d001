"""Three services in the test's process. Each has its own connections and dashboard, and listens to another platform."""

import asyncio
import copy
from contextlib import asynccontextmanager, suppress
from random import Random

from bot.config import loading
from bot.service import Service
from router.failures import StoreError
from router.store.opening import open_database
from tests.bot.web.visitors import TOKEN, Dashboard
from tests.standins.base import until
from tests.support.crew import ADMIN, Setup, as_toml, merged
from tests.support.scripts import Gate

ADMINS = (ADMIN, 5, 6)
MEMBERS = range(10, 22)
AT_ONCE = 2
"""On each node. So six pieces of work that run together are spread over all three."""
HEARTBEAT_SECONDS, ROUND_TRIP_MS = 0.4, 1


class Nodes(Setup):
    """With a `relay`, every statement takes long enough for another node's to come between it and the next."""

    def __init__(self, *setup, relay):
        super().__init__(*setup)
        self.services, self.intakes, self._running, self._relay = [], [], [], relay
        self.dashboards = [Dashboard(self) for _ in self.chats]
        self.random = Random(1)

    async def start(self, **changes):
        admins = {f"admin{n}": {"accounts": [f"{c.name}:{c.user(n)}" for c in self.chats]} for n in ADMINS}
        for chat in self.chats:
            self.tables[chat.name] |= {"admins": [*map(chat.user, ADMINS)], "allow": [*map(chat.user, MEMBERS)]}
        merged(self.tables, {"people": admins, "team": {"max_active": AT_ONCE, "heartbeat_seconds": HEARTBEAT_SECONDS}})
        await self.configure(**changes)
        for chat, dashboard in zip(self.chats, self.dashboards, strict=True):
            await self._add(chat, dashboard)
        await self.listening()
        await until(lambda: self.chats[-1].commands)
        if self._relay:
            self._relay.set_round_trip(ROUND_TRIP_MS)

    async def _add(self, chat, dashboard):
        tables = merged(copy.deepcopy(self.tables), {"web": {"port": dashboard.port, "token": TOKEN}})
        if self._relay:
            tables["store"]["url"] = self._relay.url(tables["store"]["url"])
        (path := self.folder / f"{chat.name}.toml").write_text(as_toml(tables), encoding="utf-8")
        config = loading.load(path, {})
        self.services.append(service := Service(await open_database(config.store.url), config, path))
        self.intakes.append({gateway.channel.name: gateway._intake for gateway in service.gateways})
        for gateway in [gateway for gateway in service.gateways if gateway.channel.name != chat.name]:
            service.gateways.remove(gateway)  # Otherwise the first node would take every platform's lease.
            await gateway.channel.platform.close()
        self._running.append(asyncio.create_task(service.run()))

    @asynccontextmanager
    async def starting_line(self):
        """Whatever is begun in the block waits at its first write, and all of it then starts together."""
        with suppress(StoreError):  # On a very busy machine the server ends the wait, which only blurs the start.
            async with self.db.transaction() as tx:
                yield tx
                await asyncio.sleep(HEARTBEAT_SECONDS / 2)

    async def together(self, *requests):
        async with self.starting_line():
            running = [asyncio.create_task(request) for request in requests]
        return await asyncio.gather(*running)

    def spread(self, count):
        """A chat and a member for each of this many, taking the nodes in turn."""
        return [(self.chats[number % len(self.chats)], MEMBERS[number]) for number in range(count)]

    async def start_and_hold_tasks(self, count):
        """Returns the gate at which they wait to answer `Thought.`, and a client of each node's API."""
        self.model.on("think", gate := Gate("Thought."))
        await self.start()
        for chat, person in self.spread(count):
            chat.dm(person, "!task think")
        await gate.reached(count)
        return gate, [dashboard.script() for dashboard in self.dashboards]

    def showing(self, text):
        return [shown for chat in self.chats for shown in chat.showing(text)]

    async def states(self):
        return await self.db.column("SELECT state FROM tasks WHERE kind <> 'message' ORDER BY id")

    async def close(self):
        if self._relay:
            self._relay.set_round_trip(0)
        for dashboard in self.dashboards:
            await dashboard.close()
        for service in self.services:
            service.stop()
        try:
            await asyncio.gather(*self._running)
        finally:
            for db in filter(None, (self.db, *(service.db for service in self.services))):
                await db.close()
