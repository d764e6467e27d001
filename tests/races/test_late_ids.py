"""A transaction that began first may commit last, so a row can appear with a lower id than those already read."""

import re

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN
from tests.support.scripts import echo

TABLES = ("inbox", "outbox", "files", "search_entries", "tasks")


async def next_ids(db, number):
    async with db.transaction() as tx:
        for table in TABLES:
            await tx.all("SELECT setval(pg_get_serial_sequence(:table, 'id'), :number)", table=table, number=number)


async def test_rows_with_lower_ids_are_fetched_read_sent_and_indexed(crew, chat, model):
    model.on("read it", lambda request: Call("read_file", path=re.search(r"inputs/\d+/a.txt", request.text)[0]), echo)
    await crew.start()
    for first_id, person, word in ((200, ANN, "plums"), (100, BEN, "quinces")):
        await next_ids(crew.db, first_id)
        chat.dm(person, "!task read it", files={"a.txt": word.encode()})
        chat.dm(person, f"hello TOK{first_id}")
        await chat.wait_for(word)
        await chat.wait_for(f"DONE{first_id}")
        await crew.quiet()
        await until(lambda: is_indexed(crew.db))
        assert f"#{first_id + 1}" in (await crew.operator(f"/search {word}")).text


async def is_indexed(db):
    return not await db.all("SELECT 1 FROM search_entries WHERE terms IS NULL")
