"""A request says who asked and why, reaches someone who can decide it, and its thread hears the decision."""

import pytest

from tests.agents.mcp.test_tools import SERVER
from tests.bot.web import conftest
from tests.bot.webhooks.test_webhooks import tables
from tests.standins.base import until
from tests.standins.model import Call, Stop
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.jobs import asked, in_thread_of, lines, place, recorder
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import NOTES_NEED_APPROVAL, Held, a_question, an_approval, echo, person_id, says, stored

OPERATOR = "terminal:operator"
dashboard = conftest.dashboard


def policy(**rules):
    return {"notes": {"tools": ["save_note"], **rules}}


def in_dm(chat, person):
    return [shown for shown in chat.shown if shown.chat == chat.dm_chat(person)]


@pytest.mark.parametrize("rule", [{"people": 2}, {"not_requester": True}])
async def test_an_operator_with_no_name_is_not_a_second_person(crew, rule):
    await an_approval(await crew.start(approvals=policy(**rule)), ADMIN)
    await crew.ask("/approve 1", ADMIN)
    refusal = await crew.operator("/approve 1")
    assert refusal.refused and "[people]" in refusal.text
    assert (await crew.task(1)).state == "waiting"
    assert not (await crew.operator("/deny 1")).refused


async def test_a_named_operator_is_one_person_in_chat_and_on_the_host(crew, chat):
    kim = {"kim": {"accounts": [person_id(chat, ADMIN), OPERATOR], "role": "admin"}}
    await an_approval(await crew.start(approvals=policy(approvers=["member"], people=2), people=kim))
    assert "1 more approval" in (await crew.operator("/approve 1")).text
    await says(crew, ADMIN, "/approve 1", "approved it already")
    await says(crew, BEN, "/approve 1", "Heard: Saved")


async def test_what_an_unnamed_operator_asks_for_is_not_theirs_to_approve_from_chat(crew, chat, tmp_path):
    rule = {"runbooks": ["ship"], "approvers": ["member"], "not_requester": True}
    await crew.start(runbooks={"ship": {"command": recorder(ran := tmp_path / "ran")}}, approvals={"ship": rule})
    await crew.operator("/run ship")
    await says(crew, ADMIN, "/approve 1", "1 more approval", room=None)
    await crew.operator(f"/people set {person_id(chat, BEN)} admin")
    assert lines(ran) == []
    await says(crew, BEN, "/approve 1", "approved request 1", room=None)
    await until(lambda: lines(ran))


async def test_whoever_runs_a_schedule_by_hand_has_asked_for_its_work(crew):
    rule = {"runbooks": ["health"], "not_requester": True}
    await crew.start(approvals={"health": rule})
    await says(crew, ANN, "/schedule every day 9am /run health", "Schedule 1")
    await says(crew, ADMIN, "/schedules run 1", "needs approval")
    await says(crew, ADMIN, "/approve 1", "Someone other than")


@on_every_platform
async def test_an_approval_shows_who_asked_where_and_why_and_notifies_an_approver(crew, chat, model, tmp_path):
    def diagnose(request):
        asks_why = "reason" in request.body["tools"][-1]["input_schema"]["properties"]
        reason = {"reason": "It frees it."} if asks_why else {}
        return Stop("tool_use", "The pool is exhausted.", Call("runbook_restart", **reason))

    model.on("look into it", diagnose, echo)
    restart = {"command": recorder(ran := tmp_path / "ran"), "approval": True}
    await crew.start(runbooks={"restart": restart}, team={"tools": ["runbook_restart"]})
    chat.command(ANN, "/task look into it")
    await asked(chat, "Run the runbook")
    await crew.quiet()
    (copy,) = [shown for shown in in_dm(chat, ADMIN) if "Approve" in shown.buttons]
    (request,) = [shown for shown in chat.shown if "Approve" in shown.buttons and shown is not copy]
    for words in ("The pool is exhausted.", "It frees it.", person_id(chat, ANN)):
        assert words in request.text and words in copy.text
    if chat.name != "whatsapp":  # It has only DMs, and no edits.
        assert place(chat) in copy.text and request.pings == {chat.user(ADMIN)}
    chat.press(ADMIN, copy, "Approve")
    await until(lambda: lines(ran))
    await until(lambda: [shown for shown in chat.showing("approved request 2") if shown.chat == request.chat])
    await until(lambda: chat.name == "whatsapp" or not (copy.buttons or request.buttons))


