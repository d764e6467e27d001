"""Reaching the dashboard as a browser and as a script do."""

import html
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path

import aiohttp
from playwright.async_api import async_playwright

from tests.standins.base import until
from tests.support.marks import need
from tests.support.ports import free_port

TOKEN = "the-operators-token-0123"
LINK = re.compile(r"(http\S+/login)#(\w+)")
CHROMIUM_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --no-startup-window --disable-background-networking "
    "--disable-component-update --disable-sync --disable-extensions --disable-dev-shm-usage --hide-scrollbars "
    "--disable-background-timer-throttling --disable-renderer-backgrounding --remote-debugging-port=0"
)


def words(page):
    """The text of a page's main part."""
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page[page.index("<main") :])).split())


class Visitor:
    """An HTTP client with its own cookies."""

    def __init__(self, url):
        self.http = aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True))

    async def request(self, method, path, **options):
        """The response, with its text as `body`."""
        async with self.http.request(method, path, allow_redirects=False, **options) as response:
            response.body = await response.text()
            return response

    async def get(self, path, **options):
        return await self.request("GET", path, **options)

    async def page(self, path):
        response = await self.get(path)
        assert response.status == 200, response.body
        return response.body

    async def reads(self, path):
        return words(await self.page(path))

    async def sign_in(self, **fields):
        return await self.request("POST", "/login", data=fields)

    async def csrf(self):
        return json.loads(await self.page("/session"))["csrf"]

    async def do(self, command, **fields):
        return await self.request("POST", f"/do/{command}", data={"csrf": await self.csrf(), **fields})


class Dashboard:
    def __init__(self, crew):
        self.crew, self.port, self._visitors = crew, free_port(), []
        self.url = f"http://127.0.0.1:{self.port}"

    async def start(self, web=None, **tables):
        await self.crew.stop()
        await self.crew.start(web={"port": self.port, "token": TOKEN, **(web or {})}, **tables)
        visitor = self.visitor()

        async def answers():
            try:
                return await visitor.get("/healthz")
            except aiohttp.ClientConnectionError:
                return None

        await until(answers)

    def visitor(self):
        self._visitors.append(Visitor(self.url))
        return self._visitors[-1]

    async def operator(self):
        visitor = self.visitor()
        assert (await visitor.sign_in(token=TOKEN)).status == 303
        return visitor

    def script(self, token=TOKEN):
        (visitor := self.visitor()).http.headers["Authorization"] = f"Bearer {token}"
        return visitor

    async def link(self, person, room=0):
        """The match of LINK in the answer to the person's `/web`."""
        chat = self.crew.chats[0]
        before = len(chat.showing("/login#"))
        chat.command(person, "/web", room=room)
        return LINK.search((await until(lambda: chat.showing("/login#")[before:]))[0].text)

    async def person(self, person, room=0):
        visitor = self.visitor()
        assert (await visitor.sign_in(link=(await self.link(person, room))[2])).status == 303
        return visitor

    async def close(self):
        for visitor in self._visitors:
            await visitor.http.close()


@contextmanager
def chromium_process():
    """Yields the file with its port. Each test has its own event loop, so tests share it by connecting."""
    need(program := shutil.which("chromium"), "Chromium")
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile, open(f"{profile}/log", "w+") as log:
        command = [
            program,
            *CHROMIUM_FLAGS.split(),
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * (not os.geteuid()),
        ]
        process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
        try:
            yield Path(profile, "DevToolsActivePort")
        finally:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@asynccontextmanager
async def chromium(port_file):
    port = await until(lambda: port_file.exists() and "\n" in (text := port_file.read_text()) and text.split()[0], 60)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}")
        try:
            yield browser
        finally:
            await browser.close()


async def open_link(page, link):
    await page.goto(link[0])
    await page.get_by_role("button", name="Continue").click()
    await page.wait_for_selector("[data-stream=on]")


async def type_token(page, url):
    await page.goto(url)
    await page.get_by_label("Operator token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await page.wait_for_selector("[data-stream=on]")
