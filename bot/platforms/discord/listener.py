"""From gateway events to the inlet."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

import orjson
import structlog
from discord import ApplicationFlags, Intents

from bot.config.platforms import DiscordSettings
from bot.platforms.discord import commands
from bot.platforms.discord.catchup import CatchUp
from bot.platforms.discord.directory import DM, Channel, Directory
from bot.platforms.discord.gateway import Gateway
from bot.platforms.discord.incoming import read_message, worth_reading
from bot.platforms.discord.interactions import Interactions
from bot.platforms.discord.render import thread_name
from bot.platforms.discord.rest import LASTING, Json, Rest, patiently
from router.errors import StoreError
from router.messages import Message
from router.pacing import Pacer
from router.platform import Inlet, SendError

log = structlog.get_logger()

MOST_UNSTORED = 10_000
_UNREADABLE = (LookupError, TypeError, ValueError, AttributeError)


def may_read_content(application: Json) -> bool:
    flags = application.get("flags") or 0
    return bool(
        flags & (ApplicationFlags.gateway_message_content.flag | ApplicationFlags.gateway_message_content_limited.flag)
    )


class Listener:
    """Lasts for one call of `listen`."""

    def __init__(
        self,
        settings: DiscordSettings,
        rest: Rest,
        pacer: Pacer,
        directory: Directory,
        interactions: Interactions,
        inlet: Inlet,
    ) -> None:
        self._settings, self._rest, self._inlet = settings, rest, inlet
        self._directory, self._interactions = directory, interactions
        self._catch_up = CatchUp(rest, pacer, inlet, self._take_history)
        self._tasks = asyncio.TaskGroup()
        self._unstored: set[asyncio.Task[None]] = set()
        self._turn = asyncio.Lock()
        handlers: dict[str, Callable[[Json], object]] = {
            "MESSAGE_CREATE": self._on_message,
            "INTERACTION_CREATE": self._on_interaction,
            "GUILD_CREATE": self._on_guild,
            "GUILD_DELETE": self._catch_up.guild_went,
            **dict.fromkeys(("GUILD_ROLE_CREATE", "GUILD_ROLE_UPDATE"), lambda data: directory.note_role(data["role"])),
            **dict.fromkeys(("CHANNEL_CREATE", "CHANNEL_UPDATE", "THREAD_CREATE"), directory.note_channel),
        }
        self.handlers: dict[str, Callable[[Json], None]] = {
            name: partial(self._handle, handler) for name, handler in handlers.items()
        }
        # Never set aside: to carry on without it would skip the gap.
        self.handlers["READY"] = self._on_ready

    async def run(self) -> None:
        application = await self._rest.application_info()
        # Asking for an intent that is not switched on in the portal closes the gateway.
        content = may_read_content(application)
        intents = Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=content)
        try:
            async with self._tasks:
                self._tasks.create_task(self._register(str(application["id"])))
                self._tasks.create_task(self._catch_up.run())
                await Gateway(self._settings, self._rest, self._inlet, self, intents).run()
        except ExceptionGroup as group:
            first: Exception = group
            while isinstance(first, ExceptionGroup):
                first = first.exceptions[0]
            raise first from first.__cause__

    def delivered(self, until: float) -> None:
        self._tasks.create_task(self._report_when_stored(set(self._unstored), until))

    async def make_room(self) -> None:
        if len(self._unstored) >= MOST_UNSTORED:
            await asyncio.wait(self._unstored)

    async def _report_when_stored(self, storing: set[asyncio.Task[None]], until: float) -> None:
        await asyncio.gather(*storing)
        await self._catch_up.delivered(until)

    async def _register(self, application_id: str) -> None:
        menu = commands.registration(self._inlet.menu)
        try:
            await patiently(partial(self._rest.bulk_upsert_global_commands, application_id, menu))
        except LASTING as error:
            log.warning("Discord refused the slash commands; `!command` in a mention works", error=str(error))

    def _store(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._tasks.create_task(work)
        self._unstored.add(task)
        task.add_done_callback(self._unstored.discard)

    def _handle(self, handler: Callable[[Json], object], data: Json) -> None:
        try:
            handler(data)
        except _UNREADABLE as error:
            self._store(self._set_aside(data, error))

    async def _set_aside(self, data: object, error: Exception) -> None:
        event = {key: value for key, value in data.items() if key != "token"} if isinstance(data, dict) else {"d": data}
        event_id = str(event.get("id") or time.time_ns())
        await self._inlet.set_aside(event_id, orjson.dumps(event).decode(), f"{type(error).__name__}: {error}")

    def _on_ready(self, data: Json) -> None:
        self._directory.me = data["user"]["id"]
        self._catch_up.session_began(guild["id"] for guild in data["guilds"])

    def _on_guild(self, guild: Json) -> None:
        if guild.get("unavailable"):
            return
        self._catch_up.guild_arrived(guild)
        for role in guild.get("roles", ()):
            self._directory.note_role(role)
        for channel in (*guild.get("threads", ()), *guild.get("channels", ())):
            self._directory.note_channel(channel, guild["id"])

    def _on_message(self, data: Json) -> None:
        if worth_reading(data, self._directory.me):
            if "guild_id" not in data:
                self._directory.channels.put(data["channel_id"], Channel(data["channel_id"], DM))
            self._store(self._take_live(data))

    async def _take_live(self, data: Json) -> None:
        # The lock is fair, so a message whose channel has to be looked up is not overtaken.
        async with self._turn:
            message = await self._read(data)
        if message:
            await self._inlet.accept(message)

    async def _take_history(self, page: list[Json]) -> None:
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
        with contextlib.suppress(*LASTING):  # They have left the server.
            channel = await patiently(partial(self._directory.channel, channel_id))
            member: Json = await patiently(partial(self._rest.get_member, channel.guild, user))
            return tuple(member["roles"])
        return ()

    async def _read(self, data: Json) -> Message | None:
        try:
            if not worth_reading(data, self._directory.me):
                return None
            channel = await patiently(partial(self._directory.channel, data["channel_id"]))
            message = read_message(data, channel, self._directory)
        except (*_UNREADABLE, *LASTING) as error:
            await self._set_aside(data, error)
            return None
        await self._directory.store_if_private(channel.id)
        if message and channel.takes_threads:
            self._directory.topics.put(message.id, thread_name(message))
        return message

    def _on_interaction(self, data: Json) -> None:
        if data["type"] not in (commands.COMMAND, commands.PRESS, commands.AUTOCOMPLETE):
            return
        message = commands.read_interaction(data, self._inlet.menu, self._directory)
        if data["type"] == commands.AUTOCOMPLETE:
            self._tasks.create_task(self._complete(data, message))
        else:
            self._interactions.expect(message)
            self._store(self._take_interaction(message))

    async def _take_interaction(self, message: Message) -> None:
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
