"""The webhook: check the signature, store every event, and only then answer 200."""

import asyncio
import contextlib
import hashlib
import hmac
from collections.abc import AsyncIterator

import orjson
from aiohttp import web

from bot.config.platforms import WhatsAppSettings
from bot.http.server import listening
from bot.platforms.whatsapp.api import translate_error
from bot.platforms.whatsapp.arrivals import BADLY_SIGNED, SIGNED, VERIFIED, Arrivals
from bot.platforms.whatsapp.events import contact_of, parse_message
from bot.platforms.whatsapp.people import People
from bot.platforms.whatsapp.window import Windows
from router.failures import log
from router.http.client import PARSE_ERRORS, Json
from router.messages import Message, Sender
from router.platforms.protocol import Held, Inlet, NotSent

MAX_BODY = 4 << 20  # Meta's batches reach 3 MB.


class Webhook:
    def __init__(self, settings: WhatsAppSettings, windows: Windows, inlet: Inlet) -> None:
        self._settings, self._windows, self._inlet = settings, windows, inlet
        self._people = People(settings)
        self._arrivals = Arrivals(settings.phone_number_id, inlet)

    def serving(self) -> contextlib.AbstractAsyncContextManager[None]:
        app = web.Application(client_max_size=MAX_BODY)
        # Any path will do, since the port is ours alone and proxies differ in what they pass on.
        app.add_routes([web.get("/{path:.*}", self._verify), web.post("/{path:.*}", self._receive)])
        host, port = self._settings.host, self._settings.port
        # The previous lease holder may still have the port, so raise `OSError`, which the router soon retries.
        return listening(app, host, port, "whatsapp", OSError, shutdown_timeout=1, auto_decompress=False)

    async def _verify(self, request: web.Request) -> web.Response:
        query, token = request.query, self._settings.verify_token.get_secret_value()
        if query.get("hub.mode") != "subscribe" or not _matches_secret(query.get("hub.verify_token", ""), token):
            raise web.HTTPForbidden(text="The verify token is not whatsapp.verify_token.")
        await self._arrivals.note(VERIFIED)
        return web.Response(text=query.get("hub.challenge", ""), headers={"X-Content-Type-Options": "nosniff"})

    async def _receive(self, request: web.Request) -> web.Response:
        if (request.content_length or 0) > MAX_BODY:
            raise web.HTTPRequestEntityTooLarge(MAX_BODY, request.content_length or 0)
        body, secret = await request.read(), self._settings.app_secret.get_secret_value()
        signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        # Anyone can sign with an empty secret.
        if not (secret and _matches_secret(request.headers.get("X-Hub-Signature-256", ""), signature)):
            if "X-Hub-Signature-256" in request.headers:
                await self._arrivals.note(BADLY_SIGNED)
            raise web.HTTPUnauthorized(text="The signature was not made with whatsapp.app_secret.")
        self._inlet.contact()
        await self._store(body)
        return web.Response()

    async def _store(self, body: bytes) -> None:
        messages: list[Message] = []
        entries: list[Json] = []
        async with self._set_aside_if_malformed(body):
            entries = list(orjson.loads(body)["entry"])
        for entry in entries:
            async with self._set_aside_if_malformed(entry):
                for change in entry["changes"]:
                    async with self._set_aside_if_malformed(change):
                        await self._read_change(change, messages)
        senders = {message.sender.id for message in messages}
        await asyncio.gather(*map(self._windows.opened, senders), *map(self._inlet.accept, messages))
        if messages:
            await self._arrivals.note(SIGNED)

    async def _read_change(self, change: Json, messages: list[Message]) -> None:
        value, number = change["value"], self._settings.phone_number_id
        # An app's webhook also gets other kinds of event, and the messages of its other numbers.
        if change["field"] != "messages" or value["metadata"]["phone_number_id"] != number:
            return
        for raw in value.get("messages", ()):
            async with self._set_aside_if_malformed(raw):
                phone, user_id, name = contact_of(value, raw.get("from", ""), raw.get("from_user_id", ""))
                sender = Sender(await self._people.identify(self._inlet, phone, user_id), name)
                if message := parse_message(raw, number, sender):
                    messages.append(message)
        for status in value.get("statuses", ()):
            async with self._set_aside_if_malformed(status):
                if status["status"] == "failed":
                    await self._failed(value, status)

    async def _failed(self, value: Json, status: Json) -> None:
        error, key = translate_error((status.get("errors") or [{}])[0]), status.get("biz_opaque_callback_data")
        if not key:  # The failed message was the template, or another program sent it.
            log.warning("a WhatsApp message was not delivered", why=str(error))
            return
        if not isinstance(error, Held):
            await self._inlet.undelivered(key, error)
            return
        phone, user_id, _ = contact_of(value, status.get("recipient_id", ""), status.get("recipient_user_id", ""))
        person = await self._people.identify(self._inlet, phone, user_id)
        # Webhooks come in no order, so the message that reopens the window may already have come.
        if await self._windows.opened_since(person, float(status["timestamp"])):
            await self._inlet.undelivered(key, NotSent("the 24-hour window was closed, and is open again"))
        else:
            await self._inlet.undelivered(key, error)
            await self._windows.invite(person)

    @contextlib.asynccontextmanager
    async def _set_aside_if_malformed(self, event: object) -> AsyncIterator[None]:
        """Set `event` aside if it is malformed, so that the rest of its batch is still stored."""
        try:
            yield
        except PARSE_ERRORS as error:
            raw = event if isinstance(event, bytes) else orjson.dumps(event)
            event_id, why = hashlib.sha256(raw).hexdigest()[:24], f"{type(error).__name__}: {error}"
            await self._inlet.set_aside(event_id, raw.decode(errors="replace"), why)


def _matches_secret(given: str, secret: str) -> bool:
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), secret.encode())
