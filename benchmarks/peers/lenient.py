"""The tests' stand-ins, made to take whatever a peer sends. Every bot is measured against these same ones."""

import asyncio
import contextlib
import json
from typing import Any

from aiohttp import web

from router.store import Json
from tests.standins import telegram
from tests.standins.base import json_response
from tests.standins.discord import DiscordStandIn
from tests.standins.discord_gateway import HEARTBEAT, IDENTIFY, RESUME, Gateway
from tests.standins.discord_world import BOT
from tests.standins.model import TOKEN, ModelStandIn, Request
from tests.standins.slack import SlackStandIn
from tests.standins.slack_api import METHODS, arguments_of


class Model(ModelStandIn):
    """Answers TOK<n> with DONE<n>, streamed or not."""

    def __init__(self) -> None:
        super().__init__()
        self.request_bytes = 0

    async def _handle(self, http: web.Request) -> Any:
        request = Request(await http.read())
        self.request_bytes += request.size
        tokens = TOKEN.findall("".join(request.inputs))
        text = f"DONE{tokens[-1]}" if tokens else "OK"
        await asyncio.sleep(self.delay)
        if request.body.get("stream"):
            return await self._stream(http, request, text)
        message = next(self._events(request, text))["message"]
        return json_response(message | {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"})


class Slack(SlackStandIn):
    async def _call(self, request: web.Request) -> Any:
        method = request.match_info["method"]
        if method not in METHODS or method.startswith("reactions."):
            return json_response({"ok": True})
        return await super()._call(request)

    def _answer(self, request: web.Request, method: str, chat: str, arguments: Json) -> Any:
        known, _ = arguments_of(method)
        return super()._answer(request, method, chat, {key: arguments[key] for key in arguments.keys() & known})


class Telegram(telegram.TelegramStandIn):
    async def _handle(self, request: web.Request) -> Any:
        if request.content_type == "application/json":
            given = await request.json()
        else:
            given = dict(await request.post())
            for key in given.keys() - {"text"}:
                with contextlib.suppress(ValueError):
                    given[key] = json.loads(given[key])
        match request.match_info["method"]:
            case "getUpdates":
                wanted = ["message", "edited_message", "callback_query"]
                return await self._updates_for(request, given | {"allowed_updates": wanted})
            case "sendMessage" | "editMessageText" | "getMe" | "getWebhookInfo":
                try:
                    return self._call(request, given)
                except telegram.BadRequest as bad:
                    return telegram.error(400, f"Bad Request: {bad}")
        return telegram.ok(True)


class _Gateway(Gateway):
    def _receive(self, connection: Any, op: int, d: Any) -> Any:
        return super()._receive(connection, op, d) if op in (HEARTBEAT, IDENTIFY, RESUME) else None


class Discord(DiscordStandIn):
    """Adds the fields that discord.py's own objects need, and crewline never reads."""

    def __init__(self) -> None:
        super().__init__()
        self.gateway = _Gateway(self)

    def mount(self, app: web.Application) -> None:
        app.router.add_get("/gateway/", self.gateway.serve)
        super().mount(app)

    async def _unknown(self, request: web.Request) -> web.Response:
        return web.Response(status=204)

    def application(self) -> Json:
        about = {"description": "", "icon": None, "verify_key": "", "owner": self.account(self.user(0))}
        return {**super().application(), **about, "bot_public": False, "bot_require_code_grant": False}

    def guild(self) -> Json:
        guild: Json = super().guild()
        return guild | {"channels": [channel | {"position": 0} for channel in guild["channels"]]}

    def new_message(self, *args: Any, **more: Any) -> Json:
        unused = {"edited_timestamp": None, "tts": False, "pinned": False, "mention_everyone": False}
        return {**super().new_message(*args, **more), **unused}

    def _register(self, call: Any, application_id: str) -> list[Json]:
        self.commands = call.body
        return [{"id": number, "application_id": BOT, **command} for number, command in enumerate(call.body, 1)]

    def _get_channel(self, call: Any, channel_id: str) -> Json:
        return {**self._channel(channel_id), "recipients": []}

    def _post(self, call: Any, channel_id: str) -> Any:
        call.body = {"allowed_mentions": {"parse": []}, "flags": 4} | call.body
        return super()._post(call, channel_id)


CHATS = {"slack": Slack, "telegram": Telegram, "discord": Discord}
