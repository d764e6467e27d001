"""How fast a search is in a long history, what indexing costs, and how much of what is asked for is found."""

import itertools
import random
import time
import tomllib
from collections.abc import Awaitable, Callable
from pathlib import Path

from agents.board import Principal, search, views
from agents.knowledge import index
from benchmarks.harness import stopwatch, typical
from benchmarks.report import figure, progress, verdict
from benchmarks.seed import BUSIEST_PERSON, BUSIEST_SPACE, seed
from router.access import Role
from router.messages import Address, Origin
from router.store import Database, key_values
from router.store.opening import open_database
from tests.agents.knowledge.history import History

SEARCH_MS, INDEXING_MS = 50, 1
SPEED_HEADER = ("Search", "In the busiest space", "In a quiet space", "In a member's DM", "As an admin", "Met")
RECALL_HEADER = ("Questions", "Count", "First", "In the top ten")
QUERIES = {
    "A rare word, in one task": "{number}",
    "A word in 1 task of 11": "invoices",
    "A word in every task": "certificate",
    "An absent word": "zanzibar",
    "Common words that never meet": "invoices cohort",
    "A question of six words": "why did the deploy fail after we rotated the certificate of host {number}",
    "Twelve common words": "deploy failed incident review upgrade service release notes error rate slow query",
}


def _asker(space: str, role: Role, *, private: bool) -> Principal:
    return Principal(Origin(Address("slack", "", space), space, BUSIEST_PERSON, private=private), role)


ASKERS = (
    _asker(BUSIEST_SPACE, Role.member, private=False),
    _asker("slack:C77", Role.member, private=False),
    _asker(BUSIEST_PERSON, Role.member, private=True),
    _asker(BUSIEST_PERSON, Role.admin, private=True),
)


async def index_history(db: Database) -> None:
    """As after an upgrade, but in large batches and without resting."""
    async with db.transaction() as tx:
        await key_values.put(tx, index.UNINDEXED_TASKS, str(await tx.value("SELECT max(id) FROM tasks")))
    while await index.has_history_left(db):
        async with db.transaction() as tx:
            await index.add_history(tx, 10_000)
        await index.catch_up(db)
    if "pg_tables" in db.driver.tables_query:
        await db.all("VACUUM ANALYZE search_entries")  # As autovacuum would have done.


async def speed(url: str, tasks: int, runs: int) -> list[list[str]]:
    db = await open_database(url)
    try:
        progress(f"adding and indexing {tasks:,} tasks")
        await seed(db, tasks, only_tasks=True)
        progress(f"indexed them in {await stopwatch(index_history(db)) / 1000:.0f} s")
        return await _timings(db, tasks, runs)
    finally:
        await db.close()


async def _timings(db: Database, tasks: int, runs: int) -> list[list[str]]:
    ways: dict[str, Callable[[Principal, str], Awaitable[object]]] = {
        "": lambda who, text: search.find(db.slow, who, text),
        "`/tasks`: ": lambda who, text: views.listing(db.slow, who, views.Filter(words=text), 16),
    }
    rows = []
    for (prefix, way), (label, query) in itertools.product(ways.items(), QUERIES.items()):
        text = query.format(number=tasks // 10 * 5 + 2)  # That task is in the busiest space.
        times = [await typical(runs, lambda: stopwatch(way(who, text))) for who in ASKERS]  # noqa: B023
        rows.append([prefix + label, *map(figure, times), verdict(max(times) < SEARCH_MS)])
    for label, cost in (await _indexing_cost(db, min(tasks, 1000))).items():
        rows.append([f"Indexing one more task: {label}", figure(cost), "", "", "", verdict(cost < INDEXING_MS)])
    return rows


async def _indexing_cost(db: Database, count: int) -> dict[str, float]:
    """Milliseconds a task, at ten tasks a heartbeat. The two inserts share commits that the task makes anyway."""
    chance, origin, own, later = random.Random(0), ASKERS[0].origin, 0.0, 0.0

    def text(words: int) -> str:
        return " ".join(f"word{int(chance.paretovariate(0.3)) % 50_000}" for _ in range(words))

    for first in range(10**9, 10**9 + count, 10):
        for result_words in (0, 60):
            texts = [(text(20), text(result_words)) for _ in range(10)]
            async with db.transaction() as tx:
                started = time.perf_counter()
                for number, (request, result) in enumerate(texts, first):
                    await index.put_task(tx, number, origin, None, request, request, result)
                own += (time.perf_counter() - started) * 1000
            later += await stopwatch(index.catch_up(db))
    return {"when it is posted and ends": own / count, "in the background": later / count}


async def recall(url: str, routine_tasks: int) -> list[list[str]]:
    """Each question is searched for as it was asked. What it needs is the oldest of the history, under all the rest."""
    story = tomllib.loads((Path(__file__).parent / "questions.toml").read_text(encoding="utf-8"))
    history, chance = History(await open_database(url)), random.Random(0)
    try:
        for entry in story["history"]:
            await (history.answer if entry.get("by_lead") else history.task)(entry["asked"], entry["answer"])
        for number in range(routine_tasks):
            chore = chance.choice(story["chores"])
            asked, answer = (chore[key].format(chance.choice(story["services"]), number) for key in ("asked", "answer"))
            await history.task(asked, answer, schedule=chore.get("schedule"))
        await history.indexed()
        ranks: dict[str, list[int]] = {"direct": [], "reworded": []}
        for entry, (kind, found) in itertools.product(story["history"], ranks.items()):
            titles = [hit.title[:40] for hit in await history.find(entry[kind])]
            found.append(titles.index(entry["asked"][:40]) + 1 if entry["asked"][:40] in titles else 0)
    finally:
        await history.db.close()
    labels = {"direct": "That name the subject", "reworded": "In other words"}
    return [
        [labels[kind], *map(str, (len(found), found.count(1), len(found) - found.count(0)))]
        for kind, found in ranks.items()
    ]
