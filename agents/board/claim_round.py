"""One round of claiming tasks for a node: teammates' messages first, then the board, then runbooks' steps."""

import asyncio
from collections.abc import Callable

from agents.board import agent_messages
from agents.board.claiming import Claim, Claimer
from agents.board.task import Task
from agents.config.settings import CrewSettings
from agents.team.claims import WORK
from agents.team.pauses import IS_PAUSED
from router.access import Access
from router.store import Database

ROUND_SECONDS = 0.05
"""A round ends after this long, so that its tasks start and its locks are freed."""
SHUTDOWNS = "SELECT 1 FROM inbox WHERE state = 'unread' AND mailbox = 'teammate' AND kind = 'shutdown'"
# One statement, which spares a round the several that would find nothing.
WAITING = f"""
    SELECT EXISTS (SELECT 1 FROM queues WHERE pinned IN (0, 1) AND needs_model = 1) AS tasks,
        EXISTS (SELECT 1 FROM queues WHERE needs_model = 0) AS steps,
        EXISTS ({agent_messages.WITH_MAIL}) AND (:may_answer = 1 OR EXISTS ({SHUTDOWNS})) AS mail
    WHERE NOT {IS_PAUSED}
"""


class ClaimRound:
    def __init__(
        self, db: Database, access: Access, settings: CrewSettings, node: str, can_try: Callable[[str], bool]
    ) -> None:
        self._db, self._access, self._settings, self._node, self._can_try = db, access, settings, node, can_try

    async def claim(
        self, task_room: int, step_room: int, *, everything: bool = False
    ) -> tuple[list[Claim], list[Task]]:
        """The claims for teammates, and the steps. Both are committed."""
        models = {"", *(teammate.model for teammate in self._settings.teammates.values())}
        may_answer = task_room > 0 and any(map(self._can_try, models))
        async with self._db.transaction(f"tasks for {self._node}", everything=everything) as tx:
            if (waiting := await tx.one(WAITING, may_answer=int(may_answer))) is None:
                return [], []
            if tx.locks_everything or not waiting["mail"]:
                claimer, claims = Claimer(tx, self._settings, self._node, self._can_try, ROUND_SECONDS), []
                if waiting["mail"]:
                    claims = await agent_messages.claim_turns(tx, self._access, self._node, task_room, self._can_try)
                claims += await claimer.claim(task_room - len(claims)) if waiting["tasks"] else []
                steps = await claimer.claim_steps(step_room) if waiting["steps"] else []
                # Other nodes may have passed over the queues that this one held.
                if claimer.stopped_early or 0 < task_room <= len(claims) or 0 < step_room <= len(steps):
                    tx.notify(WORK)
                elif claimer.busy:
                    asyncio.get_running_loop().call_later(ROUND_SECONDS, self._db.signals.fire, [WORK])
                return claims, steps
        # A message can be from any space, and a request to shut down changes tasks in all of them.
        return await self.claim(task_room, step_room, everything=True)
