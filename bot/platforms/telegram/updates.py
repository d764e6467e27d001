"""Parsing Telegram's updates into messages."""

import re
import time
from collections.abc import Collection
from dataclasses import dataclass, replace

from bot.platforms.incoming import more_after
from bot.platforms.telegram.content import attachments_of, described, link_buttons, rich_text
from bot.platforms.telegram.members import departure_in
from bot.platforms.telegram.migrations import Migrations
from bot.platforms.telegram.people import People, name_of
from router.http.client import Json
from router.messages import Address, Departure, Message
from router.messages.types import More, Quote, mention_of

Read = Message | Departure | Exception | None
"""What an update turned out to be, or the error that reading it raised."""

COMMAND = re.compile(r"/(\w+)(?:@(\w+))?(?=\s|$)")


@dataclass(frozen=True, slots=True)
class UpdateParser:
    bot_id: int
    username: str
    """In lower case."""
    commands: Collection[str]
    migrations: Migrations
    people: People

    def parse(self, update: Json) -> Message | Departure | None:
        """None for an update that is not for us. A malformed one raises one of `PARSE_ERRORS`."""
        if departure := departure_in(update, self.migrations):
            return departure
        if "callback_query" in update:
            message = self._press(update["callback_query"])
        elif "message" in update:
            message = self._message(update["message"])
        elif edited := update.get("edited_message"):
            message = self._message(edited)
            message = message and replace(message, edited_at=float(edited["edit_date"]), more="")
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
        (text, mentioned), attachments = self._text(raw), attachments_of(raw)
        if not (text or mentioned or attachments) or self._is_ours(raw):
            return None
        more: More = "items" if "media_group_id" in raw else more_after(raw.get("text", ""))
        quotes: tuple[Quote, ...] = ()
        if origin := raw.get("forward_origin"):
            # A forwarded command or mention was not written by the sender, so it is only text.
            quotes = (Quote.of(text, attachments, _author_of(origin), "forward"),)
            text, mentioned, more = "", False, "items"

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
        if pointed_at := replied or raw.get("external_reply"):
            quotes += (self._quote(pointed_at, raw.get("quote", {}).get("text", "")),)
            attachments += attachments_of(pointed_at)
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
            quotes=quotes,
            chat_name=raw["chat"].get("title", ""),
            more=more,
        )

    def _quote(self, raw: Json, selected: str) -> Quote:
        """`selected` is the part that the sender picked out. Of another chat's message, Telegram gives no more."""
        text = self._text(raw)[0]
        if selected and selected != text:
            text = f"{text}\nThe part picked out: {selected}" if text else selected
        origin = raw.get("origin") or raw.get("forward_origin")
        author = _author_of(origin) if origin else self.people.sender(raw).label("telegram") if "from" in raw else ""
        return replace(Quote.of(text, attachments_of(raw), author), ours=self._is_ours(raw))

    def _text(self, raw: Json) -> tuple[str, bool]:
        """All that the message shows, without the bot's mention, and whether it had that."""
        if "rich_message" in raw and not raw.get("text"):
            mention = rf"(?i)(?<!\w)@{re.escape(self.username)}\b[,:]? ?|@[^@()\n]* \(telegram:{self.bot_id}\)[,:]? ?"
            text, mentions = re.subn(mention, "", rich_text(raw["rich_message"]))
            text, mentioned = text.strip(), mentions > 0
        else:
            text, mentioned = self._typed(raw)
        return "\n".join(filter(None, (text, described(raw), *link_buttons(raw)))), mentioned

    def _typed(self, raw: Json) -> tuple[str, bool]:
        """The text or caption, with the targets of its links and mentions added."""
        text = raw.get("text") or raw.get("caption", "")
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


def _author_of(origin: Json) -> str:
    """Of a forwarded message, or of one that is quoted from another chat."""
    author = origin.get("sender_user") or origin.get("sender_chat") or origin.get("chat")
    return name_of(author) if author else origin.get("sender_user_name", "")
