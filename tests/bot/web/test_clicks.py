"""A click in the dashboard decides only what was there to be read."""

import pytest
from playwright.async_api import expect

from tests.bot.web.visitors import open_link, type_token
from tests.standins.model import Call
from tests.support.crew import ADMIN, ANN

expect.set_options(timeout=30_000)
SETTLED = "No longer waiting for you"


@pytest.fixture
async def posted(page):
    """The actions that the page has sent."""
    sent = []
    await page.expose_function("noteAction", lambda action: sent.append(action.rpartition("/")[2]))
    await page.add_init_script("addEventListener('submit', (event) => noteAction(event.target.action))")
    return sent


@pytest.fixture
async def inbox(dashboard, page, crew, chat, model, posted):
    """The operator's Inbox, with three approvals."""
    model.on("deploy", Call("write_file", path="a.txt", content="b"), "Done.")
    await dashboard.start(approvals={"writes": {"tools": ["write_file"]}})
    for number in (1, 2, 3):
        chat.command(ANN, "/task deploy")
        await crew.task(number, "waiting")
    await type_token(page, f"{dashboard.url}/inbox")
    posted.clear()


def approve(page, number):
    return page.locator(f"#request-{number}").get_by_role("button", name="Approve")


async def aim(page, button):
    """Put the pointer on the button once it is ready, and return where that is."""
    await expect(button).to_be_enabled()
    await button.hover()
    box = await button.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


async def stop_long_timers(page):
    """So that a button's wait cannot run out on a slow machine."""
    await page.evaluate("{ const set = setTimeout; window.setTimeout = (run, ms) => ms === 1000 ? 0 : set(run, ms) } 0")


async def test_a_double_click_approves_one_request(inbox, page, crew, posted):
    place = await aim(page, approve(page, 1))
    await page.mouse.click(*place)
    await expect(page.locator("#for-you .count")).to_have_text("2")
    await page.mouse.click(*place)
    await expect(page.locator("#request-1")).to_contain_text(SETTLED)
    assert posted == ["approve"] and (await crew.task(2)).state == "waiting"

    await page.mouse.move(-5, -5)
    await expect(page.locator("#request-1")).to_have_count(0)


async def test_a_double_click_on_a_plans_page_approves_one_step(dashboard, page, crew, chat, model, posted):
    steps = [{"key": key, "text": "deploy"} for key in "ab"]
    model.on("deploy", Call("write_file", path="a.txt", content="b"), "Done.")
    model.on("both regions", Call("post_plan", title="Release", tasks=steps), "Planned.")
    await dashboard.start(approvals={"writes": {"tools": ["write_file"]}})
    chat.mention(ANN, "both regions")
    await crew.task(2, "waiting"), await crew.task(3, "waiting")
    await type_token(page, f"{dashboard.url}/tasks/1")
    posted.clear()
    place = await aim(page, page.get_by_role("button", name="Approve").first)
    await page.mouse.click(*place)
    await expect(page.locator("#plan .node.completed")).to_have_count(1)
    await page.mouse.click(*place)
    await expect(page.get_by_text(SETTLED)).to_have_count(1)
    assert posted == ["approve"]


async def test_a_colleagues_decision_moves_nothing_under_the_pointer(inbox, dashboard, page, crew):
    colleague = await page.context.browser.new_page()
    await open_link(colleague, await dashboard.link(ADMIN))
    await colleague.get_by_role("link", name="Inbox").click()
    place = await aim(page, approve(page, 2))
    await approve(colleague, 1).click()
    await expect(page.locator("#for-you .count")).to_have_text("2")
    await page.mouse.click(*place)
    await expect(page.locator("#for-you .count")).to_have_text("1")
    assert (await crew.task(3)).state == "waiting"
    await crew.task(2, "completed")


async def test_a_banner_that_comes_and_goes_moves_nothing_under_the_pointer(inbox, page, crew):
    await aim(page, button := approve(page, 2))
    box = await button.bounding_box()
    for command, banners in (("/pause", 1), ("/resume", 0)):
        await crew.operator(command)
        await expect(page.locator("#pause")).to_have_count(banners)
        assert await button.bounding_box() == pytest.approx(box, abs=1)
        assert await button.is_enabled()


async def test_a_button_that_has_moved_ignores_a_press(inbox, page, crew, posted):
    await expect(approve(page, 2)).to_be_enabled()
    await stop_long_timers(page)
    await crew.operator("/deny 1")
    await expect(page.locator("#request-1")).to_have_count(0)
    await approve(page, 2).click(force=True)
    await expect(approve(page, 2)).to_be_disabled()
    assert posted == []


async def test_a_settled_request_keeps_its_typing_and_sends_nothing(inbox, page, crew, posted):
    await (reason := page.locator("#request-1 input[type=text]")).fill("not on a Friday")
    for number in (1, 2, 3):
        await crew.operator(f"/deny {number}")
    await expect(page.locator("article.request")).to_have_count(1)
    await expect(page.locator("#request-1")).to_contain_text(SETTLED)
    await page.keyboard.press("Enter")
    await expect(reason).to_have_value("not on a Friday")
    assert posted == []


async def test_a_double_click_on_stop_leaves_the_teammate_stopped(dashboard, page, posted):
    await dashboard.start(teammates={"ada": {"role": "coder"}})
    await type_token(page, f"{dashboard.url}/team")
    posted.clear()
    place = await aim(page, page.get_by_role("button", name="Stop"))
    await stop_long_timers(page)
    await page.mouse.click(*place)
    await expect(start := page.get_by_role("button", name="Start")).to_be_visible()
    await page.mouse.click(*place)
    await expect(start).to_be_disabled()
    assert posted == ["team"]


async def test_the_second_click_of_a_slow_double_click_is_ignored(inbox, page, posted):
    await aim(page, approve(page, 1))
    await page.mouse.down(click_count=2)
    await page.mouse.up(click_count=2)
    await expect(approve(page, 1)).to_be_enabled()
    assert posted == []
