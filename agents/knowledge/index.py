"""Filling the search index.

Adding an entry is one plain insert. Its terms are worked out later, in batches, because a full-text index takes many
entries at once far more cheaply than one in each commit.
"""

import asyncio
import hashlib
import time
from collections.abc import Sequence
from typing import Literal, NoReturn

from agents.knowledge import words
from router.messages import Address, Origin, Reply
from router.store import Database, Reader, Row, RowReader, Tx, dump, key_values
from router.text import clipped, redact

Kind = Literal["task", "answer", "note"]
MAX_CHARACTERS = 30_000
"""Of a request, a result or an answer. Of a longer one, the start and the end are kept."""
MAX_TERMS = 100_000
"""PostgreSQL can index a megabyte of distinct terms for one entry."""
BATCH, BATCH_CHARACTERS = 200, 200_000
UNINDEXED_TASKS, UNINDEXED_ANSWERS = HISTORY = ("unindexed_tasks", "unindexed_answers")
"""The keys that hold the newest task and outbox row that are still to be added from before the index existed."""

# A follow-up replaces a task's result on the board. Here each result is added, so that the earlier ones are found too.
PUT_TASK = f"""
    INSERT INTO search_entries (kind, source, space, requester, schedule_id, at, text)
    VALUES ('task', :id, :space, :requester, :schedule_id, :now, :text)
    ON CONFLICT (kind, source) DO UPDATE SET terms = NULL, revision = search_entries.revision + 1, at = excluded.at,
        text = substr(search_entries.text, 1, {3 * MAX_CHARACTERS}) || :result
"""
WAITING = f"""
    SELECT id, revision, space, requester, schedule_id, text FROM (
        SELECT *, sum(length(text)) OVER (ORDER BY id) - length(text) AS characters_before
        FROM (SELECT * FROM search_entries WHERE terms IS NULL ORDER BY id LIMIT {BATCH}) AS oldest
    ) AS counted WHERE characters_before < {BATCH_CHARACTERS}
"""
# One statement for the batch, since FTS5 writes a segment for each statement. A list holds only texts, hence `substr`.
SET_TERMS = """
    UPDATE search_entries SET terms = substr(given.value, 41) FROM EACH :rows AS given
    WHERE search_entries.id = CAST(substr(given.value, 1, 20) AS BIGINT)
        AND revision = CAST(substr(given.value, 21, 20) AS BIGINT)
"""
LOWEST_ID = "SELECT coalesce(min(id), 0) FROM search_entries WHERE id < 0"
ADD_OLD_TASKS = f"""
    INSERT INTO search_entries (id, kind, source, space, requester, schedule_id, at, text)
    SELECT ({LOWEST_ID}) - row_number() OVER (ORDER BY id DESC), 'task', id, space, requester, schedule_id,
        coalesce(ended_at, created_at),
        CASE WHEN substr(text, 1, 20) = substr(title, 1, 20) THEN '' ELSE title || :gap END
        || substr(text, 1, {MAX_CHARACTERS}) || :gap || substr(result, 1, {MAX_CHARACTERS})
    FROM tasks WHERE id BETWEEN :first AND :last AND kind <> 'message' ON CONFLICT DO NOTHING
"""
OLD_ANSWERS = """
    SELECT inbox.id, inbox.origin, content, reply, created_at FROM outbox JOIN inbox ON inbox.id = trace
    WHERE outbox.id BETWEEN :first AND :last AND subject IS NULL AND draft = 0 AND outbox.dedupe IS NULL
        AND mailbox = 'lead' AND kind = 'person' AND outbox.space = inbox.space
    ORDER BY outbox.id DESC
"""
GAP, ROUTINE = "\n\n", "_routine"


def audience(kind: Literal["space", "person"], name: str) -> str:
    """A term that marks the entries of one space or person, so that the index itself leaves out everyone else's."""
    return "_" + hashlib.blake2s(f"{kind} {name}".encode(), digest_size=6).hexdigest()


async def put_task(
    tx: Tx, number: int, origin: Origin, schedule_id: int | None, title: str, text: str, result: str
) -> None:
    result = result and GAP + clipped(result, MAX_CHARACTERS)
    owners = {"space": origin.space, "requester": origin.person, "schedule_id": schedule_id}
    await tx.run(PUT_TASK, id=number, **owners, text=_asked(title, text) + result, result=result)


