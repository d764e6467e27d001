"""One suite for both databases."""

import asyncio
from contextlib import suppress
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from router.failures import LeaseLost, StoreError
from router.store import key_values, leases
from router.store.opening import open_database
from router.store.postgres import PostgresWriter
from router.store.sqlite import Sqlite
from tests.standins.base import until
from tests.support.marks import on_both_stores

pytestmark = on_both_stores


async def put(db, key, value="1", *, then=None):
    async with db.transaction() as tx:
        await key_values.put(tx, key, value)
        if then:
            await then(tx)


async def keys(db):
    return set(await db.column("SELECT key FROM facts"))


def count_commits(db, monkeypatch, fail=False):
    writer = Sqlite if db.driver.has_one_writer else PostgresWriter
    commits, real = [], writer.commit

    async def commit(self, topics):
        commits.append(topics)
        if fail:
            raise StoreError("the disk is full")
        await real(self, topics)

    monkeypatch.setattr(writer, "commit", commit)
    return commits


async def test_waiting_transactions_share_a_commit_where_there_is_one_writer(db, store, monkeypatch):
    commits = count_commits(db, monkeypatch)
    await asyncio.gather(*(put(db, f"k{n}") for n in range(100)))
    assert (len(await keys(db)), len(commits)) == (100, 1 if store == "sqlite" else 100)


async def test_an_error_rolls_back_only_its_own_transaction(db):
    async def break_a_rule(tx):
        await tx.run("INSERT INTO facts (key, value) VALUES ('a', 'again')")

    outcomes = await asyncio.gather(put(db, "a"), put(db, "b", then=break_a_rule), put(db, "c"), return_exceptions=True)
    assert [outcome is None for outcome in outcomes] == [True, False, True]
    assert await keys(db) == {"a", "c"}


@given(st.lists(st.lists(st.sampled_from(["write", "read", "break a rule", "raise"]), max_size=4), max_size=6))
@settings(max_examples=40)
async def test_transactions_that_wait_together_each_keep_all_of_their_writes_or_none(db, scripts):
    async def follow(name, script):
        async with db.transaction() as tx:
            for n, action in enumerate(script):
                if action == "write":
                    await key_values.put(tx, f"{name}.{n}", "1")
                elif action == "read":
                    await keys(tx)
                elif action == "break a rule":
                    await tx.run("INSERT INTO facts (key, value) VALUES ('twice', '1'), ('twice', '2')")
                else:
                    raise KeyError

    await db.write_alone("DELETE FROM facts")
    outcomes = await asyncio.gather(*(follow(*each) for each in enumerate(scripts)), return_exceptions=True)
    sound = {name: script for name, script in enumerate(scripts) if set(script) <= {"write", "read"}}
    assert [name for name, outcome in enumerate(outcomes) if outcome is None] == list(sound)
    written = {f"{name}.{n}" for name, script in sound.items() for n, action in enumerate(script) if action == "write"}
    assert await keys(db) == written


async def test_a_cancelled_transaction_leaves_nothing_and_holds_up_no_one(db):
    inside = asyncio.Event()

    async def hang(tx):
        inside.set()
        await asyncio.Event().wait()

    first, stuck, queued, last = map(
        asyncio.create_task, (put(db, "a"), put(db, "b", then=hang), put(db, "c"), put(db, "d"))
    )
    await inside.wait()
    queued.cancel()
    stuck.cancel()
    await asyncio.gather(first, last)
    assert await keys(db) == {"a", "d"}


async def test_cancelling_at_any_moment_leaves_each_transaction_whole_or_absent(db):
    async def pair(n):
        await put(db, f"first{n}", then=lambda tx: key_values.put(tx, f"second{n}", "1"))

    for moment in range(40):
        victim = asyncio.create_task(pair(moment))
        for _ in range(moment):
            await asyncio.sleep(0)
        victim.cancel()
        await put(db, "after")
    stored = await keys(db)
    assert all((f"first{n}" in stored) == (f"second{n}" in stored) for n in range(40))


