"""What must happen as time passes, whether or not any notification arrives. None of it calls the model."""

from collections.abc import Collection

from agents.automation.schedules import storage, ticks
from agents.board import completion, handover, reminders
from agents.board.task import fetch
from agents.services import Services
from agents.team import claims, conversations, pauses, roster
from agents.upkeep.clock_watch import ClockWatch
from router.failures import log
from router.store import Reader, Tx, leases
from router.store.node import Node

GRACE_SECONDS = 8.0
"""After a database outage, living nodes have this long to renew their leases before any is taken for dead."""
LOCK = "heartbeat"
"""The nodes' beats take turns. Each also locks the space of whatever it finds due."""
EXPIRED = "lease_until < :now AND node <> :spare AND node NOT IN (SELECT node FROM leases WHERE expires_at > :silent)"
ANY_EXPIRED = f"SELECT 1 FROM tasks WHERE {EXPIRED} UNION ALL SELECT 1 FROM conversations WHERE {EXPIRED} LIMIT 1"


class Heartbeat:
    def __init__(self, services: Services, node: Node) -> None:
        self._services, self._node, self._db = services, node, services.db
        self._clock = ClockWatch()

    async def start(self) -> None:
        """Bring the roster and the schedules in line with the config, and free what a dead predecessor held."""
        services = self._services
        async with self._db.transaction() as tx:
            for departed in await roster.match_config(
                tx, services.settings.teammates, services.settings.team.generalists
            ):
                await handover.reassign(tx, departed)
            await storage.match_config(tx, services.access, services.settings)
        await self._release_dead_neighbours()

    async def beat(self) -> None:
        services = self._services
        await self._release_dead_neighbours()
        async with self._db.transaction(LOCK) as tx:
            believable = await self._clock.is_believable(tx)
            await wake_due(tx, scheduled=believable)
            await roster.time_out(tx, services.settings.team.idle_seconds)
            await services.health.refresh(tx)
            more = believable and not await pauses.current(tx, needs_model=False)
            if believable:
                await reminders.attend(tx, services.access, services.settings.team)
            more = more and await ticks.fire_due(tx, services.access, services.settings)
        await self._release_expired()
        while more:
            async with self._db.transaction(LOCK) as tx:
                more = self._clock.is_steady(tx) and await ticks.fire_due(tx, services.access, services.settings)

    async def _release_expired(self) -> None:
        # A jump of the clock makes every lease look expired, until its holder has renewed it.
        just_jumped = 0 < self._clock.doubting_beats * self._db.signals.heartbeat <= GRACE_SECONDS
        if self._db.untroubled_seconds <= GRACE_SECONDS or just_jumped:
            return
        if await self._db.value(ANY_EXPIRED, spare=self._node.name, silent=_silent_since(self._db)):
            async with self._db.transaction() as tx:
                if self._clock.is_steady(tx):
                    await release_expired(tx, spare=self._node.name)

    async def _release_dead_neighbours(self) -> None:
        if dead := self._node.dead_neighbours():
            async with self._db.transaction() as tx:
                await release_dead_nodes(tx, dead)
            self._node.forget(dead)


async def release_dead_nodes(tx: Tx, nodes: Collection[str]) -> None:
    """End the leases of nodes that are known to be dead, without waiting them out."""
    await leases.release(tx, nodes)
    await _interrupt(tx, "node IN :nodes", "Its worker died.", nodes=nodes)


async def release_expired(tx: Tx, spare: str = "") -> None:
    """End the claims of nodes that have stopped renewing their leases. The caller knows that `spare` is alive."""
    await _interrupt(tx, EXPIRED, "Its worker died or hung.", spare=spare, silent=_silent_since(tx))


def _silent_since(db: Reader) -> float:
    """A node whose lease ran out before this time has renewed nothing for as long as a claim lasts."""
    return db.now() + leases.SECONDS - claims.LEASE_SECONDS


async def _interrupt(tx: Tx, whose: str, reason: str, **params: object) -> None:
    await conversations.interrupt(tx, whose, **params)
    for task_id in await tx.column(f"SELECT id FROM tasks WHERE lease_until IS NOT NULL AND {whose}", **params):
        async with completion.fail_task_on_error(tx, task_id):
            if (task := await fetch(tx, task_id)).lease_until is not None:  # Ending another may have ended it.
                log.warning("a claim was lost", task=task.id, node=task.node)
                await completion.interrupt(tx, task, reason)


async def wake_due(tx: Tx, *, scheduled: bool = True) -> None:
    """Make claimable the tasks whose next attempt has come, and if `scheduled`, those whose start time has."""
    for row in await tx.all("SELECT id, state FROM tasks WHERE due_at <= :now"):
        if scheduled or row["state"] != "scheduled":
            async with completion.fail_task_on_error(tx, row["id"]):
                await handover.wake(tx, await fetch(tx, row["id"]))
