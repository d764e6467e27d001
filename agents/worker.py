"""Claims work for this node, runs it, and keeps its leases."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine, Set
from contextlib import suppress
from functools import partial
from typing import Any

import structlog

from agents import conversations, hindrances, mail
from agents.board import endings, moves, transitions
from agents.board.claiming import Claim, Claimer, claim_on, claim_steps
from agents.board.task import CLAIMS, WORK, Task, fetch, held
from agents.conversations import Conversation
from agents.interruptions import MAX_IN_A_ROW, gave_up
from agents.kit import Kit
from agents.model.transcript import Transcript
from agents.roster import Teammate
from agents.runs import prompts
from agents.runs.lead import LeadRun
from agents.runs.loop import Loop
from agents.runs.step import StepRun
from agents.runs.teammate import TeammateRun
from router import inbox
from router.errors import LeaseLost, Refused
from router.markdown.quoting import literal
from router.outbox import queue as outbox
from router.store.database import Tx
from router.store.signals import persist

log = structlog.get_logger()
RENEW_SECONDS = moves.LEASE_SECONDS / 5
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
    def __init__(self, kit: Kit, node: str) -> None:
        self._kit, self._node, self._db = kit, node, kit.db
        self._tasks: Runs = {}
        self._steps: Runs = {}
        self._turns: Runs = {}
        self._group = asyncio.TaskGroup()
        self._lead_prompt = prompts.for_lead(kit.settings)
        self._reckoning = asyncio.Lock()
        self._draining = False
        self._cards_wound = time.monotonic()

    async def run(self) -> None:
        async with self._group as group:
            group.create_task(self._db.signals.repeat(self._claim, WORK))
            group.create_task(self._db.signals.repeat(self._renew, CLAIMS, every=RENEW_SECONDS))

    async def drain(self, seconds: float) -> None:
        """Claim nothing more, and give what is running this long to finish."""
        self._draining = True
        async with self._reckoning:
            running = [*self._tasks.values(), *self._steps.values(), *self._turns.values()]
        if running:
            await asyncio.wait(running, timeout=seconds)

    async def _claim(self) -> None:
        kit, most = self._kit, self._kit.settings.team.max_active
        model_works = kit.health.worth_trying
        async with self._reckoning:
            async with self._db.transaction() as tx:
                if self._draining or await hindrances.current(tx, needs_model=False):
                    return
                room = min(most - len(self._turns), BATCH)
                turns = await conversations.claim(tx, self._node, room) if model_works and room > 0 else []
                room = min(most - len(self._tasks), BATCH)
                claims = await mail.claim_turns(tx, kit.access, self._node, room, model_works)
                if model_works:
                    claims += await Claimer(tx, kit.settings, self._node).claim(room - len(claims))
                steps = await claim_steps(tx, self._node, min(most - len(self._steps), BATCH))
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
            del runs[key]
            self._db.signals.fire([WORK])

        # A callback, because a run that is cancelled before its first step never reaches a `finally`.
        runs[key] = self._group.create_task(work)
        runs[key].add_done_callback(ended)

    async def _renew(self) -> None:
        """Extend this node's leases, and make its runs match them.

        A claim has no run if a teammate has just taken it by number, or if its commit outlived its connection.
        """
        async with self._reckoning:
            ran_tasks, ran_turns = self._tasks | self._steps, dict(self._turns)
            async with self._db.transaction() as tx:
                renewal = {"node": self._node, "until": tx.now() + moves.LEASE_SECONDS}
                tasks = {(row["id"], row["epoch"]) for row in await tx.all(RENEW_TASKS, **renewal)}
                turns = {(row["key"], row["epoch"]) for row in await tx.all(RENEW_CONVERSATIONS, **renewal)}
                unstarted = [await claim_on(tx, task_id) for task_id, _ in tasks - ran_tasks.keys()]
                for key, _ in turns - ran_turns.keys():
                    await conversations.release(tx, key)
                await self._wind_cards(tx, [task_id for task_id, _ in tasks])
            for claim in unstarted:
                self._start(claim.task, claim.teammate if claim.task.spec.needs_teammate else None)
        self._stop_lost(ran_tasks, tasks)
        self._stop_lost(ran_turns, turns)

    def _stop_lost(self, runs: Runs, renewed: Set[object]) -> None:
        for key in runs.keys() - renewed:
            runs[key].cancel()

    async def _wind_cards(self, tx: Tx, task_ids: list[int]) -> None:
        """So that elapsed time and cost move during a long step."""
        if time.monotonic() - self._cards_wound > CARD_CLOCK_SECONDS:
            self._cards_wound = time.monotonic()
            for task_id in task_ids:
                await transitions.show_change(tx, await fetch(tx, task_id))

    async def _do_task(self, task: Task, teammate: Teammate | None) -> None:
        structlog.contextvars.bind_contextvars(trace=task.origin.trace, task=task.id)

        async def attempt() -> None:
            current = await held(self._db, task)
            if current.damage:
                log.error("set a task aside", why=current.damage)
                raise Refused(f"It was set aside, because {current.damage}.")
            if teammate:
                await Loop(await TeammateRun(self._kit, Claim(current, teammate)).prepare()).work()
            else:
                await StepRun(self._kit, current).work()

        async def fail(tx: Tx, reason: str) -> None:
            # A step's command may have run, so nothing but a person starts it again.
            await endings.fail_attempt(
                tx, await held(tx, task), reason, final=not task.spec.safe_to_repeat or bool(task.damage)
            )

        log.info("claimed", teammate=task.owner)
        await self._guard(attempt, fail)

    async def _take_turn(self, claimed: Conversation) -> None:
        async def prepare() -> LeadRun | None:
            current = await conversations.held(self._db, claimed)
            letter = await conversations.next_letter(self._db, claimed.key)
            transcript = await Transcript.load(self._db, f"lead:{claimed.key}", current.generation)
            return (
                LeadRun(self._kit, self._lead_prompt, current, letter, transcript)
                if letter and not letter.damage
                else None
            )

        async def attempt() -> None:
            run = await prepare()
            if run and run.caller.letter and run.caller.letter.kind != "reset":
                structlog.contextvars.bind_contextvars(trace=run.caller.origin.trace)
                if run.interruptions >= MAX_IN_A_ROW:
                    raise Refused(f"I set your message aside. {gave_up('Its worker died.')}")
                return await Loop(run).work()
            async with self._db.transaction() as tx:
                await conversations.held(tx, claimed)
                if (letter := await conversations.next_letter(tx, claimed.key)) and letter.damage:
                    await inbox.set_aside(tx, letter, letter.damage)
                    await outbox.add(
                        tx,
                        letter.origin,
                        letter.origin.reply(f"I set a message aside, because {literal(letter.damage)}."),
                    )
                return await (run.reset(tx) if run else conversations.finish_turn(tx, claimed.key, None))

        async def fail(tx: Tx, reason: str) -> None:
            if run := await prepare():
                await run.fence(tx)
                await run.fail(tx, reason, final=True)

        await self._guard(attempt, fail)

    async def _guard(self, attempt: Callable[[], Awaitable[None]], fail: Callable[[Tx, str], Awaitable[None]]) -> None:
        """The edge of one run. After a database fault it starts again from what is stored."""

        async def record(reason: str) -> None:
            async with self._db.transaction() as tx:
                await fail(tx, reason)

        try:
            with suppress(LeaseLost):
                try:
                    await persist(attempt)
                except LeaseLost:
                    raise
                except Exception as error:
                    if not isinstance(error, Refused):
                        log.exception("a run broke")
                    await persist(partial(record, str(error) if isinstance(error, Refused) else f"It broke: {error!r}"))
        except Exception:
            log.exception("could not record a failure")
