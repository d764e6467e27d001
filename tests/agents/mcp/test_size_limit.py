"""A server at an address may answer with plain JSON or with events. One limit holds for both."""

import json

import pytest
from aiohttp import web

from agents.config.mcp import McpSettings
from tests.agents.mcp.test_servers import call, patient, running  # noqa: F401
from tests.standins.base import StandIn


class LongAnswers(StandIn):
    def __init__(self, as_events):
        super().__init__()
        self.as_events, self.starts = as_events, 0

    def settings(self):
        return McpSettings(url=f"{self.url}/mcp")

    def mount(self, app):
        app.router.add_post("/mcp", self._answer)

    async def _answer(self, http):
        asked = await http.json()
        if "id" not in asked:
            return web.Response(status=202)
        body = json.dumps({"jsonrpc": "2.0", "id": asked["id"]} | self._outcome(asked))
        if self.as_events:
            return web.Response(text=f"data: {body}\n\n", content_type="text/event-stream")
        (response := web.json_response(text=body)).enable_compression()
        return response

    def _outcome(self, asked):
        match asked["method"]:
            case "initialize":
                self.starts += 1
                about = {"capabilities": {"tools": {}}, "serverInfo": {"name": "long", "version": "1"}}
                return {"result": about | {"protocolVersion": "2025-06-18"}}
            case "tools/list":
                return {"result": {"tools": [{"name": "text", "inputSchema": {"type": "object"}}]}}
            case "tools/call":
                return {"result": {"content": [{"type": "text", "text": "a " * asked["params"]["arguments"]["words"]}]}}
        return {"error": {"code": -32601, "message": "Method not found"}}


@pytest.mark.parametrize("as_events", [False, True], ids=["JSON", "events"])
async def test_an_answer_past_the_limit_fails_its_own_call_only(as_events, monkeypatch):
    monkeypatch.setattr("agents.mcp.size_limit.MAX_ANSWER_BYTES", 1_500_000)
    async with LongAnswers(as_events) as server, running(desk=server.settings()) as servers:
        text, failed = await call(servers, "text", words=800_000)
        assert failed and "limit" in text and "1500000" in text
        text, failed = await call(servers, "text", words=600_000)  # Past the SDK's own default.
        assert (len(text), failed, server.starts) == (1_200_000, False, 1)
