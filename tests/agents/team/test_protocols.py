"""Messages and requests between agents."""

import re

from agents.board import agent_messages
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scripts import PAIR, Gate, echo, hurry, team_shows, who

pytestmark = on_both_stores


def send(to, content):
    return Call("send_message", to=to, content=content)


def verdict(tool, approve, feedback=""):
    def step(request):
        number = re.findall(r'request_id[= ]"?([\d.]*\d)', "\n".join(request.inputs))[-1]
        return Call(tool, request_id=number, approve=approve, feedback=feedback)

    return step


def agents_messages(crew):
    return crew.db.value("SELECT count(*) FROM inbox WHERE kind = 'agent'")


async def test_a_message_wakes_its_reader_spends_the_senders_budget_and_is_answered(crew, chat, model):
    model.on("ask bob", send("bob", "which port?"), gate := Gate("Not yet."))
    model.on("which port?", "It is 5432.")
    model.on("It is 5432.", "Bob says 5432.")
    await crew.start(teammates=PAIR)
    chat.command(ANN, "/task to:ada ask bob")
    await crew.task(2, "completed")
    gate.open()
    await chat.wait_for("Bob says 5432.")
    await crew.quiet()
    assert any('<channel:team sender="ada"' in request.inputs[0] for request in model.requests if who(request) == "bob")
    paid = {tuple(row) for row in await crew.db.all("SELECT teammate, task_id, person FROM ledger")}
    assert paid == {(name, 1, f"slack:{chat.user(ANN)}") for name in PAIR}
    assert len(chat.shown) == 2 and "#2" not in (await crew.ask("/tasks")).text


async def test_the_inbox_comes_before_the_board_and_other_work_never_reads_it(crew, chat, model):
    model.on("busy job", gate := Gate(Call("read_inbox")), echo)
    model.on("tell ada", send("ada", "a secret TOK7"), "Told.", agent="lead")
    await crew.start(teammates={"ada": {}})
    chat.command(BEN, "/task busy job")
    await gate.reached()
    await crew.ask("/task p:high next job TOK2", BEN)
    said = chat.mention(ANN, "tell ada")
    await chat.wait_for("Told.")
    gate.open()
    await chat.wait_for("DONE2")
    await chat.wait_for("Nothing is unread")
    assert (await chat.wait_for("ada: DONE7")).thread == said.thread
    message, task = model.requests[-2:]
    assert "a secret" in message.text and "a secret" not in task.text


async def test_a_message_whose_turn_fails_stays_with_its_reader(crew, chat, model):
    model.on("tell ada", send("ada", "for ada alone"), "Told.", agent="lead")
    model.on("for ada alone", Call("give_back", reason="not now"), agent="teammate")
    await crew.start(teammates=PAIR)
    chat.dm(ANN, "tell ada")
    await hurry(crew, 1, 1)
    await hurry(crew, 1, 2)
    await crew.task(1, "failed")
    assert {who(request) for request in model.asked("for ada alone", "teammate")} == {"ada"}


async def test_a_broadcast_reaches_this_spaces_team_and_cannot_be_answered_with_another(crew, chat, model):
    model.on("hire", Call("spawn_teammate", name="sam", role="editor"), "Hired.")
    model.on("announce", [send("sam", "hi"), Call("list_teammates"), Call("broadcast", content="freeze")], echo)
    model.on("freeze", Call("broadcast", content="freeze"), Call("idle"), agent="teammate")
    await crew.start(teammates=PAIR)
    chat.mention(ANN, "hire", room=1)
    await chat.wait_for("Hired.")
    chat.mention(ANN, "announce")
    await chat.wait_for("Sent to ada, bob.")
    await crew.quiet()
    refused, listed, _ = (result["content"] for result in model.asked("announce", "lead")[-1].results)
    assert "no teammate named sam" in refused and "ada (writer): idle" in listed and "sam" not in listed
    assert (await agents_messages(crew), len(chat.shown)) == (2, 2)


