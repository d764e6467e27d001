"""The HTTP client that the adapters share."""

import pytest
from aiohttp import web

from router.http.client import new_session, read_capped
from router.platforms.protocol import NotSent, Rejected
from tests.standins.base import StandIn, cut


class Files(StandIn):
    def mount(self, app):
        self.requests = []
        app.router.add_get("/{name}", self._get)

    def settings(self):
        return {}

    async def _get(self, request):
        self.requests.append(request)
        if (name := request.match_info["name"]) != "endless":
            return cut(request) if name == "cut" else web.Response(status=int(name), body=b"data")
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(bytes(1 << 16))


@pytest.mark.parametrize(
    ("name", "outcome"),
    [("404", Rejected), ("endless", Rejected), ("503", NotSent), ("429", NotSent), ("cut", NotSent)],
)
async def test_failed_download_says_whether_to_try_again_and_hides_the_url(name, outcome):
    async with Files() as files, new_session() as session:
        with pytest.raises(outcome) as caught:
            await read_capped(session, f"{files.url}/{name}?token=secret", 1 << 20)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("exempt", [False, True])
async def test_proxy_variables_are_honoured(monkeypatch, exempt):
    async with Files() as files, Files() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url.replace("//", "//ada:pass@"))
        monkeypatch.setenv("no_proxy", "127.0.0.1" if exempt else "elsewhere.example")
        async with new_session() as session:
            assert await read_capped(session, f"{files.url}/200", 10) == b"data"
    assert (len(files.requests), len(proxy.requests)) == (exempt, not exempt)
    assert exempt or proxy.requests[0].headers["Proxy-Authorization"] == "Basic YWRhOnBhc3M="
