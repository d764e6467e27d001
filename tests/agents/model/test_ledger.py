"""The ledger keeps up with the bill, paid retries end, and one request asks once."""

import asyncio

import pytest

from router.failures import Backoff
from tests.agents.model.test_media import pdf
from tests.standins.base import until
from tests.standins.model import Call, Slowly, Stop
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scenes import says

LONG = "word" * 12_000
"""12,000 tokens, as the stand-in counts them."""
PRICES = {"claude-sonnet-5-6": {"input": 2, "output": 10}}


async def spent(crew):
    return await crew.db.value("SELECT coalesce(sum(usd), 0) FROM ledger")


def plan(size):
    return Call("post_plan", title="Big", tasks=[{"key": str(n), "text": f"step TOK{n}"} for n in range(size)])


def requests_in(chat):
    return [shown for shown in chat.showing("needs approval") if shown.chat == chat.room(0)]


@pytest.mark.parametrize("asking", ["!task write it all", "write it all"])
async def test_an_answer_that_is_always_cut_is_booked_given_up_and_no_one_elses_outage(
    crew, chat, model, asking, monkeypatch
):
    monkeypatch.setattr("agents.runtime.loop.CUT_RETRY", Backoff(0.3, 0.5))
    model.on("write it all", Stop("cut", LONG))
    await crew.start(prices=PRICES)
    chat.mention(ANN, asking)
    await until(lambda: model.calls >= 4)
    assert "no known problem" in (await crew.operator("/status")).text
    chat.dm(BEN, "TOK1")
    await chat.wait_for("DONE1")
    await chat.wait_for("interrupted 5 times in a row", 60)
    assert len(model.asked("write it all")) == 5
    assert 1 <= await spent(crew) / (5 * 12_000 * 10 / 1e6) < 1.5


@pytest.mark.parametrize("ending", ["cancel", "kill"])
async def test_a_long_answer_is_booked_even_if_its_run_ends_in_the_middle(real, chat, model, ending):
    model.on("write it all", Slowly([LONG, "more"], asyncio.Future))
    await real.start(prices=PRICES)
    chat.command(ANN, "/task write it all")

    async def booked():
        return await spent(real) >= 12_000 * 10 / 1e6

    await until(booked)
    await (real.operator("/cancel 1") if ending == "cancel" else real.kill())
    assert await booked()


async def test_a_long_answer_is_paid_for_once(crew, chat, model):
    model.on(
        "write it all", lambda request: "All of it." if request.body["max_tokens"] > 40_000 else Stop("max_tokens")
    )
    await says(await crew.start(), ANN, "/task write it all", "All of it.")
    assert model.calls == 1


@on_both_stores
@pytest.mark.parametrize("verdict", ["approve", "deny", "lift", "cancel the one that asks"])
async def test_a_plan_at_the_daily_cap_asks_once(crew, chat, model, verdict):
    model.on("plan it", plan(30), "Planned.", agent="lead")
    await crew.start(teammates={"ada": {}})
    await crew.operator("/team stop ada")
    chat.mention(ANN, "plan it")
    await crew.task(31)
    await crew.operator("/team start ada")
    await crew.restart(budget={"daily_usd": 0}, teammates=None)
    await until(lambda: requests_in(chat))
    await crew.quiet()
    (request,) = requests_in(chat)
    if verdict == "lift":
        await crew.operator("/lift 10")
    elif verdict == "cancel the one that asks":
        await crew.operator(f"/cancel {request.text.split('#')[1].split()[0]}")
        await until(lambda: len(requests_in(chat)) == 2)
        chat.press(ADMIN, requests_in(chat)[1], "Approve")
    else:
        chat.press(ADMIN, request, verdict.capitalize())
    await crew.task(1, {"deny": "cancelled", "cancel the one that asks": "failed"}.get(verdict, "completed"))
    await crew.quiet()
    assert not await crew.db.all("SELECT 1 FROM tasks WHERE ended_at IS NULL")
    assert len(requests_in(chat)) == 1 + (verdict == "cancel the one that asks")


