"""A changed config takes effect while the service runs."""

import signal

from bot.config import changes
from bot.config.schema import Config
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import lines, place, recorder
from tests.support.marks import on_both_stores
from tests.support.scenes import Held, echo, says


async def reload(crew, **tables):
    await crew.configure(**tables)
    return (await says(crew, ADMIN, "/reload", "eloaded", room=None)).text


@on_both_stores
async def test_a_reload_says_what_changed_and_interrupts_no_work(crew, chat, model, gate):
    await crew.start()
    chat.command(ANN, "/task slow work")
    await until(lambda: model.calls)
    connections = chat.calls["apps.connections.open"]
    answer = await reload(crew, runbooks={"hi": {"command": ["echo", "hello"]}}, node={"drain_seconds": 1})
    changed, later = answer.split("These need a restart:")
    assert "[runbooks.hi] added" in changed and "[node] drain_seconds" in later
    await says(crew, ANN, "/run hi", "hello")
    gate.set()
    await chat.wait_for("Finished.")
    assert (model.calls, (await crew.task(1)).attempts, chat.calls["apps.connections.open"]) == (1, 0, connections)
    assert connections == 1


async def test_a_bad_file_is_refused_with_its_cause_and_the_old_config_stays(crew, chat):
    await crew.start()
    crew.path.write_text(crew.path.read_text().replace('"allow"', '"alow"'))
    assert "alow" in (await says(crew, ADMIN, "/reload", "the old one stays", room=None)).text
    await says(crew, ANN, "/task TOK1", "DONE1")


async def test_withdrawn_rights_hold_for_work_that_is_already_running(crew, chat, model, tmp_path):
    model.on("wipe it", held := Held(Call("runbook_wipe")), echo)
    await crew.start(
        runbooks={"wipe": {"command": recorder(tmp_path / "ran")}}, teammates={"ada": {"tools": ["runbook_wipe"]}}
    )
    chat.command(ANN, "/task wipe it")
    await held.reached()
    await reload(crew, teammates={"ada": {"tools": []}}, slack={"allow": [chat.user(ANN)]})
    held.release()
    await chat.wait_for("You have no tool named runbook_wipe")
    await says(crew, BEN, "/tasks", "You do not have access")
    assert not lines(tmp_path / "ran")


async def test_an_approver_who_is_withdrawn_cannot_approve_what_was_open(crew, chat, tmp_path):
    rule = {"runbooks": ["wipe"], "approvers": [f"slack:{chat.user(BEN)}", "admin"]}
    await crew.start(runbooks={"wipe": {"command": recorder(tmp_path / "ran")}}, approvals={"risky": rule})
    chat.command(ANN, "/run wipe")
    await crew.task(1, "waiting")
    await reload(crew, approvals={"risky": {"approvers": ["admin"]}})
    await says(crew, BEN, "/approve 1", "not an approver")


def test_adapters_see_new_lists_and_what_they_cannot_follow_needs_a_restart():
    def config(people, groups, order):
        slack = {"bot_token": "xoxb-made-up", "app_token": "xapp-made-up", "allow": people, "allow_groups": groups}
        return Config.model_validate({"slack": slack, "approvals": {name: {"tools": ["bash"]} for name in order}})

    running = config(["U1"], ["S1", "S2"], "ab")
    held_by_the_adapter = running.slack
    made = changes.apply(running, config(["U2"], ["S2", "S3"], "ba"))
    assert (held_by_the_adapter.allow, held_by_the_adapter.allow_groups) == (("U2",), ("S2",))
    assert made.need_restart == ["[slack] allow_groups"] and list(running.approvals) == ["b", "a"]


async def test_a_reload_adds_teammates_schedules_and_the_first_webhook(crew, chat, sender):
    await crew.start(webhook_listener={"port": sender.port})
    hook = {"kind": "json", "secret": sender.secret, "chat": place(chat), "task": "TOK1", "to": "ada"}
    daily = {"when": "@daily", "chat": place(chat), "task": "Look around"}
    await reload(crew, teammates={"ada": {}}, webhooks={"ci": hook}, schedules={"daily": daily})
    await sender.ready()
    assert (await sender.post("ci", {"broken": True}))[0] == 202
    assert (await crew.task(1, "completed")).owner == "ada"
    await says(crew, ANN, "/schedules", "Look around")


async def test_the_command_line_and_sighup_reload_a_running_process(real, chat):
    await real.configure()
    assert "not running" in (await real.cli("reload"))[2]
    await real.start()
    await real.configure(budget={"daily_usd": 7})
    code, output, _ = await real.cli("reload")
    assert code == 0 and "[budget] daily_usd" in output
    await real.configure(runbooks={"hi": {"command": ["echo", "hello"]}})
    real.process.send_signal(signal.SIGHUP)
    await until(lambda: "runbooks.hi" in real.log)
    await says(real, ANN, "/run hi", "hello")
