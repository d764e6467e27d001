"""Servers on loopback that play the outside world, and a way to run commands against them."""

import asyncio
import socket
from dataclasses import dataclass

from aiohttp import web

from agents.board import Principal
from agents.config.settings import CrewSettings
from agents.egress.authority import Authority
from agents.sandbox.grants import Grants
from agents.services import Services
from agents.tools.equipment import equipped
from router.access import Role
from router.messages.origin import operator_at

WORLD = Authority("the test's world")
KEY = "k3y/0f-the+Service-9d8c7b6a5f"
NAMES = ("localhost", "127.0.0.1", "docs.test", "api.test", "a.cdn.test", "inner.cdn.test", "other.test")
PLAYS_PUBLIC = "127.0.0.2"
"""The one address that these tests count as public."""


@dataclass
class Heard:
    method: str
    target: str
    headers: object
    body: bytes


class Site:
    """Records each request. It answers from `pages`, then from the files in `folder`, and otherwise says hello."""

    def __init__(self, secure=True, folder=None):
        self.heard, self.pages, self.folder = [], {}, folder
        self.context = WORLD.server_context(NAMES) if secure else None

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle, handler_cancellation=True), shutdown_timeout=0.1)
        await self._runner.setup()
        while True:
            first = socket.create_server(("127.0.0.1", 0))
            self.port = first.getsockname()[1]
            try:
                second = socket.create_server((PLAYS_PUBLIC, self.port))
                break
            except OSError:
                first.close()
        for listener in (first, second):
            await web.SockSite(self._runner, listener, ssl_context=self.context).start()
        return self

    async def __aexit__(self, *_):
        await self._runner.cleanup()

    def host(self, name="docs.test"):
        return f"{name}:{self.port}"

    def url(self, name="docs.test"):
        return f"{'https' if self.context else 'http'}://{self.host(name)}"

    @property
    def targets(self):
        return [f"{heard.method} {heard.target}" for heard in self.heard]

    async def _handle(self, request):
        self.heard.append(Heard(request.method, request.raw_path, request.headers, await request.read()))
        if page := self.pages.get(request.path):
            return await answer if asyncio.iscoroutine(answer := page(request)) else answer
        if self.folder:
            path = self.folder / request.path.lstrip("/")
            return web.FileResponse(path / "index.html" if path.is_dir() else path)
        return web.Response(text="hello\n")


class Bench:
    """Runs commands as a task does, without the rest of the service."""

    def __init__(self, db, folder):
        self.db, self.folder = db, folder

    def configure(self, **tables):
        settings = CrewSettings.model_validate({"team": {"workspace": self.folder / "workspace"}} | tables)
        self.services = Services(self.db, None, settings, [])
        return self

    async def outcome(self, command, role=Role.member, task=1, **grants):
        grants = await equipped(self.services, task, Principal(operator_at("cli"), role), Grants(**grants))
        return await self.services.sandbox.run(command, self.folder / "workspace" / str(task), grants)

    async def run(self, command, **options):
        return (await self.outcome(command, **options)).describe()


def connection(site, path="/api", name="api.test", **more):
    return {"url": site.url(name) + path, "headers": {"Authorization": f"Bearer {KEY}"}} | more
