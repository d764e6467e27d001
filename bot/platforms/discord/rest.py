"""Discord's REST API, with one try for each call.

discord.py's calls are not used. They repeat a send after a 5xx, and sleep through rate limits that the router has to
store. Nor can they answer an interaction that another process received, or keep link previews out of that answer.
"""

from collections.abc import Mapping
from functools import partial
from typing import Any
from urllib.parse import quote

import aiohttp
import discord
import orjson

from bot.config.platforms import DiscordSettings
from bot.platforms.discord.buckets import Buckets
from router.failures import Misconfigured
from router.http.client import fetch, json_payload, new_session
from router.messages import File
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Forbidden, Gone, NotSent, Rejected, SendError, Throttled, UnknownOutcome

Json = Mapping[str, Any]

PAGE = 100
OVERALL = Limit("discord", 45, 1)
"""Discord allows 50. The rest is for the calls that discord.py makes to log in, which the pacer does not see."""
BAD_TOKEN = (
    "Discord rejected the bot token. Reset it on the Bot page of the developer portal, "
    "and set discord.token, or DISCORD_BOT_TOKEN, to the new one."
)
PERMANENT_ERRORS = (Gone, Forbidden, Rejected)

UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, UNKNOWN_INTERACTION = 10003, 10008, 10015, 10062
UNKNOWN_MEMBER, UNKNOWN_USER = 10007, 10013
ALREADY_ANSWERED, MISSING_ACCESS, DM_REFUSED, NOT_FOR_TEXT, MISSING_PERMISSIONS = 40060, 50001, 50007, 50008, 50013
EXPIRED_TOKEN, THREAD_ARCHIVED, REPLY_REFUSED, THREAD_EXISTS, THREAD_LOCKED = 50027, 50083, 160002, 160004, 160005
_GONE = (UNKNOWN_CHANNEL, UNKNOWN_MESSAGE, THREAD_ARCHIVED, THREAD_LOCKED)

MESSAGES, MESSAGE, TYPING = "/channels/{}/messages", "/channels/{}/messages/{}", "/channels/{}/typing"
REACTION = MESSAGE + "/reactions/{}/@me"
_PACED_BY_THE_ROUTER = {("POST", MESSAGES), ("PATCH", MESSAGE), ("POST", TYPING), ("PUT", REACTION)}
_USER_AGENT = f"DiscordBot (https://github.com/Rapptz/discord.py {discord.__version__})"


class InteractionExpired(SendError):
    """The interaction's token no longer works, so a reply has to be an ordinary message."""


class ApiError(Exception):
    """The error as Discord gave it. It is the cause of the `SendError` that is raised."""

    def __init__(self, status: int, body: Json) -> None:
        self.code: int = body.get("code", 0)
        details = f" {orjson.dumps(body['errors']).decode()}" if "errors" in body else ""
        super().__init__(f"Discord answered HTTP {status}, code {self.code}: {body.get('message', '')}{details}"[:500])


def code_of(error: SendError) -> int:
    return error.__cause__.code if isinstance(error.__cause__, ApiError) else 0


def limits_of(kind: str, channel_id: str) -> tuple[Limit, ...]:
    """Each kind of call has its own allowance in each channel."""
    return (OVERALL, Limit(f"discord:{kind}:{channel_id}", 5, 5))


class Rest:
    def __init__(self, settings: DiscordSettings, pacer: Pacer) -> None:
        self.session = new_session()
        self._base, self.pacer = settings.api_url.rstrip("/"), pacer
        self._buckets = Buckets()
        self._headers = {"User-Agent": _USER_AGENT, "Authorization": f"Bot {settings.token.get_secret_value()}"}

    async def call(
        self, method: str, path: str, *ids: str, body: object = None, file: File | None = None, **query: str | int
    ) -> Any:
        """`ids` fill the `{}` in `path`. Raises a `SendError`, or `Misconfigured` for a rejected token."""
        url = self._base + path.format(*(quote(value, safe="") for value in ids))
        bucket = f"{method} {path}", "/".join(ids[: 2 if path.startswith("/webhooks/") else 1])
        request = partial(self._request, method, url, query, _encode(body, file), bucket)
        await self._buckets.wait(*bucket)
        # Calls made with an interaction's token do not count against the overall limit.
        if path.startswith(("/interactions/", "/webhooks/")):
            return await request()
        if (method, path) in _PACED_BY_THE_ROUTER:
            await self.pacer.room((OVERALL,))  # An earlier call of the same send may have used the router's slot.
            return await request()
        limits = limits_of(f"{method} {path}", ids[0]) if path.startswith("/channels/") else (OVERALL,)
        await self.pacer.room(limits)
        with self.pacer.calling(limits):
            return await request()

    async def _request(self, method: str, url: str, query: Json, payload: object, bucket: tuple[str, str]) -> Any:
        response, data = await fetch(
            self.session, method, url, params=query, data=payload, headers=self._headers, allow_redirects=False
        )
        self._buckets.note(*bucket, response.headers)
        try:
            body = orjson.loads(data) if data else {}
        except orjson.JSONDecodeError:
            if response.status < 300:
                raise UnknownOutcome("the answer was not JSON; check `api_url` under [discord]") from None
            body = {}  # Cloudflare's error pages are HTML.
        if response.status < 300:
            return body
        api_error = ApiError(response.status, body)
        raise _translate_error(response, body, api_error) from api_error

    async def page_after(self, channel_id: str, after: int) -> list[Json]:
        """The next `PAGE` messages, oldest first."""
        page = await self.call("GET", MESSAGES, channel_id, limit=PAGE, after=after)
        return sorted(page, key=lambda message: int(message["id"]))


def _encode(body: object, file: File | None) -> aiohttp.BytesPayload | aiohttp.FormData | None:
    if body is None:
        return None
    if file is None:
        return json_payload(body)
    form = aiohttp.FormData(quote_fields=False)  # Discord does not read an escaped `files[0]`.
    form.add_field("payload_json", orjson.dumps(body).decode(), content_type="application/json")
    # The real name is in the JSON, so that text from a user never goes into a header.
    form.add_field("files[0]", file.data, filename="file", content_type="application/octet-stream")
    return form


def _translate_error(response: aiohttp.ClientResponse, body: Json, api_error: ApiError) -> Exception:
    status, text = response.status, str(api_error)
    if status == 429:
        seconds = float(body.get("retry_after", response.headers.get("Retry-After", 5)))
        # A 429 without Discord's JSON comes from Cloudflare, and applies to every call.
        return Throttled(seconds, everywhere=body.get("global", True), only_here=True)
    if status >= 500:
        return UnknownOutcome(text)
    if api_error.code in _GONE:
        return Gone(text)
    if api_error.code in (UNKNOWN_WEBHOOK, UNKNOWN_INTERACTION, EXPIRED_TOKEN):
        return InteractionExpired(text)
    if status == 401:
        return Misconfigured(BAD_TOKEN)
    if not api_error.code and status not in (400, 413):
        return NotSent(text)  # A proxy or Cloudflare answered, so Discord never saw the call.
    if status == 403 or api_error.code in (DM_REFUSED, NOT_FOR_TEXT):
        return Forbidden(text)
    return Rejected(text)
