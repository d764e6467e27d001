"""Backup, restore and move."""

import tracemalloc

import pytest

from router.failures import Misconfigured, Refused, StoreError
from router.store import bulk, copying
from router.store.opening import open_database, sqlite_path
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_both_stores
from tests.support.tables import contents, execute


@pytest.fixture
async def empty_postgres(postgres_server):
    yield (url := await postgres_server.new_database())
    await postgres_server.drop_database(url)


async def leave_a_question(real, chat, model):
    model.on("pick a colour", Call("ask_person", question="Which colour?"), lambda asked: f"So {asked.result} it is.")
    await real.start()
    chat.command(ANN, "/task pick a colour")
    question = await chat.wait_for("Which colour?")
    await real.quiet()
    return question


async def backed_up(path):
    """Without the row that says when the backup was taken."""
    tables = await contents(f"sqlite:///{path}")
    return tables | {"facts": [row for row in tables["facts"] if row[0] != "copied_at"]}


async def follow_up(real, chat, question):
    await real.db.close()
    real.db = None
    await real.start()
    chat.reply(ANN, "green", question)
    assert (await chat.wait_for("it is.")).thread == question.thread
    chat.command(ANN, "/task TOK2")
    await chat.wait_for("DONE2")


@on_both_stores
async def test_a_backup_taken_while_running_is_private_and_carries_on_once_restored(real, chat, model, server):
    question = await leave_a_question(real, chat, model)
    code, output, errors = await real.cli("backup")
    assert (code, errors) == (0, "") and "1 task," in output
    (backup,) = real.folder.glob("crewline-*.db*")
    assert backup.stat().st_mode & 0o777 == 0o600
    await real.kill()
    await real.configure(store={"url": await server.new_database() if server else f"sqlite:///{real.folder}/new.db"})
    saved = backup.read_bytes()
    assert (await real.cli("restore", backup))[0] == 0
    assert backup.read_bytes() == saved
    await follow_up(real, chat, question)


async def test_a_move_waits_for_the_service_to_stop_and_closes_the_old_database(real, chat, model, empty_postgres):
    question = await leave_a_question(real, chat, model)
    code, _, errors = await real.cli("move", empty_postgres)
    assert code == 1 and "Stop it first" in errors
    assert await contents(empty_postgres) == {}
    await real.kill(15)
    assert (await real.cli("move", empty_postgres))[0] == 0
    code, _, errors = await real.cli("post", "lost?")
    assert code == 2 and "moved" in errors
    await real.configure(store={"url": empty_postgres})
    await follow_up(real, chat, question)


async def test_every_value_survives_the_way_through_postgresql_and_back(format_1, empty_postgres, tmp_path):
    await (await open_database(format_1)).close()  # A move brings it to the current format first.
    before = await contents(format_1)
    await copying.move(format_1, empty_postgres)
    await copying.back_up(empty_postgres, tmp_path / "back.db")
    assert await backed_up(tmp_path / "back.db") == before
    await copying.copy(format_1, undone := f"sqlite:///{tmp_path}/undone.db")
    assert await contents(undone) == before


@on_both_stores
async def test_the_ids_of_pruned_rows_are_not_given_out_again(format_1, store_url, db, tmp_path):
    last = max(row[0] for row in (await contents(format_1))["notes"])
    await execute(format_1, "DELETE FROM notes")
    await copying.copy(format_1, store_url)
    await copying.copy(store_url, onward := f"sqlite:///{tmp_path}/onward.db")
    for url in (store_url, onward):
        await execute(url, "INSERT INTO notes (space, author, text) VALUES ('', '', '')")
        assert (await contents(url))["notes"][0][0] == last + 1


@on_both_stores
async def test_a_backup_shows_one_moment_and_holds_up_no_writer(format_1, store_url, db, tmp_path, monkeypatch):
    await copying.copy(format_1, store_url)
    before, copy_table = await contents(store_url), copying._copy_table

    async def meanwhile(*arguments):
        async with db.transaction() as tx:
            await tx.run("INSERT INTO notes (space, author, text) VALUES ('', '', 'later')")
        return await copy_table(*arguments)

    monkeypatch.setattr(copying, "_copy_table", meanwhile)
    await copying.back_up(store_url, tmp_path / "backup.db")
    assert await backed_up(tmp_path / "backup.db") == before != await contents(store_url)


@on_both_stores
async def test_a_copy_that_differs_is_not_kept(format_1, store_url, monkeypatch):
    for kind in (bulk.SqliteTables, bulk.PostgresTables):

        async def write(self, table, columns, rows, real=kind.write):
            await real(self, table, columns, rows)
            await self.all("UPDATE tasks SET cost = cost + 1e-9")

        monkeypatch.setattr(kind, "write", write)
    with pytest.raises(StoreError, match="table tasks differs"):
        await copying.copy(format_1, store_url)
    assert await contents(store_url) == {}


@on_both_stores
async def test_nothing_is_overwritten(format_1, store_url):
    await copying.copy(format_1, store_url)
    before = await contents(store_url)
    with pytest.raises(Refused, match="never overwritten"):
        await copying.copy(format_1, store_url)
    with pytest.raises(Refused, match="exists already"):
        await copying.back_up(store_url, sqlite_path(format_1))
    assert await contents(store_url) == before


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b"not a database" * 99])
async def test_a_damaged_backup_is_refused_by_name(format_1, tmp_path, damage):
    path = sqlite_path(format_1)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StoreError, match=path.name):
        await copying.copy(format_1, f"sqlite:///{tmp_path}/new.db")


async def test_a_backup_that_fails_leaves_no_file(tmp_path):
    with pytest.raises(Misconfigured, match=r"no crewline database at .*absent\.db"):
        await copying.back_up(f"sqlite:///{tmp_path}/absent.db", tmp_path / "backup.db")
    assert list(tmp_path.iterdir()) == []


async def test_a_copy_holds_only_a_few_rows_in_memory(format_1, empty_postgres, tmp_path):
    one_file = "INSERT INTO files (name, media_type, state, created_at, data) VALUES ('', '', '', 0, zeroblob(1000000))"
    await execute(format_1, *[one_file] * 50)
    tracemalloc.start()
    try:
        await copying.move(format_1, empty_postgres)
        await copying.back_up(empty_postgres, tmp_path / "back.db")
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


async def test_another_programs_table_is_neither_copied_nor_dropped(empty_postgres, tmp_path):
    await (await open_database(empty_postgres)).close()
    await execute(empty_postgres, "CREATE TABLE orders (id INTEGER)")
    assert "orders" not in await copying.back_up(empty_postgres, tmp_path / "backup.db")
    await copying.restore(tmp_path / "backup.db", empty_postgres)
    assert "orders" in await contents(empty_postgres)
