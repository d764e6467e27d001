"""Going back to a copy that the database's own tools made."""

import sqlite3
import subprocess
from contextlib import closing

import pytest

from router.store import progress, restoring
from router.store.opening import open_database
from tests.standins.base import until
from tests.support.crew import ANN
from tests.support.jobs import asked, lines, recorder
from tests.support.marks import on_both_stores
from tests.support.postgres import programs
from tests.support.scenes import says

pytestmark = on_both_stores


@pytest.fixture
def copy(server, store_url, tmp_path):
    async def copy():
        if server:
            url = await server.new_database()
            dump = subprocess.run([programs() / "pg_dump", "-Fc", store_url], check=True, capture_output=True).stdout
            subprocess.run([programs() / "pg_restore", "--dbname", url], check=True, input=dump)
            return url
        with closing(sqlite3.connect(tmp_path / "crewline.db")) as database:
            database.execute("VACUUM INTO ?", [str(tmp_path / "copy.db")])
        return f"sqlite:///{tmp_path / 'copy.db'}"

    return copy


async def test_a_runbook_that_ran_after_the_copy_asks_first_and_numbers_are_not_reused(crew, chat, copy, tmp_path):
    await crew.start(runbooks={"drop_prod": {"command": recorder(ran := tmp_path / "ran", "drop_prod")}})
    await crew.operator("/pause")
    await says(crew, ANN, "/run drop_prod", "#1")
    earlier = await copy()
    await crew.operator("/resume")
    await until(lambda: lines(ran))
    await crew.quiet()
    await crew.close()
    crew.db = None
    crew.advance(5)
    await crew.start(store={"url": earlier})
    await crew.operator("/resume")
    await asked(chat, "may have been done already", "It is done")
    assert len(lines(ran)) == 1
    await says(crew, ANN, "/task something new", "#100")


async def test_a_copy_is_restored_once_and_the_original_never(db, copy, tmp_path):
    await progress.count(db, tmp_path)
    earlier = await open_database(await copy())
    try:
        await progress.count(db, tmp_path)
        await progress.count(earlier, tmp_path)
        first = await restoring.latest(earlier)
        for each in (db, earlier, earlier, db):
            await progress.count(each, tmp_path)
        assert first
        assert (await restoring.latest(earlier), await restoring.latest(db)) == (first, None)
    finally:
        await earlier.close()
