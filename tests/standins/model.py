"""The Messages API, played by a script, and as strict about requests as the real one."""

import asyncio
import hashlib
import inspect
import itertools
import json
import re
from dataclasses import dataclass, field

from aiohttp import web

from tests.standins import caching
from tests.standins.base import StandIn, cut, json_response

KEY = "sk-ant-api03-stand-in-key"
TOKEN = re.compile(r"TOK(\d+)")
FIELDS = {"model", "max_tokens", "stream", "system", "tools", "messages", "cache_control", "output_config"}


class Call:
    """A step of a script: ask for a tool. A list of these asks for several at once."""

    def __init__(self, tool, /, **arguments):
        self.name, self.arguments = tool, arguments


@dataclass
class Stop:
    """A step that ends with another stop reason. None ends the stream early, and `cut` cuts the connection."""

    reason: str | None
    text: str = "partial"
    call: Call | list | None = None
    details: dict | None = None


@dataclass
class Error:
    """A step that is an HTTP error or, with status 200, an error in mid-stream."""

    status: int
    message: str = "Something went wrong"
    kind: str = "api_error"
    headers: dict = field(default_factory=dict)
    code: str | None = None


@dataclass
class Slowly:
    """A step whose text comes in pieces; each later piece waits for `between()`."""

    pieces: list
    between: object


