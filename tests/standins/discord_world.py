"""One Discord server with its channels, threads and messages, and the payloads that describe them."""

import base64
import itertools
import re
from collections import defaultdict
from datetime import UTC, datetime

from tests.standins.base import PEOPLE, ROOMS, ChatStandIn
from tests.standins.discord_gateway import Gateway

BOT, GUILD, BOT_ROLE = "900000000000000001", "900000000000000002", "900000000000000003"
TEXT, DM, VOICE, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 2, 11, 12, 15
PERMISSIONS = {
    "react": 1 << 6,
    "view": 1 << 10,
    "send": 1 << 11,
    "embed": 1 << 14,
    "attach": 1 << 15,
    "history": 1 << 16,
    "create threads": 1 << 35,
    "send in threads": 1 << 38,
}
_USERS, _DMS, _ROOMS = 10**17, 2 * 10**17, 3 * 10**17
_EPOCH_MS = 1_420_070_400_000


class World(ChatStandIn):
    token = base64.b64encode(BOT.encode()).decode().rstrip("=") + ".standin.not-a-real-discord-token"

    def __init__(self):
        super().__init__()
        self.gateway = Gateway(self)
        self.message_content = True
        """The portal's switch for the privileged intent."""
        self.permissions = set(PERMISSIONS)
        self.guild_available = True
        self.roles = defaultdict(list)
        """Role ids by user id."""
        self.link_seconds = 86_400
        self.channels = {}
        self.history = defaultdict(dict)
        self.files = {}
        self._count = itertools.count()
        for person in range(PEOPLE):
            self.channels[self.dm_chat(person)] = {"id": self.dm_chat(person), "type": DM, "last_message_id": None}
        for room in range(ROOMS):
            self.add_channel(self.room(room), TEXT, f"room-{room}")

    def user(self, person):
        return str(_USERS + person)

    def room(self, room):
        return str(_ROOMS + room)

    def dm_chat(self, person):
        return str(_DMS + person)

    def dm_of(self, user):
        return self.channels.get(self.dm_chat(int(user) - _USERS))

    def new_id(self):
        return str((int(self.now() * 1000) - _EPOCH_MS) << 22 | next(self._count) % (1 << 22))

    def add_channel(self, channel_id, kind, name, **more):
        channel = {"id": channel_id, "type": kind, "guild_id": GUILD, "name": name, "last_message_id": None}
        self.channels[channel_id] = channel | {"parent_id": None, "position": 0} | more
        self.gateway.dispatch("THREAD_CREATE" if more else "CHANNEL_CREATE", dict(self.channels[channel_id]))
        return self.channels[channel_id]

    def add_thread(self, parent, root=None, name="a thread", kind=PUBLIC_THREAD):
        """A thread on the message `root`, or one that stands alone as a forum post does. Returns its id."""
        state = {"archived": False, "locked": False, "auto_archive_duration": 1440, "archive_timestamp": None}
        about = {"parent_id": parent, "owner_id": BOT, "message_count": 0, "member_count": 1, "thread_metadata": state}
        thread = self.add_channel(root or self.new_id(), kind, name, **about)["id"]
        if root:
            reference = {"message_id": root, "channel_id": parent}
            self.publish(self.new_message(thread, self.account(BOT), "", type=21, message_reference=reference))
        return thread

    def place(self, channel_id):
        """The chat and thread, as a test names them."""
        parent = self.channels[channel_id]["parent_id"] if "thread_metadata" in self.channels[channel_id] else None
        return (parent, channel_id) if parent else (channel_id, "")

    def account(self, user, bot=False):
        name = "crewline" if user == BOT else f"person{int(user) - _USERS}"
        account = {"id": user, "username": name, "global_name": None, "discriminator": "0", "avatar": None}
        return account | ({"bot": True} if bot or user == BOT else {})

    def member(self, user):
        return {"roles": [BOT_ROLE] if user == BOT else list(self.roles.get(user, ())), "nick": None, "flags": 0}

    def new_message(self, channel_id, author, content, files=None, **more):
        message = {"id": self.new_id(), "channel_id": channel_id, "author": author, "content": content, "type": 0}
        message |= {"timestamp": datetime.fromtimestamp(self.now(), UTC).isoformat(), "flags": 0}
        message |= {"mentions": [self.account(user) for user in re.findall(r"<@!?(\d+)>", content)]}
        message |= {"mention_roles": re.findall(r"<@&(\d+)>", content), "embeds": [], "components": []}
        return message | {"attachments": self.attach(files or {})} | more

    def attach(self, files):
        attachments = [{"id": self.new_id(), "filename": name, "size": len(data)} for name, data in files.items()]
        self.files |= {attachment["id"]: files[attachment["filename"]] for attachment in attachments}
        return attachments

    def as_read(self, message, *, content=True):
        """As REST gives it: with freshly signed links, the message it replies to, and no guild or member."""
        expires = self.now() + self.link_seconds
        linked = [file | {"url": f"{self.url}/cdn/{file['id']}?ex={expires}"} for file in message["attachments"]]
        read = message | {"attachments": linked}
        if reference := message.get("message_reference"):
            replied = self.history[reference["channel_id"]].get(reference["message_id"])
            read["referenced_message"] = replied and self.as_read(
                replied | {"message_reference": None}, content=content
            )
        concerns_bot = BOT in [user["id"] for user in (message["author"], *message["mentions"])]
        if content or concerns_bot or self.channels[message["channel_id"]]["type"] == DM:
            return read
        return read | {"content": "", "attachments": [], "embeds": []}

    def publish(self, message):
        channel = self.channels[message["channel_id"]]
        self.history[channel["id"]][message["id"]] = message
        channel["last_message_id"] = message["id"]
        if state := channel.get("thread_metadata"):
            state["archived"] = False
        self.announce(message)

    def announce(self, message, event="MESSAGE_CREATE"):
        channel = self.channels[message["channel_id"]]
        more = {"channel_type": channel["type"]}
        if channel["type"] != DM:
            more |= {"guild_id": GUILD}
            more |= {} if "webhook_id" in message else {"member": self.member(message["author"]["id"])}
        self.gateway.dispatch(event, self.as_read(message) | more, self.as_read(message, content=False) | more)

    def application(self):
        about = {"id": BOT, "name": "crewline", "description": "", "icon": None, "flags": self.message_content << 19}
        access = {"bot_public": False, "bot_require_code_grant": False, "verify_key": ""}
        return about | access | {"owner": self.account(self.user(0))}

    def guild(self):
        listed = [channel for channel in self.channels.values() if channel["type"] != DM]
        bare = [{key: value for key, value in channel.items() if key != "guild_id"} for channel in listed]
        roles = [{"id": GUILD, "name": "@everyone"}, {"id": BOT_ROLE, "name": "crewline", "tags": {"bot_id": BOT}}]
        return {
            "id": GUILD,
            "name": "Acme",
            "unavailable": False,
            "roles": roles,
            "channels": [channel for channel in bare if "thread_metadata" not in channel],
            "threads": [channel for channel in bare if not channel.get("thread_metadata", {}).get("archived", True)],
        }

    def opening_events(self, session_id):
        ready = {"v": 10, "user": self.account(BOT), "application": self.application(), "session_id": session_id}
        ready |= {"resume_gateway_url": self.settings()["gateway_url"], "guilds": [{"id": GUILD, "unavailable": True}]}
        return [("READY", ready), *([("GUILD_CREATE", self.guild())] if self.guild_available else [])]
