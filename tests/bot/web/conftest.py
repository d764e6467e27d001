import pytest

from tests.bot.web.visitors import Dashboard, chromium, chromium_process


@pytest.fixture
async def dashboard(crew):
    """Not yet started: `await dashboard.start(**config)`."""
    yield (made := Dashboard(crew))
    await made.close()


@pytest.fixture(scope="session")
def chromium_port():
    with chromium_process() as port_file:
        yield port_file


@pytest.fixture
async def page(dashboard, chromium_port):
    """A browser tab that must end with no script error, no blocked content and no request to another host."""
    faults = []
    async with chromium(chromium_port) as browser:
        tab = await (await browser.new_context(viewport={"width": 1280, "height": 720})).new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(dashboard.url) or faults.append(request.url))
        yield tab
    assert faults == []
