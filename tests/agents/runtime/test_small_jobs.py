"""What the lead does itself, and what a teammate shows while it works."""

import pytest

from tests.standins.base import until
from tests.standins.model import Call, Stop
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import asked, lines, recorder
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import Held, an_approval, echo, person_id, says, with_button

LOGS = {"command": ["echo", "all quiet"], "effects": False}


@pytest.mark.parametrize("beside", ["", "It was last green on Monday."])
async def test_handing_work_over_costs_one_call_and_the_card_is_the_reply(crew, chat, model, beside):
    model.on("fix it", Stop("tool_use", beside, Call("post_task", text="TOK1")), "On it.", agent="lead")
    await crew.start()
    chat.dm(ANN, "fix it")
    await chat.wait_for("DONE1")
    await crew.quiet()
    assert [request.agent for request in model.requests] == ["lead", "teammate"]
    assert len(chat.shown) == 2 + bool(beside) and chat.showing(beside)
    chat.dm(ANN, "TOK2")
    await chat.wait_for("DONE2")


async def test_the_lead_hears_when_a_post_is_refused(crew, chat, model):
    model.on("fix it", [Call("post_task", text="a", repo="nope"), Call("post_task", text="b")], "Half.", agent="lead")
    await crew.start()
    chat.dm(ANN, "fix it")
    await chat.wait_for("Half.")


async def test_the_lead_reads_a_long_attachment_in_pages_but_only_in_its_space(crew, chat, model):
    log = "".join(f"line {n}\n" for n in range(5000)) + "FATAL: no disk\n"
    reads = [
        Call("read_attachment", file=1, offset=15_000),
        Call("read_attachment", file=1, containing="fatal", context=1),
    ]
    model.on("why", *reads, echo)
    await crew.start()
    chat.dm(ANN, "why", files={"app.log": log.encode()})
    await chat.wait_for("5000: line 4999\n5001: FATAL: no disk")
    assert "5001: FATAL" in model.requests[0].text and log[15_000:30_000] in model.requests[1].result
    chat.dm(BEN, "why")
    await chat.wait_for("There is no file 1 here")


@pytest.mark.parametrize("asker", ["", "!task "])
async def test_a_look_up_posts_no_card(crew, chat, model, asker):
    model.on("look", Call("runbook_logs"), echo)
    await crew.start(runbooks={"logs": LOGS}, team={"lead_tools": ["runbook_logs"], "tools": ["runbook_logs"]})
    chat.mention(ANN, f"{asker}look")
    await chat.wait_for("Heard: all quiet")
    await crew.quiet()
    assert len(chat.shown) == 1 + bool(asker)


async def test_the_lead_uses_a_runbook_only_within_the_askers_rights_and_never_waits(crew, chat, model, tmp_path):
    runbooks = {"wipe": LOGS | {"role": "admin"}, "restart": {"command": recorder(tmp_path / "ran"), "approval": True}}
    model.on("wipe", Call("runbook_wipe"), echo)
    model.on("restart", Call("runbook_restart", reason="It hangs."))
    await crew.start(runbooks=runbooks, team={"lead_tools": ["runbook_*"]})
    chat.mention(ANN, "wipe")
    await chat.wait_for("needs the rights of an admin")
    chat.mention(ANN, "restart")
    request = await asked(chat, "It hangs.")
    assert not lines(tmp_path / "ran")
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("recorded")
    assert model.calls == 3


@pytest.mark.parametrize("gate", ["runbook", "step"])
async def test_a_teammate_hears_who_approved_its_runbook(crew, chat, model, gate):
    steps = [{"name": "ask", "approval": "Restart?"}, {"name": "do", "command": ["echo", "restarted"]}]
    runbook = {"steps": steps} if gate == "step" else {"command": ["echo", "restarted"], "approval": True}
    model.on("restart it", Call("runbook_restart"), echo)
    await crew.start(runbooks={"restart": runbook}, team={"tools": ["runbook_restart"]})
    chat.command(ANN, "/task restart it")
    chat.press(ADMIN, await with_button(chat, "Approve"), "Approve")
    await chat.wait_for("Heard:")
    assert f"\n[Approved by Person {ADMIN}" in model.requests[-1].result


@on_both_stores
async def test_the_lead_makes_changes_lists_and_deletes_one_schedule(crew, chat, model):
    model.on("every morning", Call("schedule_task", when="every day 9am", text="Post it", to="ada", quiet=True), echo)
    model.on("make it 8", Call("change_schedule", number=1, when="every day 8am"), Call("list_schedules"), echo)
    model.on("drop it", Call("change_schedule", number=1, action="delete"), echo)
    await crew.start(teammates={"ada": {}})
    for person, said, expected in [
        (ANN, "every morning", "0 9 * * *"),
        (ANN, "make it 8", "Schedule 1 (0 8 * * *"),
        (BEN, "drop it", "someone else’s schedule"),
        (ANN, "drop it", "Schedule 1 is deleted"),
    ]:
        chat.mention(person, said)
        await chat.wait_for(expected)
    assert chat.showing("to:ada, quiet): Post it") and not await crew.db.all("SELECT 1 FROM schedules")


