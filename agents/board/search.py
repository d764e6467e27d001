"""Searching past tasks, the lead's answers and notes, as far as the searcher may see them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.board.kinds import CommandSpec
from agents.board.permissions import Principal
from agents.board.task import Task, by_number
from agents.knowledge import index, ranking, words
from router.failures import Refused
from router.markdown.plain import plain_text
from router.messages import Origin
from router.messages.origin import nowhere
from router.messages.permalinks import link_to_origin
from router.outbox import outbox
from router.store import Reader, Row, RowReader, Tx
from router.text import one_line

MAX_QUERY_CHARACTERS = 500
STILL_INDEXING = "Older history is still being indexed, so some of it may be missing."
MATCHING_TASKS = """
    SELECT kind, source FROM search_entries WHERE id IN (SELECT id FROM newest_matches(:query, :most) AS matches)
"""


@dataclass(frozen=True, slots=True)
class Hit:
    """Its texts are other people's words."""

    kind: index.Kind
    number: int
    """Of a task or a note."""
    title: str
    """For an answer, the question."""
    excerpt: str
    at: float | None
    """When it was last answered. Notes from before the index have no time."""
    space: str
    link: str = ""
    """To its thread in the chat, where the platform has links."""
    origin: Origin | None = None
    task: Task | None = None

    @property
    def label(self) -> str:
        if self.task:
            return f"#{self.number}" + ("" if self.task.state == "completed" else f" ({self.task.status})")
        return f"Answer to {self.origin.label}" if self.origin else f"Note {self.number}"


async def add(tx: Tx, task: Task) -> None:
    """Call when a task is posted, and whenever it ends."""
    if task.spec.is_listed and not task.spec.is_look_up:
        await index.put_task(tx, task.id, task.origin, task.schedule_id, task.title, task.text, task.result)


def _scope(principal: Principal) -> ranking.Scope:
    origin = principal.origin
    if principal.sees_all:
        return ranking.Scope(None, None, principal.condition, principal.params)
    return ranking.Scope(origin.space, origin.person if origin.private else None, principal.condition, principal.params)


async def find(
    db: Reader,
    principal: Principal,
    text: str,
    limit: int = 10,
    *,
    answers: bool = True,
    without_task: int = 0,
    characters: int = 240,
    plain: bool = False,
) -> list[Hit]:
    """The best matches of any of the words. Pass `db.slow`.

    `characters` is the length of an excerpt. A `plain` one has no Markdown marks, for showing to people.
    """
    if len(text) > MAX_QUERY_CHARACTERS:
        raise Refused(f"A search can be {MAX_QUERY_CHARACTERS} characters long. Use its few most telling words.")
    if not (wanted := words.of_query(text)):
        return []
    scope = _scope(principal)
    condition = f"{scope.condition} AND NOT (kind = 'task' AND source = :without_task)"
    condition += "" if answers else " AND kind <> 'answer'"
    scope = replace(scope, condition=condition, params={**scope.params, "without_task": without_task})
    ids, weights = await ranking.best(db, scope, wanted, limit)
    if not ids:
        return []
    rows = await db.all("SELECT * FROM search_entries WHERE id IN :ids", ids=ids)
    tasks = await by_number(db, [row["source"] for row in rows if row["kind"] == "task"])
    cards = await db.all("SELECT * FROM outbox WHERE id IN :ids", ids=[task.card_id or 0 for task in tasks.values()])
    links = {card.id: card.link for card in map(outbox.Entry.of, cards)}
    in_order = sorted(rows, key=lambda row: ids.index(row["id"]))

    def hit_of(row: Row) -> Hit:
        is_output = row["kind"] == "task" and isinstance(tasks[row["source"]].spec, CommandSpec)
        text = plain_text(row["text"]) if plain and not is_output else row["text"]
        return _hit(row, text.partition(index.GAP)[0], ranking.excerpt(text, weights, characters), tasks, links)

    return await asyncio.to_thread(lambda: list(map(hit_of, in_order)))


def _hit(row: Row, opening: str, excerpt: str, tasks: dict[int, Task], links: dict[int, str]) -> Hit:
    if one_line(opening) == opening:  # The title shows all of it already.
        excerpt = excerpt.removeprefix(f"{opening} ")
    hit = Hit(row["kind"], row["source"], "", excerpt, row["at"], row["space"])
    if hit.kind == "task":
        task = tasks[hit.number]
        link = links.get(task.card_id or 0) or link_to_origin(task.origin)
        return replace(hit, title=task.title, link=link, origin=task.origin, task=task)
    if hit.kind == "answer":
        origin = RowReader(row).read("origin", Origin, lambda: nowhere(row["space"], row["requester"]))
        return replace(hit, title=one_line(opening), link=link_to_origin(origin), origin=origin)
    return hit


async def tasks_with(db: Reader, principal: Principal, terms: Sequence[str], most: int) -> tuple[list[int], bool]:
    """The tasks among the newest `most` entries that have all the terms, and whether there may be older ones."""
    rows = await db.all(MATCHING_TASKS, query=_scope(principal).query(terms), most=most) if terms else []
    return [row["source"] for row in rows if row["kind"] == "task"], len(rows) == most
