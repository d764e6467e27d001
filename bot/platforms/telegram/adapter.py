"""The Telegram adapter."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import TypeVar
from urllib.parse import quote

from telegram import InlineKeyboardButton, InlineKeyboardMarkup, InputFile, LinkPreviewOptions, ReplyParameters
from telegram.constants import ReactionEmoji

from bot.config.platforms import TelegramSettings
from bot.platforms.cards import card_text
from bot.platforms.telegram import doctor, members
from bot.platforms.telegram.api import Migrated, new_bot, translate_errors
from bot.platforms.telegram.content import attachments_of
from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People
from bot.platforms.telegram.poller import Poller
from router.http.client import Json, check_size, new_session, read_capped
from router.markdown.dialects import TELEGRAM
from router.markdown.split import split
from router.messages import Address, Attachment, Departure, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import (
    REPEAT_MARK,
    Action,
    Finding,
    Forbidden,
    Gone,
    Inlet,
    Part,
    Receipt,
    Rejected,
)

T = TypeVar("T")

TEXT_LIMIT = 4096 - 216  # Leaves room for pings and the repeat mark.
UPLOAD_LIMIT = 50 << 20
OVERALL = Limit("all", 30, 1)
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


class Telegram:
    def __init__(self, settings: TelegramSettings, pacer: Pacer) -> None:
        self._settings, self._pacer = settings, pacer
        self._session = new_session()
        self._bot = new_bot(settings.token.get_secret_value(), settings.api_url.rstrip("/"), self._session)
        self._migrations = Migrations(settings)
        self._people = People()

    async def listen(self, inlet: Inlet) -> None:
        await Poller(self._bot, self._migrations, inlet, self._people).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, TELEGRAM, TEXT_LIMIT)

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        if action == "acknowledge":
            return (OVERALL,)
        if action == "react":  # Telegram publishes no rate for reactions, so they keep to a chat's one a second.
            return (OVERALL, Limit(f"reactions:{address.chat}", 3, 3))
        # Telegram allows a message a second in each chat, with short bursts.
        limits = (OVERALL, Limit(address.chat, 3, 3))
        return (*limits, Limit(address.chat, 20, 60)) if _is_group(address.chat) else limits

    async def send(self, part: Part) -> Receipt:
        return await self._following_migration(part.address.chat, lambda: self._send(part))

    async def edit(self, receipt: Receipt, part: Part) -> None:
        await self._following_migration(receipt.chat, lambda: self._edit(receipt, part))

    async def delete(self, receipt: Receipt) -> None:
        if number := self._migrations.telegram_message(receipt.chat, receipt.message_id):
            with translate_errors():
                await self._bot.delete_message(self._migrations.telegram_chat(receipt.chat), number)

    async def acknowledge(self, message: Message) -> bool:
        chat, topic = self._migrations.telegram_chat(message.address.chat), _topic(message.address.thread)
        with translate_errors():
            await self._bot.send_chat_action(chat, "typing", topic)
        return False

    async def react(self, message: Message) -> None:
        chat = message.address.chat
        if number := self._migrations.telegram_message(chat, message.id):
            with translate_errors():
                await self._bot.set_message_reaction(self._migrations.telegram_chat(chat), number, ReactionEmoji.EYES)

    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        check_size(attachment.size, max_bytes)
        with translate_errors():
            file = await self._bot.get_file(attachment.ref)
        if not file.file_path:
            raise Rejected("Telegram offers no download of this file")
        # The library's own download has no size limit, and it puts the path in the URL unquoted.
        base = f"{self._bot.base_file_url}/"
        return await read_capped(self._session, base + quote(file.file_path.removeprefix(base)), max_bytes)

    def left_chat(self, chat: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        return members.left_chat(self._bot, self._pacer, self._migrations, chat, users)

    async def diagnose(self) -> list[Finding]:
        return await doctor.diagnose(self._bot, self._settings)

    async def close(self) -> None:
        await self._session.close()

    async def _following_migration(self, chat: str, call: Callable[[], Awaitable[T]]) -> T:
        try:
            return await call()
        except Migrated as moved:
            self._migrations.add(chat, moved.chat)
            return await call()

    async def _send(self, part: Part) -> Receipt:
        chat, thread, reply_to = part.address.chat, part.address.thread, part.reply_to
        if part.audience == "direct" and chat != part.user:
            chat, thread, reply_to = part.user, "", ""
        prefix = await self._pings(part, chat) + ("" if part.unsure_since is None else f"{REPEAT_MARK} ")
        target, quoted = self._migrations.telegram_chat(chat), self._migrations.telegram_message(chat, reply_to)
        options: Json = {
            "parse_mode": "HTML",
            "message_thread_id": _topic(thread),
            "reply_parameters": ReplyParameters(quoted, allow_sending_without_reply=True) if quoted else None,
            "reply_markup": _keyboard(part),
            "disable_notification": True if part.card and not part.pinged else None,
        }
        try:
            with translate_errors():
                if part.file:
                    check_size(len(part.file.data), UPLOAD_LIMIT)
                    # A photo would be recompressed and lose its name, so every file is sent as a document.
                    # With detection on, Telegram would still turn a GIF into a video and a WebP into a sticker.
                    document = InputFile(part.file.data, part.file.name)
                    sent = await self._bot.send_document(
                        target, document, prefix or None, disable_content_type_detection=True, **options
                    )
                else:
                    text = _text(part, prefix)
                    sent = await self._bot.send_message(target, text, link_preview_options=NO_PREVIEW, **options)
        except Gone as error:
            if thread:
                raise
            raise Forbidden(f"the General topic is closed ({error})") from None
        message_id = self._migrations.stored_message(target, sent.message_id)
        file = next(iter(attachments_of(sent.to_dict())), None) if part.file else None
        return Receipt(message_id, self._migrations.stored_chat(target), thread, attachment=file)

    async def _edit(self, receipt: Receipt, part: Part) -> None:
        number = self._migrations.telegram_message(receipt.chat, receipt.message_id)
        if number is None:
            raise Gone("the message stayed behind when the group became a supergroup")
        chat, text = self._migrations.telegram_chat(receipt.chat), _text(part, await self._pings(part, receipt.chat))
        try:
            with translate_errors():
                await self._bot.edit_message_text(
                    text, chat, number, parse_mode="HTML", reply_markup=_keyboard(part), link_preview_options=NO_PREVIEW
                )
        except Rejected as error:
            if "not modified" not in str(error):
                raise

    async def _pings(self, part: Part, chat: str) -> str:
        users = filter(str.isdecimal, part.pinged) if _is_group(chat) else ()
        group = self._migrations.telegram_chat(chat)
        return "".join([await self._people.ping(self._bot, group, user) for user in users])


def _is_group(chat: str) -> bool:
    return not chat.isdecimal()


def _topic(thread: str) -> int | None:
    # The General topic has the id 1 in links, but a message to it must have no topic id.
    return int(thread) if thread.isdecimal() and thread != "1" else None


def _text(part: Part, prefix: str) -> str:
    body = card_text(part.card, TELEGRAM.escape, "<b>{}</b>", TEXT_LIMIT) if part.card else part.text
    return f"{prefix.rstrip()}\n{body}" if prefix else body


def _keyboard(part: Part) -> InlineKeyboardMarkup | None:
    keys = [InlineKeyboardButton(button.label, callback_data=button.command) for button in part.buttons]
    # Telegram cuts labels short to fit a row on a phone.
    rows = [keys] if sum(len(key.text) for key in keys) <= 24 else [[key] for key in keys]
    return InlineKeyboardMarkup(rows) if keys else None
