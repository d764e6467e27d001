"""The agent loop against the strict model stand-in."""

import asyncio
import itertools

import pytest

from agents.board import views
from router.failures import Backoff
from tests.standins.base import until
from tests.standins.model import KEY, Call, Error, Stop
from tests.support.crew import ANN, BEN
from tests.support.marks import on_both_stores


def in_turn(*steps):
    """One step for each call, whether or not the last one's answer was kept."""
    remaining = itertools.chain(steps, itertools.repeat(steps[-1]))
    return lambda request: next(remaining)


@on_both_stores
async def test_each_request_extends_the_last_and_each_call_is_in_the_ledger(crew, chat, model):
    both = [Call("write_file", path="a", content="1"), Call("read_file", path="a")]
    model.on("job", both, Call("read_file", path="missing"), "All done.")
    await crew.start()
    chat.command(ANN, "/task job")
    await chat.wait_for("All done.")
    for earlier, later in itertools.pairwise(model.requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert (later.body["system"], later.body["tools"]) == (earlier.body["system"], earlier.body["tools"])
    assert [result.get("is_error", False) for result in model.requests[-1].results] == [False, False, True]
    assert model.requests[0].body["cache_control"] == {"type": "ephemeral"}
    calls = await crew.db.all("SELECT basis, input_tokens, output_tokens, usd FROM ledger ORDER BY id")
    assert [tuple(call)[:3] for call in calls] == [("priced", request.size // 4, 20) for request in model.requests]
    assert (await crew.task(1)).cost == pytest.approx(sum(call["usd"] for call in calls))


async def test_a_conversation_follows_a_changed_prompt(crew, chat, model):
    await crew.start()
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    await crew.restart(team={"lead_prompt": "Speak like a pirate."})
    chat.dm(ANN, "TOK2")
    chat.dm(BEN, "TOK3")
    await chat.wait_for("DONE2"), await chat.wait_for("DONE3")
    assert ["pirate" in model.asked(token)[-1].system for token in ("TOK2", "TOK3")] == [True, True]


@pytest.mark.parametrize(
    "bad",
    [
        Stop(None),
        Stop("cut"),
        Stop("schema_enforcement_failed"),
        Stop("max_tokens", call=Call("write_file", path="never", content="cut short")),
        Error(200, "Overloaded", "overloaded_error"),
        Error(529, "Overloaded", "overloaded_error"),
        Error(429, "Slow down", "rate_limit_error", {"retry-after": "1"}),
    ],
    ids=lambda step: str(getattr(step, "reason", None) or getattr(step, "status", "ended early")),
)
async def test_a_spoilt_answer_is_discarded_and_asked_for_again(crew, chat, model, bad):
    model.on("job", in_turn(bad, "Whole."))
    await crew.start(model={"max_tokens": 16_000})
    chat.command(ANN, "/task job")
    task = await crew.task(1, "completed")
    first, second = model.requests
    assert (task.result, task.attempts, second.messages) == ("Whole.", 0, first.messages)
    raised = getattr(bad, "reason", None) == "max_tokens"
    assert second.body["max_tokens"] == first.body["max_tokens"] * (4 if raised else 1)


@pytest.mark.parametrize(
    ("steps", "result"),
    [
        ([Stop("pause_turn", "Thinking on."), "Finished."], "Finished."),
        ([in_turn(Stop("pause_turn", ""), "Only thought at first.")], "Only thought at first."),
        ([Stop("stop_sequence", "Up to here.")], "Up to here."),
        ([Stop("end_turn", "Said so.", Call("write_file", path="never", content="x"))], "Said so."),
    ],
)
async def test_an_answer_ends_the_task_and_leaves_a_transcript_that_can_go_on(crew, chat, model, steps, result):
    model.on("job", *steps)
    await crew.start()
    chat.command(ANN, "/task job")
    answer = await chat.wait_for(result)
    chat.reply(ANN, "and TOK5", answer, mention=True)
    await chat.wait_for("DONE5")
    assert model.requests[-1].results == []


@pytest.mark.parametrize(
    ("step", "said", "calls"),
    [
        (Stop("refusal", details={"explanation": "It looks harmful."}), "declined this request: It looks harmful.", 1),
        (Stop("max_tokens"), "without finishing (max_tokens)", 1),
        (Error(400, "prompt is too long: 9 tokens > 8", "invalid_request_error"), "too large for the model", 1),
    ],
)
async def test_what_no_retry_would_mend_fails_the_task_at_once_and_says_why(crew, chat, model, step, said, calls):
    model.on("job", step)
    await crew.start()
    chat.command(ANN, "/task job")
    await chat.wait_for(said)
    assert ((await crew.task(1)).state, model.calls) == ("failed", calls)


@pytest.mark.parametrize(
    "step",
    [
        Stop("server_timeout"),
        Stop("never_heard_of"),
        Error(400, "Bad", "invalid_request_error"),
        Error(200, "Output blocked by content filtering policy", "invalid_request_error"),
    ],
)
async def test_other_endings_use_an_attempt(crew, chat, model, step):
    model.on("job", in_turn(step, "Second time lucky."))
    await crew.start()
    chat.command(ANN, "/task job")
    await until(lambda: views.attempts(crew.db, 1))
    crew.advance(3)
    assert (await crew.task(1, "completed")).attempts == 1


@pytest.mark.parametrize(
    ("first", "asked"), [(16_000, [16_000, 64_000, 20_000]), (200_000, [200_000, 20_000])], ids=["raised", "configured"]
)
async def test_the_output_limit_comes_down_to_the_models_own(crew, chat, model, first, asked):
    model.most_output_tokens = 20_000
    model.on("job", lambda request: "Whole." if request.body["max_tokens"] == 20_000 else Stop("max_tokens"))
    await crew.start(model={"max_tokens": first})
    chat.command(ANN, "/task job")
    assert (await crew.task(1, "completed")).attempts == 0
    assert [request.body["max_tokens"] for request in model.requests] == asked


@pytest.mark.parametrize("last", ["Done.", ""])
async def test_thoughts_keep_their_places_around_an_empty_text(crew, chat, model, last):
    model.thinks_twice = True
    model.on("job", Call("list_tasks"), last)
    await crew.start()
    chat.dm(ANN, "job")
    await chat.wait_for(last or "gave no answer")
    chat.dm(ANN, "TOK1")
    await chat.wait_for("DONE1")
    called = model.requests[-1].messages[1]["content"]
    assert [block["type"] for block in called] == ["thinking", "text", "thinking", "tool_use"]


async def test_a_declined_message_does_not_get_the_next_one_declined(crew, chat, model):
    model.everything = lambda request: Stop("refusal") if "harmful" in request.text else "Gladly."
    await crew.start()
    chat.dm(ANN, "something harmful")
    await chat.wait_for("declined")
    chat.dm(ANN, "something else")
    await chat.wait_for("Gladly.")


async def test_the_real_process_reaches_the_model_by_a_proxy_and_tells_its_errors_apart(real, chat, model):
    troubles = [
        (Error(401, "invalid key", "authentication_error"), "key was rejected"),
        (Error(429, "Spent", "rate_limit_error", code="enforced_spend_limit_reached"), "needs attention: Spent"),
        (Error(429, "Slow down", "rate_limit_error"), "unavailable: Slow down"),
        (Error(529, "Busy", "overloaded_error"), "unavailable: Busy"),
        (Error(200, "Busy midway", "overloaded_error"), "unavailable: Busy midway"),
        (Stop("cut"), "cannot be reached"),
        (Error(400, "Bad", "invalid_request_error"), "refused the request: Bad"),
    ]
    # The model's stand-in plays the proxy, and the address behind it is one that does not play the model.
    behind = chat.url.replace("127.0.0.1", "localhost")
    await real.start(model={"base_url": behind}, environment={"HTTP_PROXY": model.url, "NO_PROXY": "127.0.0.1"})
    for number, (trouble, _) in enumerate(troubles):
        model.everything = in_turn(trouble, f"Well again {number}.")
        chat.dm(ANN, "hello")
        await chat.wait_for("refused the request" if trouble is troubles[-1][0] else f"Well again {number}.")
    await until(lambda: all(said in real.log for _, said in troubles))


async def test_a_work_phase_has_fifty_rounds(crew, chat, model):
    numbers = itertools.count()
    model.on("job", lambda request: Call("write_file", path="n", content=str(next(numbers))))
    await crew.start()
    chat.command(ANN, "/task job")
    await chat.wait_for("Stopped after 50 rounds")
    assert model.calls == 50


@pytest.mark.parametrize(
    ("trouble", "said"),
    [
        (Error(500), "The model is unavailable"),
        (Error(401, "invalid key", "authentication_error"), "ANTHROPIC_API_KEY"),
        (Error(402, "Payment required", "billing_error"), "account needs attention"),
        (Error(400, "You have reached your specified API usage limits.", "invalid_request_error"), "needs attention"),
        (Error(400, "On hold.", "invalid_request_error", code="organization_on_hold"), "needs attention"),
        (Error(400, "The key is off.", "invalid_request_error", code="cmek_key_disabled"), "needs attention"),
        (Error(407, "Proxy Authentication Required"), "HTTPS_PROXY"),
        (Error(404, "model: claude-sonnet-5-6", "not_found_error"), "[model] name"),
    ],
    ids=lambda value: getattr(value, "status", ""),
)
async def test_an_outage_pauses_work_tells_people_once_and_uses_no_attempt(
    crew, chat, model, trouble, said, monkeypatch
):
    monkeypatch.setattr("agents.model.health.RETRY", Backoff(0.3, 0.5))
    model.everything = trouble
    await crew.start()
    chat.command(ANN, "/task TOK1")
    chat.command(BEN, "/task TOK2")
    chat.dm(ANN, "TOK3")
    notices = lambda: [shown for shown in chat.showing(said) if "is kept" in shown.text]  # noqa: E731
    await until(lambda: len(notices()) == 2)
    tried = model.calls
    await until(lambda: model.calls >= tried + 3)
    model.everything = None
    for number in (1, 2, 3):
        await chat.wait_for(f"DONE{number}")
    assert sorted(shown.chat for shown in notices()) == [chat.room(0), chat.dm_chat(ANN)]
    assert [(await crew.task(number)).attempts for number in (1, 2)] == [0, 0]
    assert await crew.db.column("SELECT basis FROM ledger") == ["priced"] * 3
    assert "no known problem" in (await crew.operator("/status")).text


@on_both_stores
async def test_work_waits_for_a_model_and_goes_on_once_there_is_one(crew, chat, model):
    await crew.start(model={"api_key": None, "base_url": None})
    assert "ANTHROPIC_API_KEY" in (await crew.ask("/task TOK1")).text
    chat.dm(ANN, "TOK2")
    chat.command(ANN, "/run health")
    await chat.wait_for("Memory:"), await chat.wait_for("Your request is kept")
    assert ((await crew.task(1)).state, model.calls) == ("pending", 0)
    await crew.restart(model={"api_key": KEY, "base_url": model.url})
    await chat.wait_for("DONE1"), await chat.wait_for("DONE2")


async def test_a_clean_restart_uses_no_attempt_and_repeats_no_finished_call(crew, chat, model):
    restarted = asyncio.Event()

    async def slow(request):
        await restarted.wait()
        return "Resumed."

    model.on("job", Call("write_file", path="a", content="1"), slow)
    await crew.start()
    chat.command(ANN, "/task job")
    await until(lambda: model.calls == 2)
    await crew.restart()
    restarted.set()
    task = await crew.task(1, "completed")
    assert (task.attempts, model.calls, model.requests[2].messages) == (0, 3, model.requests[1].messages)


async def test_the_lead_answers_in_order_within_a_conversation_and_in_parallel_across_them(crew, chat, model):
    release = asyncio.Event()

    async def held_up(request):
        await release.wait()
        return "First."

    model.on("slow one", held_up)
    await crew.start()
    chat.dm(ANN, "slow one")
    chat.dm(ANN, "TOK1")
    chat.dm(BEN, "TOK2")
    await chat.wait_for("DONE2")
    assert not model.asked("TOK1")
    release.set()
    await chat.wait_for("DONE1")
    assert [shown.text for shown in chat.shown if shown.chat == chat.dm_chat(ANN)] == ["First.", "DONE1"]


async def test_generalists_start_up_to_max_active_and_a_full_board_does_not_silence_the_lead(crew, chat, model):
    release = asyncio.Event()

    async def held_up(request):
        await release.wait()
        return "Done."

    model.on("job", held_up, agent="teammate")
    await crew.start(team={"max_active": 3})
    for number in range(7):
        chat.command(ANN, f"/task job {number}")
    await until(lambda: model.active == 3)
    chat.dm(BEN, "TOK1")
    await chat.wait_for("DONE1")
    listed = (await crew.operator("/tasks")).text.replace("\\", "")
    assert (listed.count("[>]"), listed.count("[ ]"), "(mate-3)" in listed) == (3, 4, True)
    release.set()
    await until(lambda: len(chat.showing("Done.")) == 7)
    assert set(await crew.db.column("SELECT owner FROM tasks")) == {"mate-1", "mate-2", "mate-3"}
