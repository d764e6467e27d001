"""Parsing Telegram's updates into messages."""

import mimetypes
import re
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People, name_of
from router.http.client import Json
from router.messages import Address, Attachment, Message
from router.messages.types import mention_of

COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)")
# Animations need no entry, because Telegram also lists each one as a document.
MEDIA = {
    "document": "application/octet-stream",
    "photo": "image/jpeg",
    "video": "video/mp4",
    "video_note": "video/mp4",
    "audio": "audio/mpeg",
    "voice": "audio/ogg",
}


@dataclass(frozen=True, slots=True)
class UpdateParser:
    bot_id: int
    username: str
    """In lower case."""
    commands: Collection[str]
    migrations: Migrations
    people: People

    def parse(self, update: Json) -> Message | None:
        """None for an update that is not for us. A malformed one raises one of `PARSE_ERRORS`."""
        if "callback_query" in update:
            message = self._press(update["callback_query"])
        elif "message" in update:
            message = self._message(update["message"])
        else:
            return None
        if message:
            for text in (message.text, message.quoted, message.sender.name, *(a.name for a in message.attachments)):
                text.encode()  # Raises for half a surrogate pair, which JSON can carry and no database will store.
        return message

    def _press(self, query: Json) -> Message | None:
        if "message" not in query or not query.get("data", "").startswith("/"):
            return None
        raw = query["message"]
        message_id = self._id(raw["chat"], raw)
        return Message(
            f"{message_id}-{query['id']}",
            self._address(raw),
            self.people.sender(query),
            time.time(),
            query["data"],
            source="button",
            direct=raw["chat"]["type"] == "private",
            reply_to=message_id,
            chat_name=raw["chat"].get("title", ""),
        )

    def _message(self, raw: Json) -> Message | None:
        if "migrate_to_chat_id" in raw:
            self.migrations.add(str(raw["chat"]["id"]), str(raw["migrate_to_chat_id"]))
        elif "migrate_from_chat_id" in raw:
            self.migrations.add(str(raw["migrate_from_chat_id"]), str(raw["chat"]["id"]))
        text, mentioned = self._text(raw)
        attachments = tuple(_attachments(raw))
        if "rich_message" in raw and not text:
            raise ValueError("a rich message has no plain text")
        if not (text or mentioned or attachments) or self._is_ours(raw):
            return None
        if "forward_origin" in raw:
            # A forwarded command or mention was not written by the sender, so it is only text.
            text, mentioned = text and f"Forwarded: {text}", False

        direct, is_command = raw["chat"]["type"] == "private", False
        if command := COMMAND.match(text):
            name, bot = command.groups()
            if bot and bot.lower() != self.username:
                return None
            text = f"/{name}{text[command.end() :]}"
            is_command = direct or mentioned or bool(bot) or name.lower() in self.commands

        replied = raw.get("reply_to_message", {})
        if "forum_topic_created" in replied:  # Every message in a topic is given as a reply to its root.
            replied = {}
        to_us = self._is_ours(replied)
        if (mentioned or is_command) and not to_us:
            attachments += tuple(_attachments(replied))  # Mentioning the bot in a reply to a file attaches that file.
        return Message(
            self._id(raw["chat"], raw),
            self._address(raw),
            self.people.sender(raw),
            float(raw["date"]),
            text,
            attachments,
            source="command" if is_command else "message",
            direct=direct,
            addressed=direct or mentioned or is_command or to_us,
            reply_to=self._id(raw["chat"], replied) if replied else "",
            quoted=raw.get("quote", {}).get("text") or self._text(replied)[0],
            chat_name=raw["chat"].get("title", ""),
        )

    def _text(self, raw: Json) -> tuple[str, bool]:
        """The text, with link targets added and the bot's mention removed, and whether it mentioned the bot."""
        text = raw.get("text") or raw.get("caption") or _location(raw)
        entities = raw.get("entities") or raw.get("caption_entities")
        if not entities:
            return text.strip(), False
        encoded, pieces, done, mentioned = text.encode("utf-16-le"), [], 0, False

        def between(start: int, end: int | None) -> str:
            return str(encoded[start:end], "utf-16-le", "replace")

        for entity in entities:
            start, end = 2 * entity["offset"], 2 * (entity["offset"] + entity["length"])
            if start < done:
                continue
            if entity["type"] == "text_link" and entity["url"] != between(start, end):
                pieces.append(f"{between(done, end)} ({entity['url']})")
                done = end
            elif (entity["type"] == "mention" and between(start + 2, end).lower() == self.username) or (
                entity["type"] == "text_mention" and entity["user"]["id"] == self.bot_id
            ):
                pieces.append(between(done, start))
                filler = re.match(r"[,:]? ?", between(end, end + 4))
                done, mentioned = end + (2 * filler.end() if filler else 0), True
            elif person := self._mentioned(entity, between(start, end)):
                pieces.append(between(done, start) + person)
                done = end
        return "".join([*pieces, between(done, None)]).strip(), mentioned

    def _mentioned(self, entity: Json, typed: str) -> str:
        if entity["type"] == "text_mention":
            return mention_of(name_of(entity["user"]), "telegram", str(entity["user"]["id"]))
        known = self.people.with_username(typed[1:]) if entity["type"] == "mention" else None
        return mention_of(typed[1:], "telegram", known.id) if known else ""

    def _is_ours(self, raw: Json) -> bool:
        return "from" in raw and raw["from"]["id"] == self.bot_id

    def _id(self, chat: Json, raw: Json) -> str:
        return self.migrations.stored_message(str(chat["id"]), int(raw["message_id"]))

    def _address(self, raw: Json) -> Address:
        # Reply chains outside forums carry a thread id too, which cannot be sent to.
        topic = str(raw["message_thread_id"]) if raw.get("is_topic_message") else ""
        chat = str(raw["chat"]["id"])
        return Address("telegram", str(self.bot_id), self.migrations.stored_chat(chat), topic, chat)


def album_of(update: Json) -> str | None:
    message = update.get("message")
    return str(message["media_group_id"]) if isinstance(message, dict) and "media_group_id" in message else None


def merge_album(album: Message, piece: Message) -> Message:
    """The result has the last piece's id, so that an album that comes again with more pieces is not a repeat."""
    return replace(
        album if album.addressed and album.text else piece,
        id=piece.id,
        text="\n".join(filter(None, (album.text, piece.text))),
        attachments=album.attachments + piece.attachments,
    )


def _location(raw: Json) -> str:
    return "Location: {latitude}, {longitude}".format_map(raw["location"]) if "location" in raw else ""


def _attachments(raw: Json) -> Iterator[Attachment]:
    for kind, usual_type in MEDIA.items():
        if kind in raw:
            file = raw[kind][-1] if kind == "photo" else raw[kind]  # A photo's sizes come smallest first.
            media_type = str(file.get("mime_type", usual_type))
            name = file.get("file_name") or f"{kind}-{raw['message_id']}{mimetypes.guess_extension(media_type) or ''}"
            yield Attachment(name, media_type, int(file.get("file_size", 0)), str(file["file_id"]))
