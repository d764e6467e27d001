"""What runs in a node's process: `crewline run`, watched, and if asked sabotaged, from the outside."""

import asyncio
import os
import re
import socket
import sys
import time
import uuid
from contextvars import ContextVar

from agents.board import completion, handover, task, transitions
from agents.runtime import heartbeat, worker
from agents.team import claims, conversations
from agents.upkeep import clock_watch
from bot.cli.main import main
from router.gateway.intake import Intake
from router.store import Database, Tx, key_values, leases
from tests.support.clock import Clock

# A call is paid for even if its claim is lost, so a task's cost is left out.
GUARDED = re.compile(r"\s*(INSERT INTO|UPDATE|DELETE FROM) (tasks(?! SET cost)|steps|inbox|outbox|conversations)\b")
claim = ContextVar("claim", default=None)


def launch(config, log, machine, *, jump, clock=0.0, lease_scale=1.0, sabotage=None):
    for stream in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT), stream)
    bare = {"PATH": os.environ["PATH"], "HOME": str(config.parent), "LANG": "C.UTF-8"}
    os.environ.clear()
    os.environ.update(bare)
    socket.gethostname = lambda: machine
    Clock(clock).install(settle_beats=clock_watch.SETTLE_BEATS)
    steady = Database._clock
    Database._clock = lambda database: steady(database) + jump.value
    leases.SECONDS *= lease_scale
    handover.LEASE_SECONDS = conversations.LEASE_SECONDS = claims.LEASE_SECONDS = claims.LEASE_SECONDS * lease_scale
    worker.CHECK_SECONDS *= lease_scale
    heartbeat.GRACE_SECONDS *= lease_scale
    witness()
    witness_deaths()
    if sabotage:
        SABOTAGE[sabotage]()
    sys.argv = ["crewline", "run", "--config", str(config)]
    main()


def witness():
    """Note each ending of a task, and each write under a stale claim, in the transaction that makes it.

    So a note survives exactly if the write does. None of this relies on crewline's own fences.
    """
    do_task, take_turn, begin = worker.Worker._do_task, worker.Worker._take_turn, Tx.__aenter__

    async def doing_task(self, claimed, teammate):
        claim.set(("tasks", "id", claimed.id, claimed.epoch))
        await do_task(self, claimed, teammate)

    async def taking_turn(self, claimed):
        claim.set(("conversations", "key", claimed.key, claimed.epoch))
        await take_turn(self, claimed)

    async def beginning(tx):
        await begin(tx)
        query, unchecked = tx._query, claim.get()

        async def watched(sql, params):
            nonlocal unchecked
            if unchecked and GUARDED.match(sql):
                (table, column, key, epoch), unchecked = unchecked, None
                if await tx.value(f"SELECT epoch FROM {table} WHERE {column} = :key", key=key) != epoch:
                    await key_values.put(
                        tx, f"witness:stale:{uuid.uuid4()}", f"{table} {key}: {' '.join(sql.split())[:60]}"
                    )
            if "ended_at = :now" in sql:
                await key_values.put(tx, f"witness:ended:{uuid.uuid4()}", str(params["id"]))
            return await query(sql, params)

        tx._query = watched
        return tx

    worker.Worker._do_task, worker.Worker._take_turn, Tx.__aenter__ = doing_task, taking_turn, beginning


def witness_deaths():
    """Note in the same way each task whose worker is taken for dead. All the nodes share the monotonic clock."""
    interrupt = completion.interrupt

    async def interrupting(tx, claimed, reason, **options):
        if "worker died" in reason:
            await key_values.put(tx, f"witness:dead:{uuid.uuid4()}", f"{claimed.id} {claimed.node} {time.monotonic()}")
        return await interrupt(tx, claimed, reason, **options)

    completion.interrupt = interrupting


def remove_fencing():
    """Whoever once had a claim goes on as if it still stood."""
    fence, turn_fence = task.held, conversations.held

    async def any_epoch(db, claimed):
        return await task.fetch(db, claimed.id)

    async def any_turn(db, claimed):
        claimed.epoch = await db.value("SELECT epoch FROM conversations WHERE key = :key", key=claimed.key)
        return await turn_fence(db, claimed)

    for name, module in list(sys.modules.items()):
        if name.startswith("agents.") and vars(module).get("held") is fence:
            module.held = any_epoch
    conversations.held = any_turn
    for transition in (transitions.END, transitions.RELEASE):
        transition.states.update(dict.fromkeys(transition.states, task.STATES))
    worker._stop_lost = lambda *_: []


def acknowledge_first():
    accept, storing = Intake.accept, set()

    async def hasty(self, message):
        storing.add(started := asyncio.create_task(accept(self, message)))
        started.add_done_callback(storing.discard)
        return "chat"

    Intake.accept = hasty


SABOTAGE = {"fencing": remove_fencing, "store-before-acknowledge": acknowledge_first}
