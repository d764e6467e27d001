import os

import aiohttp
import pytest

from bot.config import loading
from tests.agents.repos.test_repos import git
from tests.standins.base import until
from tests.support.ports import free_port


@pytest.fixture
def variables(monkeypatch):
    """Sets variables for the service, which otherwise sees none of this machine's."""
    given, load = {}, loading.load
    monkeypatch.setattr(loading, "load", lambda path, _: load(path, given))

    def set_them(**values):
        given.update(values)
        for name, value in values.items():
            monkeypatch.setitem(os.environ, name, value)

    return set_them


@pytest.fixture
def make_origin(tmp_path):
    def make(**files):
        git(tmp_path, "init", "-q", "-b", "main", "origin")
        for name, text in files.items():
            (tmp_path / "origin" / name).write_text(text)
        git(tmp_path / "origin", "add", ".")
        git(tmp_path / "origin", "commit", "-qm", "Add the basket")
        return tmp_path / "origin"

    return make


class Sender:
    """Whatever posts to the webhooks."""

    secret = "a-long-webhook-secret"

    def __init__(self, session):
        self.session, self.port = session, free_port()

    async def post(self, name, payload=None, *, headers=None, **body):
        headers = {"Authorization": f"Bearer {self.secret}"} if headers is None else headers
        url = f"http://127.0.0.1:{self.port}/webhooks/{name}"
        async with self.session.post(url, json=payload, headers=headers, **body) as response:
            return response.status, await (response.json() if "json" in response.content_type else response.text())

    async def ready(self):
        async def answers():
            try:
                return await self.post("nothing")
            except aiohttp.ClientConnectionError:
                return None

        await until(answers)

    async def alerts(self, *numbers, status="firing", name="prometheus", **labels):
        alerts = [
            {
                "status": status,
                "labels": {"alertname": f"HighErrorRate{number}", "instance": "api-1"} | labels,
                "annotations": {"summary": "5xx over 5%"},
                "startsAt": "2027-01-02T03:04:05Z",
                "fingerprint": f"{number:016x}",
            }
            for number in numbers
        ]
        return await self.post(name, {"version": "4", "status": status, "groupKey": "{}:{}", "alerts": alerts})


@pytest.fixture
async def sender():
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=20)) as session:
        yield Sender(session)