def blocks_of(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def text_in(blocks):
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


class Request:
    def __init__(self, raw):
        self.size, self.body = len(raw), json.loads(raw)
        self.messages = self.body.get("messages", [])
        system = self.body.get("system", "")
        self.system = system if isinstance(system, str) else text_in(system)
        self.tools = [tool["name"] for tool in self.body.get("tools", [])]
        self.agent = "lead" if "post_plan" in self.tools else "teammate" if self.tools else "summary"

    @property
    def inputs(self):
        """The text of each user message, without tool results."""
        return [text_in(blocks_of(message)) for message in self.messages if message["role"] == "user"]

    @property
    def results(self):
        return [block for message in self.messages for block in blocks_of(message) if block["type"] == "tool_result"]

    @property
    def result(self):
        """The text of the last tool result."""
        content = self.results[-1]["content"]
        return content if isinstance(content, str) else text_in(content)

    @property
    def text(self):
        return json.dumps(self.messages, ensure_ascii=False)


def signature(body, upto):
    """As the real one does, it binds the system prompt, the tools and every earlier message."""
    bound = [body.get("system"), body.get("tools"), [caching.unmarked(message) for message in body["messages"][:upto]]]
    return hashlib.sha256(json.dumps(bound, sort_keys=True).encode()).hexdigest()


def fault_in(request):
    body, messages = request.body, request.messages
    if stray := set(body) - FIELDS:
        return f"{stray.pop()}: Extra inputs are not permitted"
    if not messages or messages[0]["role"] != "user" or not body.get("stream"):
        return "messages: the first must be the user's, and the call must be streamed"
    if json.dumps(body).count('"cache_control": {') > caching.MAX_MARKS:
        return f"A maximum of {caching.MAX_MARKS} blocks with cache_control may be provided"
    if len(set(request.tools)) < len(request.tools) or not all(re.fullmatch(r"[\w-]{1,64}", n) for n in request.tools):
        return "tools: names must be unique and plain"
    if any(tool["input_schema"].get("type") != "object" for tool in body.get("tools", [])):
        return "tools: input_schema must be an object"
    for schema in (tool["input_schema"] for tool in body.get("tools", [])):
        if schema.keys() & {"oneOf", "allOf", "anyOf"}:
            return "tools: input_schema does not support oneOf, allOf, or anyOf at the top level"
        if not all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", key) for key in schema.get("properties", ())):
            return "tools: Property keys should match pattern '^[a-zA-Z0-9_.-]{1,64}$'"
    for result in request.results:
        if result.get("is_error") and any(block["type"] != "text" for block in blocks_of(result)):
            return "tool_result: all content must be type `text` if `is_error` is true"
    owed, last_thought = [], None
    for index, message in enumerate(messages):
        blocks = blocks_of(message)
        texts = [block["text"] for block in blocks if block["type"] == "text"]
        if not blocks or not all(texts if blocks[0]["type"] == "thinking" else map(str.strip, texts)):
            return f"messages.{index}: content must be non-empty"
        leading = [block["tool_use_id"] for block in itertools.takewhile(lambda b: b["type"] == "tool_result", blocks)]
        if leading != owed or len(leading) != sum(block["type"] == "tool_result" for block in blocks):
            return f"messages.{index}: tool_result blocks must come first, and answer exactly {owed}"
        owed = [block["id"] for block in blocks if block["type"] == "tool_use"]
        if any(len(block.get("source", {}).get("data", "")) > 5 << 20 for block in blocks if block["type"] == "image"):
            return f"messages.{index}: image exceeds the maximum size"
        if blocks[-1]["type"] == "thinking":
            return f"messages.{index}: The final block in an assistant message cannot be `thinking`."
        if any(a["type"] == b["type"] == "thinking" for a, b in itertools.pairwise(blocks)):  # It never makes these.
            return f"messages.{index}: `thinking` blocks in the latest assistant message cannot be modified"
        if blocks[0]["type"] == "thinking":
            last_thought = index
    if owed:
        return f"messages: tool_use ids were found without tool_result blocks: {owed}"
    if last_thought is not None and blocks_of(messages[last_thought])[0]["signature"] != signature(body, last_thought):
        return f"messages.{last_thought}: the thinking block is bound to a different conversation"
    return None


class ModelStandIn(StandIn):
    """With no script, the last TOK<n> that the user wrote becomes DONE<n>, and anything else OK."""

    def __init__(self):
        super().__init__()
        self.requests = []
        self.keep_requests = True
        self.calls = self.active = self.most_active = 0
        self.delay = 0.0
        self.window = 1_000_000
        """In tokens of four bytes."""
        self.most_output_tokens, self.most_images = 128_000, 600
        self.thinks_twice = False
        """Each answer opens with two thoughts, and an empty text between them."""
        self.cache = None
        """Set it to a `caching.Cache` to have each answer say what was cached."""
        self.usage = {}
        """Overrides what each answer says it used."""
        self.summary = "A summary."
        """The step that answers a request to summarise."""
        self.everything = None
        """A step that answers every request, before any script."""
        self._scripts = []

    def settings(self):
        return {"api_key": KEY, "base_url": self.url}

    def mount(self, app):
        app.router.add_post("/v1/messages", self._handle)
        app.router.add_get("/v1/models/{name}", self._describe)

    def on(self, words, *steps, agent=None):
        """Play these steps, one a turn, from the last user message with these words; the last step repeats.

        A step is a text, a Call, a list of Calls, a Stop, an Error, a Slowly, or a function of the Request, plain or
        async, that gives one of those. The script whose words came latest is played.
        """
        self._scripts.append((words, steps, agent))

    def asked(self, words, agent=None):
        return [request for request in self.requests if words in request.text and agent in (None, request.agent)]

    def _step(self, request):
        if self.everything is not None:
            return self.everything
        if request.agent == "summary":
            return self.summary
        turn = 0
        for message in reversed(request.messages):
            if message["role"] == "assistant":
                turn += 1
                continue
            for block in reversed([block for block in blocks_of(message) if block["type"] == "text"]):
                for words, steps, agent in reversed(self._scripts):
                    if words in block["text"] and agent in (None, request.agent):
                        return steps[min(turn, len(steps) - 1)]
                if tokens := TOKEN.findall(block["text"]):
                    return f"DONE{tokens[-1]}"
        return "OK"

    async def _describe(self, http):
        if http.headers.get("authorization") != f"Bearer {KEY}":
            return self._error(Error(401, "invalid bearer token", "authentication_error"))
        name = http.match_info["name"]
        if not name.startswith("claude-"):
            return self._error(Error(404, f"model: {name}", "not_found_error"))
        return json_response({"type": "model", "id": name, "display_name": name, "created_at": "2026-10-01T00:00:00Z"})

    @staticmethod
    def _error(error):
        body = {"type": "error", "error": {"type": error.kind, "message": error.message}}
        body["error"] |= {"details": {"error_code": error.code}} if error.code else {}
        return json_response(body, error.status, error.headers)

    async def _handle(self, http):
        request = Request(await http.read())
        self.calls += 1
        if self.keep_requests:
            self.requests.append(request)
        if KEY not in (http.headers.get("authorization", "").removeprefix("Bearer "), http.headers.get("x-api-key")):
            return self._error(Error(401, "invalid bearer token", "authentication_error"))
        if fault := fault_in(request) or (http.content_type != "application/json" and "the body must be JSON"):
            self.violations.append(fault)
            return self._error(Error(400, fault, "invalid_request_error"))
        if excess := self._excess_in(request):
            return self._error(Error(400, excess, "invalid_request_error"))
        self.active += 1
        self.most_active = max(self.most_active, self.active)
        try:
            await asyncio.sleep(self.delay)
            step = self._faulty_step() or self._step(request)
            while callable(step):
                step = await found if inspect.isawaitable(found := step(request)) else found
            if isinstance(step, Error) and step.status != 200:
                return self._error(step)
            return await self._stream(http, request, step)
        finally:
            self.active -= 1

    def _excess_in(self, request):
        """Limits that differ by model, so that a client may fairly run into them."""
        if (asked := request.body["max_tokens"]) > (most := self.most_output_tokens):
            return f"max_tokens: {asked} > {most}, which is the maximum allowed number of output tokens"
        holders = (*request.messages, *request.results)
        images = sum(block["type"] == "image" for holder in holders for block in blocks_of(holder))
        if images > self.most_images:
            return f"Too much media: 0 document pages + {images} images > {self.most_images}"
        if (tokens := self._tokens(request)) > self.window:
            return f"prompt is too long: {tokens} tokens > {self.window}"
        return None

    def _faulty_step(self):
        limited = Error(429, "Rate limited", "rate_limit_error", {"retry-after": str(self.faults.retry_after)})
        return {"500": Error(500), "429": limited, "drop": Stop("cut"), "drop-after": Stop(None)}.get(
            self.faults.take()
        )

    @staticmethod
    def _tokens(request):
        media = [block["source"]["data"] for m in request.messages for block in blocks_of(m) if "source" in block]
        return (request.size - sum(map(len, media))) // 4 + 1500 * len(media)

    async def _stream(self, http, request, step):
        response, waiting = web.StreamResponse(headers={"content-type": "text/event-stream"}), []
        await response.prepare(http)
        for event in self._events(request, step):
            if isinstance(event, dict):
                waiting.append(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n")
                continue
            await response.write("".join(waiting).encode())
            waiting.clear()
            if event == "cut":
                return cut(http)
            await event()
        await response.write_eof("".join(waiting).encode())
        return response

    def _events(self, request, step):
        usage = {"input_tokens": self._tokens(request), "output_tokens": 20}
        usage |= (self.cache.usage(request.body) if self.cache else {}) | self.usage
        message = {"id": f"msg_{self.calls}", "type": "message", "role": "assistant", "model": request.body["model"]}
        message |= {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": message}
        yield {"type": "ping"}
        if isinstance(step, Error):
            yield {"type": "error", "error": {"type": step.kind, "message": step.message}}
            return
        stop = step if isinstance(step, Stop) else None
        if stop and stop.reason == "cut at once":
            yield "cut"
            return
        asked = stop.call if stop else step
        calls = asked if isinstance(asked, list) else [asked] if isinstance(asked, Call) else []
        pieces = step.pieces if isinstance(step, Slowly) else [stop.text] if stop else [] if calls else [step]
        signed = {"type": "signature_delta", "signature": signature(request.body, len(request.messages))}
        blocks = [({"type": "thinking", "thinking": "", "signature": ""}, [signed])]
        if self.thinks_twice:
            blocks += [({"type": "text", "text": ""}, []), blocks[0]]
        if pieces:
            deltas = [
                part
                for text in pieces
                for part in (getattr(step, "between", None), {"type": "text_delta", "text": text})
            ]
            blocks.append(({"type": "text", "text": ""}, deltas[1:]))
        for number, call in enumerate(calls):
            text = json.dumps(call.arguments)
            halves = [{"type": "input_json_delta", "partial_json": half} for half in (text[:7], text[7:])]
            start = {"type": "tool_use", "id": f"toolu_{self.calls}_{number}", "name": call.name, "input": {}}
            blocks.append((start, halves[:1] if stop and stop.reason == "max_tokens" else halves))
        for index, (start, deltas) in enumerate(blocks):
            yield {"type": "content_block_start", "index": index, "content_block": start}
            for delta in deltas:
                yield (
                    {"type": "content_block_delta", "index": index, "delta": delta}
                    if isinstance(delta, dict)
                    else delta
                )
            yield {"type": "content_block_stop", "index": index}
        reason = stop.reason if stop else "tool_use" if calls else "end_turn"
        if reason == "cut":
            yield "cut"
        elif reason:
            ending = {"stop_reason": reason, "stop_sequence": None, "stop_details": stop and stop.details}
            yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
            yield {"type": "message_stop"}
