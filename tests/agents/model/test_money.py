"""The ledger, the caps, pausing, and runs that go nowhere."""

import csv
import io
import itertools

import pytest

from agents.config.model import ModelSettings, PriceSettings
from agents.config.settings import BudgetSettings
from agents.model.prices import Prices, Tariff, Usage
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN, BEN
from tests.support.marks import on_both_stores
from tests.support.scenes import Held, says, with_button


async def at_a_dollar_a_call(crew, **changes):
    """Each call is estimated at that too."""
    crew.model.usage = {"input_tokens": 0, "output_tokens": 1500}
    crew.model.on("three steps", Call("list_tasks"), Call("list_teammates"), "All three.")
    return await crew.start(model={"name": "m"}, prices={"m": {"input": 0, "output": 1e6 / 1500}}, **changes)


def test_the_caps_are_on_by_default():
    budget = BudgetSettings()
    assert (budget.per_task_usd, budget.per_person_daily_usd, budget.daily_usd) == (5, 25, 100)


def test_calls_are_priced_by_the_library_or_the_config_and_never_free():
    prices, million = Prices({"mine": PriceSettings(input=2, output=10)}, 100_000), 1_000_000
    assert prices.cost(Tariff("claude-haiku-4-5"), Usage(*[million] * 4)) == (
        pytest.approx(1 + 1.25 + 0.1 + 5),
        "priced",
    )
    assert prices.cost(Tariff("mine"), Usage(*[million] * 4)) == (pytest.approx(2 + 2.5 + 0.2 + 10), "priced")
    assert prices.cost(Tariff("unheard-of"), Usage(input_tokens=million)) == (10, "unpriced")
    assert prices.cost(Tariff(ModelSettings().name), Usage(1000))[1] == "priced"


async def test_an_unknown_model_is_flagged_and_capped_by_tokens(crew, model):
    model.usage = {"input_tokens": 90_000}
    model.on("go on", Call("list_tasks"))
    await crew.start(model={"name": "unheard-of"}, budget={"per_task_usd": 1})
    await says(crew, ANN, "/task go on", "cap of $1.00")
    await says(crew, ANN, "/cost", "No price is known for unheard-of")
    assert model.calls == 1


@on_both_stores
async def test_a_task_at_its_cap_waits_with_its_work_kept_and_asks_an_admin(crew, chat, model):
    await at_a_dollar_a_call(crew, budget={"per_task_usd": 2.5})
    await says(crew, ANN, "/task three steps", "has spent $2.00")
    await says(crew, ANN, "/approve 1", "not an approver")
    (asked,) = await until(lambda: [shown for shown in chat.shown if shown.chat == chat.dm_chat(ADMIN)])
    assert model.calls == 2
    chat.press(ADMIN, asked, "Approve")
    await chat.wait_for("All three.")
    assert (model.calls, (await crew.task(1)).cost) == (3, pytest.approx(3))


async def test_with_no_admin_in_chat_the_thread_is_told_the_command_that_lifts_it(crew, chat):
    await at_a_dollar_a_call(crew, budget={"per_task_usd": 2.5}, slack={"admins": []})
    await says(crew, ANN, "/task three steps", "crewline approve 1")
    await crew.operator("/approve 1")
    await chat.wait_for("All three.")


async def test_denying_more_money_ends_the_task(crew, chat, model):
    await at_a_dollar_a_call(crew, budget={"per_task_usd": 2.5})
    chat.command(ANN, "/task three steps")
    chat.press(ADMIN, await with_button(chat, "Deny"), "Deny")
    await crew.task(1, "cancelled")
    assert model.calls == 2


@on_both_stores
@pytest.mark.parametrize("relief", ["lift", "the next day"])
async def test_a_persons_cap_holds_only_them(crew, chat, model, relief):
    await at_a_dollar_a_call(crew, budget={"per_person_daily_usd": 2.5})
    await says(crew, ANN, "/task three steps", "personal cap of $2.50")
    await says(crew, BEN, "/task TOK2", "DONE2")
    if relief == "lift":
        chat.command(ADMIN, f"/lift 1 {chat.user(ANN)}")
    else:
        crew.advance(days=1)
    await chat.wait_for("All three.")
    assert model.calls == 4


