"""What must happen as time passes, whether or not any notification arrives. None of it calls the model."""

from collections.abc import Collection

import structlog

from agents import conversations, hindrances, roster
from agents.board import endings, moves, reminders
from agents.board.task import select
from agents.kit import Kit
from agents.schedules import book, ticks
from router.store import leases
from router.store.database import Tx
from router.store.node import Node

log = structlog.get_logger()
GRACE_SECONDS = 8.0
"""After a database outage, living nodes have this long to renew their leases before any is taken for dead."""


class Heartbeat:
    def __init__(self, kit: Kit, node: Node) -> None:
        self._kit, self._node, self._db = kit, node, kit.db

    async def start(self) -> None:
        """Bring the roster and the schedules in line with the config, and free what a dead predecessor held."""
        kit = self._kit
        async with self._db.transaction() as tx:
            for departed in await roster.match_config(tx, kit.settings.teammates):
                await moves.hand_on(tx, departed)
            await book.match_config(tx, kit.access, kit.settings)
        await self._bury_neighbours()

    async def beat(self) -> None:
        kit = self._kit
        await self._bury_neighbours()
        async with self._db.transaction() as tx:
            if self._db.untroubled_seconds > GRACE_SECONDS:
                await release_expired(tx, spare=self._node.name)
            await moves.wake_due(tx)
            await roster.time_out(tx, kit.settings.team.idle_seconds)
            await reminders.attend(tx, kit.access, kit.settings.team)
            await kit.health.refresh(tx)
            more = not await hindrances.current(tx, needs_model=False)
            more = more and await ticks.fire_due(tx, kit.access, kit.settings)
        while more:
            async with self._db.transaction() as tx:
                more = await ticks.fire_due(tx, kit.access, kit.settings)

    async def _bury_neighbours(self) -> None:
        if dead := self._node.dead_neighbours():
            async with self._db.transaction() as tx:
                await bury(tx, dead)
            self._node.forget(dead)


async def bury(tx: Tx, nodes: Collection[str]) -> None:
    """End the leases of nodes that are known to be dead, without waiting them out."""
    await leases.release(tx, nodes)
    await conversations.take_back(tx, nodes)
    for task in await select(tx, "SELECT * FROM tasks WHERE lease_until IS NOT NULL AND node IN :nodes", nodes=nodes):
        await endings.fail_attempt(tx, task, "Its worker died.", crashed=True)


async def release_expired(tx: Tx, spare: str = "") -> None:
    """A node sees to its own claims when it renews them, so it spares them here."""
    await conversations.release_expired(tx, spare)
    for task in await select(tx, "SELECT * FROM tasks WHERE lease_until < :now AND node <> :spare", spare=spare):
        log.warning("a claim expired", task=task.id, node=task.node)
        await endings.fail_attempt(tx, task, "Its worker died or hung.", crashed=True)
