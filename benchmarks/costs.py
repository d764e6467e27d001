"""What one reply and one task cost the database, for sizing a deployment."""

import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from benchmarks.harness import crew_on, soon
from benchmarks.report import figure
from router.store.opening import sqlite_path
from router.store.postgres import PostgresWriter
from router.store.sqlite import Sqlite
from tests.standins.model import Call
from tests.support.crew import Crew

HEADER = ("Work", "A second", "Statements each", "kB stored each")
TOOL_CALLS = 10
WORK = {"A reply from the lead": "hello", f"A task with {TOOL_CALLS} tool calls of 2 kB": "!task write the files"}


async def measure(new_database: Callable[[], Awaitable[str]], count: int) -> list[list[str]]:
    rows = []
    for label, text in WORK.items():
        async with crew_on(await new_database(), team={"max_active": count}) as crew:
            rows.append([label, *map(figure, await _burst(crew, text, count))])
    return rows


async def _burst(crew: Crew, text: str, count: int) -> tuple[float, float, float]:
    chat = crew.chats[0]
    writes = [Call("write_file", path=f"{n}.txt", content=f"line {n} of text\n" * 128) for n in range(TOOL_CALLS)]
    crew.model.on("write the files", *writes, "Finished.")
    crew.model.on("hello", "Finished.")
    await crew.start(slack={"allow": [chat.user(person) for person in range(count)]})
    await crew.service.services.model.load()

    async def answered() -> bool:
        return len(chat.showing("Finished.")) == count

    stored, started = await _bytes(crew), time.perf_counter()
    with _counted_writes() as statements:
        for person in range(count):
            chat.dm(person, text)
        await soon(answered)
    seconds = time.perf_counter() - started
    return count / seconds, statements[0] / count, (await _bytes(crew) - stored) / count / 1000


@contextmanager
def _counted_writes() -> Iterator[list[int]]:
    """The statements inside transactions."""
    count = [0]

    def counted(call: Callable[..., Any]) -> Callable[..., Any]:
        def counting(writer: object, sql: str, params: object) -> Any:
            count[0] += not sql.startswith("SAVEPOINT")
            return call(writer, sql, params)

        return counting

    with (
        patch.object(Sqlite, "write", counted(Sqlite.write)),
        patch.object(PostgresWriter, "write", counted(PostgresWriter.write)),
    ):
        yield count


async def _bytes(crew: Crew) -> int:
    on_sqlite = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    on_postgres = "SELECT pg_database_size(current_database())"
    size: int = await crew.db.value(on_sqlite if sqlite_path(crew.config.store.url) else on_postgres)
    return size