async def add_steps(tx: Tx, origin: Origin, schedule_id: int | None, steps: Sequence[tuple[int, str, str]]) -> None:
    """A new plan's tasks, each as its number, title and text."""
    same = {"kind": "task", "space": origin.space, "requester": origin.person, "schedule_id": schedule_id}
    rows = [same | {"source": number, "at": tx.now(), "text": _asked(title, text)} for number, title, text in steps]
    await tx.insert_many("search_entries", rows)


def _asked(title: str, text: str) -> str:
    return ("" if text[:20] == title[:20] else title + GAP) + clipped(text, MAX_CHARACTERS)


async def add_answer(tx: Tx, inbox_id: int, origin: Origin, question: str, answer: str, **columns: object) -> None:
    """The lead's answer to a person. It is kept with the question, which often has the words that are searched for."""
    text = redact(f"{' '.join(clipped(question, MAX_CHARACTERS).split())}{GAP}{clipped(answer, MAX_CHARACTERS)}")
    columns = {"at": tx.now(), "space": origin.space, "requester": origin.person, "origin": dump(origin)} | columns
    await tx.insert_if_new("search_entries", kind="answer", source=inbox_id, text=text, **columns)


async def add_note(tx: Tx, number: int, space: str, text: str) -> None:
    await tx.insert("search_entries", kind="note", source=number, space=space, requester="", at=tx.now(), text=text)


async def remove(tx: Tx, kind: Kind, source: int) -> None:
    await tx.run("DELETE FROM search_entries WHERE kind = :kind AND source = :source", kind=kind, source=source)


def terms_of(entry: Row) -> str:
    """The marks of its audiences come first and last, so that every word has a space on both sides."""
    space, person = audience("space", entry["space"]), audience("person", entry["requester"])
    return " ".join([space, *words.terms(entry["text"])[:MAX_TERMS], *[ROUTINE] * bool(entry["schedule_id"]), person])


async def run(db: Database) -> NoReturn:
    """Any number of nodes may do this at once."""

    async def work() -> None:
        await catch_up(db)
        await catch_up_on_history(db)

    await db.signals.repeat(work)


async def catch_up(db: Database) -> None:
    while (waiting := await db.all(WAITING)) and await _index(db, waiting):
        pass


async def catch_up_on_history(db: Database) -> None:
    """It rests for as long as it works, so that the database is free for half of the time."""
    while await has_history_left(db):
        started = time.monotonic()
        async with db.transaction("search index") as tx:
            await add_history(tx, BATCH)
        await catch_up(db)
        await asyncio.sleep(time.monotonic() - started)


async def has_history_left(db: Reader) -> bool:
    return bool(await db.all("SELECT 1 FROM facts WHERE key IN :keys", keys=HISTORY))


async def _index(db: Database, entries: Sequence[Row]) -> bool:
    """Entries that are being changed are left for later. False if all are."""
    rows = await asyncio.to_thread(lambda: {e["id"]: f"{e['id']:20}{e['revision']:20}{terms_of(e)}" for e in entries})
    async with db.transaction("search index") as tx:
        free = await tx.column("SELECT id FROM search_entries WHERE id IN :ids FOR UPDATE SKIP LOCKED", ids=list(rows))
        await tx.run(SET_TERMS, rows=[rows[number] for number in sorted(free)])
    return bool(free)


async def add_history(tx: Tx, count: int) -> None:
    """The next batch, newest first. Answers go before tasks, because only the recent ones are still stored."""
    for key in (UNINDEXED_ANSWERS, UNINDEXED_TASKS):
        if last := await key_values.read(tx, key, int):
            table = "tasks" if key == UNINDEXED_TASKS else "outbox"
            sql = f"SELECT id FROM {table} WHERE id <= :last ORDER BY id DESC LIMIT 1 OFFSET :count"
            rest = await tx.value(sql, last=last, count=count) or 0
            if key == UNINDEXED_TASKS:
                await tx.run(ADD_OLD_TASKS, first=rest + 1, last=last, gap=GAP)
            else:
                await _add_old_answers(tx, rest + 1, last)
            if rest:
                return await key_values.put(tx, key, str(rest))
        await key_values.drop(tx, key)
    return None


async def _add_old_answers(tx: Tx, first: int, last: int) -> None:
    lowest, nowhere = await tx.value(LOWEST_ID), Address("", "", "")
    for count, row in enumerate(await tx.all(OLD_ANSWERS, first=first, last=last), 1):
        stored = RowReader(row)
        origin = stored.read("origin", Origin, lambda: Origin(nowhere, "", ""))
        reply = stored.read("reply", Reply, lambda: Reply(nowhere))
        if not stored.damage and reply.audience == "chat":
            await add_answer(tx, row["id"], origin, row["content"], reply.text, id=lowest - count, at=row["created_at"])
