"""Plans and failures, as the thread sees them."""

import re

from agents.board import posting
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_both_stores
from tests.support.scripts import PAIR, Gate, echo, hurry, who

pytestmark = on_both_stores
SENTENCE = "Gather the data, then chart and summarise it, then write the report"


def given(model, text):
    """The requests of the task with this text. Its siblings' requests mention it too."""
    return [request for request in model.requests if f'about="your task">\n{text}' in request.inputs[0]]


def post_plan(**needs):
    tasks = [{"key": key, "text": f"step-{key}", "after": list(after)} for key, after in needs.items()]
    return Call("post_plan", title="The report", tasks=tasks)


DIAMOND = post_plan(A="", B="A", C="A", D="BC")


def script(model, **steps):
    for key, step in steps.items():
        model.on(f"\nstep-{key}\n", *(step if isinstance(step, tuple) else [step]), agent="teammate")


async def test_one_sentence_becomes_a_plan_that_two_teammates_finish_with_the_middle_in_parallel(crew, chat, model):
    b, c = Gate("chart drawn"), Gate("summary written")
    model.on(SENTENCE, DIAMOND, "Planned.", agent="lead")
    gather = Call("write_file", path="data.csv", content="x,42"), Call("attach_file", path="data.csv"), "data gathered"
    script(model, A=gather, B=b, C=c, D="The report is ready.")
    await crew.start(teammates=PAIR)
    said = chat.mention(ANN, SENTENCE)
    await b.reached()
    await c.reached()
    assert {who(b.arrived[0]), who(c.arrived[0])} == {"ada", "bob"}
    assert "data gathered" in b.arrived[0].text
    assert re.search(
        r'source="a file from #2 \([^"]+\), which yours depends on">\nFile \d+: data.csv', c.arrived[0].inputs[0]
    )
    assert [path.read_text() for path in (crew.folder / "workspace").glob("tasks/*/inputs/*/data.csv")] == ["x,42"] * 2
    b.open()
    await crew.task(3, "completed")
    assert not given(model, "step-D")
    c.open()
    await chat.wait_for("The report is ready.")
    await crew.quiet()
    (last,) = given(model, "step-D")
    assert "chart drawn" in last.text and "summary written" in last.text and "gathered" not in last.text
    card, _ = chat.shown
    assert {shown.thread for shown in chat.shown} == {said.thread}
    await until(lambda: "4 of 4" in card.text)
    assert len([request for request in model.requests if request.agent == "lead"]) == 1


async def test_the_lead_is_told_of_a_cycle_and_nothing_is_posted(crew, chat, model):
    model.on(SENTENCE, post_plan(A="B", B="A", C=""), echo)
    await crew.start()
    chat.dm(ANN, SENTENCE)
    assert "A → B" in (await chat.wait_for("depend on each other")).text
    assert "empty" in (await crew.operator("/tasks")).text


async def test_a_failed_step_is_reported_once_holds_up_its_dependants_and_retry_revives_them(crew, chat, model):
    model.on(SENTENCE, DIAMOND, "Planned.", agent="lead")
    script(model, B=Call("give_back", reason="the disk is full"), D="The report is ready.")
    await crew.start(teammates=PAIR)
    chat.mention(ANN, SENTENCE)
    await crew.task(4, "completed")  # So that both teammates are free for the second attempt.
    for attempts in (1, 2):
        await hurry(crew, 3, attempts)
    told = await chat.wait_for("Not started because of that: #5")
    assert "3 attempts" in told.text and "the disk is full" in told.text
    first, second, third = given(model, "step-B")
    assert who(first) != who(second)
    assert f"{who(first)}: the disk is full" in second.text and len(third.messages) == 1
    assert not given(model, "step-D")
    assert "Retry that one" in (await crew.ask("/retry 5")).text
    script(model, B="chart drawn")
    chat.press(ANN, told, "Retry")
    await chat.wait_for("The report is ready.")
    assert len(model.asked(r"\nstep-C", "teammate")) == 1


async def test_a_cancelled_dependency_is_reported_and_retry_revives_the_chain(crew, chat, model):
    script(model, A=(gate := Gate("first done")))
    await crew.start()
    for text in ("step-A", "after:1 second TOK2", "after:2 third TOK3"):
        await crew.ask(f"/task {text}")
    await gate.reached()
    chat.command(ANN, "/cancel 1")
    await chat.wait_for("It needs #1, which ended as cancelled")
    await chat.wait_for("It needs #2, which never started")
    assert model.calls == 1
    gate.open()
    chat.command(ANN, "/retry 1")
    await chat.wait_for("DONE3")
    assert "first done" in model.asked("second TOK2")[0].text


async def test_tasks_that_post_tasks_stop_at_a_stated_depth(crew, chat, model):
    model.on("go deeper", Call("post_task", text="go deeper"), echo)
    await crew.start()
    chat.command(ANN, "/task go deeper")
    await chat.wait_for(f"{posting.MAX_DELEGATION_DEPTH} levels deep")
    assert await crew.db.value("SELECT count(*) FROM tasks") == 1 + posting.MAX_DELEGATION_DEPTH


async def test_a_task_posts_a_stated_number_of_others(crew, chat, model):
    model.on("fan out", [Call("post_task", text="leaf")] * (posting.MAX_DELEGATED + 1), echo)
    model.on("leaf", "Done.")
    await crew.start()
    chat.command(ANN, "/task fan out")
    await chat.wait_for(f"A task can post {posting.MAX_DELEGATED} others")
    assert await crew.db.value("SELECT count(*) FROM tasks") == 1 + posting.MAX_DELEGATED
