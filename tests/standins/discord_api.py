"""Discord's REST API."""

import json
import time
from dataclasses import dataclass
from functools import partial

from aiohttp import web

from tests.standins import discord_rules as rules
from tests.standins.base import Faults, Shown, json_response
from tests.standins.discord_rules import EPHEMERAL, LOADING, Malformed, Refuse, require
from tests.standins.discord_world import BOT, DM, FORUM, GUILD, PERMISSIONS, PUBLIC_THREAD, TEXT, World

_MESSAGES = "/channels/{channel_id}/messages"
_WEBHOOK = "/webhooks/{webhook_id}/{webhook_token}"
_ORIGINAL = _WEBHOOK + "/messages/@original"


@dataclass
class Interaction:
    payload: dict
    user: str
    time: float
    """By the stand-in's clock, which decides the token's life."""
    began: float
    response: dict | None = None
    """The first response's body."""
    original: dict | None = None


@dataclass
class Call:
    request: web.Request
    body: dict
    files: dict


def _fault(status, seconds, everywhere=False):
    if status != 429:
        return json_response({"message": "500: Internal Server Error", "code": 0}, status)
    body = {"message": "You are being rate limited.", "retry_after": seconds, "global": everywhere}
    return json_response(body, 429, {"Retry-After": str(seconds), "Via": "1.1 google"})


