"""A team's past, made without a service."""

from agents.board import Principal, completion, handover, posting, search, views
from agents.board.posting import Poster, TaskDraft
from agents.knowledge import index, notes
from router.access import Role
from router.messages import Address, Origin
from tests.agents.board.bench import NO_ONE


def origin(person="ann", space="C1"):
    """The space "dm" is the person's own."""
    chat = f"D-{person}" if space == "dm" else space
    return Origin(Address("slack", "", chat), f"slack:{chat}", person, private=space == "dm", message_id="17.5")


def asker(person="ann", space="C1", role=Role.member):
    return Principal(origin(person, space), role)


class History:
    def __init__(self, db):
        self.db, self._answers = db, 10**6

    async def task(self, text, result=None, by="ann", space="C1", schedule=None):
        """With no result it stays pending."""
        async with self.db.transaction() as tx:
            task = await posting.post(
                tx, NO_ONE, Poster(origin(by, space), [by], schedule_id=schedule), TaskDraft(text)
            )
            if result is not None:
                await completion.end(tx, await handover.take(tx, task, "", "node"), "completed", result)
        return task.id

    async def answer(self, question, answer, by="ann", space="C1"):
        self._answers += 1
        async with self.db.transaction() as tx:
            await index.add_answer(tx, self._answers, origin(by, space), question, answer)

    async def note(self, text, by="ann", space="C1"):
        async with self.db.transaction() as tx:
            return await notes.add(tx, origin(by, space).space, by, text)

    async def indexed(self):
        await index.catch_up(self.db)
        await index.catch_up_on_history(self.db)

    async def find(self, words, who=None, **options):
        return await search.find(self.db.slow, who or asker(), words, **options)

    async def labels(self, words, who=None):
        return [hit.label for hit in await self.find(words, who)]

    async def listed(self, words, who=None, limit=15, offset=0, **filters):
        found = await views.listing(self.db.slow, who or asker(), views.Filter(words=words, **filters), limit, offset)
        return [task.id for task in found]
