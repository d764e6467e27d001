"""One streamed call to the Messages API, on any route."""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from itertools import count, groupby
from typing import TYPE_CHECKING

from agents.config.model import CONNECTION_KEYS, ModelSettings
from agents.model import providers
from agents.model.errors import Content, Cut, ModelError, Outage, meaning_of
from agents.model.meter import Meter
from agents.model.prices import Usage
from agents.model.routes import Route
from router.failures.network import network_cause
from router.store import Json
from router.text import redact

if TYPE_CHECKING:
    import anthropic

OnText = Callable[[list[str]], Awaitable[None]]
"""Is given all the pieces of text so far, each time that one more has come."""
LONGEST_CALL = 3600.0
"""Pings keep a stalled stream from ever timing out by silence."""
PATIENCE_WITH_FALLBACK = 40.0
"""How long an answer may take to begin, where another route could give it."""
GARBLED = (EOFError, TimeoutError, ValueError, LookupError, RuntimeError, AssertionError)
"""What the SDK raises when the events do not add up to a message."""
SMALL_REQUEST: Json = {"messages": [{"role": "user", "content": "Say OK."}]}
"""Shows whether a route answers at all."""
SMALL_ANSWER_TOKENS = 16
EVENTS_A_TURN = 16
"""Reading events that have already arrived never waits, and for each the SDK parses all of a tool call so far."""


@dataclass(frozen=True, slots=True)
class Response:
    content: list[Json]
    stop_reason: str
    stop_details: Json | None
    usage: Usage

    @property
    def text(self) -> str:
        return text_of(self.content)


def text_of(content: list[Json]) -> str:
    """Citations cut a sentence into several blocks, while a web search lies between two paragraphs."""
    runs = groupby(content, lambda block: block["type"] == "server_tool_use")
    texts = ("".join(block["text"] for block in run if block["type"] == "text").strip() for _, run in runs)
    return "\n\n".join(filter(None, texts))


@dataclass(slots=True)
class Learned:
    """What a route's refusals have shown of its limits."""

    output_tokens: int | None = None
    context_tokens: int | None = None
    refuses: set[Content] = field(default_factory=set)


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self._default = settings
        self._clients: dict[object, asyncio.Task[providers.Client]] = {}
        self._learned: dict[object, Learned] = defaultdict(Learned)

    def configure(self, settings: ModelSettings) -> None:
        """A client that is no longer needed ends its calls, and its connections then expire."""
        self._default = settings
        self._learned.clear()
        for key, making in list(self._clients.items()):
            if making.done() and making.exception():  # The missing library may have been installed since.
                del self._clients[key]

    def learned(self, route: Route) -> Learned:
        return self._learned[route.model, route.settings.provider, route.settings.base_url]

    async def load(self, settings: ModelSettings | None = None) -> None:
        """Have the SDK imported, in a thread. If the client cannot be made, its calls will say why."""
        if not (making := self._client(settings or self._default)).done():
            await asyncio.wait([making])

    def _client(self, settings: ModelSettings) -> "asyncio.Task[providers.Client]":
        key = tuple(
            tuple(settings.headers.items()) if k == "headers" else getattr(settings, k) for k in CONNECTION_KEYS
        )
        if key not in self._clients:
            self._clients[key] = asyncio.create_task(asyncio.to_thread(providers.connect, settings))
        return self._clients[key]

    async def close(self) -> None:
        for client in await asyncio.gather(*self._clients.values(), return_exceptions=True):
            if not isinstance(client, BaseException):
                await client.close()

    async def call(self, route: Route, request: Json, meter: Meter, on_text: OnText | None = None) -> Response:
        """`request` holds the arguments of `messages.stream`, except for the model's name."""
        settings = route.settings
        if not (making := self._client(settings)).done():
            await asyncio.wait([making])
        import anthropic

        await asyncio.sleep(0)  # A request of megabytes is slow to build and slow to encode, so others run in between.
        options: Json = {"model": route.model, "timeout": anthropic.Timeout(settings.timeout_seconds, connect=10)}
        options |= {"output_config": {"effort": settings.effort}} if settings.effort else {}
        # llama.cpp closes a connection after a streamed answer without saying so, which would fail the next call.
        options |= {"extra_headers": {"Connection": "close"}} if settings.may_be_local else {}
        impatient = settings.fallback and "timeout_seconds" not in settings.model_fields_set
        deadline = asyncio.timeout(PATIENCE_WITH_FALLBACK if impatient else LONGEST_CALL)
        try:
            client = making.result()
            async with deadline, client.messages.stream(**request, **options) as stream:
                return await _read(stream, meter, on_text, deadline)
        except anthropic.APIStatusError as error:
            failure = meaning_of(error, route)
            if not meter.has_output:  # The API itself said what is wrong.
                raise failure from None
        except anthropic.APIConnectionError as error:
            failure = _unreachable(error, settings.may_be_local and isinstance(error, anthropic.APITimeoutError))
        except Exception as error:
            if deadline.expired() and not meter.has_output:
                raise Outage("The model did not begin its answer in time.") from None
            failure = _other_failure(error, route, meter)
        if meter.began and isinstance(failure, Outage) and failure.passing:
            raise Cut(f"The model's answer broke off. {failure}")
        raise failure


