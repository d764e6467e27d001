"""A cache of channels, threads and roles, which also works while the gateway is down."""

from dataclasses import dataclass

from bot.platforms.caching import LruCache
from bot.platforms.discord.rest import Json, Rest
from router.platforms.protocol import Inlet

TEXT, DM, VOICE, ANNOUNCEMENTS, PRIVATE_THREAD, STAGE = 0, 1, 2, 5, 12, 13
THREADS = (10, 11, PRIVATE_THREAD)
WITH_MESSAGES = (TEXT, VOICE, ANNOUNCEMENTS, STAGE, *THREADS)


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    kind: int
    guild: str = ""
    parent: str = ""
    """The channel that a thread is in. Empty for other channels."""
    name: str = ""

    @property
    def is_private_thread(self) -> bool:
        return self.kind == PRIVATE_THREAD

    @property
    def takes_threads(self) -> bool:
        return self.kind in (TEXT, ANNOUNCEMENTS)


class Directory:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self.me = ""
        self.inlet: Inlet | None = None
        """Set only on the listening node, which is also the node that sends."""
        self.channels: LruCache[Channel] = LruCache()
        self.thread_names: LruCache[str] = LruCache()
        """By message id, the name for a thread that is started from that message."""
        self.roles: dict[str, str] = {}
        self.own_roles: set[str] = set()
        self._dms: LruCache[str] = LruCache()
        self._stored_as_private: LruCache[bool] = LruCache()

    def add_channel(self, data: Json, guild: str = "") -> Channel:
        parent = data["parent_id"] if data["type"] in THREADS else ""
        channel = Channel(data["id"], data["type"], data.get("guild_id") or guild, parent, data.get("name") or "")
        return self.channels.put(channel.id, channel)

    def add_guild(self, guild: Json) -> None:
        for role in guild.get("roles", ()):
            self.add_role(role)
        for channel in (*guild.get("threads", ()), *guild.get("channels", ())):
            self.add_channel(channel, guild["id"])

    def add_role(self, role: Json) -> None:
        self.roles[role["id"]] = role["name"]
        if (role.get("tags") or {}).get("bot_id") == self.me:
            self.own_roles.add(role["id"])

    def chat_name(self, channel: Channel) -> str:
        chat = self.channels.get(channel.parent or channel.id)
        return f"#{chat.name}" if chat and chat.name else ""

    async def channel(self, channel_id: str) -> Channel:
        known = self.channels.get(channel_id)
        return known or self.add_channel(await self._rest.call("GET", "/channels/{}", channel_id))

    async def store_if_private(self, channel_id: str) -> None:
        """Record that a thread is private, because Discord no longer reports its type once it is deleted."""
        if self.inlet and self._known_as_private(channel_id) and not self._stored_as_private.get(channel_id):
            await self.inlet.remember(f"private:{channel_id}", "yes")
            self._stored_as_private.put(channel_id, True)

    async def was_private(self, thread: str) -> bool:
        return self._known_as_private(thread) or bool(self.inlet and await self.inlet.recall(f"private:{thread}"))

    def _known_as_private(self, channel_id: str) -> bool:
        channel = self.channels.get(channel_id)
        return channel is not None and channel.is_private_thread

    async def dm_with(self, user: str) -> str:
        if known := self._dms.get(user):
            return known
        opened = await self._rest.call("POST", "/users/@me/channels", body={"recipient_id": user})
        return self._dms.put(user, self.add_channel(opened).id)

    async def own_id(self) -> str:
        self.me = self.me or str((await self._rest.call("GET", "/users/@me"))["id"])
        return self.me
