"""Turning gateway events and history into messages, and storing them in order."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from dataclasses import replace
from datetime import datetime
from typing import Any

import orjson
from discord import ApplicationFlags, Intents

from bot.config.platforms import DiscordSettings
from bot.platforms.discord import commands, members, session_limit
from bot.platforms.discord.catch_up import CatchUp
from bot.platforms.discord.directory import DM, Channel, Directory
from bot.platforms.discord.gateway import Gateway
from bot.platforms.discord.incoming import read_message, should_read
from bot.platforms.discord.interactions import Interactions
from bot.platforms.discord.linked import with_linked
from bot.platforms.discord.render import thread_name
from bot.platforms.discord.rest import PERMANENT_ERRORS, Json, Rest
from bot.platforms.errors import unwrap_exception_group
from bot.platforms.retrying import with_retries
from router.failures import StoreError, log
from router.http.client import PARSE_ERRORS
from router.messages import Message
from router.platforms.protocol import Inlet, SendError

MAX_UNSTORED = 10_000


def may_read_content(application: Json) -> bool:
    either = ApplicationFlags(gateway_message_content=True, gateway_message_content_limited=True)
    return bool((application.get("flags") or 0) & either.value)


class Listener:
    """Each call of `listen` creates a new listener."""

    def __init__(
        self, settings: DiscordSettings, rest: Rest, directory: Directory, interactions: Interactions, inlet: Inlet
    ) -> None:
        self._settings, self._rest, self._inlet = settings, rest, inlet
        self._directory, self._interactions = directory, interactions
        self._catch_up = CatchUp(rest, inlet, self._accept_history)
        self._tasks = asyncio.TaskGroup()
        self._unstored: set[asyncio.Task[None]] = set()
        self._in_order = asyncio.Lock()

    async def run(self) -> None:
        application = await self._rest.call("GET", "/oauth2/applications/@me")
        # Asking for an intent that is not switched on in the portal closes the gateway.
        content = may_read_content(application)
        intents = Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=content)
        with unwrap_exception_group():
            async with self._tasks:
                self._tasks.create_task(self._register(str(application["id"])))
                self._tasks.create_task(self._catch_up.run())
                # The gateway waits for this limit too, but a long wait there would exceed its connect timeout.
                await session_limit.wait(self._inlet)
                self._gateway = Gateway(self._settings, self._inlet, intents, self._on_event, self._on_received)
                await self._gateway.receive()
                await asyncio.gather(*self._unstored)
                raise ConnectionError("left Discord's gateway while too many messages waited for the database")

    def _on_event(self, name: str, data: Json) -> None:
        try:
            match name:
                case "MESSAGE_CREATE":
                    self._on_message(data)
                case "MESSAGE_UPDATE" if data.get("edited_timestamp"):  # A link's preview is an update too.
                    self._on_message(data, datetime.fromisoformat(data["edited_timestamp"]).timestamp())
                case "INTERACTION_CREATE":
                    self._on_interaction(data)
                case "READY":
                    self._directory.me = data["user"]["id"]
                    self._catch_up.session_started(guild["id"] for guild in data["guilds"])
                case "GUILD_CREATE" if not data.get("unavailable"):
                    self._catch_up.guild_available(data)
                    self._directory.add_guild(data)
                case "GUILD_DELETE":
                    self._catch_up.guild_removed(data)
                case "GUILD_ROLE_CREATE" | "GUILD_ROLE_UPDATE":
                    self._directory.add_role(data["role"])
                case "CHANNEL_CREATE" | "CHANNEL_UPDATE" | "THREAD_CREATE":
                    self._directory.add_channel(data)
        except PARSE_ERRORS as error:
            if name == "READY":
                raise  # Catch-up needs this event, so the session must not count as open.
            self._store(self._set_aside(data, error))

    def _on_received(self, until: float) -> None:
        self._tasks.create_task(self._report_when_stored(set(self._unstored), until))

    async def _report_when_stored(self, storing: set[asyncio.Task[None]], until: float) -> None:
        await asyncio.gather(*storing)
        await self._catch_up.stored(until)

    async def _register(self, application_id: str) -> None:
        menu = commands.registration(self._inlet.menu)
        try:
            await with_retries(self._rest.call, "PUT", "/applications/{}/commands", application_id, body=menu)
        except PERMANENT_ERRORS as error:
            log.warning("Discord refused the slash commands; `!command` in a mention works", error=str(error))

    def _store(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.create_task(work)
        self._unstored.add(task)
        task.add_done_callback(self._unstored.discard)
        if len(self._unstored) == MAX_UNSTORED:
            # The library cannot pause its reading. Disconnecting limits memory use, and catch-up reads the rest.
            self._tasks.create_task(self._gateway.close())

    async def _set_aside(self, data: object, error: Exception) -> None:
        event = {key: value for key, value in data.items() if key != "token"} if isinstance(data, dict) else {"d": data}
        event_id = str(event.get("id") or time.time_ns())
        await self._inlet.set_aside(event_id, orjson.dumps(event).decode(), f"{type(error).__name__}: {error}")

    def _on_message(self, data: Json, edited_at: float = 0) -> None:
        if should_read(data, self._directory.me):
            if "guild_id" not in data:
                self._directory.channels.put(data["channel_id"], Channel(data["channel_id"], DM))
            self._store(self._accept_live(data, edited_at))

    async def _accept_live(self, data: Json, edited_at: float) -> None:
        # The lock is first come, first served, so no message overtakes one whose channel has to be looked up.
        async with self._in_order:
            message = await self._read(data)
        if message:
            await self._inlet.accept(replace(message, edited_at=edited_at))

    async def _accept_history(self, page: list[Json]) -> None:
        messages: list[Message] = []
        roles: dict[str, tuple[str, ...]] = {}
        for data in page:
            if not (message := await self._read(data)):
                continue
            sender = message.sender
            # History does not say what roles an author has.
            if self._settings.allow_groups and not message.direct and "webhook_id" not in data:
                if sender.id not in roles:
                    roles[sender.id] = await self._roles(data["channel_id"], sender.id)
                message = replace(message, sender=replace(sender, groups=roles[sender.id]))
            messages.append(message)
        async with asyncio.TaskGroup() as storing:
            for message in messages:
                storing.create_task(self._inlet.accept(message))

    async def _roles(self, channel_id: str, user: str) -> tuple[str, ...]:
        with contextlib.suppress(*PERMANENT_ERRORS):
            channel = await with_retries(self._directory.channel, channel_id)
            return await members.roles_of(self._rest, channel.guild, user) or ()
        return ()

    async def _read(self, data: Json) -> Message | None:
        try:
            if not should_read(data, self._directory.me):
                return None
            channel = await with_retries(self._directory.channel, data["channel_id"])
            message = read_message(data, channel, self._directory)
            message = message and await with_linked(message, self._rest, self._directory)
        except (*PARSE_ERRORS, *PERMANENT_ERRORS) as error:
            await self._set_aside(data, error)
            return None
        await self._directory.store_if_private(channel.id)
        if message and channel.takes_threads:
            self._directory.thread_names.put(message.id, thread_name(message))
        return message

    def _on_interaction(self, data: Json) -> None:
        if data["type"] not in (commands.COMMAND, commands.PRESS, commands.AUTOCOMPLETE):
            return
        message = commands.read_interaction(data, self._inlet.menu, self._directory)
        if data["type"] == commands.AUTOCOMPLETE:
            self._tasks.create_task(self._complete(data, message))
        else:
            self._interactions.expect(message)
            self._store(self._accept_interaction(message))

    async def _accept_interaction(self, message: Message) -> None:
        await self._directory.store_if_private(message.address.thread)
        audience = await self._inlet.accept(message)
        try:
            await self._interactions.confirm(message, audience)
        except SendError as error:
            log.warning("a Discord command is stored, but could not be confirmed", error=str(error))

    async def _complete(self, data: Json, asked: Message) -> None:
        option = commands.option_to_complete(data["data"], self._inlet.menu)
        try:
            found = await self._inlet.suggest(asked, option.subject) if option else []
            await self._interactions.suggest(data, commands.choices(found))
        except (SendError, StoreError) as error:
            log.debug("suggestions did not reach Discord", error=str(error))
