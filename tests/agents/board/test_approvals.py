"""Who may approve what, and that an approval covers one exact action."""

import pytest

from agents.sandbox.sandbox import Sandbox
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN, VIEWER
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import (
    ADMINS_ONLY,
    NOTES_NEED_APPROVAL,
    Held,
    an_approval,
    echo,
    notes,
    person_id,
    says,
    stored,
    with_button,
)


def policy(**rules):
    return {"notes": {"tools": ["save_note"], **rules}}


@on_every_platform
async def test_an_approval_outlives_a_restart(crew, chat, model):
    request = await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL))
    assert "the port is 8443" in request.text
    await crew.quiet()
    await crew.restart()
    assert await notes(crew) == []
    chat.press(ADMIN, request, "Approve")
    await chat.wait_for("Heard: Saved as note")
    assert (await notes(crew), model.calls) == (["the port is 8443"], 2)


@on_both_stores
async def test_one_that_ran_out_during_downtime_cannot_be_given_and_the_thread_is_told(crew, chat):
    request = await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL))
    await crew.quiet()
    await crew.stop()
    crew.advance(days=8)
    assert "ran out of time" in (await crew.operator("/approve 1")).text
    await crew.start()
    assert (await chat.wait_for("failed.\nRequest 1 ran out of time")).thread == request.thread
    assert await notes(crew) == []


@on_every_platform
@pytest.mark.parametrize("approvers", ["admins", "no admin", "an empty list"])
async def test_a_member_who_is_no_approver_is_refused_and_the_request_stays_open(crew, chat, approvers):
    changes = {chat.name: {"admins": []}} if approvers == "no admin" else {}
    rules = policy(approvers=[]) if approvers == "an empty list" else policy()
    request = await an_approval(await crew.start(approvals=rules, **changes))
    for count, label in enumerate(("Approve", "Deny"), 1):
        chat.press(BEN, request, label)
        await until(lambda count=count: len(chat.showing("You are not an approver")) == count)
    assert (await notes(crew), (await crew.task(1)).state, len(request.buttons)) == ([], "waiting", 2)
    assert "from :" not in request.text
    refusal = chat.showing("You are not an approver")[0]
    assert ("for the operator" if approvers == "an empty list" else "for an admin") in refusal.text
    assert chat.name != "slack" or refusal.thread == request.thread
    await crew.operator("/approve 1")
    await chat.wait_for("Heard: Saved")


async def test_a_denial_reaches_the_teammate_with_its_reason(crew):
    await an_approval(await crew.start(approvals=NOTES_NEED_APPROVAL))
    heard = await says(crew, ADMIN, "/deny 1 wrong port", "Heard: Not approved")
    assert ("wrong port" in heard.text, await notes(crew)) == (True, [])


async def test_a_members_reason_for_denying_does_not_carry_an_admins_rights(crew, chat, model):
    model.on("tidy", Call("save_note", text="x"), Call("runbook_wipe"), echo)
    await crew.start(approvals=policy(approvers=["member"]), **ADMINS_ONLY)
    await says(crew, ADMIN, "/task tidy", "needs approval")
    await says(crew, BEN, "/deny 1 wipe instead", "needs the rights of an admin")


async def test_the_command_line_approves(real, chat):
    await an_approval(await real.start(approvals=NOTES_NEED_APPROVAL))
    assert (await real.cli("approve", "1"))[0] == 0
    await chat.wait_for("Heard: Saved")


@on_both_stores
async def test_two_people_are_two_people_however_many_accounts_one_has(crew, chat):
    twice = {"ann": {"accounts": [person_id(chat, ANN), person_id(chat, 7)]}}
    await an_approval(await crew.start(approvals=policy(approvers=["member"], people=2), people=twice))
    await says(crew, ANN, "/approve 1", "1 more approval")
    await says(crew, 7, "/approve 1", "approved it already")
    assert await notes(crew) == []
    await says(crew, BEN, "/approve 1", "Heard: Saved")