async def test_an_agent_cannot_schedule_a_runbook_that_it_may_not_call(crew, chat, model):
    model.on("later", Call("schedule_task", when="in 1 minute", runbook="logs"), echo)
    await crew.start(runbooks={"logs": LOGS})
    chat.mention(ANN, "later")
    await chat.wait_for("You cannot run logs")
    await says(crew, ANN, "/schedule @daily /run logs", "0 0 * * *")


@on_every_platform
async def test_a_reminder_pings_its_person_with_no_task_and_no_model_call(crew, chat, model):
    model.on("remind Kim", Call("remind", when="in 3 days", text="Renew the certificate.", people=["Kim"]), "Set.")
    await crew.start(people={"kim": {"accounts": [f"{chat.name}:{chat.user(BEN)}"]}})
    chat.mention(ANN, "remind Kim")
    await chat.wait_for("Set.")
    assert "pings kim" in (await crew.operator("/schedules")).text
    await crew.restart()
    crew.advance(days=3)
    assert (await chat.wait_for("Renew the certificate.")).pings == {chat.user(BEN)}
    assert model.calls == 2 and not await crew.db.all("SELECT 1 FROM tasks")


@pytest.mark.parametrize("people", [["@channel"], ["everyone"], ["slack:U999999"], [""], ["me"] * 6])
async def test_no_group_and_no_outsider_can_be_notified(crew, chat, model, people):
    model.on("tell them", Call("notify_people", people=people, text="Look."), "I cannot.")
    await crew.start()
    chat.mention(ANN, "tell them")
    await chat.wait_for("I cannot.")
    assert model.requests[-1].results[-1]["is_error"] and not chat.showing("Look.")


@on_every_platform
async def test_a_teammate_notifies_someone_who_has_written_in_the_chat_a_few_times_at_most(crew, chat, model):
    await crew.start()
    chat.mention(BEN, "TOK1")
    await chat.wait_for("DONE1")
    name = await crew.db.value("SELECT name FROM members")
    model.on("tell Ben", *[Call("notify_people", people=[name], text="Please look.")] * 4, echo)
    chat.command(ANN, "/task tell Ben")
    await chat.wait_for("can notify people 3 times")
    assert [shown.pings for shown in chat.showing("Please look.")] == [{chat.user(BEN)}] * 3


async def test_a_request_names_its_approvers(crew, chat):
    await crew.start(approvals={"notes": {"tools": ["save_note"], "approvers": [person_id(chat, BEN)]}})
    await crew.ask("hello", BEN)
    assert f"approval from Person {BEN} ({person_id(chat, BEN)})" in (await an_approval(crew)).text


async def test_an_update_shows_on_the_card_whose_cost_leaves_out_the_call_in_flight(crew, chat, model):
    model.on("dig", Call("post_update", text="It is the cache."), held := Held("Fixed."))
    await crew.start()
    chat.command(ANN, "/task dig")
    await held.reached()
    paid = await crew.db.value("SELECT usd FROM ledger WHERE basis = 'priced'")
    card = await until(lambda: chat.showing("Update: It is the cache."))
    assert float(card[0].text.split("Cost: $")[1].split()[0]) == pytest.approx(paid, abs=0.005)
    assert len(chat.shown) == 1


@on_both_stores
async def test_a_reserved_specialist_leaves_other_work_to_the_generalists(crew, chat):
    await crew.start(teammates={"oncall": {"role": "sre", "reserved": True}})
    await says(crew, ANN, "/task TOK0", "Every teammate is reserved")
    await crew.restart(team={"generalists": True})
    for number, route in enumerate(["", "tag:sre", "to:oncall", "tag:other", "p:urgent"], 1):
        chat.command(ANN, f"/task {route} TOK{number}")
        assert (await crew.task(number, "completed")).owner == ("oncall" if number in (2, 3) else "mate-1")


async def test_someone_in_the_config_is_known_by_name_in_any_chat_but_those_who_are_here_come_first(crew, chat, model):
    chat.names |= {chat.user(BEN): "Kim", chat.user(ADMIN): "Kim Sato"}
    model.on("tell Kim", Call("notify_people", people=["Kim"], text="Please look."), "Told.")
    await crew.start()
    chat.mention(BEN, "TOK1", room=1)
    await chat.wait_for("DONE1")
    chat.mention(ANN, "tell Kim")
    assert (await chat.wait_for("Please look.")).pings == {chat.user(BEN)}
    chat.mention(ADMIN, "tell Kim")
    await until(lambda: len(chat.showing("Please look.")) == 2)
    assert chat.showing("Please look.")[1].pings == {chat.user(ADMIN)}