async def test_a_failed_commit_fails_its_whole_group_and_wakes_no_one(db, monkeypatch):
    async def notify(tx):
        tx.notify("work")

    woken = []
    monkeypatch.setattr(db.signals, "fire", woken.append)
    with monkeypatch.context() as patch:
        count_commits(db, patch, fail=True)
        outcomes = await asyncio.gather(put(db, "a", then=notify), put(db, "b"), return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [StoreError, StoreError]
    assert (await keys(db), woken) == (set(), [])
    await put(db, "c")
    assert await keys(db) == {"c"}


async def test_a_broken_connection_spares_the_transactions_that_have_not_begun(db, store):
    async def break_it(tx):
        await (tx.writer.roll_back() if store == "sqlite" else tx.writer.connection.close())
        await key_values.put(tx, "more", "1")

    outcomes = await asyncio.gather(put(db, "a", then=break_it), put(db, "b"), return_exceptions=True)
    assert ([type(outcome) for outcome in outcomes], await keys(db)) == ([StoreError, type(None)], {"b"})


async def test_nothing_is_seen_before_the_commit(db):
    async def look(tx):
        assert await keys(db) == set()
        assert await key_values.get(tx, "a") == "1"

    await put(db, "a", then=look)
    assert await keys(db) == {"a"}


async def test_a_nested_transaction_is_refused(db):
    with pytest.raises(RuntimeError, match="do not nest"):
        await put(db, "a", then=lambda tx: put(db, "b"))
    assert await keys(db) == set()


async def test_writers_on_two_connections_never_miss_each_others_changes(db, store_url):
    async def increment(database):
        async with database.transaction() as tx:
            await key_values.put(tx, "n", str(int(await key_values.get(tx, "n") or 0) + 1))

    async def many(database):
        for _ in range(50):
            await increment(database)

    other = await open_database(store_url)
    await asyncio.gather(many(db), many(other), many(db), many(other))
    await other.close()
    assert await key_values.get(db, "n") == "200"


async def test_another_process_commit_wakes_a_listener(db, store_url):
    async def notify(tx):
        tx.notify("work")

    heard, other = [], await open_database(store_url)
    watching = asyncio.create_task(db.driver.watch(heard.append))
    await until(lambda: heard)
    heard.clear()
    await put(other, "a", then=notify)
    assert (await until(lambda: heard))[0] in (None, ["work"])
    watching.cancel()
    await other.close()


async def test_values_stay_values(db):
    text = "'; DROP TABLE facts; -- :key $1 ? %s \\ 漢 🚀"
    await put(db, text, text)
    assert await db.column("SELECT value FROM facts WHERE key IN :keys", keys=[text, "other"]) == [text]
    assert await db.column("SELECT value FROM facts WHERE key NOT IN :keys", keys=[]) == [text]


async def test_a_named_lease_has_one_holder_and_fences_the_last(db, clock):
    first = await leases.take(db, "job", "node-a")
    assert await leases.take(db, "job", "node-b") is None
    clock.advance(leases.SECONDS + 1)
    assert (await leases.take(db, "job", "node-b")).epoch == first.epoch + 1
    for key in ("late", "no such row"):
        with pytest.raises(LeaseLost):
            await put(db, "late", then=partial(first.write, update=f"UPDATE facts SET value = '2' WHERE key = '{key}'"))
    assert await keys(db) == set()


async def test_many_rows_go_in_with_their_ids_in_order(db):
    rows = [{"space": "ops", "author": "ann", "text": f":text_0 '{n}"} for n in range(1001)]
    async with db.transaction("ops") as tx:
        assert await tx.insert_many("notes", []) == []
        assert len(await tx.insert_many("notes", rows, "RETURNING id")) == 1001
    assert await db.column("SELECT text FROM notes ORDER BY id") == [row["text"] for row in rows]


async def test_a_last_write_is_made_once_and_is_undone_with_its_part(db):
    add_one = "UPDATE facts SET value = value || '+' WHERE key = :key"
    await asyncio.gather(put(db, "a"), put(db, "b"))
    async with db.transaction("ops") as tx:
        tx.run_last(("a", 0), add_one, key="a")
        tx.run_last(("a", 0), add_one, key="a")
        with suppress(KeyError):
            async with tx.undone_on_error():
                tx.run_last(("b", 0), add_one, key="b")
                raise KeyError
    assert await db.column("SELECT value FROM facts ORDER BY key") == ["1+", "1"]


@given(
    st.lists(
        st.tuples(st.sampled_from(["facts", "prompts"]), st.sampled_from("pdcr"), st.sampled_from("ab")), max_size=12
    )
)
@settings(max_examples=60)
async def test_each_statement_sees_all_the_writes_before_it(db, steps):
    key_of, value_of = {"facts": "key", "prompts": "digest"}, {"facts": "value", "prompts": "body"}
    expected = {"facts": {}, "prompts": {}}

    async def stored(reader, table):
        return {row[0]: row[1] for row in await reader.all(f"SELECT * FROM {table}")}

    async with db.transaction("ops") as tx:
        await tx.run("DELETE FROM facts")
        await tx.run("DELETE FROM prompts")
        for n, (table, action, name) in enumerate(steps):
            key, value, other = key_of[table], value_of[table], next(each for each in expected if each != table)
            if action == "p":
                await tx.upsert(table, key, **{key: name, value: str(n)})
                expected[table][name] = str(n)
            elif action == "d":
                await tx.run(f"DELETE FROM {table} WHERE {key} = :name", name=name)
                expected[table].pop(name, None)
            elif action == "c":
                await tx.run(f"UPDATE {table} SET {value} = (SELECT CAST(count(*) AS TEXT) FROM {other})")
                expected[table] = dict.fromkeys(expected[table], str(len(expected[other])))
            else:
                assert await stored(tx, table) == expected[table]
    assert {table: await stored(db, table) for table in expected} == expected


async def test_a_write_that_fails_is_undone_with_its_own_part(db):
    async with db.transaction("ops") as tx:
        await key_values.put(tx, "a", "1")
        with pytest.raises(Exception, match=r"(?i)unique"):
            async with tx.undone_on_error():
                await tx.insert("facts", key="a", value="again")
        await key_values.put(tx, "b", "1")
    assert await keys(db) == {"a", "b"}


async def test_the_clock_does_not_jump_within_a_transaction(db, clock):
    async with db.transaction("ops") as tx:
        before = tx.now()
        clock.advance(days=8)
        assert tx.now() - before < 86400 < db.now() - before