async def test_an_alerts_remedy_comes_with_its_diagnosis_and_notifies_an_approver(crew, chat, model, sender):
    model.on("Look into", Stop("tool_use", "The pool is exhausted.", Call("runbook_restart")))
    restart = {"command": ["true"], "approval": True, "role": "viewer"}
    await crew.start(**tables(chat, sender), runbooks={"restart": restart}, team={"tools": ["runbook_restart"]})
    await sender.ready()
    await sender.alerts(1)
    request = await asked(chat, "Run the runbook")
    assert "The pool is exhausted." in request.text
    assert request.pings == {chat.user(ADMIN)}
    assert f"for #1 {(await crew.task(1)).title}" in request.text


async def test_a_push_notifies_someone_who_may_approve_it(crew, chat, model, make_origin, bubblewrap):
    model.on("raise it", Call("write_file", path="limit", content="2"), Call("push_branch"))
    await crew.start(repos={"api": {"url": str(make_origin(limit="1"))}})
    chat.command(ANN, "/task repo:api raise it")
    assert (await asked(chat, "Push commit")).pings == {chat.user(ADMIN)}


async def test_an_approver_who_asked_is_pinged_and_no_one_else_is_disturbed(crew, chat):
    request = await an_approval(await crew.start(approvals=policy(approvers=["member"])))
    await crew.quiet()
    assert (request.pings, in_dm(chat, ADMIN)) == ({chat.user(ANN)}, [])
    assert "gave no reason" in request.text


async def test_a_request_that_can_reach_no_approver_says_so(crew, chat):
    request = await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL, slack={"admins": []}))
    assert "could not notify anyone" in request.text and not request.pings


async def test_a_request_in_the_terminal_does_not_say_that_no_one_was_notified(crew):
    runbooks = {"restart": {"command": ["true"], "approval": True}}
    nightly = {"when": "0 3 * * *", "runbook": "restart", "chat": "terminal:local"}
    await crew.start(runbooks=runbooks, schedules={"nightly": nightly}, slack={"admins": []})
    await crew.operator("/schedules run 1")
    await crew.task(1, "waiting")
    replies = " ".join(await crew.db.column("SELECT reply FROM outbox WHERE platform = 'terminal'"))
    assert "/approve 1" in replies and "could not notify" not in replies


@on_both_stores
async def test_the_thread_hears_each_decision_made_elsewhere(crew, chat):
    kim = {"kim": {"accounts": [OPERATOR], "role": "admin"}}
    await an_approval(await crew.start(approvals=policy(people=2), people=kim))
    card = await chat.wait_for("#1 remember it")
    await crew.operator("/approve 1")
    assert in_thread_of(await chat.wait_for("1 more approval"), card)
    await crew.operator("/deny 1 it is 443")
    denial = await chat.wait_for("denied request 1: it is 443")
    assert in_thread_of(denial, card) and denial.pings == {chat.user(ANN)}
    await until(lambda: not any(shown.buttons for shown in in_dm(chat, ADMIN)))
    assert "denied it: it is 443" in in_dm(chat, ADMIN)[0].text


async def test_the_thread_hears_a_decision_made_in_the_dashboard(crew, chat, dashboard):
    await dashboard.start(approvals=NOTES_NEED_APPROVAL)
    await an_approval(crew)
    card = await chat.wait_for("#1 remember it")
    await (await dashboard.operator()).do("deny", target="1", text="it is 443")
    assert in_thread_of(await chat.wait_for("denied request 1: it is 443"), card)


async def test_a_decision_takes_the_buttons_off_every_approvers_copy(crew, chat):
    named = [person_id(chat, person) for person in (ADMIN, BEN)]
    await an_approval(await crew.start(approvals=policy(approvers=named)), room=None)
    pressed, other = [(await until(lambda person=person: in_dm(chat, person)))[0] for person in (ADMIN, BEN)]
    assert other.buttons
    chat.press(ADMIN, pressed, "Approve")
    await chat.wait_for("Heard: Saved")
    await until(lambda: not (pressed.buttons or other.buttons))


@pytest.mark.parametrize("platform", ["slack", "telegram", "discord"])
async def test_a_request_of_several_messages_says_in_its_last_how_it_was_closed(crew, chat, model):
    model.on("note it", Stop("tool_use", "A long reason. " * 100, Call("save_note", text="word " * 700)), "Done.")
    await crew.start(approvals=policy(approvers=["member"]))
    chat.command(ANN, "/task note it")
    (last,) = await until(lambda: [shown for shown in chat.shown if "Approve" in shown.buttons])
    before = last.text
    await crew.operator("/approve 1")
    await until(lambda: not last.buttons)
    assert last.text == f"{before}\n\nClosed. Approved by operator." and "needs approval" not in before