@pytest.mark.parametrize("shape", ["a plan", "several tasks", "subtasks"])
async def test_one_requests_tasks_ask_once_before_their_total_passes_fifteen_dollars(crew, chat, model, shape):
    def costly(answer):
        def step(request):
            model.usage = {"output_tokens": 400_000 if request.agent == "teammate" else 20}
            return answer

        return step

    posts = [Call("post_task", text=f"step {n}") for n in range(6)]
    first = {"a plan": plan(6), "several tasks": posts, "subtasks": Call("post_task", text="split it")}[shape]
    model.on("plan it", costly(first), costly("Planned."), agent="lead")
    model.on("step ", costly("Stepped."), agent="teammate")
    model.on("split it", posts, "Split.", agent="teammate")
    await crew.start(prices=PRICES, team={"max_active": 1}, budget={"per_person_daily_usd": 1000})
    chat.mention(ANN, "plan it")
    await until(lambda: requests_in(chat))
    await crew.quiet()
    assert len(requests_in(chat)) == 1 and "cap of $15.00" in requests_in(chat)[0].text
    assert len(model.asked("step ", "teammate")) - len(model.asked("split it", "teammate")[1:]) == 4
    chat.press(ADMIN, requests_in(chat)[0], "Approve")
    await until(lambda: chat.showing("approved request"))
    await crew.quiet()
    assert not await crew.db.all("SELECT 1 FROM tasks WHERE state <> 'completed'")


async def test_a_pdf_counts_by_its_pages_and_outlives_a_follow_up(crew, chat, model):
    await crew.start()
    chat.dm(ANN, "hello TOK1")
    await chat.wait_for("DONE1")
    model.usage = {"input_tokens": 45_000}
    for number, files in ((2, {"report.pdf": pdf(15)}), (3, None)):
        chat.dm(ANN, f"about the report TOK{number}", files=files)
        await chat.wait_for(f"DONE{number}")
    assert '"type": "document"' in model.requests[-1].text and '"pages"' not in model.requests[-1].text


async def test_pdfs_that_would_pass_a_cap_are_not_sent_and_hold_up_no_later_message(crew, chat, model):
    await crew.start(prices=PRICES, budget={"per_person_daily_usd": 0.10})
    chat.dm(ANN, "read these TOK1", files={f"{n}.pdf": pdf(90) for n in range(3)})
    await chat.wait_for("cap of $0.10")
    assert model.calls == 0
    chat.dm(ANN, "never mind TOK2")
    await chat.wait_for("DONE2")


async def test_an_answer_cut_before_its_first_word_is_booked_and_is_no_outage(crew, chat, model):
    model.usage = {"input_tokens": 0}
    model.on("write it all", Stop("cut at once"))
    await crew.start(prices=PRICES)
    chat.command(ANN, "/task write it all " + "word " * 700)
    await until(lambda: model.calls >= 2)
    assert (await crew.task(1)).interruptions >= 1
    assert await crew.db.value("SELECT input_tokens FROM ledger ORDER BY id") > 700


async def test_denying_more_money_lets_a_running_command_of_the_same_request_finish(crew, chat, model, tmp_path):
    async def costly(request):
        await until((tmp_path / "began").exists)
        model.usage = {"output_tokens": 200_000}
        return Call("list_tasks")

    posts = [Call("post_task", text="migrate now"), Call("post_task", text="write notes")]
    model.on("do both", posts, "Posted.", agent="lead")
    model.on("migrate now", Call("runbook_migrate"), "Migrated.", agent="teammate")
    model.on("write notes", costly, "Written.", agent="teammate")
    script = "touch began; until test -e go; do sleep .05; done; touch done"
    await crew.start(
        prices=PRICES,
        budget={"per_person_daily_usd": 1},
        runbooks={"migrate": {"command": ["sh", "-c", script], "cwd": str(tmp_path)}},
        team={"tools": ["default", "runbook_migrate"]},
    )
    chat.mention(ANN, "do both")
    chat.press(ADMIN, (await until(lambda: requests_in(chat)))[0], "Deny")
    await crew.task(2, "cancelled")
    (tmp_path / "go").touch()
    await crew.task(3, "completed")
