"""A strict Discord: what people do in it. Its server side is in the `discord_*` modules beside this one."""

import time

from tests.standins.base import Said
from tests.standins.discord_api import Api, Interaction
from tests.standins.discord_rules import LOADING
from tests.standins.discord_world import BOT, DM, GUILD, PERMISSIONS


class DiscordStandIn(Api):
    """Switches: `gateway.refuse_resume`, `gateway.down`, `gateway.heartbeat_seconds`, `message_content`,
    `permissions`, `roles`, `guild_available`, `read_faults`, `interaction_seconds`, `token_seconds`, `nonce_seconds`
    and `link_seconds`."""

    name = "discord"
    lacks = frozenset({"acks"})

    def settings(self):
        gateway = self.url.replace("http", "ws") + "/gateway"
        return {"token": self.token, "api_url": f"{self.url}/api/v10", "gateway_url": gateway}

    def say(self, person, channel_id, text, *, files=None, bot=False, quoting=None, **more):
        """A message in any channel or thread. `quoting` is the id of a message there."""
        message = self.new_message(channel_id, self.account(self.user(person), bot), text, files, **more)
        if quoting:
            message |= {"type": 19, "message_reference": {"message_id": quoting, "channel_id": channel_id}}
        self.publish(message)
        chat, thread = self.place(channel_id)
        return Said(chat, thread or ("" if self.channels[chat]["type"] == DM else message["id"]), message["id"])

    def dm(self, person, text, *, files=None, bot=False):
        return self.say(person, self.dm_chat(person), text, files=files, bot=bot)

    def mention(self, person, text, *, room=0, files=None, bot=False):
        return self.say(person, self.room(room), f"<@{BOT}> {text}", files=files, bot=bot)

    def chatter(self, person, text, *, room=0):
        return self.say(person, self.room(room), text)

    def reply(self, person, text, to, *, mention=False, files=None):
        """In the thread that `to` is in or that hangs from it. Where there is none, a reply that quotes it."""
        text = f"<@{BOT}> {text}" if mention else text
        if (to.thread or to.id) in self.channels:
            return self.say(person, to.thread or to.id, text, files=files)
        return self.say(person, to.chat, text, files=files, quoting=to.id if to.id in self.history[to.chat] else None)

    def command(self, person, text, *, room=0, options=None, thread=None):
        """The arguments go into the command's first option, unless `options` gives values by name."""
        name, *arguments = text.removeprefix("/").split(maxsplit=1)
        declared = [option for command in self.commands if command["name"] == name for option in command["options"]]
        options = options or dict(zip([declared[0]["name"] if declared else "text"], arguments, strict=False))
        data = {"name": name, "type": 1}
        if options:
            data["options"] = [{"name": key, "type": 3, "value": value} for key, value in options.items()]
        return self._interact(person, thread or (self.dm_chat(person) if room is None else self.room(room)), 2, data)

    def make_a_task(self, person, said):
        """Use the message command on `said`."""
        target = self._find(said)
        data = {"name": "Make this a task", "type": 3, "target_id": said.id}
        data["resolved"] = {"messages": {said.id: self.as_read(target)}}
        return self._interact(person, target["channel_id"], 2, data)

    def type_option(self, person, name, option, typed, *, room=0):
        """Ask for suggestions. They arrive in `interaction(said).response`."""
        data = {"name": name, "type": 1, "options": [{"name": option, "type": 3, "value": typed, "focused": True}]}
        return self._interact(person, self.room(room), 4, data)

    def press(self, person, shown, label):
        data = {"component_type": 2, "custom_id": shown.buttons[label]}
        return self._interact(person, shown.thread or shown.chat, 3, data, message={"id": shown.id})

    def edit(self, said, text, *, mention=False):
        message = self._find(said)
        later = self.new_message(message["channel_id"], message["author"], f"<@{BOT}> " * mention + text)
        message |= {"content": later["content"], "mentions": later["mentions"], "edited_timestamp": later["timestamp"]}
        self.announce(message, "MESSAGE_UPDATE")

    def leave(self, person, *, room=0):
        """The channel is hidden from them. Like leaving the server, this raises no event that names them."""
        hidden = {"id": self.user(person), "type": 1, "allow": "0", "deny": str(PERMISSIONS["view"])}
        self.channels[self.room(room)].setdefault("permission_overwrites", []).append(hidden)

    def interaction(self, said):
        return self.interactions[f"secret-{said.id}"]

    def thinking(self):
        """The interactions whose placeholder still waits for a reply."""
        return [known for known in self.interactions.values() if known.original and known.original["flags"] & LOADING]

    def redeliver(self, said):
        if known := self.interactions.get(f"secret-{said.id}"):
            self.gateway.dispatch("INTERACTION_CREATE", known.payload)
        else:
            self.announce(self._find(said))

    def malformed(self):
        self.gateway.dispatch("MESSAGE_CREATE", {"id": self.new_id(), "channel_id": self.dm_chat(0), "author": None})

    def delete(self, shown):
        del self.history[shown.thread or shown.chat][shown.id]
        if thread := self.channels.pop(shown.id, None):
            self.gateway.dispatch(
                "THREAD_DELETE", {key: thread[key] for key in ("id", "guild_id", "parent_id", "type")}
            )

    def unacknowledged(self):
        return 0  # Discord offers nothing twice.

    def listening(self):
        return bool(self.gateway.connected())

    def drop_connections(self):
        self.gateway.drop()

    def _find(self, said):
        return self.history[said.chat].get(said.id) or self.history[said.thread][said.id]

    def _interact(self, person, channel_id, kind, data, **more):
        user, channel, new_id = self.user(person), self.channels[channel_id], self.new_id()
        payload = {"id": new_id, "application_id": BOT, "type": kind, "token": f"secret-{new_id}", "version": 1}
        payload |= {"data": data, "channel_id": channel_id, "channel": dict(channel)} | more
        if channel["type"] == DM:
            payload["user"] = self.account(user)
        else:
            payload |= {"guild_id": GUILD, "member": self.member(user) | {"user": self.account(user)}}
        self.interactions[payload["token"]] = Interaction(payload, user, self.now(), time.monotonic())
        self.gateway.dispatch("INTERACTION_CREATE", payload)
        return Said(*self.place(channel_id), new_id)