class Api(World):
    def __init__(self):
        super().__init__()
        self.interaction_seconds, self.token_seconds, self.nonce_seconds = 3, 900, 120
        self.read_faults = Faults()
        """`faults` strikes sends and edits; this strikes reads of a channel or its history."""
        self.limit_headers = {}
        """Routes, with the rate-limit headers of their answers."""
        self.role_permissions = {"777": 0}
        """The server's roles, with their permission bits."""
        self.interactions = {}
        self.commands = []
        self.history_reads = []
        self._nonces, self._shown = {}, {}

    def mount(self, app):
        app.router.add_get("/gateway", self.gateway.serve)
        app.router.add_get("/cdn/{file}", self._download)
        for method, path, handler in (
            ("GET", "/oauth2/applications/@me", lambda call: self.application()),
            ("GET", "/users/@me", lambda call: self.account(BOT)),
            ("GET", "/users/@me/guilds", self._guilds),
            ("POST", "/users/@me/channels", lambda call: self.dm_of(call.body["recipient_id"])),
            ("GET", "/guilds/{guild_id}/members/{user_id}", self._get_member),
            ("GET", "/guilds/{guild_id}", self._get_guild),
            ("PUT", "/applications/{application_id}/commands", self._register),
            ("GET", "/channels/{channel_id}", self._get_channel),
            ("PATCH", "/channels/{channel_id}", self._unarchive),
            ("POST", "/channels/{channel_id}/typing", self._typing),
            ("GET", "/guilds/{guild_id}/threads/active", lambda call, guild_id: self._threads(archived=False)),
            ("GET", "/channels/{channel_id}/threads/archived/public", self._archived),
            ("DELETE", _MESSAGES + "/{message_id}", self._delete),
            ("GET", _MESSAGES, self._list),
            ("POST", _MESSAGES, self._post),
            ("GET", _MESSAGES + "/{message_id}", lambda call, **ids: self.as_read(self._message(**ids))),
            ("PATCH", _MESSAGES + "/{message_id}", self._edit),
            ("PUT", _MESSAGES + "/{message_id}/reactions/{emoji_name}/@me", self._react),
            ("POST", _MESSAGES + "/{message_id}/threads", self._start_thread),
            ("POST", "/interactions/{interaction_id}/{interaction_token}/callback", self._callback),
            ("POST", _WEBHOOK, self._follow_up),
            ("GET", _ORIGINAL, lambda call, **ids: self.as_read(self._original(**ids).original)),
            ("PATCH", _ORIGINAL, self._edit_original),
            ("DELETE", _ORIGINAL, self._delete_original),
        ):
            app.router.add_route(method, "/api/v10" + path, partial(self._serve, path, handler))
        app.router.add_route("*", "/{rest:.*}", self._unknown)

    async def _unknown(self, request):
        self.violations.append(f"no route for {request.method} {request.path}")
        return json_response({"message": "404: Not Found", "code": 0}, 404)

    async def _serve(self, path, handler, request):
        self.calls[f"{request.method} {path}"] += 1
        try:
            call = await self._parse(request)
            require(request.headers.get("User-Agent", "").startswith("DiscordBot ("), "no DiscordBot user agent")
            if "_token}" not in path:
                if request.headers.get("Authorization") != f"Bot {self.token}":
                    raise Refuse(401, 0, "401: Unauthorized")
                if seconds := self.over_limit("overall", 50, 1):
                    return _fault(429, seconds, everywhere=True)
                channel = request.match_info.get("channel_id")
                if channel and (seconds := self.over_limit((request.method, path, channel), 5, 5)):
                    return _fault(429, seconds)
            rules.check_against_spec(request.method, path, request.query, call.body)
            result = handler(call, **request.match_info)
        except Refuse as refusal:
            if isinstance(refusal, Malformed):
                self.violations.append(f"{request.method} {path}: {refusal.message}")
            return json_response({"message": refusal.message, "code": refusal.code}, refusal.status)
        if not isinstance(result, web.Response):
            result = web.Response(status=204) if result is None else json_response(result)
        result.headers.update(self.limit_headers.get(f"{request.method} {path}", {}))
        return result

    async def _parse(self, request):
        if request.content_type != "multipart/form-data":
            require(not request.body_exists or request.content_type == "application/json", "the body is not JSON")
            return Call(request, json.loads(await request.read() or "{}"), {})
        form = await request.post()
        body, files = json.loads(form["payload_json"]), {}
        for attachment in body["attachments"]:
            with form[f"files[{attachment['id']}]"].file as file:
                files[attachment["filename"]] = file.read()
        return Call(request, body, files)

    async def _download(self, request):
        if "Authorization" in request.headers:
            self.violations.append("the token was sent to the CDN")
        if float(request.query["ex"]) < self.now():
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=self.files[request.match_info["file"]])

    def _unless_fault(self, call, channel_id, act, faults=None):
        chat = self.place(channel_id)[0]
        return (faults or self.faults).apply(call.request, chat, lambda: json_response(act()), _fault)

    def _channel(self, channel_id, *needed):
        if not (channel := self.channels.get(channel_id)):
            raise Refuse(404, 10003, "Unknown Channel")
        if channel["type"] != DM and self.place(channel_id)[0] in self.forbidden:
            raise Refuse(403, 50001, "Missing Access")
        if channel["type"] != DM and not self.permissions.issuperset(needed):
            raise Refuse(403, 50013, "Missing Permissions")
        return channel

    def _message(self, channel_id, message_id):
        if message_id not in self.history[self._channel(channel_id)["id"]]:
            raise Refuse(404, 10008, "Unknown Message")
        return self.history[channel_id][message_id]

    def _guilds(self, call):
        held = sum(PERMISSIONS[name] for name in self.permissions)
        return [{"id": GUILD, "name": "Acme", "permissions": str(held)}] if self.guild_available else []

    def _get_guild(self, call, guild_id):
        held = {GUILD: PERMISSIONS["view"]} | self.role_permissions
        roles = [{"id": role, "name": role, "permissions": str(bits)} for role, bits in held.items()]
        return {"id": GUILD, "owner_id": self.user(0), "roles": roles}

    def _get_member(self, call, guild_id, user_id):
        if (GUILD, user_id) in self.departed:
            raise Refuse(404, 10007, "Unknown Member")
        return self.member(user_id)

    def _register(self, call, application_id):
        rules.check_commands(call.body)
        self.commands = call.body
        return call.body

    def _get_channel(self, call, channel_id):
        channel = self._channel(channel_id)
        return self._unless_fault(call, channel_id, lambda: channel, self.read_faults)

    def _unarchive(self, call, channel_id):
        state = self._channel(channel_id)["thread_metadata"]
        if state["locked"]:
            raise Refuse(403, 50013, "Missing Permissions")
        state["archived"] = call.body["archived"]
        return self.channels[channel_id]

    def _typing(self, call, channel_id):
        self.acknowledged.append(self.place(self._channel(channel_id)["id"])[0])

    def _react(self, call, channel_id, message_id, emoji_name):
        require(not emoji_name.isascii(), "an emoji is given as itself, not by its name")
        self._channel(channel_id, "react", "history")
        self.reactions.append(self._message(channel_id, message_id)["id"])
        self.acknowledged.append(self.place(channel_id)[0])

    def _list(self, call, channel_id):
        channel, query = self._channel(channel_id), call.request.query
        after, before, limit = (
            int(query.get("after", 0)),
            int(query.get("before", 1 << 63)),
            int(query.get("limit", 50)),
        )
        require(1 <= limit <= 100, "limit must be between 1 and 100")
        self.history_reads.append(channel_id)
        readable = channel["type"] == DM or "history" in self.permissions
        found = [message for key, message in self.history[channel_id].items() if readable and after < int(key) < before]
        found.sort(key=lambda message: int(message["id"]))
        page = reversed(found[:limit] if "after" in query else found[-limit:])
        page = [self.as_read(message, content=self.message_content) for message in page]
        return self._unless_fault(call, channel_id, lambda: page, self.read_faults)

    def _threads(self, archived):
        threads = [channel for channel in self.channels.values() if "thread_metadata" in channel]
        return {"threads": [each for each in threads if each["thread_metadata"]["archived"] == archived], "members": []}

    def _archived(self, call, channel_id):
        found = [each for each in self._threads(archived=True)["threads"] if each["parent_id"] == channel_id]
        return {"threads": [each for each in found if each["type"] == PUBLIC_THREAD], "members": [], "has_more": False}

    def _delete(self, call, channel_id, message_id):
        del self.history[channel_id][message_id]
        self.shown.remove(self._shown[message_id])

    def _start_thread(self, call, channel_id, message_id):
        require(0 < rules.units(call.body["name"]) <= 100, "a thread's name has 1 to 100 characters")
        if self._channel(channel_id, "create threads")["type"] != TEXT:
            raise Refuse(400, 50024, "Cannot execute action on this channel type")
        self._message(channel_id, message_id)
        if message_id in self.channels:
            raise Refuse(400, 160004, "A thread has already been created for this message")
        return self.channels[self.add_thread(channel_id, message_id, call.body["name"])]

    def _post(self, call, channel_id):
        body, state = call.body, self._channel(channel_id).get("thread_metadata")
        needed = ["send in threads" if state else "send"] + ["attach"] * bool(call.files)
        channel = self._channel(channel_id, *needed, *["embed"] * bool(body.get("embeds")))
        if channel_id in self.forbidden:
            raise Refuse(403, 50007, "Cannot send messages to this user")
        if channel["type"] == FORUM:
            raise Refuse(400, 50008, "Cannot send messages in a non-text channel")
        if state and state["locked"]:
            raise Refuse(403, 160005, "Thread is locked")
        rules.check_message(body, call.files)
        require(not body.get("flags", 0) & EPHEMERAL, "only an interaction's response can be ephemeral")
        reference = body.get("message_reference")
        if reference and channel["type"] != DM and "history" not in self.permissions:
            raise Refuse(403, 160002, "Cannot reply without permission to read message history")
        replied = reference and self.history[channel_id].get(reference["message_id"])
        require(not reference or replied or reference.get("fail_if_not_exists") is False, "unknown message_reference")

        def create():
            first, made = self._nonces.get(body.get("nonce"), (None, 0))
            if first and body.get("enforce_nonce") and self.now() - made < self.nonce_seconds:
                return self.as_read(first)
            message = self.new_message(channel_id, self.account(BOT), "")
            if replied:
                message |= {"type": 19, "message_reference": {"message_id": replied["id"], "channel_id": channel_id}}
            self._nonces[body.get("nonce")] = message, self.now()
            written = self._write(message, call, replied=replied)
            self.publish(message)
            return written

        return self._unless_fault(call, channel_id, create)

    def _edit(self, call, channel_id, message_id):
        message = self._message(channel_id, message_id)
        require(message["author"]["id"] == BOT, "cannot edit another's message")
        if self.channels[channel_id].get("thread_metadata", {}).get("archived"):
            raise Refuse(400, 50083, "Thread is archived")
        rules.check_message(message | call.body, call.files or {file["id"]: b"" for file in message["attachments"]})
        return self._unless_fault(call, channel_id, lambda: self._write(message, call))

    def _write(self, message, call, *, replied=None, only_for=""):
        """Apply a new message's or an edit's body, and record what a reader then sees."""
        body = call.body
        message |= {key: body[key] for key in ("content", "components") if key in body}
        message["flags"] = message["flags"] & EPHEMERAL | body.get("flags", 0)
        if "embeds" in body:
            message["embeds"] = [embed | {"type": "rich"} for embed in body["embeds"]]
        if "attachments" in body:
            message["attachments"] = self.attach(call.files)
        if shown := self._shown.get(message["id"]):
            shown.edits += 1
        else:
            shown = self._shown[message["id"]] = Shown(*self.place(message["channel_id"]), message["id"], "")
            shown.reply_to = replied["id"] if replied else ""
            shown.only_for = only_for if message["flags"] & EPHEMERAL else ""
            self.shown.append(shown)
        strings = [message["content"], *(text for embed in message["embeds"] for text in rules.strings_of(embed))]
        shown.text = "\n".join(rules.plain(text) for text in strings if text)
        shown.buttons = {button["label"]: button["custom_id"] for button in rules.buttons_of(message)}
        shown.files = {file["filename"]: self.files[file["id"]] for file in message["attachments"]}
        shown.pings |= rules.pings_of(body, replied and replied["author"]["id"])
        self.on_shown(shown)
        return self.as_read(message)

    def _callback(self, call, interaction_id, interaction_token):
        known, kind = self.interactions.get(interaction_token), call.body["type"]
        if known and known.response:
            raise Refuse(400, 40060, "Interaction has already been acknowledged.")
        if not known or time.monotonic() - known.began > self.interaction_seconds:
            raise Refuse(404, 10062, "Unknown interaction")
        require(kind in {2: (5,), 3: (5, 6), 4: (8,)}[known.payload["type"]], f"response {kind} does not fit")
        known.response = call.body
        if kind == 6:
            known.original = self.history[known.payload["channel_id"]].get(known.payload["message"]["id"])
        if kind == 5:
            known.original = self._respond(known, LOADING | call.body.get("data", {}).get("flags", 0))

    def _respond(self, known, flags):
        message = self.new_message(known.payload["channel_id"], self.account(BOT), "", flags=flags, webhook_id=BOT)
        message["type"] = 20
        if not flags & EPHEMERAL:
            self.publish(message)
        return message

    def _answered(self, webhook_id, webhook_token):
        known = self.interactions.get(webhook_token)
        if webhook_id != BOT or not known or not known.response:
            raise Refuse(404, 10015, "Unknown Webhook")
        if self.now() - known.time > self.token_seconds:
            raise Refuse(401, 50027, "Invalid Webhook Token")
        return known

    def _original(self, **ids):
        known = self._answered(**ids)
        message = known.original
        if not message or not (message["flags"] & EPHEMERAL or message["id"] in self.history[message["channel_id"]]):
            raise Refuse(404, 10008, "Unknown Message")
        return known

    def _edit_original(self, call, **ids):
        known = self._original(**ids)
        rules.check_message(known.original | call.body, call.files)
        write = partial(self._write, known.original, call, only_for=known.user)
        return self._unless_fault(call, known.payload["channel_id"], write)

    def _delete_original(self, call, **ids):
        known = self._original(**ids)
        self.history[known.payload["channel_id"]].pop(known.original["id"], None)
        known.original = None

    def _follow_up(self, call, **ids):
        known = self._answered(**ids)
        rules.check_message(call.body, call.files)
        if known.original and known.original["flags"] & LOADING:
            # It takes the placeholder's place, and is as public as that was, whatever it asks for.
            call.body["flags"] = call.body.get("flags", 0) & ~EPHEMERAL
            return self._edit_original(call, **ids)

        def create():
            return self._write(self._respond(known, call.body.get("flags", 0)), call, only_for=known.user)

        return self._unless_fault(call, known.payload["channel_id"], create)
