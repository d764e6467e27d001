"""What is old is pruned, what is unfinished is not, and a pruned task can still be followed up."""

import pytest

from agents.board import reopening
from agents.board.task import fetch
from agents.config.retention import RetentionSettings
from agents.services import folder_name
from agents.upkeep import retention
from router.access import Role, people
from router.messages import Address
from router.messages.origin import Origin, nowhere
from router.outbox import outbox
from router.store import copying, leases
from router.store.opening import open_database
from tests.agents.knowledge.history import History
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.tables import contents

pytestmark = on_both_stores
REPORT = (Call("write_file", path="report.txt", content="figures"), Call("attach_file", path="report.txt"), "Written.")


async def prune(crew, days):
    """With the service stopped, so that the jump in time touches nothing else."""
    await crew.stop()
    crew.advance(days=days)
    return await retention.prune(crew.db, crew.config.retention, crew.config.team.workspace)


def folders(crew):
    return sorted(path.name.partition("-")[0] for path in crew.folder.glob("workspace/*/[0-9]*-*"))


async def count(crew, rows):
    return await crew.db.value(f"SELECT count(*) FROM {rows}")


@pytest.fixture
async def report(crew, chat, model):
    """Task 1, finished, with a folder and a file. Gives its answer."""
    model.on("write the report", *REPORT)
    await crew.start(team={"expire_days": 10_000})
    chat.command(ANN, "/task write the report")
    answer = await chat.wait_for("Written.")
    await crew.quiet()
    return answer


@pytest.fixture
async def caught(format_1, store_url, db, clock):
    """The format-1 database, at the moment when it was made."""
    await (await open_database(format_1)).close()
    await copying.copy(format_1, store_url)
    clock.advance(await db.value("SELECT max(at) FROM steps") - db.now())
    return db