def _unreachable(error: "anthropic.APIConnectionError", may_be_slow: bool) -> Outage:
    cause, said = network_cause(error), error.message.rstrip(".")
    if cause and said.startswith("Could not "):  # The SDK names the host that gives out a cloud's credentials.
        cause = f"{said} ({cause})"
    fix = "If its server is only slow, raise `timeout_seconds` beside the model's name." if may_be_slow else ""
    return Outage(f"The model cannot be reached: {cause or said}.", fix, passing=True)


def _other_failure(error: Exception, route: Route, meter: Meter) -> ModelError:
    provider, said = route.settings.provider, redact(str(error))[:300]
    if isinstance(error, ModuleNotFoundError):
        return Outage(f"A library is missing ({said}).", f'In crewline\'s folder: pip install ".[{provider}]"')
    if provider in providers.CREDENTIAL_LIBRARIES and not meter.began:  # Those libraries raise errors of their own.
        return Outage(f"The call cannot be signed ({said}).", f"Check the host's credentials, and {route.table}.")
    if isinstance(error, GARBLED):
        return Outage(f"The model's answer was cut short or garbled ({repr(error)[:200]}).", passing=True)
    raise error


async def _read(
    stream: "anthropic.AsyncMessageStream", meter: Meter, on_text: OnText | None, deadline: asyncio.Timeout
) -> Response:
    pieces: list[str] = []
    events = count(1)
    async for event in stream:
        if next(events) % EVENTS_A_TURN == 0:
            await asyncio.sleep(0)
        if event.type in ("message_start", "message_delta"):
            meter.report(stream.current_message_snapshot.usage)
        elif event.type == "content_block_start":
            if not meter.has_output and not deadline.expired():
                deadline.reschedule(asyncio.get_running_loop().time() + LONGEST_CALL)
            meter.add_output()
            meter.searches += event.content_block.type == "web_search_tool_result"
        elif event.type == "thinking":
            meter.add_output(event.thinking)
        elif event.type == "input_json":
            meter.add_output(event.partial_json)
        elif event.type == "text":
            meter.add_output(event.text)
            pieces.append(event.text)
            if on_text:
                await on_text(pieces)
    message = await stream.get_final_message()
    if not message.stop_reason:
        raise EOFError("the stream ended early")
    details = message.stop_details.to_dict() if message.stop_details else None
    content = [block.to_dict(mode="json", warnings=False) for block in message.content]
    return Response(content, message.stop_reason, details, meter.reported)
