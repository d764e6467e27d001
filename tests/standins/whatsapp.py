"""A strict WhatsApp Cloud API, with the caller of its webhook."""

import asyncio
import contextlib
import hmac
import itertools
import json
import mimetypes
import socket
import sys

import aiohttp
from aiohttp import web

from tests.standins.base import ChatStandIn, Said, Shown, json_response
from tests.standins.whatsapp_rules import UPLOADS, choices, problems, read_text, spec_problems

TOKEN, APP_SECRET, VERIFY_TOKEN = "made-up-whatsapp-token", "made-up-app-secret", "made-up-verify-token"
NUMBER_ID, NUMBER = "1122334455667", "15550009999"


def error(status, code, message):
    return json_response({"error": {"message": message, "type": "OAuthException", "code": code}}, status)


def refuse(status, wait):
    # Meta throttles with a 400, and does not say for how long.
    return error(400, 130429, "Rate limit hit") if status == 429 else error(500, 131000, "Something went wrong")


def signed(body, secret=APP_SECRET):
    return {"X-Hub-Signature-256": "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()}


class WhatsAppStandIn(ChatStandIn):
    name = "whatsapp"
    lacks = frozenset({"rooms", "bots", "edits"})

    def __init__(self):
        super().__init__()
        self.pending = []
        """The entries that the webhook has not answered with a 200."""
        self.hidden_numbers = set()
        """People whose payloads have only a user id."""
        self.permission_error = 0
        self.fail_late = False
        """Answer 200 to a message that cannot be delivered, and report that in a status."""
        self.last_wrote = {}
        """When each chat's 24-hour window opened."""
        self.templates = []
        """The chat and name of each template sent."""
        self.keys = {}
        """The callback data of each message, by its id."""
        self._ids = itertools.count(1)
        self._entries, self._media, self._lists, self._chats = {}, {}, set(), {}
        self._verified, self._wake = False, asyncio.Event()

    async def __aenter__(self):
        # Linux lets the webhook take over a port that is bound but not listening, so no one else can in between.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]
        if sys.platform != "linux":
            self._reserved.close()
        self.webhook = f"http://127.0.0.1:{self.port}/whatsapp"
        self._caller = asyncio.create_task(self._call_webhook())
        return await super().__aenter__()

    async def __aexit__(self, *_):
        self._caller.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._caller
        self._reserved.close()
        await super().__aexit__()

    def mount(self, app):
        @web.middleware
        async def authorised(request, handler):
            if (given := request.headers.get("Authorization", "")) != f"Bearer {TOKEN}":
                return error(401, 190, f"Malformed access token {given.removeprefix('Bearer ')}")
            if self.permission_error:
                return error(403, self.permission_error, "Permission is either not granted or has been removed")
            return await handler(request)

        app.middlewares.append(authorised)
        app.router.add_post(f"/v23.0/{NUMBER_ID}/messages", self._message)
        app.router.add_post(f"/v23.0/{NUMBER_ID}/media", self._upload)
        app.router.add_get("/v23.0/{id}", self._describe)
        app.router.add_get("/attachments/{id}", self._download)

    def settings(self):
        tokens = {"token": TOKEN, "app_secret": APP_SECRET, "verify_token": VERIFY_TOKEN}
        return tokens | {"phone_number_id": NUMBER_ID, "port": self.port, "api_url": f"{self.url}/v23.0"}

    # What people do

    def user(self, person):
        return str(15550100000 + person)

    def user_id(self, person):
        return f"US.{9_000_000_000 + person}"

    def dm_chat(self, person):
        return self.user(person)

    def dm(self, person, text, *, files=None, bot=False, **extra):
        if not files:
            return self.post(person, "text", {"body": text}, **extra)
        for name, data in files.items():
            media_type = mimetypes.guess_type(name)[0] or "application/octet-stream"
            document = {"id": self._keep(data), "mime_type": media_type, "sha256": "", "filename": name}
            said = self.post(person, "document", document | ({"caption": text} if text else {}), **extra)
            text = ""
        return said

    def command(self, person, text, *, room=None):
        return self.dm(person, text)

    def reply(self, person, text, to, *, mention=False, files=None):
        return self.dm(person, text, files=files, context={"from": NUMBER, "id": to.id})

    def press(self, person, shown, label):
        kind = "list_reply" if shown.id in self._lists else "button_reply"
        chosen = {"type": kind, kind: {"id": shown.buttons[label], "title": label}}
        return self.post(person, "interactive", chosen, context={"from": NUMBER, "id": shown.id})

    def post(self, person, kind, content, **extra):
        chat, user_id = self.user(person), self.user_id(person)
        contact = {"profile": {"name": f"Person {person}"}, "user_id": user_id}
        message = {"id": f"wamid.{next(self._ids)}", "timestamp": str(int(self.now())), "from_user_id": user_id}
        if person not in self.hidden_numbers:
            contact["wa_id"] = message["from"] = chat
        self._chats[user_id] = self._chats[message["id"]] = chat
        self.last_wrote[chat] = self.now()
        message |= {"type": kind, kind: content, **extra}
        self._entries[message["id"]] = self.offer(contacts=[contact], messages=[message])
        return Said(chat, "", message["id"])

    def report_failure(self, chat, message_id, code, *, at=None):
        status = {"id": message_id, "status": "failed", "timestamp": str(int(at or self.now())), "recipient_id": chat}
        status |= {"errors": [{"code": code, "title": "Failed", "message": "Failed"}]}
        self.offer(statuses=[status | {"biz_opaque_callback_data": self.keys[message_id]}])

    def offer(self, **value):
        metadata = {"display_phone_number": NUMBER, "phone_number_id": NUMBER_ID}
        change = {"field": "messages", "value": {"messaging_product": "whatsapp", "metadata": metadata, **value}}
        self.pending.append({"id": "1234567890", "changes": [change]})
        self._wake.set()
        return self.pending[-1]

    def redeliver(self, said):
        self.pending.append(self._entries[said.id])
        self._wake.set()

    def malformed(self):
        self.offer(messages=[{"from": self.user(1), "id": "wamid.unreadable", "type": "text", "text": 5}])

    def unacknowledged(self):
        return len(self.pending)

    def listening(self):
        return self._verified

    def drop_connections(self):
        self._caller.cancel()
        self._verified, self._caller = False, asyncio.create_task(self._call_webhook())

    def _absent(self, *_, **__):
        raise NotImplementedError("WhatsApp has no rooms, and no one can delete a business's message")

    room = mention = chatter = delete = _absent

    async def _call_webhook(self):
        query = {"hub.mode": "subscribe", "hub.verify_token": VERIFY_TOKEN, "hub.challenge": "1158201444"}
        async with aiohttp.ClientSession() as session:
            while True:
                self._wake.clear()
                try:
                    if self._verified and (batch := self.pending[:100]):
                        body = json.dumps({"object": "whatsapp_business_account", "entry": batch}).encode()
                        async with session.post(self.webhook, data=body, headers=signed(body)) as response:
                            if response.status == 200:
                                del self.pending[: len(batch)]
                                continue
                    else:
                        async with session.get(self.webhook, params=query) as response:
                            self._verified = await response.text() == query["hub.challenge"]
                except aiohttp.ClientError:
                    self._verified = False
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(0.05):
                        await self._wake.wait()

    # The API

    async def _message(self, request):
        message = await request.json()
        if "status" in message:
            self.calls["read"] += 1
            self.violations += spec_problems("MarkMessageRequestPayload", message)
            self.acknowledged.append(self._chats[message["message_id"]])
            self.reactions.append(message["message_id"])
            return json_response({"success": True})
        self.calls["messages"] += 1
        if found := list(problems(message)):
            self.violations += found
            return error(400, 100, "Invalid parameter")
        chat = message.get("to", "").removeprefix("+") or self._chats.get(message["recipient"], "")
        if self.over_limit("all", 80, 1):
            return refuse(429, 0)
        if self.over_limit(chat, 10, 60):
            return error(400, 131056, "Pair rate limit hit")
        return self.faults.apply(request, chat, lambda: self._deliver(chat, message), refuse)

    def _deliver(self, chat, message):
        kind, message_id = message["type"], f"wamid.{next(self._ids)}"
        self.keys[message_id] = message.get("biz_opaque_callback_data", "")
        closed = kind != "template" and self.now() - self.last_wrote.get(chat, 0) > 24 * 3600
        if code := 131026 if chat in self.forbidden else 131047 if closed else 0:
            if not self.fail_late:
                return error(400, code, "Message undeliverable")
            self.report_failure(chat, message_id, code)
        elif kind == "template":
            self.templates.append((chat, message["template"]["name"]))
        else:
            self._show(
                Shown(chat, "", message_id, "", reply_to=message.get("context", {}).get("message_id", "")), message
            )
        contacts = [{"input": chat, "wa_id": chat}]
        return json_response({"messaging_product": "whatsapp", "contacts": contacts, "messages": [{"id": message_id}]})

    def _show(self, shown, message):
        content = message[message["type"]]
        if message["type"] == "text":
            shown.text = read_text(content["body"])
        elif message["type"] == "interactive":
            shown.text = read_text(content["body"]["text"])
            shown.buttons = {choice.get("description", choice["title"]): choice["id"] for choice in choices(content)}
            if content["type"] == "list":
                self._lists.add(shown.id)
        else:
            name, data = self._media[content["id"]]
            shown.text, shown.files = content.get("caption", ""), {content.get("filename", name): data}
        self.shown.append(shown)
        self.on_shown(shown)

    def _keep(self, data, name=""):
        media_id = str(next(self._ids))
        self._media[media_id] = (name, data)
        return media_id

    async def _upload(self, request):
        self.calls["media"] += 1
        form = await request.post()
        with form["file"].file as upload:
            data = upload.read()
        if form["messaging_product"] != "whatsapp" or not UPLOADS.fullmatch(form["file"].content_type):
            return error(400, 100, "Param file must be a file with one of the supported types")
        return json_response({"id": self._keep(data, form["file"].filename)})

    async def _describe(self, request):
        wanted = request.match_info["id"]
        if wanted == NUMBER_ID:
            return json_response({"id": NUMBER_ID, "display_phone_number": f"+{NUMBER}", "verified_name": "Crewline"})
        if wanted not in self._media:
            return error(400, 100, f"Unsupported get request. Object with ID '{wanted}' does not exist")
        url = f"{self.url}/attachments/{wanted}"
        return json_response({"id": wanted, "url": url, "file_size": len(self._media[wanted][1])})

    async def _download(self, request):
        return web.Response(body=self._media[request.match_info["id"]][1])
