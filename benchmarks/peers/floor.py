"""The floor: one model call and one send for each message, and nothing stored. `launcher.py` starts it.

It is tuned as far as the SDKs allow: uvloop, and aiohttp under each of them.
"""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from typing import Any

import aiohttp
import anthropic
import uvloop

Ask = Callable[[str], Awaitable[str]]


async def on_slack(settings: dict[str, str], ask: Ask) -> None:
    from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
    from slack_bolt.async_app import AsyncApp
    from slack_sdk.web.async_client import AsyncWebClient

    app = AsyncApp(client=AsyncWebClient(settings["bot_token"], session=aiohttp.ClientSession()))

    @app.event("message")
    async def answer(event: dict[str, Any], say: Any) -> None:
        await say(await ask(event["text"]))

    await AsyncSocketModeHandler(app, settings["app_token"]).start_async()  # type: ignore[no-untyped-call]


async def on_telegram(settings: dict[str, str], ask: Ask) -> None:
    from telegram.ext import Application, MessageHandler, filters
    from telegram.request import BaseRequest

    session = aiohttp.ClientSession()

    class Request(BaseRequest):
        read_timeout = None

        async def initialize(self) -> None: ...

        async def shutdown(self) -> None: ...

        async def do_request(self, url: str, method: str, request_data: Any = None, *_: Any, **__: Any) -> Any:
            async with session.request(method, url, data=request_data and request_data.json_parameters) as response:
                return response.status, await response.read()

    async def answer(update: Any, context: object) -> None:
        await update.message.reply_text(await ask(update.message.text))

    builder = Application.builder().token(settings["token"]).concurrent_updates(1000)
    app: Any = builder.request(Request()).get_updates_request(Request()).build()
    app.add_handler(MessageHandler(filters.TEXT, answer))
    await app.initialize()
    await app.start()
    await app.updater.start_polling()
    await asyncio.Event().wait()


async def on_discord(settings: dict[str, str], ask: Ask) -> None:
    import discord

    client = discord.Client(intents=discord.Intents.default() | discord.Intents(message_content=True))

    @client.event
    async def on_message(message: discord.Message) -> None:
        if not message.author.bot:
            await message.channel.send(await ask(message.content))

    await client.start(settings["token"])


async def serve() -> None:
    model = anthropic.AsyncAnthropic(
        **json.loads(os.environ["PEER_MODEL"]), http_client=anthropic.DefaultAioHttpClient()
    )

    async def ask(text: str) -> str:
        reply = await model.messages.create(model="any", max_tokens=1024, messages=[{"role": "user", "content": text}])
        return "".join(block.text for block in reply.content if block.type == "text")

    listen = {"slack": on_slack, "telegram": on_telegram, "discord": on_discord}[os.environ["PEER_PLATFORM"]]
    await listen(json.loads(os.environ["PEER_CHAT"]), ask)


def main() -> None:
    uvloop.run(serve())
