"""Converting Discord's messages to the router's."""

import re
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime

from bot.platforms.discord.content import attachments_of, forwarded_in, markup_of, previews_in
from bot.platforms.discord.directory import Channel, Directory
from bot.platforms.discord.rest import Json
from bot.platforms.discord.snowflakes import time_of
from router.messages import Address, Message, Sender
from router.messages.types import Quote, QuoteKind, mention_of

PLATFORM = "discord"
HIDDEN = "[Discord hides its text, because the bot lacks the Message Content Intent.]"
_USER_TYPES = (0, 19)  # A plain message and a reply. Other types are notices, such as of a pin or a new thread.
_MARKUP = re.compile(r"<(?:(@!?|@&|#)(\d+)|a?(:\w+:)\d+|t:(\d{1,11})(?::\w)?)>( ?)")


def should_read(data: Json, me: str) -> bool:
    return data["author"]["id"] != me and data["type"] in _USER_TYPES


def read_message(data: Json, channel: Channel, directory: Directory) -> Message | None:
    """None for a message that cannot be meant for the bot."""
    me, replied = directory.me, data.get("referenced_message") or {}
    to_us = replied.get("author", {}).get("id") == me
    addressed = (
        not channel.guild
        or any(user["id"] == me for user in data["mentions"])
        or not directory.own_roles.isdisjoint(data["mention_roles"])
        or to_us
    )
    if not (addressed or channel.parent or _reply_to(data) or forwarded_in(data)):
        return None
    message = replace(read_earlier(data, channel, directory), addressed=addressed)
    if not (addressed or message.text or message.shows_more):
        return None  # Without the Message Content intent, messages for others arrive empty.
    return quoting(message, replied, channel, directory, "reply") if replied else message


def _reply_to(data: Json) -> str:
    return "" if forwarded_in(data) else (data.get("message_reference") or {}).get("message_id", "")


def quoting(message: Message, data: Json, channel: Channel, directory: Directory, kind: QuoteKind) -> Message:
    """The message, with the text and files of an earlier one that it points at."""
    earlier = read_earlier(data, channel, directory)
    text = "\n".join(filter(None, (earlier.text, earlier.quoted)))
    quote = Quote.of(text, earlier.attachments, earlier.sender.label(PLATFORM), kind)
    quote = replace(quote, text=quote.text or HIDDEN, ours=kind == "reply" and earlier.sender.id == directory.me)
    return replace(message, quotes=(quote, *message.quotes), attachments=message.attachments + earlier.attachments)


def read_earlier(data: Json, channel: Channel, directory: Directory) -> Message:
    """Any message, without the text that it replies to."""
    forwards = [Quote(_text_of(shared, directory) or "[files]", kind="forward") for shared in forwarded_in(data)]
    return Message(
        id=data["id"],
        address=address_of(channel, directory.me, data["id"] if channel.guild else ""),
        sender=sender_of(data["author"], data.get("member"), webhook="webhook_id" in data),
        time=time_of(data["id"]),
        text=_text_of(data, directory),
        attachments=attachments_of(data, channel.id),
        direct=not channel.guild,
        in_thread=bool(channel.parent),
        in_private_thread=channel.is_private_thread,
        reply_to=_reply_to(data),
        quotes=(*forwards, *(Quote(text, kind="preview") for text in previews_in(data))),
        chat_name=directory.chat_name(channel),
        more="items" if forwards else "",  # A comment on a forward follows it as a message of its own.
    )


def address_of(channel: Channel, me: str, root: str = "") -> Address:
    chat, thread = (channel.parent, channel.id) if channel.parent else (channel.id, root)
    return Address(PLATFORM, me, chat, thread, channel.guild or "@me")


def sender_of(user: Json, member: Json | None, *, webhook: bool = False) -> Sender:
    return Sender(
        id=user["id"],
        name=(member or {}).get("nick") or name_of(user),
        groups=tuple(member["roles"]) if member else None,
        bot=webhook or user.get("bot", False),
    )


def name_of(user: Json) -> str:
    return str(user.get("global_name") or user["username"])


def _text_of(data: Json, directory: Directory) -> str:
    return replace_markup(markup_of(data), data.get("mentions", ()), directory)


def replace_markup(text: str, users: Iterable[Json], directory: Directory) -> str:
    """Replace mentions with names, and remove mentions of the bot."""
    names = {user["id"]: user.get("member", {}).get("nick") or name_of(user) for user in users}

    def readable(match: re.Match[str]) -> str:
        kind, target, emoji, seconds, space = match.groups()
        if target == directory.me or target in directory.own_roles:
            return ""
        if emoji:
            return f"{emoji}{space}"
        if seconds:
            return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d %H:%M} UTC{space}"
        if kind == "#":
            channel = directory.channels.get(target)
            # Anyone can name a thread. As one word, the name cannot add arguments to a command.
            return f"#{'-'.join(channel.name.split()) if channel else target}{space}"
        if kind == "@&":
            return f"@{directory.roles.get(target, target)}{space}"
        return f"{mention_of(names.get(target, ''), PLATFORM, target)}{space}"

    return _MARKUP.sub(readable, text).strip()
