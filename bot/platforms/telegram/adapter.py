"""The Telegram adapter."""

import html
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar
from urllib.parse import quote

from telegram import InputFile

from bot.config.platforms import TelegramSettings
from bot.platforms.cards import card_text, clip
from bot.platforms.http import check_size, new_session, read_capped
from bot.platforms.telegram.api import WEBHOOK_FIX, Api, Json, Migrated
from bot.platforms.telegram.chats import Chats
from bot.platforms.telegram.poller import Poller
from router.errors import Misconfigured
from router.markdown.dialects import TELEGRAM
from router.markdown.split import split
from router.messages import Address, Attachment, Message, Sender
from router.pacing import Limit, Pacer
from router.platform import Action, Finding, Forbidden, Gone, Inlet, Part, Receipt, Rejected, SendError

T = TypeVar("T")

TEXT_LIMIT = 4096 - 96  # Less room for a name and the repeat mark.
NAME_LIMIT = 64
UPLOAD_LIMIT = 50 << 20
NAMES_KEPT = 10_000
OVERALL = Limit("all", 30, 1)
NO_PREVIEW = {"is_disabled": True}


class Telegram:
    def __init__(self, settings: TelegramSettings, pacer: Pacer) -> None:
        """It needs no `pacer`: the router paces every call that Telegram limits."""
        self._settings = settings
        self._session = new_session()
        self._api = Api(settings.token.get_secret_value(), settings.api_url.rstrip("/"), self._session)
        self._chats = Chats(settings.allow_chats)
        self._names: dict[str, str] = {}

    async def listen(self, inlet: Inlet) -> None:
        await Poller(self._api, self._chats, inlet, self._note_name).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, TELEGRAM, TEXT_LIMIT)

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        if action == "acknowledge":
            return (OVERALL,)
        # One a second, with the short bursts that Telegram allows.
        limits = (OVERALL, Limit(address.chat, 3, 3))
        return (*limits, Limit(address.chat, 20, 60)) if _is_group(address.chat) else limits

    async def send(self, part: Part) -> Receipt:
        return await self._following_migration(part.address.chat, lambda: self._send(part))

    async def edit(self, receipt: Receipt, part: Part) -> None:
        await self._following_migration(receipt.chat, lambda: self._edit(receipt, part))

    async def acknowledge(self, message: Message) -> None:
        chat, topic = self._chats.their_chat(message.address.chat), _topic(message.address.thread)
        await self._api.call("sendChatAction", chat_id=chat, message_thread_id=topic, action="typing")

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        file = await self._api.call("getFile", file_id=attachment.ref)
        if "file_path" not in file:
            raise Rejected("Telegram offers no download of this file")
        return await read_capped(self._session, f"{self._api.base_file_url}/{quote(file['file_path'])}", max_bytes)

    async def diagnose(self) -> list[Finding]:
        try:
            me = await self._api.call("getMe")
            webhook = await self._api.call("getWebhookInfo")
        except Misconfigured as error:
            return [Finding("Telegram token", "failed", "rejected", str(error))]
        except SendError as error:
            return [Finding("Telegram", "failed", str(error), "Check the network, any proxy, and telegram.api_url.")]
        findings = [Finding("Telegram token", "ok", f"signed in as @{me['username']}")]
        if webhook["url"]:
            findings.append(Finding("Telegram webhook", "failed", "a webhook takes this bot's messages", WEBHOOK_FIX))
        if me.get("can_join_groups") is False:
            fix = "Send /setjoingroups to @BotFather and choose Enable."
            findings.append(Finding("Telegram groups", "warning", "the bot cannot be added to groups", fix))
        if me.get("can_read_all_group_messages"):
            findings.append(Finding("Telegram privacy mode", "ok", "off, so the bot sees mentions in groups"))
        else:
            fix = "Make the bot a group admin, or send /setprivacy to @BotFather, choose Disable and add it again."
            findings.append(Finding("Telegram privacy mode", "warning", "on, so mentions in groups can be missed", fix))
        listed = (*self._settings.allow, *self._settings.admins, *self._settings.viewers)
        if names := [entry for entry in listed if not entry.isdecimal()]:
            fix = "List numeric user ids in telegram.allow, admins and viewers, not names."
            findings.append(Finding("Telegram people", "warning", f"no one has the id {', '.join(names)}", fix))
        return findings

    async def close(self) -> None:
        await self._session.close()

    async def _following_migration(self, chat: str, call: Callable[[], Awaitable[T]]) -> T:
        try:
            return await call()
        except Migrated as moved:
            self._chats.migrated(chat, moved.chat)
            return await call()

    async def _send(self, part: Part) -> Receipt:
        chat, thread, reply_to = part.address.chat, part.address.thread, part.reply_to
        if part.audience == "direct" and chat != part.user:
            chat, thread, reply_to = part.user, "", ""
        lead = self._mention(part, chat) + ("" if part.unsure_since is None else "(possible repeat) ")
        content: Json
        if part.file:
            check_size(len(part.file.data), UPLOAD_LIMIT)
            # Always a document: a photo would be recompressed and lose its name.
            document = InputFile(part.file.data, part.file.name)
            method, content = "sendDocument", {"document": document, "caption": lead or None, "parse_mode": "HTML"}
        else:
            method, content = "sendMessage", _text(part, lead)
        target, quoted = self._chats.their_chat(chat), self._chats.their_message(chat, reply_to)
        try:
            sent = await self._api.call(
                method,
                chat_id=target,
                message_thread_id=_topic(thread),
                reply_parameters={"message_id": quoted, "allow_sending_without_reply": True} if quoted else None,
                reply_markup=_keyboard(part),
                disable_notification=True if part.card and not part.notify else None,
                **content,
            )
        except Gone as error:
            if thread:
                raise
            raise Forbidden(f"the General topic is closed ({error})") from None
        return Receipt(self._chats.our_message(target, sent["message_id"]), self._chats.our_chat(target), thread)

    async def _edit(self, receipt: Receipt, part: Part) -> None:
        number = self._chats.their_message(receipt.chat, receipt.message_id)
        if number is None:
            raise Gone("the message stayed behind when the group became a supergroup")
        try:
            await self._api.call(
                "editMessageText",
                chat_id=self._chats.their_chat(receipt.chat),
                message_id=number,
                reply_markup=_keyboard(part),
                **_text(part, self._mention(part, receipt.chat)),
            )
        except Rejected as error:
            if "not modified" not in str(error):
                raise

    def _note_name(self, sender: Sender) -> None:
        if len(self._names) >= NAMES_KEPT:
            self._names.clear()
        self._names[sender.id] = sender.name

    def _mention(self, part: Part, chat: str) -> str:
        if not (part.notify and _is_group(chat) and part.user.isdecimal()):
            return ""
        # A mention needs a label, and names are not kept across restarts.
        name = clip(self._names.get(part.user, "").replace("@", ""), NAME_LIMIT) or "🔔"
        return f'<a href="tg://user?id={part.user}">{html.escape(name)}</a> '


def _is_group(chat: str) -> bool:
    return not chat.isdecimal()


def _topic(thread: str) -> int | None:
    # The General topic appears as 1 in links, but is reached by giving none.
    return int(thread) if thread.isdecimal() and thread != "1" else None


def _text(part: Part, lead: str) -> Json:
    body = card_text(part.card, TELEGRAM.escape, "<b>{}</b>", TEXT_LIMIT) if part.card else part.text
    text = f"{lead.rstrip()}\n{body}" if lead else body
    return {"text": text, "parse_mode": "HTML", "link_preview_options": NO_PREVIEW}


def _keyboard(part: Part) -> Json | None:
    keys = [{"text": button.label, "callback_data": button.command} for button in part.buttons]
    # Telegram cuts labels short to fit a row on a phone.
    rows = [keys] if sum(len(key["text"]) for key in keys) <= 24 else [[key] for key in keys]
    return {"inline_keyboard": rows} if keys else None
