"""Long tasks and conversations are summarised, and nothing stored is lost."""

import io
import itertools

import pytest
from PIL import Image

from agents.model import transcript
from tests.standins.model import Call, Error, Stop
from tests.support.crew import ANN
from tests.support.marks import on_both_stores

TEAM = {"teammates": {"oncall": {"role": "investigator", "prompt": "Be thorough."}}, "team": {"name": "platform"}}


def long_job(model, rounds):
    numbers = itertools.count(1)

    def step(request):
        number = next(numbers)
        return Call("write_file", path="log", content=f"piece-{number} " + "x" * 6000) if number <= rounds else "Found."

    model.on("read the logs", step)


@on_both_stores
@pytest.mark.parametrize("why", ["the limit in the config", "the model's window"])
async def test_a_task_that_overflows_three_times_finishes_and_knows_who_it_is(crew, chat, model, why):
    long_job(model, 22)
    model.summary = "So far: wrote some pieces."
    if why == "the model's window":
        model.window = 9000
    await crew.start(**TEAM, model={"compact_at_tokens": 9000 if "config" in why else 500_000})
    chat.command(ANN, "/task read the logs")
    task = await crew.task(1, "completed")
    assert (task.result, task.attempts) == ("Found.", 0)
    assert task.generation >= 3
    last = model.requests[-1]
    for known in ("You are oncall", "investigator", "team platform", "task #1", "So far: wrote", "read the logs"):
        assert known in last.inputs[0]
    assert "Be thorough." in last.system
    assert "piece-1 " not in last.text
    stored = "".join(row["content"] for row in await transcript.history(crew.db, "task:1", 1000))
    assert all(f"piece-{number} " in stored for number in range(1, 23))


async def test_a_reply_that_fills_the_window_is_followed_by_a_summary(crew, chat, model):
    model.on("job", Call("write_file", path="a", content="1"), Stop("model_context_window_exceeded"))
    model.summary = lambda request: model.on("job", "Fits now.") or "Wrote a."
    await crew.start()
    chat.command(ANN, "/task job")
    await chat.wait_for("Fits now.")
    assert [request.agent for request in model.requests] == ["teammate", "teammate", "summary", "teammate"]


async def test_more_images_than_a_request_may_hold_are_summarised(crew, chat, model):
    Image.new("RGB", (8, 8)).save(picture := io.BytesIO(), "PNG")
    model.most_images = 2
    await crew.start()
    for number in range(3):
        chat.dm(ANN, f"TOK{number}", files={"shot.png": picture.getvalue()})
        await chat.wait_for(f"DONE{number}")
    assert [request.agent for request in model.requests[-3:]] == ["lead", "summary", "lead"]


@pytest.mark.parametrize("begun", ["", "Half of a summ"])
async def test_a_summary_that_thinking_left_no_room_for_is_asked_for_again(crew, chat, model, begun):
    model.on("job", Call("write_file", path="a", content="1"), Stop("model_context_window_exceeded"))

    def summary(request):
        model.on("job", "Fits now.")
        return "Wrote a." if request.body["max_tokens"] > 16_000 else Stop("max_tokens", begun)

    model.summary = summary
    await crew.start(model={"max_tokens": 16_000})
    chat.command(ANN, "/task job")
    assert (await crew.task(1, "completed")).attempts == 0
    assert "Wrote a." in model.requests[-1].text


async def test_a_failed_summary_loses_nothing_and_is_tried_later(crew, chat, model):
    await crew.start()
    for number in range(60):
        chat.dm(ANN, f"TOK{number} {'words ' * 50}")
    await chat.wait_for("DONE59")
    model.summary = Error(500)
    await crew.restart(model={"compact_at_tokens": 3000})
    chat.dm(ANN, "TOK100")
    await chat.wait_for("DONE100")
    failed, answered = model.requests[-2:]
    assert (failed.agent, len(answered.messages), "TOK100" in answered.inputs[-1]) == ("summary", 121, True)
    model.summary = "Sixty-one numbers were answered."
    chat.dm(ANN, "TOK101")
    await chat.wait_for("DONE101")
    (opening,) = model.requests[-1].inputs
    assert opening.index("The facts of your work") < opening.index("Sixty-one numbers") < opening.index("TOK101")
    assert await crew.db.value("SELECT count(*) FROM steps WHERE generation = 0 AND kind = 'reply'") == 61


async def test_large_tool_output_is_cut_and_kept_whole_in_a_file(crew, chat, model, bubblewrap):
    model.on(
        "job",
        Call("bash", command="seq 1 100000"),
        lambda request: Call("bash", command=f"wc -l < {request.result.rpartition(' ')[2].rstrip('.')}"),
        lambda request: f"{request.result.strip()} lines are kept.",
    )
    await crew.start()
    chat.command(ANN, "/task job")
    await chat.wait_for("100000 lines are kept.")
    shown = model.requests[1].result
    assert (len(shown) < 17_000, shown.startswith("1\n2\n"), "\n100000\n" in shown) == (True, True, True)


async def test_a_large_task_text_does_not_set_off_summary_after_summary(crew, chat, model):
    model.on("job", *(Call("write_file", path="a", content=str(number)) for number in range(4)), "Done.")
    await crew.start(model={"compact_at_tokens": 8000})
    await crew.operator(f"/task job {'words ' * 6000}")
    await crew.task(1, "completed")
    assert [request.agent for request in model.requests] == ["teammate"] * 5


async def test_a_prompt_that_passes_the_limit_by_itself_sets_off_no_summary(crew, chat, model):
    await crew.start(team={"lead_prompt": "Be kind. " * 2000}, model={"compact_at_tokens": 4000})
    for number in (1, 2):
        chat.dm(ANN, f"TOK{number}")
        await chat.wait_for(f"DONE{number}")
    assert not model.asked("", "summary")
