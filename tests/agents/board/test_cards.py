"""A task has one card, edited in place."""

import asyncio
import time

from agents.board import handover
from tests.standins.base import until
from tests.standins.model import Call
from tests.support.crew import ANN
from tests.support.marks import on_every_platform


def held_until(event, step):
    async def wait(request):
        await event.wait()
        return step

    return wait


@on_every_platform
async def test_the_card_shows_the_work_and_its_buttons_cancel_and_retry(crew, chat, model):
    finish = asyncio.Event()
    model.on("job", Call("write_file", path="report.txt", content="x"), held_until(finish, "Finished."))
    await crew.start()
    card = await crew.ask("/task job")
    shown = ("in progress", "mate-1", "write_file report.txt", "Elapsed", "$0.0")
    await until(lambda: all(word in card.text.replace("\u00ad", "") for word in shown))
    chat.press(ANN, card, "Cancel")
    await until(lambda: "cancelled" in card.text and list(card.buttons) == ["Retry"])
    finish.set()
    chat.press(ANN, card, "Retry")
    await chat.wait_for("Finished.")
    await until(lambda: "completed" in card.text)
    assert chat.showing("#1 job") == [card]


@on_every_platform
async def test_a_plans_card_is_a_checklist(crew, chat, model):
    finish = asyncio.Event()
    steps = [{"key": "a", "text": "first TOK1"}, {"key": "b", "text": "second part", "after": ["a"]}]
    model.on("plan it", Call("post_plan", title="Both", tasks=steps), "Planned.", agent="lead")
    model.on("second part", held_until(finish, "Both are done."), agent="teammate")
    await crew.start()
    chat.mention(ANN, "plan it")
    card = await chat.wait_for("#1 Both")
    await until(lambda: "[x] #2 first" in card.text and "[>] #3 second" in card.text)
    finish.set()
    await until(lambda: "[x] #3 second" in card.text and "2 of 2" in card.text)


@on_every_platform
async def test_a_deleted_card_and_thread_do_not_lose_the_result(crew, chat, model):
    finish = asyncio.Event()
    model.on("job", held_until(finish, "Still here."))
    await crew.start()
    card = await crew.ask("/task job")
    await until(lambda: crew.db.all("SELECT 1 FROM outbox WHERE state = 'sent'"))
    chat.delete(card)
    finish.set()
    assert (await chat.wait_for("Still here.")).chat == chat.room(0)

    async def gave_up_on_the_card():
        return not await crew.db.all("SELECT 1 FROM outbox WHERE stale > 0")

    await until(gave_up_on_the_card)


@on_every_platform
async def test_a_thousand_updates_in_ten_seconds_keep_to_the_limits_and_end_on_the_truth(crew, chat, model):
    finish = asyncio.Event()
    model.on("job", held_until(finish, "Finished."))
    chat.enforce_limits = True
    await crew.start(**{chat.name: {"sends_per_second": None}})
    card, task = await crew.ask("/task job"), await crew.task(1, "in_progress")
    started = time.monotonic()
    for number in range(1, 1001):
        async with crew.db.transaction() as tx:
            await handover.show_progress(tx, task, f"step {number} of many")
        await asyncio.sleep(started + number / 100 - time.monotonic())
    await until(lambda: "step 1000 of" in card.text)
    finish.set()
    await chat.wait_for("Finished.")
    await until(lambda: "completed" in card.text, 90)  # On a slow machine, the edits use up a whole minute's limit.
    assert (chat.throttled, 1 < card.edits < 100) == (0, True)
