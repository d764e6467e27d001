"""Working in Chromium: with several tabs, a lost answer, a narrow screen, and the keyboard alone."""

from playwright.async_api import expect

from tests.bot.web.test_working import png
from tests.bot.web.visitors import open_link, type_token
from tests.support.crew import ANN

expect.set_options(timeout=30_000)


async def test_an_old_tab_acts_after_a_new_sign_in_and_hides_all_at_sign_out_but_keeps_its_draft(dashboard, page, crew):
    await dashboard.start()
    await type_token(page, dashboard.url)
    other = await page.context.new_page()
    await type_token(other, f"{dashboard.url}/login")
    await page.get_by_role("button", name="New task").click()
    await page.keyboard.type("water the plants")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#task-1")).to_be_visible()

    await other.keyboard.press("n")
    await other.keyboard.type("half a thought")
    await page.get_by_role("button", name="Sign out").click()
    for tab in (page, other):
        await expect(tab.get_by_label("Operator token")).to_be_visible()
    await type_token(other, other.url)
    await expect(other.get_by_label("What should be done?")).to_have_value("half a thought")
    await expect(other.get_by_role("dialog")).to_be_visible()

    await open_link(page, await dashboard.link(ANN))
    await expect(other.locator(".me b")).to_have_text("Person 1")
    await expect(other.locator("#task-1")).to_have_count(0)
    await expect(other.get_by_label("What should be done?")).to_have_value("")


async def test_a_task_whose_answer_is_lost_is_posted_once_and_the_keyboard_continues_it(dashboard, page, crew):
    await dashboard.start()
    await type_token(page, dashboard.url)
    await page.evaluate(
        """() => { const real = fetch; window.fetch = async (address, options) => {
            const response = await real(address, options);
            if (!options) return response;
            window.fetch = real;
            throw new TypeError("The connection broke.");
        } }"""
    )
    await page.keyboard.press("n")
    await page.keyboard.type("describe this")
    await page.get_by_label("Files").set_input_files({"name": "a.png", "mimeType": "image/png", "buffer": png()})
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("dialog .problem")).to_contain_text("No answer came")
    await page.get_by_role("button", name="Post task").dblclick()
    await expect(page.locator(".toast")).to_contain_text("Posted #1")
    await crew.task(1, "completed")
    assert await crew.db.value("SELECT count(*) FROM tasks") == 1

    await page.goto(f"{dashboard.url}/tasks/1")
    await expect(page.get_by_alt_text("a.png")).to_have_js_property("naturalWidth", 40)
    await page.keyboard.press("r")
    await page.keyboard.type("and now TOK5")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#result")).to_contain_text("DONE5")
    await expect(page.get_by_label("Reply")).to_have_value("")


async def test_a_plan_opens_on_its_failure_and_the_board_fits_a_laptop_and_a_phone(dashboard, page, crew):
    steps = [{"name": f"step_{n}", "command": ["false" if n == 9 else "true"]} for n in range(12)]
    await dashboard.start(runbooks={"release": {"steps": steps}})
    await crew.operator("/run release")
    await crew.task(1, "failed")
    await type_token(page, f"{dashboard.url}/tasks/1")
    await expect(page.locator("#stuck li")).to_contain_text(["step_9"])
    await expect(page.locator(".node.failed")).to_be_in_viewport(ratio=0.99)

    await page.get_by_role("link", name="Board").click()
    await expect(page.locator("#column-failed h2")).to_be_in_viewport(ratio=0.99)
    await page.set_viewport_size({"width": 390, "height": 844})
    await expect(page.locator(".card").first).to_be_in_viewport(ratio=0.99)
