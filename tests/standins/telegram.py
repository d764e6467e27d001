"""A strict Telegram Bot API."""

import asyncio
import contextlib
import itertools
import json
import mimetypes
import re
from collections import defaultdict

from aiohttp import web

from tests.standins.base import ChatStandIn, Faults, Said, Shown, cut, json_response
from tests.standins.telegram_rules import BadRequest, check_call, check_update, read_buttons, read_text, units

TOKEN = "4242:made-up-telegram-token"
BOT = {"id": 4242, "is_bot": True, "first_name": "Crewline", "username": "Crew_bot"}
RIGHTS = "be_edited manage_chat delete_messages manage_video_chats restrict_members promote_members change_info"
RIGHTS += " invite_users post_stories edit_stories delete_stories"
AS_ADMIN = {"status": "administrator", "is_anonymous": False} | {f"can_{right}": False for right in RIGHTS.split()}
# A form carries these as JSON.
ENCODED = (
    "message_thread_id",
    "reply_parameters",
    "reply_markup",
    "disable_notification",
    "disable_content_type_detection",
)


def ok(result):
    return json_response({"ok": True, "result": result})


def error(status, description, **parameters):
    extra = {"parameters": parameters} if parameters else {}
    return json_response({"ok": False, "error_code": status, "description": description, **extra}, status)


def refuse(status, wait):
    if status == 429:
        return error(429, f"Too Many Requests: retry after {wait}", retry_after=wait)
    return error(status, "Internal Server Error")


