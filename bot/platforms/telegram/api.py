"""Building the library's `Bot`, and turning its errors into the router's."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
from telegram import Bot
from telegram import error as errors
from telegram.request import BaseRequest, RequestData

from router.failures import Misconfigured
from router.http.client import TIMEOUT, Json, fetch, json_payload, printable_name
from router.platforms.protocol import Forbidden, Gone, NotSent, Rejected, SendError, Throttled, UnknownOutcome

# Telegram answers 400 to all of these, and only the error's text tells them apart.
GONE = (
    "thread not found",
    "topic_closed",
    "topic_deleted",
    "message to edit not found",
    "message can't be edited",
    "message_id_invalid",
)
FORBIDDEN = ("chat not found", "enough rights", "no rights", "administrator rights", "chat_write_", "chat_restricted")
BAD_TOKEN = "Telegram rejected telegram.token (TELEGRAM_BOT_TOKEN). Copy the bot's current token from @BotFather."
WEBHOOK_FIX = (
    "Give crewline a bot of its own in telegram.token, or remove the webhook with the Bot API's deleteWebhook."
)


class Migrated(NotSent):
    def __init__(self, chat: str) -> None:
        super().__init__(f"the group is now the supergroup {chat}")
        self.chat = chat


class Transport(BaseRequest):
    """The library's own transport, httpx, is several times slower and logs each URL with its token."""

    def __init__(self, session: aiohttp.ClientSession, token: str) -> None:
        self._session, self._secret = session, token.rpartition(":")[2].encode()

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
            # The library would log the answer, and a proxy's page may include the URL with its token.
            raise errors.TelegramError("the answer is not JSON") from None
        if isinstance(result := parsed.get("result"), dict):
            # If the library could not parse the message that we replied to, a delivered reply would seem to fail.
            result.pop("reply_to_message", None)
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
        body = _body(request_data or RequestData())
        response, payload = await fetch(self._session, "POST", url, data=body, timeout=timeout)
        # The library would report these as network errors, although nothing was sent.
        if response.status == 413:
            raise Rejected("the message is too large for Telegram")
        if response.status == 429:
            answer = self.parse_json_payload(payload) if response.content_type == "application/json" else {}
            raise Throttled(answer.get("parameters", {}).get("retry_after", 5))
        return response.status, payload if response.status == 200 else payload.replace(self._secret, b"<token>")


def _body(data: RequestData) -> aiohttp.FormData | aiohttp.BytesPayload:
    if not data.contains_files:
        return json_payload(data.parameters)
    form = aiohttp.FormData(data.json_parameters, quote_fields=False)
    for field, (name, content, media_type) in data.multipart_data.items():
        form.add_field(field, content, filename=printable_name(name), content_type=media_type)
    return form


def new_bot(token: str, url: str, session: aiohttp.ClientSession) -> Bot:
    """Do not call the bot's `initialize`: its error includes the token, and the transport does not need it."""
    if not token:
        raise Misconfigured(BAD_TOKEN)
    logging.getLogger("telegram.Bot").setLevel(logging.INFO)  # At DEBUG it logs the token.
    warnings.filterwarnings("ignore", "Please use 'Bot.getUpdates'")  # `Poller._poll` explains why we do not.
    transport = Transport(session, token)
    return Bot(token, f"{url}/bot", f"{url}/file/bot", request=transport, get_updates_request=transport)


@contextmanager
def translate_errors() -> Iterator[None]:
    """Every call to the bot goes inside this, so that it raises a `SendError` or `Misconfigured`."""
    try:
        yield
    except errors.TelegramError as error:
        raise _translate(error) from None


def _translate(error: errors.TelegramError) -> SendError | Misconfigured:
    if isinstance(error.__cause__, SendError):  # The library wraps what the transport raises.
        return error.__cause__
    text = error.message[:300]
    match error:
        case errors.InvalidToken():
            return Misconfigured(BAD_TOKEN)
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
