"""Reaching the dashboard as a browser and as a script do."""

import re
import shutil
from contextlib import asynccontextmanager

import aiohttp
from playwright.async_api import async_playwright

from tests.standins.base import until
from tests.support.marks import need
from tests.support.postgres import free_port

TOKEN = "the-operators-token-0123"
LINK = re.compile(r"(http\S+/login)#(\w+)")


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

    async def sign_in(self, **fields):
        return await self.request("POST", "/login", data=fields)

    async def csrf(self):
        return re.search(r'name="csrf" value="(\w+)"', await self.page("/team"))[1]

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


@asynccontextmanager
async def chromium():
    need(program := shutil.which("chromium"), "Chromium")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        yield browser
        await browser.close()


async def type_token(page, url):
    await page.goto(url)
    await page.get_by_label("Operator token").fill(TOKEN)
    await page.keyboard.press("Enter")
    await page.wait_for_selector("[data-stream=on]")
