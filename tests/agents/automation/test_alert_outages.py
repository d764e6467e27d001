"""Telling one outage from the next."""

from datetime import UTC, datetime

import pytest

from router.store import key_values
from tests.bot.webhooks.test_webhooks import count, tables
from tests.standins.model import Call
from tests.support.jobs import in_thread_of
from tests.support.marks import on_both_stores


@pytest.fixture
async def send(crew, chat, sender):
    """Delivers alerts, and returns the outcomes. They are told apart by their job."""
    await crew.start(**tables(chat, sender, fingerprint="{labels.job}"))
    await sender.ready()

    async def send(*alerts):
        status, outcomes = await sender.post("prometheus", {"alerts": alerts})
        assert status == 202
        return outcomes

    return send


@pytest.fixture
def alert(crew):
    def alert(hours_ago, status="firing", **labels):
        began = datetime.fromtimestamp(now - hours_ago * 3600, UTC).isoformat()
        return {"status": status, "startsAt": began, "labels": {"alertname": "Down", "job": "api"} | labels}

    now = datetime.now(UTC).timestamp()
    return alert


async def change(crew, sql):
    async with crew.db.transaction() as tx:
        await tx.run(sql)


@on_both_stores
async def test_a_second_outage_is_news_though_no_resolve_came(send, alert, crew, chat):
    assert await send(alert(0)) == {"posted": 1}
    await crew.task(1, "completed")
    crew.advance(hours=3)
    assert await send(alert(0)) == {"repeated": 1}
    assert await send(alert(-3)) == {"posted": 1}
    await crew.task(2, "completed")
    assert in_thread_of(await chat.wait_for("#2"), chat.shown[0])


async def test_late_deliveries_about_an_earlier_outage_do_not_close_the_new_one(send, alert):
    await send(alert(3)), await send(alert(1))
    assert await send(alert(3)) == {"repeated": 1}
    assert await send(alert(3, "resolved")) == {"ignored": 1}
    assert await send(alert(1, "resolved")) == {"resolved": 1}


async def test_a_repeat_that_has_become_urgent_gets_an_urgent_task(send, alert, crew, model):
    model.on("Look into", Call("ask_person", question="Was there a deploy?"))
    await send(alert(1, severity="warning"))
    await crew.task(1, "waiting")
    assert await send(alert(1, severity="warning"), alert(1, severity="critical")) == {"posted": 1}
    assert (await crew.task(2)).priority < (await crew.task(1)).priority
    for severity in ("warning", "critical"):
        assert await send(alert(1, severity=severity)) == {"repeated": 1}


async def test_alerts_that_share_a_fingerprint_are_one_outage_while_they_overlap(send, alert):
    assert await send(alert(4)) == {"posted": 1}
    assert await send(alert(4), alert(3)) == {"repeated": 1}
    assert await send(alert(4, "resolved"), alert(3)) == {"repeated": 1}
    assert await send(alert(2), alert(1)) == {"posted": 1}
    assert await send(alert(2), alert(1, "resolved")) == {"repeated": 1}
    assert await send(alert(2, "resolved")) == {"resolved": 1}


async def test_a_start_from_a_clock_that_was_fast_hides_no_later_outage(send, alert):
    assert [await send(alert(hours_ago)) for hours_ago in (-48, -48, 0)] == [
        {"posted": 1},
        {"repeated": 1},
        {"posted": 1},
    ]


async def test_an_alert_stored_without_a_start_repeats_until_it_begins_anew(send, alert, crew):
    await send(alert(1, severity="critical"))
    forget = "UPDATE alerts SET first_start = NULL, last_start = NULL, urgent = 0, title = '', evidence = ''"
    await change(crew, forget)
    assert await send(alert(1, severity="critical")) == {"repeated": 1}
    await change(crew, forget)
    crew.advance(hours=2)
    assert await send(alert(-1)) == {"posted": 1}


async def test_an_unusable_alert_is_reported_and_loses_no_other(send, alert, crew, chat):
    odd_start, no_job = alert(1, job="db") | {"startsAt": "soon"}, alert(1, job="") | {"fingerprint": "f1"}
    assert await send(5, alert(1), {"labels": {}}, odd_start, no_job) == {"posted": 3, "unusable": 2}
    assert await send(5, alert(1)) == {"repeated": 1, "unusable": 1}
    await chat.wait_for("left out 2 unusable alerts")


@pytest.mark.parametrize("stored", ["{not json", "7", "[[1]]", '[["soon", "f", false]]'])
async def test_unreadable_firing_times_block_nothing(send, alert, crew, stored):
    async with crew.db.transaction() as tx:
        await key_values.put(tx, "webhook:prometheus:firings", stored)
    assert await send(alert(1)) == {"posted": 1}


async def test_firing_times_from_before_the_clock_was_set_back_block_nothing(send, alert, crew):
    crew.advance(days=8)
    for _ in range(3):
        await send(alert(1)), await send(alert(1, "resolved"))
    await crew.quiet()
    crew.advance(days=-8)
    assert await send(alert(1)) == {"posted": 1}


async def test_an_alert_whose_last_task_is_unreadable_gets_another(send, alert, crew):
    await send(alert(2))
    await crew.task(1, "completed")
    await crew.quiet()
    await change(crew, "UPDATE tasks SET spec = '{not json'")
    assert await send(alert(2, "resolved")) == {"resolved": 1}
    assert await send(alert(1)) == {"posted": 1}
    assert await count(crew, "tasks") == 2


async def test_the_chat_is_told_of_alerts_that_the_sender_cut(send, alert, sender, chat):
    assert await sender.post("prometheus", {"alerts": [alert(0)], "truncatedAlerts": 7}) == (202, {"posted": 1})
    await chat.wait_for("did not send 7 alerts")
