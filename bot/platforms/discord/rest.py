"""Discord's REST API, one try a call."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar

import aiohttp
import orjson
import structlog
from discord.http import HTTPClient, Route

from bot.config.platforms import DiscordSettings
from bot.platforms.http import NETWORK_ERRORS, new_session, outcome_of
from router.errors import Misconfigured
from router.messages import File
from router.pacing import Limit, Pacer
from router.platform import Forbidden, Gone, NotSent, Rejected, SendError, Throttled, UnknownOutcome

log = structlog.get_logger()
Json = Mapping[str, Any]
T = TypeVar("T")

PAGE = 100
OVERALL = Limit("discord", 50, 1)
BAD_TOKEN = (
    "Discord rejected the bot token. Reset it on the Bot page of the developer portal, "
    "and set discord.token, or DISCORD_BOT_TOKEN, to the new one."
)
LASTING = (Gone, Forbidden, Rejected)

UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, UNKNOWN_INTERACTION = 10003, 10008, 10015, 10062
ALREADY_ANSWERED, MISSING_ACCESS, DM_REFUSED, NOT_FOR_TEXT, MISSING_PERMISSIONS = 40060, 50001, 50007, 50008, 50013
EXPIRED_TOKEN, THREAD_ARCHIVED, REPLY_REFUSED, THREAD_EXISTS, THREAD_LOCKED = 50027, 50083, 160002, 160004, 160005
DEAD_INTERACTION = (UNKNOWN_WEBHOOK, UNKNOWN_INTERACTION, EXPIRED_TOKEN)
_GONE = (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, THREAD_ARCHIVED, THREAD_LOCKED, *DEAD_INTERACTION)

_COUNTED_BY_THE_ROUTER = {
    "POST /channels/{channel_id}/messages",
    "PATCH /channels/{channel_id}/messages/{message_id}",
    "POST /channels/{channel_id}/typing",
}


class Refusal(Exception):
    """Discord's own account of an error. It is the cause of the `SendError` that is raised."""

    def __init__(self, status: int, body: Json) -> None:
        self.code: int = body.get("code", 0)
        details = f" {orjson.dumps(body['errors']).decode()}" if "errors" in body else ""
        super().__init__(f"Discord answered HTTP {status}, code {self.code}: {body.get('message', '')}{details}"[:500])


def code_of(error: SendError) -> int:
    return error.__cause__.code if isinstance(error.__cause__, Refusal) else 0


def limits_of(kind: str, channel_id: str) -> tuple[Limit, ...]:
    """Each kind of call has its own allowance in each channel."""
    return (OVERALL, Limit(f"discord:{kind}:{channel_id}", 5, 5))


class Rest(HTTPClient):
    """discord.py's endpoints on a transport of ours, because its own sleeps through a 429 and repeats after a 5xx."""

    def __init__(self, settings: DiscordSettings, pacer: Pacer) -> None:
        super().__init__(asyncio.get_running_loop())
        self.session = new_session()
        self._base, self._pacer = settings.api_url.rstrip("/"), pacer
        self._headers = {"User-Agent": self.user_agent, "Authorization": f"Bot {settings.token.get_secret_value()}"}

    async def request(self, route: Route, **arguments: Any) -> Any:
        # Calls made with an interaction's token do not count against the overall limit.
        if route.webhook_token:
            return await self._try(route, arguments)
        if route.key in _COUNTED_BY_THE_ROUTER:
            await self._pacer.room((OVERALL,))  # The calls that led up to this one may have used its place.
            return await self._try(route, arguments)
        limits = limits_of(route.key, str(route.channel_id)) if route.channel_id else (OVERALL,)
        await self._pacer.room(limits)
        with self._pacer.calling(limits):
            return await self._try(route, arguments)

    async def _try(self, route: Route, arguments: Json) -> Any:
        try:
            async with self.session.request(
                route.method,
                self._base + route.url.removeprefix(Route.BASE),
                params=arguments.get("params"),
                data=_encode(arguments.get("json"), arguments.get("file")),
                headers=self._headers,
                allow_redirects=False,
            ) as response:
                data = await response.read()
        except NETWORK_ERRORS as error:
            raise outcome_of(error) from None
        try:
            body = orjson.loads(data) if data else {}
        except orjson.JSONDecodeError:
            if response.status < 300:
                raise UnknownOutcome("the answer was not JSON; check `api_url` under [discord]") from None
            body = {}  # Cloudflare's error pages are HTML.
        if response.status < 300:
            return body
        refusal = Refusal(response.status, body)
        raise _error(response, body, refusal) from refusal

    async def page_after(self, channel_id: str, after: int) -> list[Json]:
        """The next `PAGE` messages, oldest first."""
        return sorted(await self.logs_from(channel_id, PAGE, after=after), key=lambda message: int(message["id"]))

    async def close(self) -> None:
        await self.session.close()


def _encode(body: object, file: File | None) -> aiohttp.BytesPayload | aiohttp.FormData | None:
    if body is None:
        return None
    if file is None:
        return aiohttp.BytesPayload(orjson.dumps(body), content_type="application/json")
    form = aiohttp.FormData(quote_fields=False)  # Discord does not read an escaped `files[0]`.
    form.add_field("payload_json", orjson.dumps(body).decode(), content_type="application/json")
    # The file's name travels in the JSON, so that no user's text reaches a header.
    form.add_field("files[0]", file.data, filename="file", content_type="application/octet-stream")
    return form


def _error(response: aiohttp.ClientResponse, body: Json, refusal: Refusal) -> Exception:
    status, told = response.status, str(refusal)
    if status == 429:
        seconds = float(body.get("retry_after", response.headers.get("Retry-After", 5)))
        # Without Discord's own body it is Cloudflare that refuses, and it refuses every call.
        return Throttled(seconds, everywhere=body.get("global", True))
    if status >= 500:
        return UnknownOutcome(told)
    if refusal.code in _GONE:
        return Gone(told)
    if status == 401:
        return Misconfigured(BAD_TOKEN)
    if not refusal.code and status not in (400, 413):
        return NotSent(told)  # From a proxy or Cloudflare, and no verdict on this message.
    if status == 403 or refusal.code in (DM_REFUSED, NOT_FOR_TEXT):
        return Forbidden(told)
    return Rejected(told)


async def patiently(call: Callable[[], Awaitable[T]]) -> T:
    """Repeat a call that is safe to repeat, until it works or is refused for good."""
    delay = 0.25
    while True:
        try:
            return await call()
        except Throttled as error:
            await asyncio.sleep(error.seconds)
        except (NotSent, UnknownOutcome) as error:
            log.warning("a call to Discord failed and will be repeated", error=str(error), seconds=delay)
            await asyncio.sleep(delay)
            delay = min(2 * delay, 30)
