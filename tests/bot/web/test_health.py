"""The Team page, `/status`, `/readyz` and the metrics tell one story, and the outbox can be put right."""

import json
import re

from router.gateway import presence
from tests.bot.web.test_api import scrape
from tests.standins.base import until
from tests.standins.model import Error
from tests.support.crew import ANN
from tests.support.marks import on_both_stores


async def all_say(dashboard, part, state):
    """Wait until the page shows this state. Returns the page, `/readyz` and the metrics."""
    operator = await dashboard.operator()

    async def shown():
        return f"{part} {state}" in (page := await operator.reads("/team")) and page

    page = await until(shown)
    assert f"{part}: {state}" in (await dashboard.crew.operator("/status")).text
    return page, json.loads((await operator.get("/readyz")).body), await scrape(dashboard.script())


async def test_a_pause_hides_no_outage_and_an_outage_that_no_call_confirms_is_no_longer_claimed(dashboard, crew, model):
    down = True
    model.on("work", lambda _: Error(529) if down else "Done.")
    await dashboard.start(teammates={"ada": {}})
    name = crew.config.model.name
    await until(lambda: presence.workers(crew.db))
    assert "Ready for" in await (await dashboard.operator()).reads("/team")
    await crew.operator("/task work")
    await all_say(dashboard, name, "failing")
    await crew.operator("/pause")
    page, ready, metrics = await all_say(dashboard, name, "failing")
    assert "Waits for work to be resumed" in page and "Ready for" not in page
    assert (ready["model"], metrics["model_problem"], metrics["paused"]) == (False, 1, 1)

    await crew.operator("/cancel 1")
    await crew.operator("/resume")
    crew.advance(600)
    _, ready, metrics = await all_say(dashboard, name, "not tried lately")
    assert (ready["model"], metrics["model_problem"]) == (True, 0)

    down = False
    await crew.operator("/task work")
    await crew.task(2, "completed")
    page, _, _ = await all_say(dashboard, name, "no known problem")
    assert "last call was answered" in page


async def test_a_platform_that_is_connected_but_takes_no_send_is_not_ready(dashboard, crew, chat):
    await dashboard.start()
    await all_say(dashboard, "slack", "connected")
    chat.faults.start("500")
    chat.mention(ANN, "!team")
    await until(lambda: crew.db.value("SELECT id FROM outbox WHERE attempts > 0"))
    crew.advance(25)
    _, ready, metrics = await all_say(dashboard, "slack", "cannot send")
    assert (ready["ready"], ready["platforms"]["slack"]["ready"], metrics["platform_up slack"]) == (False, False, 0)
    chat.faults.clear()
    _, ready, metrics = await all_say(dashboard, "slack", "connected")
    assert (ready["platforms"]["slack"]["ready"], metrics["platform_up slack"]) == (True, 1)


@on_both_stores
async def test_a_dead_card_goes_again_to_its_group_and_stays_current_and_a_dead_letter_can_be_dismissed(
    dashboard, crew, chat, gate
):
    await dashboard.start()
    chat.forbidden |= {chat.room(0), chat.dm_chat(ANN)}
    chat.mention(ANN, "!task slow work")
    chat.mention(ANN, "!team")
    operator = await dashboard.operator()

    async def both_dead():
        found = await crew.db.column("SELECT id FROM outbox WHERE state = 'dead' ORDER BY subject IS NULL")
        return len(found) == 2 and found

    card, other = await until(both_dead)
    assert (await operator.reads("/outbox?state=dead")).count("slack #room-0 ") == 2
    chat.forbidden.remove(chat.room(0))
    await operator.do("outbox", target=f"resend {card}")
    await operator.do("outbox", target=f"dismiss {other}")
    shown = await chat.wait_for("slow work")
    gate.set()
    await until(lambda: any("completed" in each.text.lower() for each in chat.showing("slow work")))
    assert (shown.chat, (await chat.wait_for("Finished.")).chat) == (chat.room(0), chat.room(0))
    assert "No dead letters" in await operator.page("/outbox?state=dead")
    assert re.search(f"dismissed dead letter {other} .* resent dead letter {card}", await operator.reads("/audit"))
