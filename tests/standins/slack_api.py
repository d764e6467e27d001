"""The Web API of the Slack stand-in: tokens, scopes, rate limits, messages and files."""

import functools
import inspect
import itertools
import json
from collections import defaultdict
from decimal import Decimal

from aiohttp import web
from slack_sdk.web.async_client import AsyncWebClient

from bot.platforms.slack.manifest import manifest
from tests.standins import slack_markup as markup
from tests.standins.base import SPECS, ChatStandIn, Faults, Shown, json_response
from tests.standins.slack_markup import Refusal

BOT_TOKEN, APP_TOKEN = "xoxb-made-up-bot-token", "xapp-made-up-app-token"
TEAM, BOT_USER, BOT_ID = "T0HOME", "U0CREW", "B0CREW"
HISTORY_SCOPES = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}
LIST_SCOPES = {"public_channel": "channels", "private_channel": "groups", "im": "im", "mpim": "mpim"}
# Each method's scope, where one does for every chat, and its calls a minute.
METHODS = {
    "apps.connections.open": (None, None),  # Tier 1 allows bursts, and Slack does not say how large.
    "auth.test": (None, None),
    "chat.delete": ("chat:write", 50),
    "chat.postEphemeral": ("chat:write", 100),
    "chat.postMessage": ("chat:write", None),
    "chat.update": ("chat:write", 50),
    "conversations.history": (None, 50),
    "conversations.info": (None, 50),
    "conversations.members": (None, 100),
    "conversations.open": ("im:write", 50),
    "conversations.replies": (None, 50),
    "files.completeUploadExternal": ("files:write", 100),
    "files.delete": ("files:write", 50),
    "files.getUploadURLExternal": ("files:write", 100),
    "files.info": ("files:read", 100),
    "reactions.add": ("reactions:write", 50),
    "usergroups.users.list": ("usergroups:read", 20),
    "users.conversations": (None, 20),
    "users.info": ("users:read", 100),
}
WRITES = {"chat.postMessage", "chat.postEphemeral", "chat.update", "files.completeUploadExternal"}
TAKES_JSON = WRITES | {"auth.test", "conversations.open", "reactions.add"}


@functools.cache
def arguments_of(method):
    """All of a method's arguments and the required ones, as the SDK declares them."""
    parameters = inspect.signature(getattr(AsyncWebClient, method.replace(".", "_"))).parameters
    named = {name: p for name, p in parameters.items() if p.kind is p.KEYWORD_ONLY and name != "app_token"}
    return set(named), {name for name, p in named.items() if p.default is p.empty}


def refuse(status, seconds):
    if status == 429:
        return json_response({"ok": False, "error": "ratelimited"}, 429, {"Retry-After": str(seconds)})
    return json_response({"ok": False, "error": "internal_error"}, status)


