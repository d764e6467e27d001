"""Older databases are opened, and newer ones are refused."""

import pytest

from router.failures import Misconfigured, Refused
from router.store import copying
from router.store.opening import FORMAT, open_database, sqlite_path
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.tables import contents, execute

STALE = "while its format is unreleased, run `python -m scripts.make_fixture`; after that, add a migration"


async def test_the_fixture_has_every_kind_of_row(format_1):
    assert [table for table, rows in (await contents(format_1)).items() if not rows] == []


async def test_the_fixture_opens_with_the_schema_that_a_new_database_has(format_1, db):
    old = await open_database(format_1)
    try:
        schemas = [await each.all("SELECT name, sql FROM sqlite_master") for each in (old, db)]
    finally:
        await old.close()
    assert dict(map(tuple, schemas[0])) == dict(map(tuple, schemas[1])), STALE


@on_both_stores
async def test_the_unfinished_work_in_a_format_1_database_is_carried_on(format_1, store_url, crew, chat, model):
    await copying.copy(format_1, store_url)
    await crew.configure(teammates={"ada": {"role": "writer"}})
    crew.advance(await crew.db.value("SELECT max(at) FROM steps") + 120 - crew.db.now())
    model.on("pick a colour", lambda request: f"So {request.result} it is.")
    model.on("get cut off", "Finished after all.")
    await crew.start(runbooks={"greet": {"command": ["echo", "greetings"], "approval": True}})
    for text in ("DONE8", "Finished after all.", "DONE9"):
        await chat.wait_for(text)
    chat.mention(ANN, "!answer 2 green")  # A new stand-in would reuse the ids of the stored slash commands.
    chat.mention(ADMIN, "!approve 5")
    chat.dm(BEN, "which word? TOK10")
    for text in ("green", "DONE3", "greetings", "DONE10"):
        await chat.wait_for(text)
    await crew.quiet()
    assert "Grüße, 世界".encode() in [path.read_bytes() for path in crew.folder.glob("workspace/tasks/3-*/inputs/*/*")]
    assert "quince" in model.asked("TOK10")[0].text
    assert await crew.db.column("SELECT id FROM tasks WHERE state <> 'completed'") == [4]
    assert not chat.showing("Written.")


@on_both_stores
async def test_a_database_from_a_newer_version_is_refused_untouched(format_1, store_url, tmp_path):
    await copying.copy(format_1, store_url)
    await execute(store_url, f"INSERT INTO crewline_format (version) VALUES ({FORMAT + 1})")

    async def state():
        return path.read_bytes() if (path := sqlite_path(store_url)) else await contents(store_url)

    before = await state()
    with pytest.raises(Misconfigured, match=f"has format {FORMAT + 1}.*Upgrade crewline"):
        await open_database(store_url)
    for source, target in ((store_url, f"sqlite:///{tmp_path}/copy.db"), (format_1, store_url)):
        with pytest.raises(Refused, match=f"has format {FORMAT + 1}"):
            await copying.copy(source, target)
    assert await state() == before
