"""The real process, killed at awkward moments."""

import asyncio
import signal
import time

import psutil
import pytest

from tests.standins.base import until
from tests.standins.model import KEY, Call
from tests.standins.telegram import TOKEN
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores, on_every_platform

on_telegram = pytest.mark.parametrize("platform", ["telegram"])


@on_telegram
async def test_an_update_offered_again_after_a_kill_is_not_done_again(real, chat, model):
    await real.start()
    said = chat.command(ANN, "/task TOK1")
    await chat.wait_for("DONE1")
    await real.quiet()
    await real.kill()
    chat.redeliver(said)
    await real.start()
    chat.dm(BEN, "TOK2")
    await chat.wait_for("DONE2")
    await real.quiet()
    assert (await real.db.value("SELECT count(*) FROM tasks"), model.calls, len(chat.showing("DONE1"))) == (1, 2, 1)


@on_both_stores
@on_every_platform
async def test_a_kill_during_the_model_call_or_with_the_reply_queued_loses_nothing(real, chat, model):
    killed = asyncio.Event()

    async def slow(request):
        await killed.wait()
        return "DONE1"

    model.on("slowly", slow)
    await real.start()
    chat.faults.start("429", chat=chat.dm_chat(BEN), retry_after=2)
    asked = {"DONE1": chat.mention(ANN, "slowly"), "DONE2": chat.dm(BEN, "TOK2")}
    await until(lambda: model.active == 1 and real.db.all("SELECT 1 FROM holds"))
    await real.kill()
    killed.set()
    chat.faults.clear()
    await real.start()
    for text, said in asked.items():
        answer = await chat.wait_for(text)
        assert (answer.chat, answer.thread) == (said.chat, said.thread)
    await real.quiet()
    assert (sorted(shown.text for shown in chat.shown), len(model.asked("TOK2"))) == (["DONE1", "DONE2"], 1)


@on_every_platform
async def test_a_wait_of_forty_seconds_outlasts_a_restart_and_holds_up_only_its_chat(real, chat):
    await real.start()
    chat.faults.start("429", chat=chat.dm_chat(ANN), retry_after=40, count=1)
    chat.dm(ANN, "TOK1")
    await until(lambda: real.db.all("SELECT 1 FROM holds"))
    await real.kill()
    real.advance(10)
    await real.start()
    chat.dm(ANN, "TOK2")
    await until(lambda: real.db.all("SELECT 1 FROM outbox WHERE reply LIKE '%DONE2%'"))
    chat.dm(BEN, "TOK3")
    await chat.wait_for("DONE3")
    assert [shown.text for shown in chat.shown] == ["DONE3"]
    await until(lambda: real.db.all("SELECT 1 FROM outbox WHERE state = 'sent'"))
    await real.kill(signal.SIGTERM)
    real.advance(31)
    await real.start()
    await chat.wait_for("DONE2")
    assert [shown.text for shown in chat.shown] == ["DONE3", "DONE1", "DONE2"]
    assert await real.db.column("SELECT attempts FROM outbox") == [0, 0, 0]


def sleepers(seconds):
    return [process for process in psutil.process_iter(["cmdline"]) if process.info["cmdline"] == ["sleep", seconds]]


@on_both_stores
async def test_a_tool_cut_off_by_a_kill_is_reported_and_not_run_again(real, chat, model, bubblewrap):
    seconds = f"{time.time() % 1000 + 1000:.6f}"
    both = [Call("bash", command=f"echo ran >> runs; sleep {seconds}"), Call("write_file", path="next", content="x")]
    model.on("job", both)
    model.on("any news", Call("bash", command="cat runs"), lambda request: f"It {request.result.split()}.")
    await real.start()
    chat.command(ANN, "/task job")
    card = await chat.wait_for("#1")
    await until(lambda: sleepers(seconds) and real.db.all("SELECT 1 FROM links"))
    await real.kill()
    await until(lambda: not sleepers(seconds))
    chat.reply(ANN, "any news", card)
    await real.start(node={"worker": False})
    await until(lambda: real.db.all("SELECT 1 FROM inbox WHERE mailbox = 'task'"))
    await real.kill()
    await real.start(node={"worker": True})
    await chat.wait_for("It ['ran'].")
    interrupted, written = model.requests[1].results
    assert (interrupted["is_error"], interrupted["content"].startswith("Interrupted")) == (True, True)
    assert (written["content"], "any news" in model.requests[1].inputs[-1]) == ("Wrote next.", True)


async def test_cancelling_from_the_command_line_kills_the_whole_tree(real, chat, model, bubblewrap):
    seconds = f"{time.time() % 1000 + 2000:.6f}"
    model.on("job", Call("bash", command=f"setsid sleep {seconds} & nohup sleep {seconds} & sleep {seconds}"))
    await real.start()
    chat.command(ANN, "/task job")
    await until(lambda: len(sleepers(seconds)) == 3)
    assert (await real.cli("cancel", "1"))[:2] == (0, "Cancelled #1.\n")
    await until(lambda: not sleepers(seconds))
    await chat.wait_for("operator cancelled it")
    assert model.calls == 1


async def test_a_command_sees_no_secret_config_database_or_other_task(real, chat, model, bubblewrap):
    model.on("first", Call("write_file", path="private.txt", content="x"), "One.")
    look = f"env; cat /proc/*/environ; ls {real.folder}; find / -name private.txt -o -name 'crewline.*' 2>/dev/null"
    model.on("second", Call("bash", command=look), "Two.")
    await real.start(environment={"SOME_SECRET": "hunter2-hunter2"})
    for text, answer in (("first", "One."), ("second", "Two.")):
        chat.command(ANN, f"/task {text}")
        await chat.wait_for(answer)
    seen = model.requests[-1].result
    assert "No such file" in seen
    assert not [word for word in ("hunter2", "redacted", "private.txt", "crewline.toml", "crewline.db") if word in seen]


@on_telegram
async def test_no_token_reaches_a_log_a_stored_error_or_a_chat(real, chat, model):
    await real.start(log={"level": "debug"})
    for number, fault in enumerate(("drop", "500", "429")):
        chat.faults.start(fault, count=1)
        chat.dm(ANN, f"TOK{number} my token is {TOKEN} and the key is {KEY}")
        await chat.wait_for(f"DONE{number}")
    chat.drop_connections()
    chat.forbidden.add(chat.dm_chat(BEN))
    chat.dm(BEN, "TOK9")
    await chat.wait_for("could not deliver")
    await real.kill(signal.SIGTERM)
    assert real.log.count("send failed") >= 4
    stored = b"".join(path.read_bytes() for path in real.folder.glob("crewline.db*")).decode(errors="replace")
    for place in (real.log, stored, str([shown.text for shown in chat.shown]), model.requests[-1].text):
        assert TOKEN.partition(":")[2] not in place
        assert KEY not in place


@on_every_platform
async def test_a_rejected_token_stops_the_start_and_names_the_platform_and_setting(real, chat):
    key = "bot_token" if chat.name == "slack" else "token"
    await real.configure(**{chat.name: {key: "9999:not-the-right-token"}})
    code, _, errors = await real.cli("run")
    assert (code, f"{chat.name}.{key}" in errors, "not-the-right-token" in errors) == (2, True, False)
