"""Calls to the Bot API, and what their failures mean."""

import json
import logging
from typing import Any

import aiohttp
import orjson
from telegram import Bot
from telegram import error as errors
from telegram.request import BaseRequest, RequestData

from bot.platforms.http import NETWORK_ERRORS, TIMEOUT, outcome_of, printable_name
from router.errors import Misconfigured
from router.platform import Forbidden, Gone, NotSent, Rejected, SendError, Throttled, UnknownOutcome

Json = dict[str, Any]

# Telegram answers 400 to all of these, and tells them apart only in words.
GONE = (
    "thread not found",
    "topic_closed",
    "topic_deleted",
    "message to edit not found",
    "message can't be edited",
    "message_id_invalid",
)
FORBIDDEN = ("chat not found", "enough rights", "no rights", "administrator rights", "chat_write_", "chat_restricted")
WEBHOOK_FIX = (
    "Give crewline a bot of its own in telegram.token, or remove the webhook with the Bot API's deleteWebhook."
)


class Migrated(NotSent):
    def __init__(self, chat: str) -> None:
        super().__init__(f"the group is now the supergroup {chat}")
        self.chat = chat


class Transport(BaseRequest):
    """The library's own transport, httpx, is several times slower and logs each URL with its token."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session

    @property
    def read_timeout(self) -> float | None:
        return TIMEOUT.sock_read

    async def initialize(self) -> None:
        """The session belongs to the adapter."""

    async def shutdown(self) -> None:
        """The session belongs to the adapter."""

    @staticmethod
    def parse_json_payload(payload: bytes) -> Json:
        try:
            parsed: Json = json.loads(payload)
        except ValueError:
            # Not logged, as the library would: a proxy's error page may repeat the URL.
            raise errors.TelegramError("the answer is not JSON") from None
        return parsed

    async def do_request(
        self,
        url: str,
        method: str,
        request_data: RequestData | None = None,
        read_timeout: Any = None,
        write_timeout: Any = None,
        connect_timeout: Any = None,
        pool_timeout: Any = None,
    ) -> tuple[int, bytes]:
        timeout = aiohttp.ClientTimeout(read_timeout, TIMEOUT.connect) if read_timeout else TIMEOUT
        try:
            async with self._session.post(url, data=_body(request_data or RequestData()), timeout=timeout) as response:
                status, payload = response.status, await response.read()
        except NETWORK_ERRORS as error:
            raise outcome_of(error) from None
        # The library would report these as network errors, although nothing was sent.
        if status == 413:
            raise Rejected("the message is too large for Telegram")
        if status == 429:
            told = self.parse_json_payload(payload) if response.content_type == "application/json" else {}
            raise Throttled(told.get("parameters", {}).get("retry_after", 5))
        return status, payload


def _body(data: RequestData) -> aiohttp.FormData | aiohttp.BytesPayload:
    if not data.contains_files:
        return aiohttp.BytesPayload(orjson.dumps(data.parameters), content_type="application/json")
    form = aiohttp.FormData(data.json_parameters, quote_fields=False)
    for field, (name, content, media_type) in data.multipart_data.items():
        form.add_field(field, content, filename=printable_name(name), content_type=media_type)
    return form


class Api(Bot):
    """Returns plain JSON: the library's objects are slow to build, and one bad update fails their whole batch."""

    def __init__(self, token: str, url: str, session: aiohttp.ClientSession) -> None:
        logging.getLogger("telegram.Bot").setLevel(logging.INFO)  # At DEBUG it logs the token.
        if not token:
            raise _bad_token()
        transport = Transport(session)
        super().__init__(token, f"{url}/bot", f"{url}/file/bot", request=transport, get_updates_request=transport)

    async def call(self, method: str, *, seconds: float | None = None, **parameters: Any) -> Any:
        """One try, given up after `seconds`. Parameters that are None are left out."""
        try:
            return await self._post(method, parameters, read_timeout=seconds)
        except errors.TelegramError as error:
            failure = self._meaning(error)
        # Raised out here so that the library's error, which may hold the token, is not its context.
        raise failure

    def _meaning(self, error: errors.TelegramError) -> SendError | Misconfigured:
        if isinstance(error.__cause__, SendError):
            return error.__cause__
        text = error.message.replace(self.token.rpartition(":")[2], "<token>")[:300]
        match error:
            case errors.InvalidToken():
                return _bad_token()
            case errors.ChatMigrated():
                return Migrated(str(error.new_chat_id))
            case errors.Conflict() if "webhook" in text.lower():
                return Misconfigured(f"Telegram sends this bot's messages to a webhook. {WEBHOOK_FIX}")
            case errors.Conflict():
                return NotSent("another program is polling with telegram.token; stop it, or use another bot")
            case errors.Forbidden():
                return Forbidden(text)
            case errors.BadRequest():
                for kind, phrases in ((Gone, GONE), (Forbidden, FORBIDDEN)):
                    if any(phrase in text.lower() for phrase in phrases):
                        return kind(text)
                return NotSent(text) if "temporarily unavailable" in text else Rejected(text)
        return UnknownOutcome(text)


def _bad_token() -> Misconfigured:
    return Misconfigured(
        "Telegram rejected telegram.token (TELEGRAM_BOT_TOKEN). Copy the bot's current token from @BotFather."
    )