class TelegramStandIn(ChatStandIn):
    name = "telegram"
    lacks = frozenset()

    def __init__(self):
        super().__init__()
        self.unconfirmed = []
        self.update_ids = itertools.count(500)
        self.stall_polls = 0
        """How many polls to take and never answer."""
        self.webhook = ""
        self.privacy_mode = False
        self.is_admin = True
        """Whether the bot is, in groups. Their members are hidden from one that is not."""
        self._allowed_updates = ()
        self.closed_topics = set()
        """Pairs of chat and topic; General is the empty string."""
        self.allowed_reactions = {"👍", "👀"}
        """Those of Telegram's list that the chats' admins allow."""
        self.reaction_faults = Faults()
        self.commands = []
        self.unanswered_presses = set()
        self._numbers = defaultdict(lambda: itertools.count(1))  # Each chat counts its own messages.
        self._messages, self._updates, self._bodies, self._files, self._migrations = {}, {}, {}, {}, {}
        self._press_ids = itertools.count(7_000_000_000_000_000_000)
        self._poll, self._wake = None, asyncio.Event()

    def mount(self, app):
        app.router.add_post("/bot{token}/{method}", self._handle)
        app.router.add_get("/file/bot{token}/documents/{id}", self._download)

    def settings(self):
        return {"token": TOKEN, "api_url": self.url}

    # What people do

    def user(self, person):
        return str(100_000 + person)

    def room(self, room):
        return str(-1_000_000_000_001 - room)

    def dm_chat(self, person):
        return self.user(person)

    def dm(self, person, text, *, files=None, bot=False):
        return self.post(person, self.dm_chat(person), text, files=files, bot=bot)

    def mention(self, person, text, *, room=0, files=None, bot=False):
        return self.post(person, self.room(room), f"@{BOT['username']} {text}", files=files, bot=bot)

    def chatter(self, person, text, *, room=0):
        return self.post(person, self.room(room), text)

    def command(self, person, text, *, room=0):
        if room is None:
            return self.dm(person, text)
        return self.post(person, self.room(room), re.sub(r"^/\w+", rf"\g<0>@{BOT['username']}", text))

    def reply(self, person, text, to, *, mention=False, files=None):
        replied = self._quoted(to.chat, to.id)
        extra = {"reply_to_message": replied}
        if not to.thread and int(to.chat) < 0:
            extra["message_thread_id"] = replied.get("message_thread_id", replied["message_id"])
        text = f"@{BOT['username']} {text}" if mention else text
        return self.post(person, to.chat, text, topic=to.thread, files=files, **extra)

    def post(self, person, chat, text, *, topic="", files=None, bot=False, **extra):
        """Any message; `extra` holds further fields of it. Several files make an album."""
        entities = [
            {"type": "mention" if word[0][0] == "@" else "bot_command"}
            | {"offset": units(text[: word.start()]), "length": units(word[0])}
            for word in re.finditer(r"(?<![\w/])(@\w{3,32}|/\w+(@\w+)?)", text)
        ]
        keys = ("caption", "caption_entities") if files else ("text", "entities")
        pieces = [{key: value for key, value in zip(keys, (text, entities), strict=True) if value}]
        if files:
            album = {"media_group_id": f"album-{len(self._files)}"} if len(files) > 1 else {}
            documents = [{"document": self.keep_file(name, data), **album} for name, data in files.items()]
            pieces = [documents[0] | pieces[0], *documents[1:]]
        for piece in pieces:
            message = self._new_message(chat, topic, self._person(person, bot), piece | extra)
            said = self._offer(Said(chat, topic, str(message["message_id"])), {"message": message})
        return said

    def edit(self, said, text, *, mention=False):
        entities = [{"type": "mention", "offset": 0, "length": len(BOT["username"]) + 1}] * mention
        changes = {"text": f"@{BOT['username']} " * mention + text, "entities": entities, "edit_date": int(self.now())}
        self.offer({"edited_message": self._messages[said.chat, said.id] | changes})

    def keep_file(self, name, data):
        file_id = f"file-{len(self._files)}"
        self._files[file_id] = data
        described = {"file_name": name, "mime_type": mimetypes.guess_type(name)[0] or "application/octet-stream"}
        return {"file_id": file_id, "file_unique_id": file_id, "file_size": len(data), **described}

    def press(self, person, shown, label):
        query = {"id": str(next(self._press_ids)), "from": self._person(person), "chat_instance": shown.chat}
        query |= {"message": self._messages[shown.chat, shown.id], "data": shown.buttons[label]}
        self.unanswered_presses.add(query["id"])
        return self._offer(Said(shown.chat, shown.thread, query["id"]), {"callback_query": query})

    def leave(self, person, *, room=0):
        """An admin is sent `chat_member` if it asks, and no notice, as in a large group."""
        chat, user = self.room(room), self._person(person)
        self.departed.add((chat, self.user(person)))
        if not self.is_admin:
            self.post(person, chat, "", left_chat_member=user)
        elif "chat_member" in self._allowed_updates:
            change = {"chat": {"id": int(chat), "type": "supergroup"}, "from": user, "date": int(self.now())}
            change["old_chat_member"] = {"status": "member", "user": user}
            change["new_chat_member"] = {"status": "left", "user": user}
            self._offer(Said(chat, "", "left"), {"chat_member": change})

    def migrate(self, old, new, *, announce=True):
        """A group becomes a supergroup."""
        self._migrations[old] = new
        if announce:
            self.post(0, old, "", migrate_to_chat_id=int(new))
            self.post(0, new, "", migrate_from_chat_id=int(old))

    def redeliver(self, said):
        self.offer(self._updates[said.chat, said.id])

    def malformed(self):
        self.offer({"message": {"message_id": 1, "chat": "nowhere", "text": "unreadable"}})

    def offer(self, update):
        self.unconfirmed.append({"update_id": next(self.update_ids), **update})
        self._wake.set()

    def delete(self, shown):
        self.shown.remove(shown)
        del self._messages[shown.chat, shown.id], self._bodies[shown.chat, shown.id]

    def unacknowledged(self):
        return len(self.unconfirmed)

    def listening(self):
        return self._poll is not None

    def drop_connections(self):
        if self._poll is not None:
            cut(self._poll)

    def _offer(self, said, update):
        check_update({"update_id": 1, **update})
        self._updates[said.chat, said.id] = update
        self.offer(update)
        return said

    def _quoted(self, chat, message_id):
        return {key: value for key, value in self._messages[chat, message_id].items() if key != "reply_to_message"}

    def _person(self, person, bot=False):
        return {
            "id": int(self.user(person)),
            "is_bot": bot,
            "first_name": f"Person {person}",
            "username": f"person{person}",
        }

    def _new_message(self, chat, topic, sender, fields):
        kind = "private" if int(chat) > 0 else "supergroup" if int(chat) < -(10**12) else "group"
        common = {"date": int(self.now()), "chat": {"id": int(chat), "type": kind}, "from": sender}
        if kind != "private":
            common["chat"]["title"] = f"room-{int(self.room(0)) - int(chat)}"
        message = {"message_id": next(self._numbers[chat]), **common}
        if topic:
            root = {"message_id": int(topic), **common, "forum_topic_created": {"name": "Topic", "icon_color": 0}}
            message |= {"message_thread_id": int(topic), "is_topic_message": True, "reply_to_message": root}
            self._messages[chat, f"topic {topic}"] = root
        self._messages[chat, str(message["message_id"])] = message = message | fields
        return message

    # The API

    async def _handle(self, request):
        if request.match_info["token"] != TOKEN:
            return error(401, "Unauthorized")
        method = request.match_info["method"]
        self.calls[method] += 1
        if request.content_type == "application/json":
            given = await request.json()
        else:
            form = await request.post()
            given = {key: json.loads(value) if key in ENCODED else value for key, value in form.items()}
        try:
            check_call(method, given)
            return await self._updates_for(request, given) if method == "getUpdates" else self._call(request, given)
        except BadRequest as bad:
            if bad.ours:
                self.violations.append(str(bad))
            return error(400, f"Bad Request: {bad}")

    def _call(self, request, given):
        match method := request.match_info["method"]:
            case "sendMessage" | "sendDocument" | "editMessageText" | "sendChatAction":
                chat = str(given["chat_id"])
                if refusal := self._refusal(chat, str(given.get("message_thread_id", "")), method):
                    return refusal
                if method == "sendChatAction":
                    self.acknowledged.append(chat)
                    return ok(True)
                write = self._edit if method == "editMessageText" else self._send
                return self.faults.apply(request, chat, lambda: write(chat, given), refuse)
            case "setMessageReaction":
                chat = str(given["chat_id"])
                refusal = self._refusal(chat, "", method)
                return refusal or self.reaction_faults.apply(request, chat, lambda: self._react(chat, given), refuse)
            case "getMe":
                return ok(BOT | {"can_join_groups": True, "can_read_all_group_messages": not self.privacy_mode})
            case "deleteMessage":
                self.delete(self._bodies[str(given["chat_id"]), str(given["message_id"])][0])
                return ok(True)
            case "getChatMember":
                if str(given["chat_id"]) in self._migrations:
                    return self._refusal(str(given["chat_id"]), "", method)
                if given["user_id"] == BOT["id"]:
                    return ok({"user": BOT} | (AS_ADMIN if self.is_admin else {"status": "member"}))
                if not self.is_admin:
                    raise BadRequest("CHAT_ADMIN_REQUIRED", ours=False)
                status = "left" if (str(given["chat_id"]), str(given["user_id"])) in self.departed else "member"
                return ok({"status": status, "user": self._person(given["user_id"] - int(self.user(0)))})
            case "getWebhookInfo":
                pending = len(self.unconfirmed)
                return ok({"url": self.webhook, "has_custom_certificate": False, "pending_update_count": pending})
            case "setMyCommands":
                for command in given["commands"]:
                    if not re.fullmatch(r"[a-z0-9_]{1,32}", command["command"]):
                        raise BadRequest("BOT_COMMAND_INVALID")
                    if not 1 <= len(command["description"]) <= 256:
                        raise BadRequest("command description length must be 1-256")
                self.commands = given["commands"]
                return ok(True)
            case "answerCallbackQuery":
                if given["callback_query_id"] not in self.unanswered_presses:
                    raise BadRequest("query is too old and response timeout expired or query ID is invalid", ours=False)
                self.unanswered_presses.remove(given["callback_query_id"])
                return ok(True)
            case "getFile":
                if (file_id := given["file_id"]) not in self._files:
                    raise BadRequest("invalid file_id", ours=False)
                if len(self._files[file_id]) > 20 << 20:
                    raise BadRequest("file is too big", ours=False)
                return ok({"file_id": file_id, "file_unique_id": file_id, "file_path": f"documents/{file_id}"})
        self.violations.append(f"{method} is not a method that crewline should call")
        return error(404, "Not Found")

    def _refusal(self, chat, topic, method):
        if chat in self._migrations:
            why = "Bad Request: group chat was upgraded to a supergroup chat"
            return error(400, why, migrate_to_chat_id=int(self._migrations[chat]))
        if not re.fullmatch(r"-?\d+", chat):
            return error(400, "Bad Request: chat not found")
        if chat in self.forbidden:
            why = "was blocked by the user" if int(chat) > 0 else "was kicked from the supergroup chat"
            return error(403, f"Forbidden: bot {why}")
        if (chat, topic) in self.closed_topics and method not in ("editMessageText", "setMessageReaction"):
            return error(400, "Bad Request: TOPIC_CLOSED")
        if topic and (chat, f"topic {topic}") not in self._messages:
            return error(400, "Bad Request: message thread not found")
        limits = [("all", 30, 1)]
        if method == "setMessageReaction":
            limits += [(f"reactions {chat}", 3, 3)]
        elif method != "sendChatAction":
            limits += [(chat, 3, 3)] + [(f"group {chat}", 20, 60)] * (int(chat) < 0)
        wait = max(self.over_limit(*limit) for limit in limits)
        return refuse(429, wait) if wait else None

    def _react(self, chat, given):
        if [reaction["type"] for reaction in given["reaction"]] != ["emoji"]:
            raise BadRequest("a bot sets one reaction, and it is an emoji")
        if (chat, message_id := str(given["message_id"])) not in self._messages:
            raise BadRequest("message to react not found", ours=False)
        if given["reaction"][0]["emoji"] not in self.allowed_reactions:
            raise BadRequest("REACTION_INVALID", ours=bool(self.allowed_reactions))
        self.acknowledged.append(chat)
        self.reactions.append(message_id)
        return ok(True)

    def _send(self, chat, given):
        document, files = given.get("document"), {}
        if document:
            with document.file as upload:
                files = {document.filename: upload.read()}
            if not 0 < len(files[document.filename]) <= 50 << 20:
                raise BadRequest("file must be non-empty and at most 50 MB")
            if not given.get("disable_content_type_detection"):
                self.violations.append("sendDocument: Telegram may convert the file to a video or a sticker")
        text, pings, buttons = self._content(given)
        reply = given.get("reply_parameters", {})
        reply_to = str(reply.get("message_id", ""))
        if reply and (chat, reply_to) not in self._messages:
            if not reply.get("allow_sending_without_reply"):
                raise BadRequest("message to be replied not found")
            reply_to = ""
        topic = str(given.get("message_thread_id", ""))
        message = self._new_message(chat, topic, BOT, {"caption" if document else "text": text})
        if document:
            message["document"] = self.keep_file(document.filename, files[document.filename])
        if reply_to:
            message["reply_to_message"] = self._quoted(chat, reply_to)
        shown = Shown(chat, topic, str(message["message_id"]), text, buttons, files, reply_to, pings)
        self._bodies[chat, shown.id] = (shown, given.get("text"))
        self.shown.append(shown)
        self.on_shown(shown)
        return ok(message)

    def _edit(self, chat, given):
        key = (chat, str(given["message_id"]))
        if key not in self._bodies:
            raise BadRequest("message to edit not found", ours=False)
        (shown, markup), (text, pings, buttons) = self._bodies[key], self._content(given)
        if (markup, shown.buttons) == (given["text"], buttons):
            raise BadRequest("message is not modified: the content and reply markup are exactly the same", ours=False)
        shown.text, shown.pings, shown.buttons, shown.edits = text, pings, buttons, shown.edits + 1
        self._bodies[key], self._messages[key] = (shown, given["text"]), self._messages[key] | {"text": text}
        self.on_shown(shown)
        return ok(self._messages[key])

    def _content(self, given):
        markup, limit = (given.get("caption", ""), 1024) if "document" in given else (given["text"], 4096)
        text, pings = read_text(markup, given.get("parse_mode"), limit)
        if not text and "document" not in given:
            raise BadRequest("message text is empty")
        return text, pings, read_buttons(given.get("reply_markup"))

    async def _updates_for(self, request, given):
        if self.webhook:
            return error(409, "Conflict: can't use getUpdates method while webhook is active")
        if not {"message", "edited_message", "callback_query"} <= set(given.get("allowed_updates", ())):
            raise BadRequest("allowed_updates is left to whatever it last was")
        self._allowed_updates = given["allowed_updates"]
        self.unconfirmed = [update for update in self.unconfirmed if update["update_id"] >= given.get("offset", 0)]
        self._wake.set()  # An older poll wakes and finds itself replaced.
        self._poll, self._wake = request, asyncio.Event()
        try:
            if self.stall_polls:
                self.stall_polls -= 1
                await asyncio.Event().wait()
            if not self.unconfirmed:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._wake.wait(), given.get("timeout", 0))
            if self._poll is not request:
                return error(409, "Conflict: terminated by other getUpdates request")
            return ok(self.unconfirmed[: min(given.get("limit", 100), 100)])
        finally:
            if self._poll is request:
                self._poll = None

    async def _download(self, request):
        if request.match_info["token"] != TOKEN or request.match_info["id"] not in self._files:
            return error(404, "Not Found")
        return web.Response(body=self._files[request.match_info["id"]])
