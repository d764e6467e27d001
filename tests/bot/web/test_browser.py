"""The dashboard in Chromium."""

import asyncio

from playwright.async_api import expect

from tests.bot.web.visitors import type_token
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN

expect.set_options(timeout=30_000)
SCRIPT = "<script>window.ran = 1</script><img src=x>"


def held_until(event, step):
    async def wait(request):
        await event.wait()
        return step

    return wait


async def test_a_task_from_chat_crosses_the_board_with_no_reload_and_is_approved(dashboard, page, crew, chat, model):
    go_on = asyncio.Event()
    model.on("window.ran", held_until(go_on, Call("write_file", path="a.txt", content=SCRIPT)), f"Wrote {SCRIPT}")
    await dashboard.start(approvals={"writes": {"tools": ["write_file"]}})
    await crew.operator("/pause")
    await page.goto((await dashboard.link(ADMIN))[0])
    await page.get_by_role("button", name="Continue").click()
    await expect(page.get_by_text("The board is empty")).to_be_visible()
    await page.evaluate("window.neverReloaded = true")

    chat.command(ANN, f"/task {SCRIPT}")
    await expect(page.locator("#column-pending #task-1 .title")).to_have_text(SCRIPT)
    await page.get_by_role("button", name="Resume").click()
    await page.locator("#column-in_progress #task-1").focus()
    go_on.set()
    await expect(page.locator("#column-waiting #task-1")).to_be_focused()
    assert await page.evaluate("[window.neverReloaded, window.ran]") == [True, None]

    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Approve").click()
    await expect(page.locator("#result .prose")).to_have_text(f"Wrote {SCRIPT}")
    await expect(page.locator("#timeline")).to_contain_text("approved it")
    assert await page.locator("main script, main img").count() == 0
    await chat.wait_for("Wrote")


async def test_live_updates_keep_typing_focus_and_open_steps(dashboard, page, crew, chat, model):
    model.on("pick", Call("ask_person", question="Which colour?"), lambda request: f"You said {request.result}.")
    await dashboard.start()
    for number in (1, 2):
        chat.command(ANN, "/task pick one")
        await crew.task(number, "waiting")
    await type_token(page, f"{dashboard.url}/inbox")
    answer = page.locator("#request-2").get_by_label("Your answer")
    await answer.press_sequentially("dark gr")
    await crew.operator("/answer 1 red")
    await expect(page.locator("#request-1")).to_have_count(0)
    await page.keyboard.type("een\n")
    assert (await crew.task(2, "completed")).result == "You said dark green."
    await expect(page.locator("#request-2")).to_have_count(0)

    chat.command(ANN, "/task pick again")
    await crew.task(3, "waiting")
    await page.goto(f"{dashboard.url}/tasks/3")
    await page.locator(".tool summary").click()
    await page.get_by_label("Your answer").fill("half a thought")
    await crew.operator("/answer 3 blue")
    await expect(page.locator("#result")).to_contain_text("blue")
    await expect(page.locator(".tool pre").last).to_be_visible()
    await expect(page.get_by_label("Your answer")).to_have_value("half a thought")
    await expect(page.get_by_label("Your answer")).to_be_focused()


async def test_the_keyboard_posts_and_searches_and_the_page_outlives_a_restart(dashboard, page, crew):
    await dashboard.start()
    await type_token(page, dashboard.url)
    await page.keyboard.press("n")
    await page.keyboard.type("water the plants")
    await page.get_by_label("Start").fill("whenever")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("dialog .problem")).to_contain_text("whenever")
    await page.get_by_label("Start").fill("")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#column-completed #task-1")).to_contain_text("water the plants")

    await crew.stop()
    await expect(page.get_by_text("Reconnecting")).to_be_visible()
    await dashboard.start()
    await crew.operator("/task feed the cat")
    await expect(page.locator(".card")).to_have_count(2)
    await page.keyboard.press("/")
    await page.keyboard.type("CAT")
    await expect(page.locator(".card .title")).to_have_text(["feed the cat"])

    await page.set_viewport_size({"width": 360, "height": 740})
    for path in ("", "tasks", "tasks/1", "inbox", "team", "schedules", "skills", "hosts", "charts", "outbox", "audit"):
        await page.goto(f"{dashboard.url}/{path}")
        assert await page.evaluate("document.documentElement.scrollWidth") == 360, path
