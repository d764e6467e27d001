import pytest

from tests.bot.web.visitors import Dashboard, chromium


@pytest.fixture
async def dashboard(crew):
    """Not yet started: `await dashboard.start(**config)`."""
    yield (made := Dashboard(crew))
    await made.close()


@pytest.fixture
async def page(dashboard):
    """A browser tab that must end with no script error, no blocked content and no request to another host."""
    faults = []
    async with chromium() as browser:
        tab = await browser.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
        tab.on("request", lambda request: request.url.startswith(dashboard.url) or faults.append(request.url))
        yield tab
    assert faults == []