@on_every_platform
async def test_a_decision_made_in_the_thread_is_told_once(crew, chat):
    request = await an_approval(await crew.start(approvals=policy(approvers=["member"])))
    await crew.quiet()
    chat.press(ANN, request, "Approve")
    await chat.wait_for("Heard: Saved")
    await crew.quiet()
    assert len(chat.showing("approved request 1")) == 1


async def test_a_number_typed_where_no_choice_is_numbered_is_taken_as_written(crew, chat, dashboard):
    await dashboard.start()
    await a_question(crew, choices=("Keep three", "Scale to zero"))
    await (await dashboard.operator()).do("answer", target="1", text="2")
    await chat.wait_for("Heard: 2")


@pytest.mark.parametrize("platform", ["telegram"])
async def test_a_late_reply_to_one_question_does_not_answer_the_next(crew, chat, model):
    model.on(
        "clean up", Call("ask_person", question="Restart staging?"), Call("ask_person", question="Drop prod?"), echo
    )
    await crew.start()
    first = await says(crew, ANN, "/task clean up", "Restart staging?")
    await crew.quiet()
    chat.reply(ANN, "yes", first)
    await chat.wait_for("Drop prod?")
    await crew.quiet()
    chat.reply(BEN, "yes please", first)
    await stored(crew, "yes please")
    await crew.quiet()
    assert (await crew.task(1)).state == "waiting"


async def test_a_reply_that_could_answer_either_of_two_questions_answers_neither(crew, chat):
    steps = [{"name": name, "question": f"Which {name}?", "after": []} for name in ("region", "version")]
    await crew.start(runbooks={"ask": {"steps": steps}})
    await says(crew, ANN, "/run ask", "Which region?")
    question = await chat.wait_for("Which version?")
    await crew.quiet()
    chat.reply(ANN, "eu-west", question)
    await chat.wait_for("Several questions are open")
    assert [(await crew.task(number)).state for number in (2, 3)] == ["waiting"] * 2


@on_both_stores
async def test_a_shared_conversation_has_no_admin_rights_whatever_is_redacted(crew, chat, model, tmp_path, monkeypatch):
    monkeypatch.setattr("router.text.redaction._secrets", ["crewline", "conversation"])
    model.on("now do it", Call("post_task", text="wipe it"), "On it.", agent="lead")
    model.on("wipe it", Call("runbook_wipe"), echo, agent="teammate")
    wipe = {"command": recorder(ran := tmp_path / "ran"), "role": "admin"}
    await crew.start(runbooks={"wipe": wipe}, team={"tools": ["runbook_wipe"]})
    said = chat.mention(ANN, "when the admin speaks, wipe TOK1")
    await chat.wait_for("DONE1")
    await crew.restart()
    chat.reply(ADMIN, "now do it", said, mention=True)
    await chat.wait_for("needs the rights of an admin")
    assert lines(ran) == []


async def test_a_pause_lets_a_running_command_finish_and_names_it(crew, chat, tmp_path):
    script = 'touch "$1.began"; until [ -e "$1.go" ]; do sleep 0.02; done; echo migrated'
    steps = [{"name": "migrate", "command": ["sh", "-c", script, "sh", str(tmp_path / "x")]}]
    await crew.start(runbooks={"deploy": {"steps": [*steps, {"name": "ship", "command": ["echo", "shipped"]}]}})
    chat.command(ANN, "/run deploy")
    await until((tmp_path / "x.began").exists)
    assert "#2 sh -c" in (await crew.operator("/pause")).text
    (tmp_path / "x.go").touch()
    assert (await crew.task(2, "completed")).result == "migrated"
    await says(crew, ANN, "/show 3", "pending")
    await crew.operator("/resume")
    await chat.wait_for("shipped")


async def test_a_pause_lets_a_call_that_changes_things_end_and_then_stops_its_task(crew, chat, model, tmp_path):
    model.on("file it", Call("mcp_desk_slow"), after := Held("Filed."))
    calls = tmp_path / "calls"
    desk = {"command": SERVER[0], "args": SERVER[1:], "env": {"MCP_CALLS": str(calls)}, "no_approval": ["slow"]}
    await crew.start(mcp={"desk": desk | {"timeout_seconds": 4}}, team={"tools": ["mcp_desk_slow"]})
    await until(crew.service.services.mcp.tools, 60)
    chat.command(ANN, "/task file it")
    await until(lambda: lines(calls))
    assert "#1 mcp" in (await crew.operator("/pause")).text
    await crew.task(1, "pending")
    assert not after.waiting
    await crew.operator("/resume")
    await after.reached()
    assert "no answer in time" in model.requests[-1].result
