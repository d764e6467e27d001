"""What a search finds, and in which order."""

import random

import pytest

from agents.board import completion, handover, reopening, views
from agents.board.task import fetch
from agents.config.retention import RetentionSettings
from agents.knowledge import index, notes, ranking
from agents.upkeep import retention
from router.access import Role
from router.failures import Refused
from router.store import copying
from router.store.opening import open_database
from tests.agents.board.bench import NO_ONE
from tests.agents.knowledge.history import History, asker, origin
from tests.support.marks import on_both_stores

pytestmark = on_both_stores
FINDS = {
    "Renew the wildcard certificate for staging": ["staging certificate", "CERTIFICATES renewed", "the staging's"],
    "Überprüfung der Straße": ["überprüfung", "UBERPRUFUNG", "U\u0308berpru\u0308fung", "strasse"],
    "Traceback in /srv/app/main.py, near order_id": ["main.py", "app/main.py", "order_id", "order id", "srv"],
    "See INC-1234 on 10.0.3.17": ["inc-1234", "1234", "ＩＮＣ－１２３４", "10.0.3.17"],
    "数据库连接超时了，请检查redis配置": ["超时", "数据库", "连接超时", "redis", "库"],
    "Перезапусти СЕРВЕР, फिर जाँच करें": ["сервер", "जाँच"],
    "Lorem ipsum dolor " * 400 + "zanzibar": ["zanzibar"],
}


async def test_words_match_in_any_order_case_form_and_script(history, monkeypatch):
    numbers = {text: await history.task(text, "Done.") for text in FINDS}
    for is_indexed in (False, True):
        for text, queries in FINDS.items():
            for query in queries:
                assert await history.labels(query) == [f"#{numbers[text]}"], (query, is_indexed)
                assert not is_indexed or await history.listed(query) == [numbers[text]], query
        await history.indexed()
        monkeypatch.setattr(views, "LATEST_READ", 0)  # From here on, only the index can find them.
        monkeypatch.setattr(views, "LATEST_TITLES", 0)


async def test_what_is_typed_is_never_query_syntax(history):
    await history.task("run rm -rf on the cache", "Not near the database.")
    await history.indexed()
    for query in ("-rf", "cache NOT rm", 'cache AND "unicorn', "NEAR(cache, 2)", "terms: cache*", "!cache & (x | 'y"):
        assert await history.labels(query) == ["#1"], query
    mark, chance = index.audience("space", origin().space), random.Random(1)
    symbols = "\"'()*:^-+&|!<>\\%_#$;{}./@\0 \né々\u0301ー"
    for query in ("", "***", mark, "#0", *("".join(chance.choices(symbols, k=8)) for _ in range(40))):
        assert await history.labels(query) == [], query
    with pytest.raises(Refused, match="500 characters"):
        await history.find("x" * 501)


async def test_rare_words_and_exact_identifiers_rank_first_with_the_passage_that_matches(history):
    await history.task("Why was INC-1234 opened?", "Filler comes first. " * 30 + "The database ran out of inodes.")
    await history.task("Is INC-99 like order 1234?", "No.")
    for n in range(4):
        await history.task(f"Check database {n}", "The database is fine.")
    await history.indexed()
    assert await history.labels("INC-1234") == ["#1", "#2"]
    best, *others = await history.find("what about the database inodes?")
    assert (best.number, best.excerpt, len(others)) == (1, "…The database ran out of inodes.", 4)
    assert others[0].excerpt == "The database is fine."
    assert best.link.endswith("/C1/p175") and best.at == pytest.approx((await fetch(history.db, 1)).ended_at, abs=5)


async def test_an_old_entry_is_found_when_each_of_its_words_is_common(history, monkeypatch):
    monkeypatch.setattr(ranking, "NEWEST", 3)
    monkeypatch.setattr(views, "FIRST_MATCHES", 2)
    monkeypatch.setattr(views, "LATEST_READ", 0)
    monkeypatch.setattr(views, "LATEST_TITLES", 0)
    await history.task("deploy billing", by="ben")
    for text in ("deploy search", "audit billing") * 4:
        await history.task(text, "Done.")
    await history.indexed()
    assert (await history.labels("billing deploy"))[0] == "#1 (pending)"
    assert await history.listed("deploy", requester="ben") == [1]
    assert await history.listed("deploy", states=["completed"], limit=2, offset=1) == [6, 4]


async def test_the_newest_matches_are_found_however_far_apart_they_lie(history, db):
    for entry in (-70_000, -1, 5, 200_000, 260_000, 262_144):
        async with db.transaction() as tx:
            await index.add_answer(tx, entry, origin(), "quince?", "Yes.", id=entry)
    await history.indexed()
    for most in range(1, 8):
        found = await db.column("SELECT id FROM newest_matches(:query, :most) AS found", query="yes", most=most)
        assert found == [262_144, 260_000, 200_000, 5, -1, -70_000][:most]


async def test_scheduled_runs_do_not_crowd_out_what_people_asked(history, monkeypatch):
    monkeypatch.setattr(ranking, "NEWEST", 5)
    await history.task("Why does the disk fill up on weekends?", "Because backups are written twice.")
    for _ in range(12):
        await history.task("Check the disk", "The disk is fine.", schedule=7)
    await history.indexed()
    assert await history.labels("disk") == ["#1", "#13", "#12"]
    assert len(await history.listed("disk")) == 13