async def test_claim_task_takes_a_task_by_number_under_the_boards_rules(crew, chat, model):
    model.on("tell ada", send("ada", "pick one"), "Told.", agent="lead")
    picks = [Call("claim_task", number=number) for number in (2, 3, 4, 5, 7)]
    model.on("pick one", gate := Gate(picks), agent="teammate")
    await crew.start(teammates=PAIR)
    await crew.ask("/team stop bob", ADMIN)
    chat.mention(ANN, "tell ada")
    await gate.reached()
    await chat.wait_for("Told.")
    for number, text in enumerate(("to:bob x", "after:2 x", 'at:"in 1 hour" x', "x", "TOK6", "p:low TOK7"), 2):
        chat.command(ANN, f"/task {text}", room=int(number == 5))
        await crew.task(number)
    gate.open()
    await chat.wait_for("DONE6")
    assert [task.id for task in sorted([await crew.task(n) for n in (6, 7)], key=lambda t: t.started_at)] == [7, 6]
    results = "".join(await crew.db.column("SELECT content FROM steps WHERE transcript = 'task:1' AND kind = 'result'"))
    for words in ("kept for bob", "it is blocked", "not due yet", "no task #5 here", "You hold #7"):
        assert words in results
    assert "pick one" not in model.asked("TOK7")[0].text


async def test_teammates_that_answer_each_other_are_stopped(crew, chat, model):
    model.on("rally", lambda request: send({"ada": "bob", "bob": "ada"}[who(request)], "rally"), Call("idle"))
    model.on("serve the ball", send("ada", "rally"), "Served.", agent="lead")
    await crew.start(teammates=PAIR)
    chat.dm(ANN, "serve the ball")
    await until(lambda: model.asked("messages along with no person"))
    await crew.quiet()
    assert await agents_messages(crew) == agent_messages.MAX_HOPS


async def test_a_loop_through_the_lead_and_the_board_is_stopped(crew, chat, model):
    model.on("\nwork\n", send("lead", "more, please"), "Done.", agent="teammate")
    model.on("more, please", Call("post_task", text="work"), "NO_REPLY", agent="lead")
    await crew.start()
    chat.command(ANN, "/task work")
    await until(lambda: model.asked("levels deep"))
    await crew.quiet()
    assert await crew.db.value("SELECT count(*) FROM tasks") == 4


async def test_a_persons_word_starts_the_hop_count_again(crew, chat, model, monkeypatch):
    monkeypatch.setattr(agent_messages, "MAX_HOPS", 2)
    model.on("ask bob", send("bob", "ping"), gate := Gate())
    model.on("ping", "pong")
    model.on("pong", send("bob", "ping"), echo)
    model.on("once more", send("lead", "hello"), echo)
    await crew.start(teammates=PAIR)
    said = chat.mention(ANN, "!task to:ada ask bob")
    await crew.task(2, "completed")
    gate.open()
    await chat.wait_for("with no person")
    chat.reply(ANN, "once more", said, mention=True)
    await chat.wait_for("Sent to lead.")


async def test_bots_are_ignored_and_an_allowed_one_gets_a_few_turns(crew, chat, model):
    await crew.start(slack={"allow_bots": [chat.user(9)]})
    chat.mention(BEN, "TOK99", bot=True)
    for first in (10, 20):
        for number in range(first, first + 6):
            chat.mention(9, f"TOK{number}", bot=True)
            await crew.quiet()
        chat.mention(ANN, "a person speaks")
        await crew.quiet()
    assert [shown.text for shown in chat.showing("DONE")] == [f"DONE{n}" for n in (10, 11, 12, 20, 21, 22)]


