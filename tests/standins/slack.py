"""A strict stand-in for Slack: what people do, and how Socket Mode delivers it."""

import asyncio
import contextlib
import copy
import json
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.standins import slack_markup as markup
from tests.standins.base import SPECS, Said, cut
from tests.standins.slack_api import BOT_ID, BOT_USER, HISTORY_SCOPES, TEAM, SlackApi, refuse

OTHER_TEAM = "T0AWAY"
RETRY_SECONDS = (3, 60, 300)
SAMPLES = ("BlockActionPayload", "MessageFileSharePayload", "MessagePayload", "AppMentionPayload")


@dataclass(eq=False)
class Socket:
    request: web.Request
    frames: asyncio.Queue = field(default_factory=asyncio.Queue)
    silent: bool = False


class SlackStandIn(SlackApi):
    """Events wait for an acknowledgement and are offered again. Commands, shortcuts and presses get one chance."""

    def __init__(self):
        super().__init__()
        self.outsiders = set()
        """People, by number, who belong to another organisation."""
        self.connections = self.pings = 0
        self.acks = []
        """The ids of acknowledged envelopes."""
        self.last_envelope = ""
        self._sockets = []
        self._used_tickets = set()
        self._unacked = {}
        self._timers = {}
        self._offered = {}
        self._responses = {}

    def mount(self, app):
        super().mount(app)
        app.router.add_get("/socket/{ticket}", self._connect)
        app.router.add_post("/respond/{secret}", self._respond)

    async def __aexit__(self, *details):
        self.give_up_on_events()
        self.drop_connections()
        await super().__aexit__(*details)

    # People

    def user(self, person):
        return f"U{person:06}"

    def room(self, room):
        return f"C{room:06}"

    def dm_chat(self, person):
        return f"D{person:06}"

    def dm(self, person, text, *, files=None, bot=False):
        return self.say(person, self.dm_chat(person), markup.escape(text), files=files, bot=bot)

    def mention(self, person, text, *, room=0, files=None, bot=False):
        return self.say(person, self.room(room), f"<@{BOT_USER}> {markup.escape(text)}", files=files, bot=bot)

    def chatter(self, person, text, *, room=0):
        return self.say(person, self.room(room), markup.escape(text))

    def reply(self, person, text, to, *, mention=False, files=None):
        mrkdwn = f"<@{BOT_USER}> " * mention + markup.escape(text)
        return self.say(person, to.chat, mrkdwn, files=files, thread_ts=to.thread or to.id)

    def say(self, person, chat, mrkdwn, *, files=None, bot=False, **fields):
        """Post markup, as Slack's own client would."""
        user, ts, team = self.user(person), self.new_ts(), self._team(person)
        message = {"type": "message", "user": user, "text": mrkdwn, "ts": ts, "team": team} | fields
        if bot:
            message["bot_id"] = f"B{person:06}"
        if files:
            del message["team"]
            message["files"] = [self.new_file(name, data, user) | {"user_team": team} for name, data in files.items()]
            message["subtype"] = "file_share"
        if team == OTHER_TEAM:
            self.shared.add(chat)
        self._offered[ts] = self.publish(chat, message)
        return Said(chat, fields.get("thread_ts") or ("" if self.kind(chat) == "im" else ts), ts)

    def command(self, person, text, *, room=0, chat=None):
        chat = chat or (self.dm_chat(person) if room is None else self.room(room))
        name, rest = ("/task", text[6:]) if text.split()[0] == "/task" else ("/crew", text[1:])
        payload = {"command": name, "text": markup.escape(rest), "team_id": self._team(person), "channel_id": chat}
        payload |= {"channel_name": "directmessage" if self.kind(chat) == "im" else "room"}
        payload |= {"user_id": self.user(person), "user_name": f"person{person}"}
        return self._interact("slash_commands", person, chat, "", payload, "SlashCommandPayload")

    def press(self, person, shown, label):
        container = {"type": "message", "message_ts": shown.id, "channel_id": shown.chat}
        container |= {"is_ephemeral": bool(shown.only_for)} | ({"thread_ts": shown.thread} if shown.thread else {})
        action = {"type": "button", "action_id": "pressed", "value": shown.buttons[label], "action_ts": self.new_ts()}
        payload = {"type": "block_actions", "container": container, "actions": [action]} | self._by(person, shown)
        bare = shown.only_for or self.kind(shown.chat) == "im"
        thread = shown.thread or ("" if bare else shown.id)
        return self._interact("interactive", person, shown.chat, thread, payload, "BlockActionPayload")

    def shortcut(self, person, on):
        """Choose "Make this a task" on a Said or a Shown."""
        payload = {"type": "message_action", "callback_id": "make_task", "action_ts": self.new_ts()}
        payload |= {"message_ts": on.id, "message": copy.deepcopy(self.history[on.chat][on.id])} | self._by(person, on)
        return self._interact("interactive", person, on.chat, on.thread or on.id, payload, "MessageShortcutPayload")

    def edit(self, said, text, *, mention=False):
        message = self.history[said.chat][said.id]
        message["text"] = f"<@{BOT_USER}> " * mention + markup.escape(text)
        message["edited"] = {"user": message["user"], "ts": self.new_ts()}
        self.changed(said.chat, message)
        if mention:
            self._event(message | {"type": "app_mention", "channel": said.chat})

    def delete(self, shown):
        messages = self.history[shown.chat]
        for ts in [ts for ts, message in messages.items() if shown.id in (ts, message.get("thread_ts"))]:
            del messages[ts]

    def leave(self, person, *, room=0):
        self.departed.add((self.room(room), self.user(person)))
        event = {"user": self.user(person), "channel": self.room(room), "channel_type": "C", "team": TEAM}
        self._if_subscribed("member_left_channel", event)

    def deactivate(self, person):
        self.deactivated.add(self.user(person))
        self._if_subscribed("user_change", self._users_info("", {"user": self.user(person)}))

    def _if_subscribed(self, kind, event):
        if kind in self.bot_events:
            self.offer("events_api", {"type": "event_callback", "team_id": TEAM, "event": {"type": kind} | event})

    def _team(self, person):
        self.active.add(self.user(person))
        return OTHER_TEAM if person in self.outsiders else "T0NEXT" if self.user(person) in self.colleagues else TEAM

    def _by(self, person, where):
        user = {"id": self.user(person), "username": f"person{person}", "team_id": self._team(person)}
        return {"user": user, "team": {"id": TEAM}, "channel": {"id": where.chat}}

    def _interact(self, kind, person, chat, thread, payload, sample):
        self.need("commands")
        trigger = f"{next(self._ids)}.7.beef"
        self._responses[trigger] = {"chat": chat, "user": self.user(person), "uses": 5, "ends": self.now() + 1800}
        payload |= {"trigger_id": trigger, "response_url": f"{self.url}/respond/{trigger}", "token": "legacy-secret"}
        self.check_shape(payload, sample)
        self._offered[trigger] = [(kind, payload)]
        self.offer(kind, payload)
        return Said(chat, thread, trigger)

    async def _respond(self, request):
        self.calls["response_url"] += 1
        grant, content = self._responses[request.match_info["secret"]], await request.json()
        if not grant["uses"] or self.now() > grant["ends"]:
            return web.Response(status=404, text="expired_url" if grant["uses"] else "used_url")

        def accept():
            grant["uses"] -= 1
            if content.get("replace_original") is not False or content.get("response_type") != "ephemeral":
                self.violations.append("response_url: this would replace the message, or show to everyone")
            try:
                self.whisper(grant["chat"], grant["user"], content)
            except markup.Refusal as refusal:
                self.violations.append(f"response_url: {refusal.malformed}")
                return web.Response(status=400, text=refusal.code)
            return web.Response(text="ok")

        return self.faults.apply(request, grant["chat"], accept, refuse)

    # Events

    def publish(self, chat, message):
        """Slack reports the bot's own messages too, and a mention twice."""
        super().publish(chat, message)
        if chat in self.absent:
            return []
        event = message | {"channel": chat, "event_ts": message["ts"]}
        events = [(f"{HISTORY_SCOPES[self.kind(chat)]}:history", event | {"channel_type": self.kind(chat)})]
        if f"<@{BOT_USER}>" in message["text"] and self.kind(chat) != "im" and message.get("bot_id") != BOT_ID:
            mention = {key: value for key, value in event.items() if key != "subtype"} | {"type": "app_mention"}
            events.insert(0, ("app_mentions:read", mention))
        self.scopes_used.update(scope for scope, _ in events)
        return [self._event(event) for scope, event in events if scope in self.scopes]

    def changed(self, chat, message):
        event = {"type": "message", "subtype": "message_changed", "hidden": True, "message": dict(message)}
        self._event(event | {"channel": chat, "ts": self.new_ts(), "channel_type": self.kind(chat)})

    def _event(self, event):
        payload = {"type": "event_callback", "team_id": TEAM, "event_id": f"Ev{next(self._ids)}"}
        payload |= {"event_time": int(self.now()), "is_ext_shared_channel": event["channel"] in self.shared}
        self.check_shape(payload, "MessagePayload")
        if SPECS:
            # Each of Slack's samples shows only some of a message's fields.
            shapes, sample = markup.spec("shapes"), dict(markup.spec("shapes")["MessageChangedPayload"]["event"])
            for name in SAMPLES:
                sample |= shapes[name].get("event") or shapes[name]["message"]
            ours = ("blocks", "attachments", "metadata", "message")  # Checked when they were sent.
            self.violations += markup.departures({k: v for k, v in event.items() if k not in ours}, sample, "event")
        self.offer("events_api", payload := payload | {"event": event})
        return "events_api", payload

    def redeliver(self, said):
        for kind, payload in self._offered[said.id]:
            self.offer(kind, payload)

    def malformed(self):
        event = {"type": "message", "channel": self.dm_chat(1), "user": self.user(1), "ts": None, "text": 7}
        self.offer("events_api", {"type": "event_callback", "token": "legacy-secret", "event": event})

    # Socket Mode

    def offer(self, kind, payload):
        envelope = {"envelope_id": f"e{next(self._ids)}", "type": kind, "payload": payload}
        self.last_envelope = envelope["envelope_id"]
        if kind == "events_api":
            self._unacked[envelope["envelope_id"]] = envelope | {"retry_attempt": -1}
            self._try(envelope["envelope_id"])
        else:
            self.send_frame(json.dumps(envelope))

    def send_frame(self, text):
        if self._sockets and not self._sockets[-1].silent:
            self._sockets[-1].frames.put_nowait(text)

    def _try(self, envelope_id):
        if not self._sockets:
            return  # The next connection gets it.
        envelope = self._unacked[envelope_id]
        attempt = envelope["retry_attempt"] = envelope["retry_attempt"] + 1
        self.send_frame(json.dumps(envelope))
        self._forget(envelope_id)
        if attempt < len(RETRY_SECONDS):
            self._unacked[envelope_id] = envelope
            loop = asyncio.get_running_loop()
            self._timers[envelope_id] = loop.call_later(RETRY_SECONDS[attempt], self._try, envelope_id)

    def _forget(self, envelope_id):
        self._unacked.pop(envelope_id, None)
        if timer := self._timers.pop(envelope_id, None):
            timer.cancel()

    def give_up_on_events(self):
        """As after five minutes of downtime: what is unacknowledged is now only in history."""
        for envelope_id in list(self._unacked):
            self._forget(envelope_id)

    def unacknowledged(self):
        return len(self._unacked)

    def listening(self):
        return bool(self._sockets)

    def drop_connections(self):
        while self._sockets:
            cut(self._sockets.pop().request)

    def go_silent(self):
        """The open connections stay open, and carry nothing more."""
        for socket in self._sockets:
            socket.silent = True

    async def _connect(self, request):
        if request.match_info["ticket"] in self._used_tickets or len(self._sockets) >= 10:
            return web.Response(status=401)
        self._used_tickets.add(request.match_info["ticket"])
        stream, socket = web.WebSocketResponse(compress=False, autoping=False), Socket(request)
        await stream.prepare(request)
        self._sockets.append(socket)
        self.connections += 1
        self.send_frame(json.dumps({"type": "hello", "num_connections": len(self._sockets)}))
        for envelope_id in list(self._unacked):
            self._try(envelope_id)
        writer = asyncio.create_task(self._write(stream, socket))
        try:
            async for frame in stream:
                if frame.type is WSMsgType.PING and not socket.silent:
                    self.pings += 1
                    await stream.pong(frame.data)
                elif frame.type is WSMsgType.TEXT and not socket.silent:
                    self.acks.append(frame.json()["envelope_id"])
                    self._forget(self.acks[-1])
        except ConnectionError:
            pass
        finally:
            writer.cancel()
            if socket in self._sockets:
                self._sockets.remove(socket)
        return stream

    async def _write(self, stream, socket):
        with contextlib.suppress(ConnectionError):
            while True:
                await stream.send_str(await socket.frames.get())