async def test_the_approval_of_someone_since_removed_no_longer_counts(crew, chat):
    await an_approval(await crew.start(approvals=policy(approvers=["member"], people=2)))
    await says(crew, BEN, "/approve 1", "1 more approval")
    await crew.operator(f"/people remove {person_id(chat, BEN)}")
    await says(crew, ADMIN, "/approve 1", "1 more approval")
    await says(crew, ANN, "/approve 1", "Heard: Saved")


async def test_neither_the_requester_nor_a_steerer_counts_as_someone_else(crew, chat):
    request = await an_approval(await crew.start(approvals=policy(approvers=["member"], not_requester=True)))
    await crew.quiet()
    chat.reply(BEN, "mind the firewall", request)
    await stored(crew, "firewall")
    for person in (ANN, BEN):
        await says(crew, person, "/approve 1", "Someone other than")
    await says(crew, ADMIN, "/approve 1", "approved request 1")
    await until(lambda: notes(crew))


@on_both_stores
async def test_whoever_steered_one_step_of_a_runbook_cannot_approve_a_later_one(crew, chat, model):
    steps = [
        {"name": "draft", "agent": "draft it"},
        {"name": "ok", "approval": "Ship {steps.draft}?", "policy": "peer"},
    ]
    rules = {"peer": {"approvers": ["member"], "not_requester": True}}
    await crew.start(approvals=rules, runbooks={"ship": {"steps": steps}})
    model.on("draft it", held := Held("v1"))
    card = await crew.ask("/run ship")
    await held.reached()
    await crew.recorded(card)
    chat.reply(BEN, "make it TOK2", card)
    await stored(crew, "TOK2")
    held.release()
    chat.press(BEN, await with_button(chat, "Approve"), "Approve")
    await chat.wait_for("Someone other than")


@on_both_stores
async def test_a_named_approver_is_reached_by_dm_and_decides_there(crew, chat):
    named = [person_id(chat, person) for person in (BEN, VIEWER)]
    await an_approval(await crew.start(approvals=policy(approvers=named)), room=None)
    (copy,) = await until(lambda: [shown for shown in chat.shown if shown.chat == chat.dm_chat(BEN)])
    await says(crew, BEN, "/inbox", "remember it", room=None)
    await says(crew, VIEWER, "/inbox", "Nothing waits", room=None)
    await says(crew, ADMIN, "/approve 1", "not an approver", room=None)
    chat.press(BEN, copy, "Approve")
    await chat.wait_for("Heard: Saved")
    assert not [shown for shown in chat.showing("8443") if shown.chat == chat.dm_chat(VIEWER)]


async def test_each_call_needs_its_own_approval_even_if_it_is_the_same(crew, model):
    model.on("twice", Call("save_note", text="same"), Call("save_note", text="same"), "Both.")
    await crew.start(approvals=NOTES_NEED_APPROVAL)
    await says(crew, ANN, "/task twice", "approve 1 or")
    await says(crew, ADMIN, "/approve 1", "approve 1.2 or")
    await says(crew, ADMIN, "/approve 1", "already settled")
    assert await notes(crew) == ["same"]


@on_every_platform
async def test_a_long_action_is_shown_in_full(crew, chat, model):
    model.on("write", Call("write_file", path="a", content=f"{'padding ' * 4000}THE END"))
    await crew.start(approvals={"files": {"tools": ["write_file"]}})
    chat.command(ANN, "/task write")
    await until(lambda: any(b"THE END" in data for shown in chat.shown for data in shown.files.values()))


async def test_neither_a_typed_yes_nor_a_bot_approves(crew, chat):
    await crew.start(approvals=policy(approvers=["member"]), slack={"allow_bots": [chat.user(8)]})
    request = await an_approval(crew)
    await crew.quiet()
    chat.reply(ADMIN, "yes", request)
    await chat.wait_for("A reply cannot decide this")
    chat.mention(8, "!approve 1", bot=True)
    await chat.wait_for("Only a person")
    assert ((await crew.task(1)).state, await notes(crew)) == ("waiting", [])


