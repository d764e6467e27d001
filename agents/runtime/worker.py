"""Claims work for this node, runs it, and keeps its leases."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from agents.board import agent_messages, completion, transitions
from agents.board.claiming import Claim, Claimer, claim_on, claim_steps, what_is_queued
from agents.board.task import Task, fetch, held
from agents.model.transcript import Transcript
from agents.repos.prepared import SetupFailed
from agents.runtime.lead import LeadRun
from agents.runtime.loop import Loop
from agents.runtime.step import StepRun
from agents.runtime.teammate import TeammateRun
from agents.services import Services
from agents.team import conversations, pauses
from agents.team.claims import CLAIMS, LEASE_SECONDS, WORK
from agents.team.conversations import Conversation
from agents.team.interruptions import MAX_IN_A_ROW
from agents.team.reloads import Reconfigured
from agents.team.roster import Teammate
from agents.tools.checkouts import CannotStart
from router.failures import LeaseLost, Refused, Unavailable, log
from router.inbox import inbox
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Tx, retry_on_store_error

RENEW_SECONDS = LEASE_SECONDS / 5
CARD_CLOCK_SECONDS = 30.0
BATCH = 100
Key = tuple[int | str, int]
"""A task's number or a conversation's key, and the epoch of the claim on it."""
Runs = dict[Key, asyncio.Task[None]]

RENEW_TASKS = """
    UPDATE tasks SET lease_until = :until WHERE lease_until IS NOT NULL AND node = :node RETURNING id, epoch
"""
RENEW_CONVERSATIONS = """
    UPDATE conversations SET lease_until = :until WHERE lease_until IS NOT NULL AND node = :node RETURNING key, epoch