@on_both_stores
async def test_calls_in_flight_count_against_the_days_cap(crew, chat, model):
    model.on("slow", held := Held("Done."))
    await at_a_dollar_a_call(crew, budget={"daily_usd": 2.5})
    for person in (ANN, BEN, ANN, BEN):
        chat.command(person, "/task slow")
    await until(lambda: len([shown for shown in chat.showing("team's cap") if shown.chat == chat.room(0)]) == 2)
    chat.dm(ANN, "hello")
    await chat.wait_for("crewline lift 10")
    await until(lambda: held.waiting == 2)
    held.release()
    await crew.quiet()
    assert model.calls == 2


@on_both_stores
async def test_cost_breaks_spend_down_and_the_command_line_exports_it(real, chat):
    await at_a_dollar_a_call(real, teammates={"ada": {}})
    await says(real, ANN, "/schedule every day 9am three steps", "Schedule 1")
    await says(real, ANN, "/schedules run 1", "All three.")
    chat.mention(BEN, "TOK1", room=1)
    await chat.wait_for("DONE1")
    report = (await says(real, ADMIN, "/cost week", "in 4 model calls", room=None)).text
    for line in (
        f"By person: Person {ANN} $3.00, Person {BEN} $1.00",
        f"By space: slack:{chat.room(0)} $3.00, slack:{chat.room(1)} $1.00",
        "By teammate: ada $3.00, lead $1.00",
        "By schedule: 1 $3.00",
        "By model: m $4.00",
    ):
        assert line in report
    await says(real, ADMIN, "/cost week", "$1.00 in 7 days in this space", room=1)
    rows = list(csv.DictReader(io.StringIO((await real.cli("cost", "week", "--csv"))[1])))
    assert [row["name"] for row in rows] == [f"Person {ANN}", f"Person {BEN}"]
    assert [(row["teammate"], row["calls"], float(row["usd"])) for row in rows] == [("ada", "3", 3), ("lead", "1", 1)]


@on_both_stores
async def test_pause_stops_all_work_at_once_and_resume_continues_it(crew, chat, model):
    model.on("slow", Call("list_tasks"), held := Held("Finished."))
    await crew.start()
    chat.command(ANN, "/task slow")
    await held.reached()
    await says(crew, ADMIN, "/pause", "All work is paused")
    await until(lambda: not model.active)
    await crew.restart()
    chat.dm(BEN, "TOK2")
    await chat.wait_for("Your request is kept")
    held.release()
    assert (model.calls, (await crew.task(1)).state) == (2, "pending")
    await says(crew, ADMIN, "/resume", "Finished.")
    await chat.wait_for("DONE2")
    assert [len(request.results) for request in model.asked("slow")] == [0, 1, 1]


@pytest.mark.parametrize("text", ["find it", "!task find it"])
async def test_identical_tool_failures_stop_the_run_and_the_thread_is_told_why(crew, chat, model, text):
    model.on("find it", Call("lookup", what="it"))
    await crew.start()
    said = chat.mention(ANN, text)
    told = await chat.wait_for("lookup failed the same way 3 times")
    await crew.quiet()
    assert (told.thread, model.calls) == (said.thread, 3)


@pytest.mark.parametrize(
    ("limits", "told"),
    [({"team": {"max_rounds": 4}}, "Stopped after 4 rounds"), ({"budget": {"per_task_usd": 4.5}}, "cap of $4.50")],
)
async def test_a_loop_that_varies_meets_the_step_cap_or_the_spend_cap(crew, model, limits, told):
    count = itertools.count()
    model.on("find it", lambda request: Call("lookup", what=next(count)))
    await at_a_dollar_a_call(crew, **limits)
    await says(crew, ANN, "/task find it", told)
    assert model.calls == 4