async def test_each_kind_goes_at_its_own_age_and_the_record_stays(crew, chat, report, store_url):
    chat.dm(BEN, "TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert await prune(crew, 29) == {"leases": 1}
    before = await contents(store_url)
    assert set(await prune(crew, 2)) == {"inbox", "outbox", "files", "folders", "places"}
    assert (folders(crew), await count(crew, "task_files"), await count(crew, "outbox")) == ([], 0, 1)
    assert set(await prune(crew, 60)) == {"steps", "prompts", "conversations", "inbox", "search_entries"}
    assert set(await prune(crew, 275)) == {"links", "outbox"}
    assert await prune(crew, 1000) == {}
    after = await contents(store_url)
    assert not any(after[table] for table in ("steps", "prompts", "inbox", "outbox", "files", "links", "places"))
    assert (after["ledger"], after["audit"]) == (before["ledger"], before["audit"])
    assert (await crew.task(1)).result == "Written."


@pytest.mark.parametrize("days", [31, 91])
async def test_a_follow_up_to_a_pruned_task_is_answered_in_its_thread(crew, chat, model, report, days):
    await prune(crew, days)
    await crew.start()
    chat.reply(ANN, "once more TOK1", report, mention=True)
    assert (await chat.wait_for("DONE1")).thread == report.thread
    asked = model.asked("TOK1", "teammate")[0].text
    assert "write the report" in asked
    assert ("attach_file" in asked, "folder was lost" in asked) == (days < 90, days < 90)


async def test_a_pruned_conversation_starts_afresh_with_the_spaces_notes(crew, chat, model):
    await crew.start()
    await crew.ask("/notes add We deploy on Fridays.", room=None)
    chat.dm(ANN, "quince TOK1")
    await chat.wait_for("DONE1")
    await crew.quiet()
    await prune(crew, 91)
    await crew.start()
    chat.dm(ANN, "TOK2")
    await chat.wait_for("DONE2")
    assert "Fridays" in model.requests[-1].text and "quince" not in model.requests[-1].text


async def test_an_unfinished_task_keeps_all_that_it_needs_however_old(crew, chat, model, report):
    model.on(
        "pick a colour", Call("write_file", path="a", content="a"), Call("ask_person", question="Which?"), "Picked."
    )
    chat.command(ANN, "/task pick a colour")
    question = await chat.wait_for("Which?")
    card = await crew.ask("/task after:1,2 TOK3")
    await crew.quiet()
    steps = await count(crew, "steps")
    await prune(crew, 1000)
    assert (folders(crew), await count(crew, "steps")) == (["1", "2"], steps)
    await crew.start()
    chat.reply(ANN, "green", question)
    assert (await chat.wait_for("DONE3")).thread == card.id
    assert [path.read_text() for path in crew.folder.glob("workspace/tasks/3-*/inputs/*/*")] == ["figures"]
    await crew.quiet()
    await prune(crew, 91)
    assert (folders(crew), await count(crew, "steps"), await count(crew, "files")) == ([], 0, 0)


async def test_a_dead_letter_keeps_its_file_and_its_thread(crew, chat, report):
    await crew.stop()
    async with crew.db.transaction() as tx:
        await outbox.rewind(tx, dead := await tx.value("SELECT id FROM outbox WHERE reply LIKE '%Written.%'"), 1)
    await prune(crew, 1000)
    await crew.start()
    before = len(chat.shown)
    await crew.operator(f"/outbox resend {dead}")
    (again,) = await until(lambda: [shown for shown in chat.shown[before:] if shown.files])
    assert (again.files, again.thread) == ({"report.txt": b"figures"}, report.thread)


async def test_a_task_revived_after_it_was_found_old_loses_nothing(crew, report, monkeypatch):
    steps, read = await count(crew, "steps"), crew.db.slow.all

    async def revive_once_found(sql, **params):
        rows = await read(sql, **params)
        if rows:
            async with crew.db.transaction() as tx:
                await reopening.follow_up(
                    tx, crew.config.access(), await fetch(tx, 1), nowhere("slack:C1", "slack:someone")
                )
        return rows

    monkeypatch.setattr(crew.db.slow, "all", revive_once_found)
    await prune(crew, 91)
    assert (folders(crew), await count(crew, "steps"), await count(crew, "files")) == (["1"], steps, 1)


async def test_a_folder_goes_whatever_is_in_it_and_nothing_beyond_it_does(crew, report, tmp_path):
    task = await crew.task(1)
    folder = crew.config.team.workspace / "tasks" / folder_name(task.id, task.created_at)
    (outside := tmp_path / "outside").mkdir(0o500)
    (folder / "link").symlink_to(outside)
    (folder / "locked" / "inner").mkdir(parents=True)
    (folder / "locked").chmod(0)
    (of_another_database := folder.with_name("1-abc")).mkdir()
    await prune(crew, 31)
    assert list(folder.parent.iterdir()) == [of_another_database]
    assert outside.stat().st_mode & 0o777 == 0o500
    assert not (crew.config.team.workspace / "trash").exists()


async def test_a_database_in_mid_work_keeps_every_unfinished_row(caught, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "PAGE", 2)
    monkeypatch.setattr(retention, "REST_SECONDS", 0)
    unfinished = "(SELECT id FROM tasks WHERE ended_at IS NULL)"
    kept = [
        f"outbox WHERE state IN ('pending', 'dead') OR subject IN {unfinished}",
        f"links WHERE subject IN {unfinished}",
        "steps WHERE transcript IN (SELECT 'task:' || id FROM tasks WHERE ended_at IS NULL)",
        *("requests", "tasks", "dependencies", "queues", "ticks", "schedules", "notes", "people", "task_files"),
    ]
    before = [await caught.value(f"SELECT count(*) FROM {rows}") for rows in kept]
    clock.advance(days=1000)
    pruned = await retention.prune(caught, RetentionSettings(), tmp_path)
    assert [await caught.value(f"SELECT count(*) FROM {rows}") for rows in kept] == before
    assert (pruned["alerts"], pruned["logins"], pruned["prompts"]) == (1, 1, 1)
    assert await caught.column("SELECT name FROM leases") == ["platform:slack"]
    assert await retention.prune(caught, RetentionSettings(), tmp_path) == {}


async def test_a_stranger_who_was_never_let_in_is_forgotten(db, clock, tmp_path):
    async def write_in(*names):
        async with db.transaction() as tx:
            for name in names:
                await people.pairing_code(tx, Origin(Address("slack", "", name), name, name))

    await write_in("stranger", "paired", "removed", "in a chat")
    async with db.transaction() as tx:
        await people.set_role(tx, "paired", Role.member)
        await people.set_role(tx, "removed", Role.stranger)
        await tx.run("""UPDATE people SET via = '["slack:chat:C1"]' WHERE person = 'in a chat' """)
    clock.advance(days=31)
    await write_in("new")
    await retention.prune(db, RetentionSettings(), tmp_path)
    assert {row["person"] for row in await people.known(db)} == {"paired", "removed", "in a chat", "new"}


async def test_a_schedule_keeps_the_tick_of_its_last_finished_run(caught, clock, tmp_path):
    async with caught.transaction() as tx:
        await tx.run("DELETE FROM ticks")
        for tick in [(1, 1, 4), (1, 2, 6), (1, 3, "NULL"), (1, 4, 2), (1, 5, "NULL"), (99, 1, 4)]:
            values = ", ".join(map(str, tick))
            await tx.run(f"INSERT INTO ticks (schedule_id, due_at, task_id, outcome, note) VALUES ({values}, '', '')")
    clock.advance(days=31)
    await retention.prune(caught, RetentionSettings(), tmp_path)
    assert await caught.column("SELECT due_at FROM ticks ORDER BY due_at") == [2, 4, 5]


async def test_the_service_prunes_unless_another_node_has_that_job(crew, report, monkeypatch):
    monkeypatch.setattr(retention, "FIRST_PASS_SECONDS", 0)
    monkeypatch.setattr(leases, "SECONDS", 1000)
    await crew.stop()
    crew.advance(days=31)
    await leases.take(crew.db, retention.LEASE, "other")
    await crew.start()
    await crew.ask("/tasks")
    assert (folders(crew), await count(crew, "files")) == (["1"], 1)
    async with crew.db.transaction() as tx:
        await leases.release(tx, ["other"])
    await until(lambda: not folders(crew))


async def test_what_a_task_reached_and_changed_goes_at_its_age_but_not_before_the_task_ends(db, clock, tmp_path):
    history, now = History(db), db.now()
    done, unfinished = await history.task("Fix it", "Fixed."), await history.task("Wait")
    followed = await history.task("Open a pull request", "Opened.")

    def blank(names):
        return dict.fromkeys(names.split(), "")

    def zero(names):
        return dict.fromkeys(names.split(), 0)

    host = blank("host space person") | {"at": now}
    pull = blank("repo url title branch state seen") | zero("number top_id")
    rows = {
        "saved_commits": {"repo": "", "pack": b""},
        "traffic": blank("host connection request problem") | zero("status requests bytes") | {"at": now},
        "allowed_hosts": host,
        "pull_requests": pull | {"active_at": now},
        "checkouts": blank("repo directory branch base start saved pushed checked verified")
        | zero("fork_number held_fork refused"),
    }
    async with db.transaction() as tx:
        for table, columns in rows.items():
            for task in (done, unfinished):
                await tx.insert(table, task_id=task, **columns)
        await tx.insert("allowed_hosts", task_id=0, **host)  # For the whole space.
        await tx.insert("checkouts", task_id=followed, **rows["checkouts"])
        await tx.insert("pull_requests", task_id=followed, active_at=now + 10**9, poll_at=now, **pull)
        await tx.insert("recorded", sent_at=now, **blank("place message_id thread author link text reply_to"))
    ages = {31: {"saved_commits", "recorded"}, 91: {"traffic", "allowed_hosts"}, 366: {"pull_requests", "checkouts"}}
    for days, tables in ages.items():
        for age, gone in ((days - 2, set()), (days, tables)):
            clock.advance(now + age * retention.DAY - db.now())
            assert set(await retention.prune(db, RetentionSettings(), tmp_path)) & {*rows, "recorded"} == gone
    kept = {"allowed_hosts": {0}, "pull_requests": {followed}, "checkouts": {followed}}
    for table in rows:
        assert set(await db.column(f"SELECT task_id FROM {table}")) == {unfinished, *kept.get(table, ())}


async def test_an_old_approval_does_not_cover_a_retry_once_its_transcript_is_gone(crew, chat, tmp_path):
    steps = [{"name": "go", "approval": "Deploy?"}, {"name": "deploy", "command": ["sh", "-c", "echo >> ran; false"]}]
    settings = {"runbooks": {"ship": {"cwd": str(tmp_path), "steps": steps}}}
    await crew.start(**settings)
    chat.command(ANN, "/run ship")
    await crew.task(2, "waiting")
    await crew.operator("/approve 2")
    await crew.task(1, "failed")
    await crew.quiet()
    await prune(crew, 100)
    assert not await count(crew, "steps")
    await crew.start(**settings)
    await crew.operator("/retry 1")
    await crew.task(3, "waiting")
    assert (tmp_path / "ran").read_text() == "\n"
