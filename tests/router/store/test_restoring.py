"""After a restore, the chats still hold what the database has forgotten."""

import itertools

import pytest

from tests.agents.mcp.test_tools import SERVER
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN
from tests.support.jobs import asked, lines, recorder
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import NOTES_NEED_APPROVAL, echo, notes, says


@pytest.fixture
def restore(real, server):
    """Stop, restore the backup into a new database, and start on that."""
    names = itertools.count()

    async def all_sent():
        return not await real.db.all("SELECT 1 FROM outbox WHERE state = 'pending'")

    async def restore(backup="backup.db"):
        await until(all_sent)
        await real.kill()
        await real.db.close()
        real.db, url = None, await server.new_database() if server else f"sqlite:///{real.folder}/{next(names)}.db"
        real.advance(5)
        await real.configure(store={"url": url})
        assert not backup or (await real.cli("restore", backup))[0] == 0
        await real.db.close()
        real.db = None
        await real.start()

    return restore


async def back_up(real):
    assert (await real.cli("backup", "backup.db"))[0] == 0


def runbooks(record, **options):
    return {name: {"command": recorder(record, name), **options} for name in ("restart_staging", "drop_prod")}


@on_both_stores
async def test_no_old_button_number_or_thread_reaches_new_work(real, chat, model, restore, tmp_path):
    await real.start(runbooks=runbooks(ran := tmp_path / "ran", approval=True))
    await back_up(real)
    earlier = []
    for name in ("restart_staging", "restart_staging", "drop_prod"):
        if earlier:
            await restore()
        before = len(chat.shown)
        chat.command(ANN, f"/run {name}")
        earlier += (await until(lambda n=before: [s for s in chat.shown[n:] if "Approve" in s.buttons and s.thread]))[
            :1
        ]
    for old in earlier[:2]:
        before = len(chat.showing("There is no request"))
        chat.press(ADMIN, old, "Approve")
        await until(lambda n=before: len(chat.showing("There is no request")) > n)
    await says(real, ADMIN, "/approve 1", "There is no request")
    chat.reply(ADMIN, "approve TOK1", earlier[0], mention=True)
    await chat.wait_for("DONE1")
    assert lines(ran) == []
    chat.press(ADMIN, earlier[2], "Approve")
    assert await until(lambda: lines(ran)) == ['["drop_prod"]']


@on_every_platform
async def test_a_button_knows_its_own_work_even_when_a_new_database_reuses_the_number(real, chat, restore, tmp_path):
    await real.start(runbooks=runbooks(ran := tmp_path / "ran", approval=True))
    chat.command(ANN, "/run restart_staging")
    await asked(chat, "Run the runbook restart_staging")
    await real.quiet()
    old = {label: next(shown for shown in chat.shown if label in shown.buttons) for label in ("Approve", "Cancel")}
    await restore(backup=None)
    await says(real, ANN, "/run drop_prod", "Run the runbook drop_prod")
    for count, (label, shown) in enumerate(old.items(), 1):
        chat.press(ADMIN, shown, label)
        await until(lambda count=count: len(chat.showing("made for other work")) == count)
    assert (lines(ran), (await real.task(1)).state) == ([], "waiting")


async def test_an_old_task_does_not_reuse_the_number_of_a_request_that_it_made_since(real, chat, model, restore):
    ports = itertools.count(1)
    model.on(
        "note it", Call("ask_person", question="Now?"), lambda _: Call("save_note", text=f"port {next(ports)}"), echo
    )
    await real.start(approvals=NOTES_NEED_APPROVAL)
    await says(real, ANN, "/task note it", "Now?")
    await real.quiet()
    await back_up(real)
    await says(real, ANN, "/answer 1 yes", "approve 1.2")
    await restore()
    await says(real, ANN, "/answer 1 yes", "answered")
    await until(lambda: real.db.all("SELECT 1 FROM requests WHERE state = 'open' AND kind = 'approval'"))
    answer = await real.operator("/approve 1.2")
    assert "does not exist" in answer.text
    assert await notes(real) == []


