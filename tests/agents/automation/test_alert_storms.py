"""Many alerts at once: all are stored, and gathered into few tasks."""

import asyncio

import pytest

from agents.board.task import URGENT
from tests.bot.webhooks import test_webhooks
from tests.bot.webhooks.test_webhooks import count, tables
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.jobs import in_thread_of, sent_file
from tests.support.marks import on_both_stores, on_every_platform
from tests.support.ports import free_port

start = test_webhooks.start


async def gathered(crew, seconds=600):
    async def none_waits():
        return not await crew.db.all("SELECT 1 FROM alerts WHERE task_id = 0")

    crew.advance(seconds)
    await until(none_waits)


@on_both_stores
@pytest.mark.parametrize("size", [1, 1000])
async def test_a_thousand_alerts_are_all_stored_and_become_a_few_tasks(start, crew, chat, model, sender, size):
    await start()
    deliveries = [range(first, first + size) for first in range(0, 1000, size)]
    answers = await asyncio.gather(*(sender.alerts(*numbers) for numbers in deliveries))
    assert {status for status, _ in answers} == {202} and await count(crew, "alerts") == 1000
    await gathered(crew)
    await crew.quiet()
    tasks = await count(crew, "tasks")
    assert model.calls == tasks <= 8 and len([shown for shown in chat.shown if not shown.thread]) == 5

    before = len(chat.shown)
    await asyncio.gather(*(sender.alerts(*numbers, status="resolved") for numbers in deliveries))
    await crew.quiet()
    assert len(chat.showing("Resolved")) == len(chat.shown) - before == model.calls == tasks


async def test_critical_alerts_come_first_and_count_apart(start, crew, sender):
    await start({"node": {"worker": False}})
    alerts = [{"fingerprint": str(n), "labels": {"severity": "critical" if n >= 20 else "warning"}} for n in range(30)]
    assert await sender.post("prometheus", {"alerts": alerts}) == (202, {"posted": 8, "gathered": 22})
    await gathered(crew)
    tasks = [await crew.task(number) for number in range(1, 11)]
    assert [task.id for task in tasks if task.priority == URGENT] == [1, 2, 3, 4, 9]
    assert [task.title for task in tasks[8:]] == ["6 urgent alerts from prometheus", "16 alerts from prometheus"]
    assert all(task.origin.asked_at for task in tasks)


@on_every_platform
async def test_the_thread_is_shown_the_gathered_alerts_without_the_model(start, crew, chat, sender):
    await start({"node": {"worker": False}})
    await sender.alerts(*range(50), alertname="DiskFull")
    await sender.alerts(50, alertname="<!channel>")
    await gathered(crew)
    listed = await chat.wait_for("DiskFull api-1 5xx over 5%, and 45 more like it")
    assert "<!channel>" in listed.text and not listed.pings
    assert len((await sent_file(chat, "alert-titles.txt")).splitlines()) == 47


async def test_the_teammate_gets_an_untrusted_summary_and_every_alert_in_a_file(start, crew, chat, model, sender):
    model.on("Look into", Call("read_file", path="inputs/1/alerts.txt"), "One cause.")
    await start()
    await sender.alerts(*range(34))
    await gathered(crew)
    await crew.task(5, "completed")
    request = model.asked("Gathered here")[-1]
    assert request.text.index("<untrusted") < request.text.index("Gathered here") < request.text.index("Look into")
    assert all(f"HighErrorRate{number} " in request.result for number in range(4, 34))


async def test_a_long_storm_keeps_one_thread_and_is_gathered_ever_less_often(start, crew, chat, sender):
    await start()
    await sender.alerts(*range(10))
    for number in range(10, 70):
        crew.advance(10)
        assert await sender.alerts(number) == (202, {"gathered": 1})
    await gathered(crew)
    await crew.quiet()
    assert await count(crew, "tasks") <= 10
    assert all(in_thread_of(shown, chat.showing("#5")[0]) for shown in chat.showing("covers"))
    crew.advance(hours=1)
    assert await sender.alerts(100) == (202, {"posted": 1})


async def test_alerts_past_the_hourly_limit_are_gathered_even_if_already_over(start, crew, chat, sender):
    await start(max_tasks_per_hour=1)
    assert await sender.alerts(1, 2) == (202, {"posted": 1, "gathered": 1})
    assert await sender.alerts(2) == (202, {"repeated": 1})
    assert await sender.alerts(2, status="resolved") == (202, {"resolved": 1})
    await gathered(crew)
    await chat.wait_for("HighErrorRate2")
    await chat.wait_for("Resolved: 1 alert of #2")
    assert await sender.alerts(3) == (202, {"gathered": 1})


async def test_a_gathered_alert_knows_its_redelivery(start, sender):
    await start(max_tasks_per_hour=1)
    for service, outcome in (("api", "posted"), ("web", "gathered"), ("web", "ignored")):
        headers = {"Authorization": f"Bearer {sender.secret}", "Idempotency-Key": service}
        assert await sender.post("app", {"service": service}, headers=headers) == (202, {outcome: 1})


@on_both_stores
async def test_waiting_alerts_survive_a_kill_and_two_nodes_gather_them_once(real, crew, chat, sender):
    await real.start(**tables(chat, sender), node={"worker": False})
    await sender.ready()
    assert await sender.alerts(*range(50)) == (202, {"posted": 4, "gathered": 46})
    await real.kill()
    await real.start()
    await sender.ready()
    await crew.start(**tables(chat, sender) | {"webhook_listener": {"port": free_port()}})
    await gathered(crew, 5)
    await chat.wait_for("#5 covers 46 alerts")
    assert await count(crew, "tasks") == 5
    await real.close()
