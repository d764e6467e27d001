"""One streamed call to the Messages API, and what its failures mean."""

import asyncio
import importlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from agents.config.model import ModelSettings
from agents.model.meter import Meter
from agents.model.prices import Usage
from router.store import Json
from router.text import redact

if TYPE_CHECKING:
    import anthropic

OnText = Callable[[list[str]], Awaitable[None]]
"""Is given all the pieces of text so far, each time that one more has come."""
LONGEST_RETRY_AFTER = 600.0
LONGEST_CALL = 3600.0
"""Pings keep a stalled stream from ever timing out by silence."""
GARBLED = (EOFError, TimeoutError, ValueError, LookupError, RuntimeError, AssertionError)
"""What the SDK raises when the events do not add up to a message."""
# The API answers 400 to all of these. It gives some a code, and tells the others apart only in words.
ACCOUNT_CODES = re.compile(r"spend_limit_reached|billing|organization_on_hold|inference_geo_required|^cmek_")
ACCOUNT_WORDS = re.compile(r"credit balance|specified.*usage limits|organization has been disabled")
TOO_LARGE = re.compile(
    r"prompt is too long|context (size|window|limit)|too much media|too many images|maximum of \d+ pdf pages"
)
OUTPUT_LIMIT = re.compile(r"max_tokens: \d+ > (\d+)")


class ModelError(Exception):
    pass


class Cut(ModelError):
    """The answer broke off after it had begun. It is paid for, and says nothing about other requests."""


class Outage(ModelError):
    """No fault of the request: the service is down or busy, or the key or account needs the operator."""

    def __init__(self, text: str, *, passing: bool, retry_after: float = 0) -> None:
        super().__init__(text)
        self.passing, self.retry_after = passing, retry_after


class Overflow(ModelError):
    """The request is too large for the model."""


class Invalid(ModelError):
    """The API will never take this request."""


class OutputLimit(Invalid):
    """`max_tokens` is above the model's own limit."""

    def __init__(self, text: str, most: int) -> None:
        super().__init__(text)
        self.most = most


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
    return "".join(block["text"] for block in content if block["type"] == "text").strip()


class Model:
    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.output_limits: dict[str, int] = {}
        """Of the models that have refused a higher `max_tokens`."""
        self._client: asyncio.Task[anthropic.AsyncAnthropic] | None = None

    async def load(self) -> "anthropic.AsyncAnthropic":
        """Importing the SDK takes over a second, so it is done in a thread while messages are already being stored."""
        if self._client is None:
            self._client = asyncio.create_task(asyncio.to_thread(self._connect))
        return self._client.result() if self._client.done() else await asyncio.shield(self._client)

    def _connect(self) -> "anthropic.AsyncAnthropic":
        import anthropic

        importlib.import_module("genai_prices")
        key = self.settings.api_key
        return anthropic.AsyncAnthropic(
            api_key=key.get_secret_value() if key else "none",
            base_url=self.settings.base_url,
            max_retries=0,  # The loop retries, so that each try is checked against the budget.
            timeout=anthropic.Timeout(self.settings.timeout_seconds, connect=10),
            http_client=anthropic.DefaultAioHttpClient(),
        )

    async def close(self) -> None:
        if self._client is not None:
            await (await self._client).close()

    async def call(self, request: Json, meter: Meter, on_text: OnText | None = None) -> Response:
        """`request` holds the arguments of `messages.stream`."""
        client = await self.load()
        import anthropic

        effort: Json = {"output_config": {"effort": self.settings.effort}} if self.settings.effort else {}
        try:
            async with asyncio.timeout(LONGEST_CALL), client.messages.stream(**request, **effort) as stream:
                return await _read(stream, meter, on_text)
        except anthropic.APIStatusError as error:
            failure = self._meaning_of(error)
            if not meter.has_output:  # The API itself said what is wrong.
                raise failure from None
        except anthropic.APIConnectionError as error:
            failure = Outage(f"The model cannot be reached: {error.message}", passing=True)
        except GARBLED as error:
            failure = Outage(f"The model's answer was cut short or garbled ({repr(error)[:200]}).", passing=True)
        if meter.began and isinstance(failure, Outage) and failure.passing:
            raise Cut(f"The model's answer broke off. {failure}")
        raise failure

    def _meaning_of(self, error: "anthropic.APIStatusError") -> ModelError:
        body = error.body if isinstance(error.body, dict) else {}
        detail = body.get("error") if isinstance(body.get("error"), dict) else None
        said = redact(str((detail or {}).get("message") or error.message))[:300]
        status, lower, code = error.status_code, said.lower(), error.error_code or ""
        if status == 200 and error.type == "invalid_request_error":  # In mid-stream, as when a filter blocks output.
            status = 400
        if status == 401:
            return Outage("The model's key was rejected. Check ANTHROPIC_API_KEY or [model] api_key.", passing=False)
        if status == 407:
            return Outage("The proxy wants a login. Check HTTP_PROXY and HTTPS_PROXY.", passing=False)
        if status in (402, 403) or ACCOUNT_CODES.search(code) or ACCOUNT_WORDS.search(lower):
            return Outage(f"The model's account needs attention: {said}", passing=False)
        if status == 404 and (self.settings.name in said or "model" not in lower):
            return Outage(f"The model was not found ({said}). Check [model] name and base_url.", passing=False)
        if limit := OUTPUT_LIMIT.match(lower):
            return OutputLimit(f"The model's API refused the request: {said}", int(limit[1]))
        if status == 413 or code == "request_json_values_limit_exceeded" or TOO_LARGE.search(lower):
            return Overflow(said)
        if 400 <= status < 500 and status not in (408, 409, 429):
            return Invalid(f"The model's API refused the request: {said}")
        wait = error.response.headers.get("retry-after", "")
        retry_after = min(float(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
        return Outage(f"The model is unavailable: {said}", passing=True, retry_after=retry_after)


async def _read(stream: "anthropic.AsyncMessageStream", meter: Meter, on_text: OnText | None) -> Response:
    pieces: list[str] = []
    async for event in stream:
        if event.type in ("message_start", "message_delta"):
            meter.report(stream.current_message_snapshot.usage)
        elif event.type == "content_block_start":
            meter.add_output()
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