async def test_a_shutdown_request_survives_a_restart_and_the_teammate_finishes_first(crew, chat, model):
    model.on("long job", gate := Gate())
    model.on("send ada home", [Call("shutdown_request", teammate="ada")] * 2, echo, agent="lead")
    model.on("asks you to shut down", verdict("shutdown_response", True), "Finished.")
    await crew.start(teammates={"ada": {}})
    chat.command(ANN, "/task long job")
    await gate.reached()
    chat.mention(ANN, "send ada home")
    await chat.wait_for("only an admin can stop it")
    said = chat.mention(ADMIN, "send ada home")
    await chat.wait_for("Sent as request")
    await crew.restart()
    await chat.wait_for("Finished.")
    await team_shows(crew, "ada (generalist): stopped")
    chat.reply(ADMIN, "and? TOK1", said, mention=True)
    await chat.wait_for("DONE1")
    assert re.search(r"shutdown_response to request \d+: approved", model.requests[-1].text)
    await crew.ask("/team start ada", ADMIN)
    chat.command(ANN, "/task TOK2")
    await chat.wait_for("DONE2")


async def test_a_working_teammate_may_decline_to_shut_down_and_an_idle_one_stops_at_no_cost(crew, chat, model):
    model.on("long job", gate := Gate(Call("list_tasks")))
    model.on("go home", [Call("shutdown_request", teammate=name) for name in PAIR], "Asked.", agent="lead")
    model.on("asks you to shut down", verdict("shutdown_response", False, "busy"), echo)
    await crew.start(teammates=PAIR)
    chat.command(ANN, "/task to:ada long job")
    await gate.reached()
    chat.dm(ADMIN, "go home")
    await team_shows(crew, "bob (writer): stopped")
    gate.open()
    await chat.wait_for("You carry on.")
    await crew.quiet()
    await team_shows(crew, "ada (writer): idle")
    assert not model.asked("You are bob")


async def test_the_lead_rejects_a_plan_then_approves_the_next_across_a_restart(crew, chat, model):
    model.on("migrate", Call("plan_approval", plan="drop it"), Call("plan_approval", plan="copy it"), echo)
    model.on("drop it", verdict("plan_approval", False, "Keep a copy."), "NO_REPLY", agent="lead")
    model.on("copy it", gate := Gate(verdict("plan_approval", True, "Go on.")), "NO_REPLY", agent="lead")
    await crew.start(teammates={"ada": {}})
    chat.command(ANN, "/task migrate")
    await gate.reached()
    await team_shows(crew, "ada (generalist): idle")
    await crew.restart()
    gate.open()
    await chat.wait_for("The lead approves it. Go on.")
    assert model.asked("The lead rejects it. Keep a copy.", "teammate")
    await crew.quiet()
    assert len(chat.shown) == 2


async def test_endless_rejections_are_stopped(crew, chat, model, monkeypatch):
    monkeypatch.setattr(agent_messages, "MAX_HOPS", 2)
    model.on("migrate", *[Call("plan_approval", plan="drop it")] * 3, echo)
    model.on("drop it", "I would rather not.", agent="lead")
    await crew.start()
    chat.command(ANN, "/task migrate")
    await chat.wait_for("The lead has rejected 2 plans")


async def test_the_leads_review_never_stands_in_for_a_persons_approval(crew, chat, model):
    model.on("migrate", Call("plan_approval", plan="write it"), Call("write_file", path="a", content="b"), "Written.")
    model.on("write it", verdict("plan_approval", True), "NO_REPLY", agent="lead")
    model.on("approve that", Call("plan_approval", request_id="1.2", approve=True), echo, agent="lead")
    await crew.start(approvals={"writes": {"tools": ["write_file"]}})
    chat.command(ANN, "/task migrate")
    await chat.wait_for("#1 needs approval")
    chat.dm(ADMIN, "approve that")
    await chat.wait_for("Only people can decide approvals")
    assert (await crew.task(1)).state == "waiting"
    chat.command(ADMIN, "/approve 1.2")
    await chat.wait_for("Written.")