@on_both_stores
@pytest.mark.parametrize("how", ["pending", "scheduled", "read back from the chat"])
async def test_a_person_decides_whether_a_runbook_that_may_have_run_since_runs_again(
    real, chat, restore, tmp_path, how
):
    await real.start(runbooks=runbooks(ran := tmp_path / "ran"))
    await real.operator("/pause")
    if how == "pending":
        await says(real, ANN, "/run drop_prod", "#1")
    elif how == "scheduled":
        await says(real, ANN, "/schedule in 1 minute /run drop_prod", "Schedule 1")
    await back_up(real)
    if how == "read back from the chat":
        chat.mention(ANN, "!run drop_prod")
    await real.operator("/resume")
    if how == "scheduled":
        await real.kill()
        real.advance(61)
        await real.start()
    await until(lambda: lines(ran))
    await restore()
    await real.operator("/resume")
    question = await asked(chat, "may have been done already", "It is done")
    assert len(lines(ran)) == 1
    chat.press(ANN, question, "Run it again")
    await until(lambda: len(lines(ran)) == 2)
    chat.command(ANN, "/run restart_staging")
    await until(lambda: len(lines(ran)) == 3)


async def test_a_command_that_may_have_run_is_offered_its_rollback(real, chat, restore, tmp_path):
    deploy = {"name": "deploy", "command": recorder(ran := tmp_path / "ran", "deploy")}
    rollback = {"name": "rollback", "command": recorder(ran, "rollback"), "when": "failure"}
    await real.start(runbooks={"ship": {"steps": [deploy, rollback]}})
    await real.operator("/pause")
    await says(real, ANN, "/run ship", "#1")
    await back_up(real)
    await restore()
    await real.operator("/resume")
    chat.press(ANN, await asked(chat, "may have been done already", "Give up"), "Give up")
    await real.task(3, "waiting")
    assert not lines(ran)


async def test_a_tool_that_changes_things_is_approved_afresh(real, chat, model, restore):
    model.on("add them", Call("mcp_desk_add", a=40, b=2), echo)
    desk = {"command": SERVER[0], "args": SERVER[1:], "no_approval": ["add"]}
    await real.start(mcp={"desk": desk}, team={"tools": ["mcp_desk_add"]})
    await real.operator("/pause")
    await says(real, ANN, "/task add them", "#1")
    await back_up(real)
    await restore()
    await real.operator("/resume")
    chat.press(ADMIN, await asked(chat, "may have been done already"), "Approve")
    await chat.wait_for("Heard: 42")


@pytest.mark.parametrize("command", ["!retry 1", "!schedules run 1"])
async def test_a_command_that_is_read_back_from_the_chat_asks_before_it_acts_again(
    real, chat, restore, tmp_path, command
):
    await real.start(runbooks=runbooks(ran := tmp_path / "ran"))
    await says(real, ANN, "/schedule every day 9am /run drop_prod", "Schedule 1")
    await real.operator("/pause")
    await says(real, ANN, "/run drop_prod", "#1")
    await real.operator("/cancel 1")
    await real.operator("/resume")
    await real.quiet()
    await back_up(real)
    chat.mention(ANN, command)
    await until(lambda: lines(ran))
    await restore()
    await chat.wait_for("may have been done")
    assert len(lines(ran)) == 1


async def test_a_reminder_that_may_have_been_sent_says_so_and_a_later_one_does_not(real, chat, model, restore):
    async def after(seconds, words):
        await real.kill()  # The process takes its clock's offset when it starts.
        real.advance(seconds)
        await real.start()
        return (await chat.wait_for(words)).text

    remind = [Call("remind", when=f"in {n} minutes", text=f"Water plant {n}.") for n in (2, 5)]
    model.on("remind me", remind, "Set.")
    await real.start()
    chat.mention(ANN, "remind me")
    await chat.wait_for("Set.")
    await back_up(real)
    assert "repeat" not in await after(130, "Water plant 2.")
    await restore()
    assert "Water plant 2." in (await chat.wait_for("may be a repeat")).text
    assert "repeat" not in await after(180, "Water plant 5.")
