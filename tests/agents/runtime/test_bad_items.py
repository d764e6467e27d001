"""One bad item stops only itself, and only a task's own failures use up its attempts."""

import asyncio

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import sent_file
from tests.support.marks import on_both_stores
from tests.support.scenes import NOTES_NEED_APPROVAL, Held, an_approval, echo, says
from tests.support.scripts import hurry

DAMAGE = {
    "an unknown key": """'{{"unknown":1,' || substr({column}, 2)""",
    "not JSON": "'{{'",
    "another shape": "'[5]'",
}


async def damage(crew, table, column, how="not JSON", where="1 = 1"):
    async with crew.db.transaction() as tx:
        await tx.run(f"UPDATE {table} SET {column} = {DAMAGE[how].format(column=column)} WHERE {where}")


async def all_else_works(crew, chat):
    chat.dm(BEN, "TOK91")
    chat.command(BEN, "/task TOK92", room=1)
    for text in ("DONE91", "DONE92"):
        await chat.wait_for(text)
    for command in ("/tasks", "/inbox", "/schedules", "/team", "/outbox", "/status", "/show 1"):
        assert not (await crew.operator(command)).refused
    assert not crew.running.done()


@on_both_stores
@pytest.mark.parametrize(
    ("column", "how"),
    [*(("spec", how) for how in DAMAGE), ("origin", "not JSON"), ("actors", "another shape"), ("queue", "not JSON")],
)
async def test_an_unreadable_task_fails_alone(crew, chat, model, column, how):
    await says(await crew.start(), ANN, '/task at:"in 1 hour" TOK1', "#1")
    await crew.stop()
    await damage(crew, "tasks", column, how)
    crew.advance(hours=2)
    await crew.start()
    assert "set aside" in (await crew.task(1, "failed")).result
    await all_else_works(crew, chat)
    assert not model.asked("TOK1") and (column == "origin" or chat.showing("set aside"))
    assert column == "queue" or (await crew.operator("/retry 1")).refused


@pytest.mark.parametrize("column", ["spec", "origin", "cron", "zone"])
async def test_an_unreadable_schedule_is_paused_and_the_others_run(crew, chat, column):
    await crew.start()
    for number in (1, 2):
        await says(crew, ANN, f"/schedule every hour TOK{number}", f"Schedule {number}")
    await damage(crew, "schedules", column, where="id = 1")
    crew.advance(hours=1)
    await chat.wait_for("DONE2")
    assert "paused" in (await crew.operator("/schedules")).text and not chat.showing("DONE1")
    await all_else_works(crew, chat)


async def test_an_unreadable_request_cannot_be_granted(crew, chat):
    await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL))
    await damage(crew, "requests", "spec")
    await says(crew, ADMIN, "/approve 1", "cannot be granted")
    crew.advance(days=2)
    await all_else_works(crew, chat)


@pytest.mark.parametrize(
    ("table", "column"), [("inbox", "origin"), ("inbox", "extra"), ("teammates", "spec"), ("facts", "value")]
)
async def test_other_unreadable_rows_hold_up_nothing(crew, chat, table, column):
    await crew.start(teammates={"ada": {}})
    await crew.operator("/pause")
    chat.dm(BEN, "TOK1")
    await says(crew, ANN, "/task TOK2", "#1")
    await damage(crew, table, column)
    await crew.restart()
    await damage(crew, table, column)
    await crew.operator("/resume")
    await chat.wait_for("DONE2")
    await all_else_works(crew, chat)
    assert table != "inbox" or "(set aside)" in (await crew.operator("/inbox")).text


async def test_an_unreadable_reply_becomes_a_dead_letter(crew, chat):
    await crew.start()
    chat.faults.start("500")
    chat.command(ANN, "/task TOK1")
    await crew.task(1, "completed")
    await crew.stop()
    await damage(crew, "outbox", "reply", where="id = 1")
    chat.faults.clear()
    await crew.start()
    await chat.wait_for("DONE1")
    await chat.wait_for("cannot be read")
    await all_else_works(crew, chat)


async def crash_when(real, reached):
    await until(reached)
    await real.kill()
    real.advance(30)
    await real.start()
    await until(lambda: real.db.all("SELECT 1 FROM leases WHERE expires_at > :now"))


async def test_kills_fail_no_task_that_gets_further_between_them(real, chat, model):
    steps = [Held(Call("list_tasks")) for _ in range(6)]
    model.on("keep going", *steps, "Got there.")
    await real.start()
    chat.command(ANN, "/task keep going")
    for step in steps:
        await crash_when(real, lambda step=step: step.waiting)
        step.release()
    await chat.wait_for("Got there.")


async def test_work_that_kills_its_worker_every_time_is_set_aside_and_a_retry_resumes_it(
    crew, chat, model, monkeypatch
):
    monkeypatch.setattr("agents.board.handover.release_all", lambda *_: asyncio.sleep(0))
    monkeypatch.setattr("agents.team.conversations.release_all", lambda *_: asyncio.sleep(0))
    model.on("poison task", Call("save_note", text="halfway"), task := Held(echo))
    model.on("poison message", turn := Held("Never."))
    await crew.start()
    chat.command(ANN, "/task poison task")
    chat.dm(ANN, "poison message")

    def both_began(times):
        crew.advance(0.5)
        return task.waiting >= times and turn.waiting >= times

    for times in range(1, 6):
        await until(lambda times=times: both_began(times))
        await crew.restart()
    await until(lambda: crew.advance(0.5) or len(chat.showing("interrupted 5 times")) == 2)
    chat.dm(ANN, "something else TOK1")
    await chat.wait_for("DONE1")
    task.release()
    await crew.operator("/retry 1")
    await chat.wait_for("Heard: Saved as note 1")


async def test_a_runbook_waits_behind_no_model_task(crew, chat, model):
    model.on("think", busy := Held("Thought."))
    await crew.start(
        teammates={"ada": {}}, team={"max_active": 1}, runbooks={"rollback": {"command": ["echo", "back"]}}
    )
    for _ in range(3):
        chat.command(ANN, "/task think")
    await busy.reached()
    await says(crew, BEN, "/run rollback", "back")
    await crew.task(4, "completed")


async def test_a_failed_attempts_files_do_not_go_out_with_the_good_answer(crew, chat, model):
    def attempt(content, ending):
        names = [f"{n}.txt" for n in range(10)]
        return (
            [Call("write_file", path=name, content=content) for name in names],
            [Call("attach_file", path=name) for name in names],
            ending,
        )

    failing, good = attempt("draft", Call("give_back", reason="wrong data")), attempt("final", "Here they are.")
    model.on(
        "make files",
        *(lambda request, pair=pair: pair["wrong data" in request.text] for pair in zip(failing, good, strict=True)),
    )
    await crew.start()
    chat.command(ANN, "/task make files")
    await hurry(crew, 1, 1)
    await sent_file(chat, "9.txt")
    await crew.quiet()
    assert [data for shown in chat.shown for data in shown.files.values()] == [b"final"] * 10
