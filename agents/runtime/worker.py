"""Claims work for this node, and runs it for as long as the claims stand."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from agents.board import completion, transitions
from agents.board.claim_round import ClaimRound
from agents.board.claiming import Claim, claim_on
from agents.board.task import Task, held, select
from agents.model.transcript import Transcript
from agents.repos.prepared import SetupFailed
from agents.runtime.lead import LeadRun
from agents.runtime.loop import Loop
from agents.runtime.step import StepRun
from agents.runtime.teammate import TeammateRun
from agents.services import Services
from agents.team import conversations
from agents.team.claims import CLAIMS, TURNS, WORK
from agents.team.conversations import Conversation
from agents.team.interruptions import MAX_IN_A_ROW
from agents.team.reloads import Reconfigured
from agents.team.roster import Teammate
from agents.tools.checkouts import CannotStart
from router.failures import LeaseLost, Refused, Unavailable, log
from router.inbox import inbox
from router.markdown.quoting import literal
from router.outbox import outbox
from router.store import Row, Tx, retry_on_store_error

CHECK_SECONDS = 3.0
CARD_CLOCK_SECONDS = 30.0
BATCH = 100
Key = tuple[int | str, int]
"""A task's number or a conversation's key, and the epoch of the claim on it."""
Runs = dict[Key, asyncio.Task[None]]

CLAIMED_HERE = "WHERE lease_until IS NOT NULL AND node = :node"


class Worker:
    def __init__(self, services: Services, node: str) -> None:
        self._services, self._node, self._db = services, node, services.db
        self._tasks: Runs = {}
        self._steps: Runs = {}
        self._turns: Runs = {}
        self._group = asyncio.TaskGroup()
        self._claiming = {WORK: asyncio.Lock(), TURNS: asyncio.Lock()}
        self._draining = False
        self._cards_refreshed = time.monotonic()

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._db.signals.repeat(self._claim_turns, TURNS))
            group.create_task(self._db.signals.repeat(self._claim_tasks, WORK))
            group.create_task(self._db.signals.repeat(self._match_claims, CLAIMS, every=CHECK_SECONDS))

    async def drain(self, seconds: float) -> None:
        """Claim nothing more, and give what is running this long to finish."""
        self._draining = True
        async with self._claiming[WORK], self._claiming[TURNS]:
            running = [*self._tasks.values(), *self._steps.values(), *self._turns.values()]
        if running:
            await asyncio.wait(running, timeout=seconds)

    def _room(self, runs: Runs) -> int:
        return min(self._services.settings.team.max_active - len(runs), BATCH)

    async def _claim_turns(self) -> None:
        services = self._services
        async with self._claiming[TURNS]:
            if self._draining or self._room(self._turns) <= 0 or not services.health.can_try(services.settings):
                return
            async with self._db.transaction(f"turns for {self._node}") as tx:
                turns = await conversations.claim(tx, self._node, room := self._room(self._turns))
                if len(turns) >= room:
                    tx.notify(TURNS)
            for turn in turns:
                self._launch(self._turns, (turn.key, turn.epoch), self._take_turn(turn))

    async def _claim_tasks(self) -> None:
        services = self._services
        can_try = partial(services.health.can_try, services.settings)
        async with self._claiming[WORK]:
            if self._draining:
                return
            claim_round = ClaimRound(self._db, services.access, services.settings, self._node, can_try)
            claims, steps = await claim_round.claim(self._room(self._tasks), self._room(self._steps))
            for claim in claims:
                self._start(claim.task, claim.teammate)
            for step in steps:
                self._start(step, None)

    def _start(self, task: Task, teammate: Teammate | None) -> None:
        self._launch(self._tasks if teammate else self._steps, (task.id, task.epoch), self._do_task(task, teammate))

    def _launch(self, runs: Runs, key: Key, work: Coroutine[Any, Any, None]) -> None:
        def ended(_: object) -> None:
            # Claim again if the node was full, or if a claim in progress counted this run's slot as busy.
            topic = TURNS if runs is self._turns else WORK
            if self._room(runs) <= 0 or self._claiming[topic].locked():
                self._db.signals.fire([topic])
            del runs[key]

        # A callback, because a run that is cancelled before its first step never reaches a `finally`.
        runs[key] = self._group.create_task(work)
        runs[key].add_done_callback(ended)

    async def _match_claims(self) -> None:
        """Make this node's runs match its claims.

        A claim has no run yet if `claim_task` just made it, or if it committed but the connection then dropped.
        """
        db = self._db
        async with self._claiming[WORK]:
            ran = self._tasks | self._steps
            rows = await db.all(f"SELECT id, epoch FROM tasks {CLAIMED_HERE}", node=self._node)
            for task_id, epoch in _stop_lost(ran, rows):
                if (claim := await claim_on(db, task_id)).task.epoch == epoch:
                    self._start(claim.task, claim.teammate if claim.task.spec.needs_teammate else None)
        async with self._claiming[TURNS]:
            ran = dict(self._turns)
            rows = await db.all(f"SELECT key, epoch FROM conversations {CLAIMED_HERE}", node=self._node)
            for key, epoch in _stop_lost(ran, rows):
                async with db.transaction(f"turns for {self._node}") as tx:
                    await conversations.release(tx, key, epoch)
                    tx.notify(TURNS)
        await self._refresh_cards()

    async def _refresh_cards(self) -> None:
        """Keep the elapsed time and the cost on the cards current during long calls."""
        if (self._tasks or self._steps) and time.monotonic() - self._cards_refreshed > CARD_CLOCK_SECONDS:
            self._cards_refreshed = time.monotonic()
            async with self._db.transaction(f"cards of {self._node}") as tx:
                for task in await select(tx, f"SELECT * FROM tasks {CLAIMED_HERE}", node=self._node):
                    transitions.show_change(tx, task)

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
                async with self._db.transaction(task.space) as tx:
                    give_back = completion.postpone if isinstance(error, Unavailable) else completion.interrupt
                    await give_back(tx, await held(tx, task), str(error))
            except CannotStart as error:
                async with self._db.transaction(task.space) as tx:
                    await completion.fail_attempt(tx, await held(tx, task), str(error), final=True)

        async def fail(tx: Tx, reason: str) -> None:
            # A step's command may have run, so only a person may start it again.
            final = not task.spec.safe_to_repeat or bool(task.damage)
            await completion.fail_attempt(tx, await held(tx, task), reason, final=final)

        log.info("claimed", teammate=task.owner)
        await self._guard(attempt, fail, task.space)

    async def _take_turn(self, claimed: Conversation) -> None:
        just_claimed = [claimed]

        async def prepare() -> LeadRun | None:
            current = just_claimed.pop() if just_claimed else await conversations.held(self._db, claimed)
            message = await conversations.next_message(self._db, claimed.key)
            transcript = Transcript(f"lead:{claimed.key}", current.generation)
            if current.turn:  # Otherwise nothing has been said here yet.
                transcript = await Transcript.load(self._db, transcript.name, transcript.generation)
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
            async with self._db.transaction(f"conversation {claimed.key}") as tx:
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

    async def _guard(
        self, attempt: Callable[[], Awaitable[None]], fail: Callable[[Tx, str], Awaitable[None]], *locks: str
    ) -> None:
        """Run `attempt`, and record any failure. After a database fault it starts again from what is stored."""

        async def record(reason: str) -> None:
            async with self._db.transaction(*locks) as tx:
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


def _stop_lost(runs: Runs, claims: Sequence[Row]) -> list[tuple[Any, int]]:
    """Cancel the runs that have no claim. Returns the claims that have no run."""
    standing = {(row[0], row["epoch"]) for row in claims}
    for key in runs.keys() - standing:
        if not runs[key].cancelling():  # Cancelling it again would cut its tidying up short.
            runs[key].cancel()
    return [key for key in standing if key not in runs]


async def _until_done(attempt: Callable[[], Awaitable[None]]) -> None:
    while True:
        with suppress(Reconfigured):
            return await retry_on_store_error(attempt)