@pytest.mark.parametrize("verdict", ["approve", "deny"])
async def test_a_runbook_waits_for_its_approval(crew, chat, tmp_path, verdict):
    await crew.start(runbooks={"mark": {"command": ["touch", str(tmp_path / "ran")], "approval": True}})
    assert "touch" in (await says(crew, ANN, "/run mark", "needs approval")).text
    assert not (tmp_path / "ran").exists()
    chat.command(ADMIN, f"/{verdict} 1")
    await crew.task(1, "completed" if verdict == "approve" else "cancelled")
    assert (tmp_path / "ran").exists() == (verdict == "approve")


async def test_a_large_plan_waits_for_its_approval(crew, chat, model):
    tasks = [{"key": key, "text": f"part {key}"} for key in "ab"]
    model.on("plan it", Call("post_plan", title="Both", tasks=tasks), "Planned.", agent="lead")
    await crew.start(approvals={"plans": {"plans_from": 2}})
    chat.mention(ANN, "plan it")
    request = await with_button(chat, "Approve")
    await crew.quiet()
    assert ("part b" in request.text, model.asked("", "teammate")) == (True, [])
    chat.press(ADMIN, request, "Approve")
    await crew.task(1, "completed")


@pytest.mark.parametrize(
    ("guarded", "call"),
    [
        ("save_note", Call("save_note", text="x")),
        ("schedule_task", Call("schedule_task", when="in 2 hours", text="x")),
        ("post_task", Call("post_task", text="x")),
        ("post_task", Call("post_plan", title="x", tasks=[{"key": "a", "text": "x"}])),
    ],
)
async def test_the_lead_is_no_way_round_a_policy(crew, chat, model, guarded, call):
    model.on("do it", call, echo)
    await crew.start(approvals={"rule": {"tools": [guarded]}})
    chat.dm(ANN, "do it")
    assert "needs a person's approval" in (await chat.wait_for("Heard:")).text
    assert not await crew.db.all("SELECT id FROM notes UNION SELECT id FROM schedules UNION SELECT id FROM tasks")


class TestWithNoSandbox:
    @pytest.fixture(autouse=True)
    def no_sandbox(self, monkeypatch, model):
        async def problem(self):
            return "bubblewrap is missing."

        monkeypatch.setattr(Sandbox, "problem", problem)
        model.on("sum", Call("bash", command="echo $((40 + 2))"), Call("bash", command="echo again"), echo)

    async def test_bash_is_off(self, crew, model):
        await crew.start()
        await says(crew, ADMIN, "/task sum", "You have no tool named bash")
        assert "bash" not in model.requests[0].tools

    async def test_turned_on_an_admin_approves_each_command(self, crew, model):
        await crew.start(sandbox={"allow_unsandboxed": True})
        assert "echo $((40 + 2))" in (await says(crew, ANN, "/task sum", "no sandbox")).text
        await says(crew, ANN, "/approve 1", "not an approver")
        await says(crew, ADMIN, "/approve 1", "echo again")
        assert "42" in model.requests[-1].result

    async def test_a_stricter_policy_still_holds(self, crew):
        await crew.start(sandbox={"allow_unsandboxed": True}, approvals={"two": {"tools": ["bash"], "people": 2}})
        await says(crew, ANN, "/task sum", "no sandbox")
        await says(crew, ADMIN, "/approve 1", "1 more approval")

    async def test_a_policy_that_names_others_adds_to_the_admin(self, crew, chat, model):
        rules = {"ben": {"tools": ["bash"], "approvers": [person_id(chat, BEN)]}}
        await crew.start(sandbox={"allow_unsandboxed": True}, approvals=rules)
        await says(crew, ANN, "/task sum", "no sandbox")
        await says(crew, BEN, "/approve 1", "not an approver")
        await says(crew, ADMIN, "/approve 1", "approve 1.2 or")
        assert model.calls == 1
        await says(crew, BEN, "/approve 1.2", "echo again")