async def test_a_result_that_a_follow_up_replaced_is_still_found(history, db):
    await history.task("Pick a database", "CockroachDB.")
    await history.indexed()
    async with db.transaction() as tx:
        await reopening.follow_up(tx, NO_ONE, await fetch(tx, 1), origin())
        await completion.end(tx, await handover.take(tx, await fetch(tx, 1), "", "node"), "completed", "Welcome.")
    await history.indexed()
    assert await history.labels("cockroachdb") == await history.labels("welcome") == ["#1"]


async def test_a_task_that_ends_while_it_is_being_indexed_is_indexed_again(history, db):
    await history.task("Pick a database")
    read_before = await db.all(index.WAITING)
    async with db.transaction() as tx:
        await completion.end(tx, await fetch(tx, 1), "failed", "No quorum.")
    await index._index(db, read_before)
    await history.indexed()
    assert await history.labels("quorum") == ["#1 (failed)"]


async def test_what_is_pruned_or_deleted_is_forgotten(history, db, clock, tmp_path):
    await history.task("quince task", "Done.")
    await history.answer("quince?", "An answer.")
    note = await history.note("quince note")
    await history.indexed()
    for days, left in ((89, 3), (2, 2)):
        clock.advance(days=days)
        await retention.prune(db, RetentionSettings(), tmp_path)
        assert len(await history.find("quince")) == left
    async with db.transaction() as tx:
        await notes.delete(tx, origin().space, note)
    assert await history.labels("quince") == ["#1"]
    assert len(await db.all("SELECT id FROM newest_matches(:query, 9) AS found", query="quinc")) == 1


async def test_history_is_indexed_in_batches_after_the_upgrade(format_1, store_url, monkeypatch):
    monkeypatch.setattr(index, "BATCH", 3)
    await copying.copy(format_1, store_url)
    history, admin = History(await open_database(store_url)), asker("root", "dm", Role.admin)
    try:
        assert await index.has_history_left(history.db) and await history.labels("colour", admin) == []
        await history.task("A newer colour")
        await history.indexed()
        assert not await index.has_history_left(history.db)
        assert [hit.task.text for hit in await history.find("colour", admin)] == ["A newer colour", "pick a colour"]
        assert {hit.kind for hit in await history.find("quince", admin)} >= {"answer"}
        indexed = await history.db.column("SELECT source FROM search_entries WHERE kind = 'task' ORDER BY id")
        assert indexed == await history.db.column("SELECT id FROM tasks WHERE kind <> 'message' ORDER BY id")
    finally:
        await history.db.close()


async def test_a_restored_backup_can_be_searched_at_once(store_url, db, tmp_path):
    original = History(await open_database(url := f"sqlite:///{tmp_path}/original.db"))
    await original.task("Pick a database", "CockroachDB.")
    await original.indexed()
    await original.db.close()
    await copying.back_up(url, tmp_path / "backup.db")
    await copying.restore(tmp_path / "backup.db", store_url)
    restored = History(await open_database(store_url))
    try:
        assert await restored.labels("cockroachdb") == ["#1"]
        await restored.note("We use CockroachDB.")
        await restored.indexed()
        assert len(await restored.find("cockroachdb")) == 2
    finally:
        await restored.db.close()


async def test_part_of_a_title_is_found_however_busy_other_spaces_are(history, monkeypatch):
    monkeypatch.setattr(views, "LATEST_READ", 1)
    monkeypatch.setattr(views, "LATEST_TITLES", 2)
    await history.task("Upgrade PostgreSQL", "Done.")
    await history.task("Order lunch", "Done.")
    for _ in range(3):
        await history.task("Vacuum PostgreSQL", "Done.", by="ben", space="C2")
    await history.indexed()
    assert await history.listed("postgres") == await history.listed("gresql", asker(space="dm")) == [1]


async def test_the_newest_matches_of_a_word_that_was_once_common_are_found(history, db):
    rows = "SELECT n * 97, 'note', n, 'a', '', CASE WHEN n <= 2100 THEN 'quince' ELSE 'pear' END FROM numbers"
    async with db.transaction() as tx:
        await tx.run(f"""
            WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < 2500)
            INSERT INTO search_entries (id, kind, source, space, requester, text) {rows}
        """)
    await history.indexed()
    for query, last in (("quinc NOT _routine", 2100), ("(pear OR quinc)", 2500)):
        found = await db.column("SELECT id FROM newest_matches(:query, 90) AS found", query=query)
        assert found == [n * 97 for n in range(last, last - 90, -1)]


async def test_an_excerpt_for_people_has_no_markdown_marks(history):
    answer = (
        "## Cause\n\nThe **quince** job in `cron.py` hit [a limit](https://example.com/a).\n\n```sh\nrm *.tmp *.o\n```"
    )
    plain = "Cause The quince job in cron.py hit a limit (https://example.com/a). rm *.tmp *.o"
    await history.task("Why did __init__.py fail?", answer)
    await history.answer("Why did __init__.py fail?", answer)
    await history.indexed()
    hits = await history.find("quince", plain=True)
    assert [(hit.title, hit.excerpt) for hit in hits] == [("Why did __init__.py fail?", plain)] * 2
    assert "**quince**" in (await history.find("quince"))[0].excerpt
