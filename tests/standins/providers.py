"""The model's stand-in as each cloud, as a local server, and with the provider's web search."""

import json
from dataclasses import dataclass

from tests.standins.base import json_response
from tests.standins.model import KEY, Error, ModelStandIn, blocks_of

VERTEX = "/v1/projects/acme/locations/{region}/publishers/anthropic/models/{model}:streamRawPredict"


@dataclass
class Searches:
    """A step that searches the web, finds one page, and cites it in `text`."""

    text: str
    url: str = "https://example.com/notes_(2.0)"
    title: str = "Release *notes*"


class _Translated:
    """A request, as the plain stand-in would have been sent it."""

    def __init__(self, http, body, key):
        self.real, self._body = http, json.dumps(body).encode()
        self.headers, self.content_type = {"x-api-key": key}, http.content_type

    async def read(self):
        return self._body


class ProviderStandIn(ModelStandIn):
    """Each provider has its own path, its own way to pass the key, and its own version of the search tool."""

    def __init__(self, provider="anthropic"):
        super().__init__()
        self.provider, self.headers = provider, []

    def settings(self):
        own = {
            "anthropic": {},
            "bedrock": {"name": "anthropic.claude-sonnet-5-6", "region": "eu-west-1"},
            "vertex": {"project": "acme", "region": "eu"},
            "foundry": {},
        }
        path = {"anthropic": "", "vertex": "/v1"}.get(self.provider, "/anthropic")
        return {"provider": self.provider, "api_key": KEY, "base_url": self.url + path} | own[self.provider]

    def mount(self, app):
        path = {"anthropic": "/v1/messages", "vertex": VERTEX}.get(self.provider, "/anthropic/v1/messages")
        app.router.add_post(path, self._translate)

    async def _translate(self, http):
        body = await http.json()
        self.headers.append(http.headers)
        key = http.headers.get("authorization", "").removeprefix("Bearer ")
        if self.provider == "foundry":
            key = http.headers.get("x-api-key") or http.headers.get("api-key")
        elif self.provider == "vertex":
            if "model" in body or not body.pop("anthropic_version", ""):
                self.violations.append("Vertex takes the model in the path, and anthropic_version in the body")
            body["model"] = http.match_info["model"]
        elif self.provider == "bedrock" and key.startswith("AWS4-HMAC-SHA256 Credential=AKIAMADEUP/"):
            key = KEY if "/eu-west-1/" in key else ""
        self._check_searches(body)
        refusal = self.refusal(body)
        return await self._handle(_Translated(http, body, key)) if refusal is None else refusal

    def refusal(self, body):
        return None

    def _check_searches(self, body):
        version = "web_search_20250305" if self.provider in ("vertex", "foundry") else "web_search_20260318"
        offered = [tool for tool in body.get("tools", ()) if "input_schema" not in tool]
        for tool in offered:
            if tool["type"] != version or self.provider == "bedrock":
                self.violations.append(f"{tool['type']} is not a tool of {self.provider}")
            tool["input_schema"] = {"type": "object"}
        for block in (block for message in body["messages"] for block in blocks_of(message)):
            if block["type"] == "server_tool_use" and not offered:
                self.violations.append("a search in the history, but no search tool")
            if block["type"] == "web_search_tool_result" and block["content"][0]["encrypted_content"] != "sealed":
                self.violations.append("a search's result was changed")

    async def _stream(self, http, request, step):
        return await super()._stream(http.real, request, step)

    def _events(self, request, step):
        if not isinstance(step, Searches):
            yield from super()._events(request, step)
            return
        assert "web_search" in request.tools
        search, page = f"srvtoolu_{self.calls}", {"url": step.url, "title": step.title}
        found = [{"type": "web_search_result", "encrypted_content": "sealed"} | page]
        citation = {"type": "web_search_result_location", "cited_text": "…", "encrypted_index": "sealed"} | page
        blocks = [
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": "Looking."}]),
            (
                {"type": "server_tool_use", "id": search, "name": "web_search", "input": {}},
                [{"type": "input_json_delta", "partial_json": '{"query": "release notes"}'}],
            ),
            ({"type": "web_search_tool_result", "tool_use_id": search, "content": found}, []),
            (
                {"type": "text", "text": ""},
                [{"type": "citations_delta", "citation": citation}, {"type": "text_delta", "text": step.text}],
            ),
        ]
        for event in super()._events(request, Error(200)):
            if event["type"] != "error":
                yield event
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        usage = {"output_tokens": 20, "server_tool_use": {"web_search_requests": 1, "web_fetch_requests": 0}}
        yield {"type": "message_delta", "delta": {"stop_reason": "end_turn", "stop_sequence": None}, "usage": usage}
        yield {"type": "message_stop"}


class LocalStandIn(ProviderStandIn):
    """A text-only model. It refuses a picture as llama.cpp does, and a request past its context as vLLM does."""

    context = None

    def settings(self):
        return super().settings() | {"name": "qwen"}

    def refusal(self, body):
        text, error = json.dumps(body), None
        if '"type": "image"' in text:
            error = {"code": 500, "message": "image input is not supported - hint: provide the mmproj"}
        elif self.context and len(text) // 4 + body["max_tokens"] > self.context:
            error = {"code": 400, "message": f"This model's maximum context length is {self.context} tokens."}
        return error and json_response({"error": error}, error["code"])
