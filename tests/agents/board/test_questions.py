"""A teammate asks, and its task waits."""

import pytest

from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.scenes import a_question, echo, says


@on_every_platform
async def test_a_question_outlives_a_kill_and_three_days_and_no_model_call_is_repeated(real, chat, model):
    question = await a_question(await real.start())
    await real.quiet()
    await real.kill()
    real.advance(days=3)
    await real.start()
    await chat.wait_for("A reminder")
    chat.press(ANN, question, "production")
    answer = await chat.wait_for("Heard: production")
    await real.task(1, "completed")
    assert (answer.chat, answer.thread) == (question.chat, question.thread)
    assert [len(request.results) for request in model.requests] == [0, 1]
    await until(lambda: not question.buttons)


@on_both_stores
async def test_a_waiting_task_frees_its_teammate_and_costs_nothing(crew, chat, model):
    await a_question(await crew.start(teammates={"ada": {}}, team={"max_active": 1}))
    cost = (await crew.task(1, "waiting")).cost
    chat.command(BEN, "/task TOK2")
    await chat.wait_for("DONE2")
    crew.advance(days=2)
    await chat.wait_for("A reminder")
    assert ((await crew.task(2)).owner, (await crew.task(1)).cost, model.calls) == ("ada", cost, 2)


@on_every_platform
@pytest.mark.parametrize(("typed", "heard"), [("2", "production"), ("Staging.", "staging"), ("neither", "neither")])
async def test_a_typed_answer_always_works(crew, chat, typed, heard):
    chat.reply(BEN, typed, await a_question(await crew.start()))
    await chat.wait_for(f"Heard: {heard}")


@on_both_stores
@on_every_platform
async def test_in_a_dm_the_next_message_is_the_answer(crew, chat):
    await a_question(await crew.start(), room=None)
    chat.dm(ANN, "the canary")
    await chat.wait_for("I passed that to #1")
    await chat.wait_for("Heard: the canary")


@pytest.mark.parametrize(("how", "given"), [("press", "3"), ("type", "2"), ("type", "1")])
async def test_a_choice_that_is_a_number_is_never_taken_for_another(crew, chat, how, given):
    question = await a_question(await crew.start(), choices=("2", "3", "5"))
    chat.press(ANN, question, given) if how == "press" else chat.reply(ANN, given, question)
    assert (await chat.wait_for("Heard:")).text.endswith(f"Heard: {given}")


async def test_five_choices_are_refused(crew, chat, model):
    model.on("ask", Call("ask_person", question="Which?", choices=list("abcde")), echo)
    await crew.start()
    await says(crew, ANN, "/task ask", "Bad arguments. choices")


async def test_an_old_button_does_not_answer_a_later_question(crew, chat, model):
    model.on("twice", *(Call("ask_person", question=text, choices=["yes", "no"]) for text in ("First?", "Second?")))
    await crew.start()
    await says(crew, ANN, "/task twice", "First?")
    await says(crew, ANN, "/answer 1 1", "Second?")
    await says(crew, BEN, "/answer 1 1", "already settled. The open one is 1.2")
    await crew.task(1, "waiting")


async def test_a_teammate_that_holds_no_task_can_be_answered_in_the_thread(crew, chat, model):
    model.on("tell ada", Call("send_message", to="ada", content="find out"), "Told.", agent="lead")
    model.on("find out", Call("ask_person", question="Which one?"), echo, agent="teammate")
    await crew.start(teammates={"ada": {}})
    chat.mention(ANN, "tell ada")
    question = await chat.wait_for("Which one?")
    await crew.quiet()
    chat.reply(ANN, "the blue one", question)
    await chat.wait_for("Heard: the blue one")


@on_both_stores
async def test_it_reminds_daily_then_expires_without_guessing(crew, chat, model):
    question = await a_question(await crew.start())
    for day in (1, 2):
        crew.advance(hours=25)
        await until(lambda day=day: len(chat.showing("A reminder")) == day)
    assert chat.showing("A reminder")[0].pings == {chat.user(ANN)}
    crew.advance(days=5)
    notice = await chat.wait_for("ran out of time")
    assert notice.thread == question.thread
    await says(crew, ANN, "/answer 1 staging", "Request 1 ran out of time")
    assert ((await crew.task(1)).state, model.calls) == ("failed", 1)