"""


class Worker:
    def __init__(self, services: Services, node: str) -> None:
        self._services, self._node, self._db = services, node, services.db
        self._tasks: Runs = {}
        self._steps: Runs = {}
        self._turns: Runs = {}
        self._group = asyncio.TaskGroup()
        self._claiming = asyncio.Lock()
        self._draining = False
        self._cards_refreshed = time.monotonic()

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._db.signals.repeat(self._claim, WORK))
            group.create_task(self._db.signals.repeat(self._renew, CLAIMS, every=RENEW_SECONDS))

    async def drain(self, seconds: float) -> None:
        """Claim nothing more, and give what is running this long to finish."""
        self._draining = True
        async with self._claiming:
            running = [*self._tasks.values(), *self._steps.values(), *self._turns.values()]
        if running:
            await asyncio.wait(running, timeout=seconds)

    async def _claim(self) -> None:
        services, most = self._services, self._services.settings.team.max_active
        can_try = partial(services.health.can_try, services.settings)
        async with self._claiming:
            async with self._db.transaction() as tx:
                if self._draining or await pauses.current(tx, needs_model=False):
                    return
                room = min(most - len(self._turns), BATCH)
                turns = await conversations.claim(tx, self._node, room) if room > 0 and can_try() else []
                room = min(most - len(self._tasks), BATCH)
                claims = await agent_messages.claim_turns(tx, services.access, self._node, room, can_try)
                queued = await what_is_queued(tx)
                if queued.tasks:
                    claims += await Claimer(tx, services.settings, self._node, can_try).claim(room - len(claims))
                room = min(most - len(self._steps), BATCH)
                steps = await claim_steps(tx, self._node, room) if queued.steps else []
                if max(len(turns), len(claims), len(steps)) >= BATCH:
                    tx.notify(WORK)
            for turn in turns:
                self._launch(self._turns, (turn.key, turn.epoch), self._take_turn(turn))
            for claim in claims:
                self._start(claim.task, claim.teammate)
            for step in steps:
                self._start(step, None)

    def _start(self, task: Task, teammate: Teammate | None) -> None:
        self._launch(self._tasks if teammate else self._steps, (task.id, task.epoch), self._do_task(task, teammate))

    def _launch(self, runs: Runs, key: Key, work: Coroutine[Any, Any, None]) -> None:
        def ended(_: object) -> None:
            # Claim again if the node was full, or if a claim in progress counted this run's slot as busy.
            if len(runs) >= self._services.settings.team.max_active or self._claiming.locked():
                self._db.signals.fire([WORK])
            del runs[key]

        # A callback, because a run that is cancelled before its first step never reaches a `finally`.
        runs[key] = self._group.create_task(work)
        runs[key].add_done_callback(ended)

    async def _renew(self) -> None:
        """Extend this node's leases, and make its runs match them.

        A claim has no run yet if `claim_task` just made it, or if it committed but the connection then dropped.
        """
        async with self._claiming:
            ran_tasks, ran_turns = self._tasks | self._steps, dict(self._turns)
            async with self._db.transaction() as tx:
                renewal = {"node": self._node, "until": tx.now() + LEASE_SECONDS}
                tasks = {(row["id"], row["epoch"]) for row in await tx.all(RENEW_TASKS, **renewal)}
                turns = {(row["key"], row["epoch"]) for row in await tx.all(RENEW_CONVERSATIONS, **renewal)}
                unstarted = [await claim_on(tx, task_id) for task_id, _ in tasks - ran_tasks.keys()]
                for key, _ in turns - ran_turns.keys():
                    await conversations.release(tx, key)
                await self._refresh_cards(tx, [task_id for task_id, _ in tasks])
            for claim in unstarted:
                self._start(claim.task, claim.teammate if claim.task.spec.needs_teammate else None)
        self._stop_lost(ran_tasks, tasks)
        self._stop_lost(ran_turns, turns)

    def _stop_lost(self, runs: Runs, renewed: Set[object]) -> None:
        for key in runs.keys() - renewed:
            runs[key].cancel()

    async def _refresh_cards(self, tx: Tx, task_ids: list[int]) -> None:
        """Keep the elapsed time and the cost on the cards current during long calls."""
        if time.monotonic() - self._cards_refreshed > CARD_CLOCK_SECONDS:
            self._cards_refreshed = time.monotonic()
            for task_id in task_ids:
                await transitions.show_change(tx, await fetch(tx, task_id))

    async def _do_task(self, task: Task, teammate: Teammate | None) -> None:
        structlog.contextvars.bind_contextvars(trace=task.origin.trace, task=task.id)
        config_version = self._services.config_version

        async def attempt() -> None:
            current = await held(self._db, task)
            if current.damage:
                log.error("set a task aside", why=current.damage)
                raise Refused(f"It was set aside, because {current.damage}.")
            if teammate is None:
                return await StepRun(self._services, current).work()
            # After a reload, the teammate may have other tools and instructions.
            claim = Claim(current, teammate)
            if config_version != self._services.config_version:
                claim = replace(await claim_on(self._db, task.id), task=current)
            try:
                return await Loop(await TeammateRun(self._services, claim).prepare()).work()
            except (Unavailable, SetupFailed) as error:
                async with self._db.transaction() as tx:
                    give_back = completion.postpone if isinstance(error, Unavailable) else completion.interrupt
                    await give_back(tx, await held(tx, task), str(error))
            except CannotStart as error:
                async with self._db.transaction() as tx:
                    await completion.fail_attempt(tx, await held(tx, task), str(error), final=True)

        async def fail(tx: Tx, reason: str) -> None:
            # A step's command may have run, so only a person may start it again.
            final = not task.spec.safe_to_repeat or bool(task.damage)
            await completion.fail_attempt(tx, await held(tx, task), reason, final=final)

        log.info("claimed", teammate=task.owner)
        await self._guard(attempt, fail)

    async def _take_turn(self, claimed: Conversation) -> None:
        just_claimed = [claimed]

        async def prepare() -> LeadRun | None:
            current = just_claimed.pop() if just_claimed else await conversations.held(self._db, claimed)
            message = await conversations.next_message(self._db, claimed.key)
            transcript = await Transcript.load(self._db, f"lead:{claimed.key}", current.generation)
            if message is None or message.damage:
                return None
            return LeadRun(self._services, current, message, transcript)

        async def attempt() -> None:
            run = await prepare()
            if run and run.caller.message and run.caller.message.kind != "reset":
                structlog.contextvars.bind_contextvars(trace=run.caller.origin.trace)
                if run.interruptions >= MAX_IN_A_ROW:
                    raise Refused(run.set_aside_notice("Its worker died."))
                return await Loop(await run.prepare()).work()
            async with self._db.transaction() as tx:
                await conversations.held(tx, claimed)
                if (message := await conversations.next_message(tx, claimed.key)) and message.damage:
                    await inbox.set_aside(tx, message, message.damage)
                    reply = message.origin.reply(f"I set a message aside, because {literal(message.damage)}.")
                    await outbox.add(tx, message.origin, reply)
                return await (run.reset(tx) if run else conversations.finish_turn(tx, claimed.key, None))

        async def fail(tx: Tx, reason: str) -> None:
            if run := await prepare():
                await run.fence(tx)
                await run.fail(tx, reason, final=True)

        await self._guard(attempt, fail)

    async def _guard(self, attempt: Callable[[], Awaitable[None]], fail: Callable[[Tx, str], Awaitable[None]]) -> None:
        """Run `attempt`, and record any failure. After a database fault it starts again from what is stored."""

        async def record(reason: str) -> None:
            async with self._db.transaction() as tx:
                await fail(tx, reason)

        try:
            with suppress(LeaseLost):
                try:
                    await _until_done(attempt)
                except LeaseLost:
                    raise
                except Exception as error:
                    if not isinstance(error, Refused):
                        log.exception("a run broke")
                    reason = str(error) if isinstance(error, Refused) else f"It broke: {error!r}"
                    await retry_on_store_error(partial(record, reason))
        except Exception:
            log.exception("could not record a failure")


async def _until_done(attempt: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(Reconfigured):
            return await retry_on_store_error(attempt)
