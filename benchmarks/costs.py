"""What one reply and one task cost the database, for sizing a deployment."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

from benchmarks.harness import crew_on, soon
from benchmarks.report import figure
from router.store import Database
from router.store.opening import sqlite_path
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
    statements, stored, started = _count_statements(crew.service.db), await _bytes(crew), time.perf_counter()
    for person in range(count):
        chat.dm(person, text)

    async def answered() -> bool:
        return len(chat.showing("Finished.")) == count

    await soon(answered)
    seconds, made = time.perf_counter() - started, statements[0]
    return count / seconds, made / count, (await _bytes(crew) - stored) / count / 1000


def _count_statements(db: Database) -> list[int]:
    """Those of the one writer. On PostgreSQL each is a round trip."""
    count = [0]

    def counted(call: Callable[..., Any]) -> Callable[..., Any]:
        def counting(*arguments: object) -> Any:
            count[0] += 1
            return call(*arguments)

        return counting

    for name in ("write", "control"):
        setattr(db.driver, name, counted(getattr(db.driver, name)))
    return count


async def _bytes(crew: Crew) -> int:
    on_sqlite = "SELECT page_count * page_size FROM pragma_page_count(), pragma_page_size()"
    on_postgres = "SELECT pg_database_size(current_database())"
    size: int = await crew.db.value(on_sqlite if sqlite_path(crew.config.store.url) else on_postgres)
    return size