class SlackApi(ChatStandIn):
    name = "slack"

    def __init__(self):
        super().__init__()
        self.scopes = set(manifest(user_groups=True)["oauth_config"]["scopes"]["bot"])
        self.scopes_used = set()
        self.read_faults = Faults()
        """Like `faults`, for every call that shows nothing in a chat."""
        self.errors = {}
        """Methods, with the error that each answers."""
        self.kinds = {}
        """Rooms that are a private `group` or an `mpim`."""
        self.absent = set()
        """Rooms that the bot is not in, and DMs between other people."""
        self.shared = set()
        """Rooms shared with another organisation."""
        self.bot_events = set(manifest()["settings"]["event_subscriptions"]["bot_events"])
        self.active, self.deactivated = set(), set()
        self.user_groups = {}
        self.organisation, self.colleagues = "", set()
        """The Enterprise Grid id, and the ids of the people in its other workspaces."""
        self.names = {}
        """Real names by user id, for those who are not `Person N`."""
        self.page_size = 100
        self.history = defaultdict(dict)
        self.files, self._contents = {}, {}
        self._ours = {}
        self._ids = itertools.count(1)
        self._last_ts = 0

    def settings(self):
        return {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "api_url": f"{self.url}/api/"}

    def mount(self, app):
        app.router.add_route("*", "/api/{method}", self._call)
        app.router.add_post("/upload/{file}", self._upload)
        app.router.add_get("/files/{file}", self._download)

    def kind(self, chat):
        return "im" if chat.startswith("D") else self.kinds.get(chat, "channel")

    def new_ts(self):
        micros = int(self.now() * 1e6)
        self._last_ts = self._last_ts + 1 if 0 <= self._last_ts - micros < 100_000 else micros
        return f"{self._last_ts // 10**6}.{self._last_ts % 10**6:06}"

    def new_file(self, name, data, user):
        file_id = f"F{next(self._ids):08}"
        self._contents[file_id] = data
        self.files[file_id] = {
            "id": file_id,
            "name": name,
            "mimetype": "image/png" if name.endswith(".png") else "application/octet-stream",
            "size": len(data),
            "user": user,
            "url_private": f"{self.url}/files/{file_id}",
        }
        return self.files[file_id]

    def check_shape(self, value, sample):
        if SPECS and sample in markup.spec("shapes"):
            self.violations += markup.departures(value, markup.spec("shapes")[sample], sample)

    async def _call(self, request):
        method = request.match_info["method"]
        self.calls[method] += 1
        if method not in METHODS:
            self.violations.append(f"{method} is unknown")
            return json_response({"ok": False, "error": "unknown_method"})
        arguments = dict(request.query)
        if request.content_type != "application/json":
            arguments |= await request.post()
        elif method in TAKES_JSON:
            arguments |= await request.json()
        chat = self._chat_of(arguments.get("channel") or arguments.get("channel_id", ""))
        wait = 0
        if method == "chat.postMessage":  # One a second, with short bursts.
            wait = self.over_limit(chat, 3, 3)
        elif per_minute := METHODS[method][1]:
            wait = self.over_limit(method, per_minute, 60)
        if wait:
            return refuse(429, wait)
        faults = self.faults if method in WRITES else self.read_faults
        return faults.apply(request, chat, lambda: self._answer(request, method, chat, arguments), refuse)

    def _answer(self, request, method, chat, arguments):
        try:
            token = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
            given = request.headers.get("Authorization", "").removeprefix("Bearer ")
            if given != token:
                raise Refusal("not_allowed_token_type" if given in (APP_TOKEN, BOT_TOKEN) else "invalid_auth")
            self.need(METHODS[method][0])
            known, required = arguments_of(method)
            if not required <= arguments.keys() <= known:
                raise Refusal("invalid_arguments", f"arguments {sorted(arguments)}")
            if method in self.errors:
                raise Refusal(self.errors[method])
            body = {"ok": True, **getattr(self, "_" + method.replace(".", "_").lower())(chat, arguments)}
        except Refusal as refusal:
            if refusal.malformed:
                self.violations.append(f"{method}: {refusal.malformed}")
            body = {"ok": False, "error": refusal.code, **refusal.fields}
        self.check_shape(body, method)
        return json_response(body, headers={"x-oauth-scopes": ",".join(sorted(self.scopes))})

    def need(self, scope):
        if scope:
            self.scopes_used.add(scope)
            if scope not in self.scopes:
                raise Refusal("missing_scope", needed=scope)

    def _chat_of(self, channel):
        return "D" + channel[1:] if channel.startswith("U") else channel

    def _enter(self, channel, *, write=False):
        if channel[:1] not in ("C", "D") or (channel in self.absent and self.kind(channel) != "channel"):
            raise Refusal("channel_not_found")
        if channel in self.absent:
            raise Refusal("not_in_channel")
        if write and channel in self.forbidden:
            raise Refusal("restricted_action")

    def _auth_test(self, chat, arguments):
        workspace = {"team": "Acme", "team_id": TEAM, "url": "https://acme.example.com/"}
        workspace |= {"enterprise_id": self.organisation} if self.organisation else {}
        return workspace | {"user": "crewline", "user_id": BOT_USER, "bot_id": BOT_ID}

    def _users_info(self, chat, arguments):
        user = arguments["user"]
        if user != BOT_USER and not user[1:].isdecimal():
            raise Refusal("user_not_found")
        name = "crewline" if user == BOT_USER else self.names.get(user, f"Person {int(user[1:])}")
        found = {"id": user, "name": user.lower(), "profile": {"display_name": "", "real_name": name}}
        found["deleted"] = user in self.deactivated
        grid = {"enterprise_user": {"enterprise_id": self.organisation}} if user in self.colleagues else {}
        return {"user": found | grid}

    def _conversations_info(self, chat, arguments):
        if self.kind(chat) != "channel":
            self._enter(chat)
        self.need(f"{HISTORY_SCOPES[self.kind(chat)]}:read")
        return {
            "channel": {
                "id": chat,
                "name": f"room-{chat[1:].lstrip('0') or 0}",
                "is_ext_shared": chat in self.shared,
                "is_mpim": self.kind(chat) == "mpim",
            }
        }

    def _conversations_members(self, chat, arguments):
        """Everyone who has done anything is in every room. Deactivated accounts stay in the list."""
        self._conversations_info(chat, arguments)
        return self._page(
            "members", [user for user in sorted(self.active) if (chat, user) not in self.departed], arguments
        )

    def _apps_connections_open(self, chat, arguments):
        return {"url": f"{self.url.replace('http', 'ws', 1)}/socket/{next(self._ids)}"}

    def _chat_postmessage(self, chat, arguments):
        self._enter(chat, write=True)
        markup.check_content(arguments)
        if arguments.get("unfurl_links") is not False or arguments.get("unfurl_media") is not False:
            self.violations.append("chat.postMessage: Slack would fetch the links in it")
        if "metadata" in arguments and not arguments["metadata"]["event_type"].isidentifier():
            raise Refusal("invalid_metadata_format", "bad event_type")
        message = self._post(chat, arguments)
        return {"channel": chat, "ts": message["ts"], "message": message}

    def _post(self, chat, arguments, files=()):
        message = {"type": "message", "user": BOT_USER, "bot_id": BOT_ID, "ts": self.new_ts(), "text": ""}
        message |= {key: arguments[key] for key in ("text", "blocks", "metadata") if key in arguments}
        if files:
            message |= {"files": files, "subtype": "file_share"}
        # With no such root, Slack posts at the top level.
        if arguments.get("thread_ts") in self.history[chat]:
            message["thread_ts"] = arguments["thread_ts"]
        self.publish(chat, message)
        contents = {file["name"]: self._contents[file["id"]] for file in files}
        self._show(Shown(chat, message.get("thread_ts", ""), message["ts"], "", files=contents), arguments)
        return message

    def _show(self, shown, content):
        shown.text, shown.pings = markup.reading(content), markup.pings(content)
        shown.buttons = {button["text"]["text"]: button["value"] for button in markup.buttons(content)}
        if not shown.edits:
            self.shown.append(shown)
            self._ours[shown.chat, shown.id] = shown
        self.on_shown(shown)

    def _chat_postephemeral(self, chat, arguments):
        self._enter(arguments["channel"], write=True)
        if isinstance(arguments.get("blocks"), str):  # In a form, they come as JSON.
            arguments = arguments | {"blocks": json.loads(arguments["blocks"])}
        return {"message_ts": self.whisper(chat, arguments["user"], arguments)}

    def whisper(self, chat, user, content):
        markup.check_content(content)
        thread, ts = content.get("thread_ts", ""), self.new_ts()
        if thread and not self.history[chat].get(thread, {}).get("reply_count"):
            self.violations.append("an ephemeral message in a thread without replies is never shown")
        self._show(Shown(chat, thread, ts, "", only_for=user), content)
        return ts

    def _chat_update(self, chat, arguments):
        self._enter(arguments["channel"], write=True)
        if (message := self.history[chat].get(arguments["ts"])) is None:
            raise Refusal("message_not_found")
        if message.get("bot_id") != BOT_ID:
            raise Refusal("cant_update_message")
        markup.check_content(arguments)
        if len(arguments.get("text", "").encode()) > 4000:
            raise Refusal("msg_too_long", "text over 4,000 bytes")
        message |= {key: arguments[key] for key in ("text", "blocks", "metadata") if key in arguments}
        shown = self._ours[chat, message["ts"]]
        shown.edits += 1
        self._show(shown, message | arguments)
        self.changed(chat, message)
        return {"channel": chat, "ts": message["ts"]}

    def _chat_delete(self, chat, arguments):
        del self.history[chat][arguments["ts"]]
        self.shown.remove(self._ours[chat, arguments["ts"]])
        return {}

    def _files_delete(self, chat, arguments):
        name = self.files.pop(arguments["file"])["name"]
        self.shown[:] = [shown for shown in self.shown if name not in shown.files]
        return {}

    def _reactions_add(self, chat, arguments):
        self._enter(arguments["channel"])
        if (message := self.history[chat].get(arguments["timestamp"])) is None:
            raise Refusal("message_not_found")
        if message.get("reactions"):
            raise Refusal("already_reacted")
        message["reactions"] = [{"name": arguments["name"], "count": 1, "users": [BOT_USER]}]
        self.acknowledged.append(chat)
        return {}

    def _conversations_open(self, chat, arguments):
        return {"channel": {"id": self._chat_of(arguments["users"])}}

    def _conversations_history(self, chat, arguments):
        found = self._between(chat, arguments, lambda m: m.get("thread_ts", m["ts"]) == m["ts"])
        return self._page("messages", found[::-1], arguments)

    def _conversations_replies(self, chat, arguments):
        root = arguments["ts"]
        replies = self._between(chat, arguments, lambda m: m.get("thread_ts") == root != m["ts"])
        if root not in self.history[chat]:
            raise Refusal("thread_not_found")
        return self._page("messages", replies, arguments, first=[self.history[chat][root]])

    def _between(self, chat, arguments, wanted):
        self._enter(arguments["channel"])
        self.need(f"{HISTORY_SCOPES[self.kind(chat)]}:history")
        oldest, latest = Decimal(arguments.get("oldest", 0)), Decimal(arguments.get("latest", "inf"))
        ends = (oldest, latest) if arguments.get("inclusive") in ("1", "true") else ()
        times = sorted((Decimal(ts), ts) for ts, message in self.history[chat].items() if wanted(message))
        return [self.history[chat][ts] for at, ts in times if oldest < at < latest or at in ends]

    def _page(self, field, items, arguments, first=()):
        start = int(arguments.get("cursor", 0))
        end = start + min(self.page_size, int(arguments.get("limit", 100)))
        page = [*first, *items[start:end]]
        if field == "messages" and arguments.get("include_all_metadata") not in ("1", "true"):
            page = [{key: value for key, value in item.items() if key != "metadata"} for item in page]
        more = end < len(items)
        return {field: page, "has_more": more, "response_metadata": {"next_cursor": str(end) if more else ""}}

    def _users_conversations(self, chat, arguments):
        """The bot is in each room in which something has been said."""
        kinds = [LIST_SCOPES[kind] for kind in arguments.get("types", "public_channel").split(",")]
        for kind in kinds:
            self.need(f"{kind}:read")
        chats = [c for c in self.history if c not in self.absent and HISTORY_SCOPES[self.kind(c)] in kinds]
        return self._page("channels", [{"id": c, "is_ext_shared": c in self.shared} for c in chats], arguments)

    def _usergroups_users_list(self, chat, arguments):
        if arguments["usergroup"] not in self.user_groups:
            raise Refusal("no_such_subteam")
        return {"users": self.user_groups[arguments["usergroup"]]}

    def _files_info(self, chat, arguments):
        if arguments["file"] not in self.files:
            raise Refusal("file_not_found")
        return {"file": self.files[arguments["file"]]}

    def _files_getuploadurlexternal(self, chat, arguments):
        if not int(arguments["length"]):
            raise Refusal("invalid_arguments", "an empty file")
        file = self.new_file(arguments["filename"], b"", BOT_USER)
        file["size"] = int(arguments["length"])
        return {"upload_url": f"{self.url}/upload/{file['id']}", "file_id": file["id"]}

    def _files_completeuploadexternal(self, chat, arguments):
        self._enter(arguments["channel_id"], write=True)
        files = [self.files[file["id"]] for file in json.loads(arguments["files"])]
        if any(len(self._contents[file["id"]]) != file["size"] for file in files):
            raise Refusal("file_not_found", "the upload is not as long as it was said to be")
        blocks = json.loads(arguments.get("blocks", "[]"))
        markup.check_blocks(blocks)
        self._post(chat, arguments | {"blocks": blocks}, files)
        return {"files": [{"id": file["id"]} for file in files]}

    async def _upload(self, request):
        data = self._contents[request.match_info["file"]] = await request.read()
        return self.read_faults.apply(request, None, lambda: web.Response(text=f"OK - {len(data)}"), refuse)

    async def _download(self, request):
        self.calls["download"] += 1
        if request.headers.get("Authorization") != f"Bearer {BOT_TOKEN}" or "download" in self.errors:
            return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")
        return web.Response(body=self._contents[request.match_info["file"]])

    def publish(self, chat, message):
        """Put a message in its chat's history."""
        self.history[chat][message["ts"]] = message
        if root := self.history[chat].get(message.get("thread_ts")):
            root |= {"thread_ts": root["ts"], "reply_count": root.get("reply_count", 0) + 1}
            root["latest_reply"] = message["ts"]
