"""The board without a service around it, for tests that change each task themselves."""

from agents.board import agent_messages, completion, posting, reopening
from agents.board.claiming import Claimer
from agents.board.kinds import AgentSpec, PlanSpec
from agents.board.posting import Poster, TaskDraft
from agents.board.task import fetch, held
from agents.config.settings import CrewSettings
from agents.runtime import heartbeat
from agents.team import roster
from router.access import Access
from router.messages import Address
from router.messages.origin import Origin, nowhere

NO_ONE = Access({}, {}, {}, {})


def poster(person="ann", space="slack:C1"):
    return Poster(Origin(Address("slack", "", space.partition(":")[2]), space, person), [person])


def plan(**needs):
    steps = [TaskDraft(key, AgentSpec(label=key), needs=list(after)) for key, after in needs.items()]
    return TaskDraft("plan", PlanSpec(), steps=steps)


class Bench:
    def __init__(self, db, clock=None, node="node", **teammates):
        self.db, self.clock, self.node = db, clock, node
        self.settings = CrewSettings.model_validate({"teammates": teammates})

    async def register(self):
        async with self.db.transaction() as tx:
            await roster.match_config(tx, self.settings.teammates)
        return self

    async def post(self, draft, by="ann", space="slack:C1", after=(), **fields):
        async with self.db.transaction() as tx:
            if isinstance(draft, str):
                draft = TaskDraft(draft, after=[await fetch(tx, number) for number in after], **fields)
            return (await posting.post(tx, NO_ONE, poster(by, space), draft)).id

    async def claim(self, room=8):
        """The tasks that were claimed."""
        async with self.db.transaction() as tx:
            claims = await agent_messages.claim_turns(tx, NO_ONE, self.node, room, True)
            claims += await Claimer(tx, self.settings, self.node).claim(room - len(claims))
            return [claim.task for claim in claims] + await Claimer(tx, self.settings, self.node).claim_steps(room)

    async def finish(self, claimed, result="done"):
        async with self.db.transaction() as tx:
            await completion.end(tx, await held(tx, claimed), "completed", result)

    async def fail(self, claimed, reason="it broke", final=False):
        async with self.db.transaction() as tx:
            await completion.fail_attempt(tx, await held(tx, claimed), reason, final=final)

    async def cancel(self, number):
        async with self.db.transaction() as tx:
            await completion.cancel(tx, await fetch(tx, number), "cancelled")

    async def retry(self, number):
        async with self.db.transaction() as tx:
            await reopening.retry(tx, NO_ONE, await fetch(tx, number), nowhere("slack:C1", "ann"), None)

    async def wait(self, seconds):
        """Let time pass, and have another node's heartbeat look at the board."""
        self.clock.advance(seconds)
        async with self.db.transaction() as tx:
            await heartbeat.release_expired(tx)
            await heartbeat.wake_due(tx)

    async def drain(self):
        """Do every claimable task, one at a time. Returns their texts in order."""
        done = []
        while claimed := await self.claim(1):
            for task in claimed:
                done.append(task.text)
                await self.finish(task)
        return done

    def task(self, number):
        return fetch(self.db, number)
