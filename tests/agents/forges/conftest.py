import time

import pytest
from aiohttp import web

from agents.config.forges import ForgeSettings
from agents.forges import make_forge
from tests.standins.base import StandIn
from tests.standins.github import GitHubStandIn
from tests.standins.gitlab import GitLabStandIn
from tests.support.gitea import WORKFLOW

APP = "".join(f"line {number}\n" for number in range(1, 41))


@pytest.fixture
async def connect():
    """Makes the forge of a `[repos.api]` table."""
    made = []

    def make(table):
        made.append(make_forge("api", ForgeSettings(**table)))
        return made[-1]

    yield make
    for forge in made:
        await forge.close()


@pytest.fixture
async def on_gitea(gitea):
    return await gitea({"app.py": APP} | WORKFLOW)


@pytest.fixture
async def on_github():
    async with GitHubStandIn({"app.py": APP}) as server:
        yield server
    assert server.violations == []


@pytest.fixture
async def on_gitlab():
    async with GitLabStandIn({"app.py": APP}) as server:
        yield server
    assert server.violations == []


@pytest.fixture
def advance(monkeypatch):
    """Stops the time of day, which tokens and rate limits go by, and moves it on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])

    def move(seconds):
        now[0] += seconds

    return move


class Server(StandIn):
    """Gives every request the same answer, and keeps its headers and body."""

    def __init__(self, **answer):
        super().__init__()
        self.answer, self.requests = answer, []

    def settings(self): ...

    def mount(self, app):
        app.router.add_route("*", "/{path:.*}", self.serve)

    async def serve(self, request):
        self.requests.append((request.headers, await request.read()))
        return web.Response(**self.answer)
