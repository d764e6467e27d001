"""Converting Discord's messages to the router's."""

import re
from collections.abc import Iterable
from datetime import UTC, datetime

from bot.platforms.discord.directory import Channel, Directory
from bot.platforms.discord.rest import Json
from bot.platforms.discord.snowflakes import time_of
from router.messages import Address, Attachment, Message, Sender
from router.messages.types import mention_of

PLATFORM = "discord"
_USER_TYPES = (0, 19)  # A plain message and a reply. Other types are notices, such as of a pin or a new thread.
_MARKUP = re.compile(r"<(?:(@!?|@&|#)(\d+)|a?(:\w+:)\d+|t:(\d{1,11})(?::\w)?)>( ?)")


def should_read(data: Json, me: str) -> bool:
    return data["author"]["id"] != me and data["type"] in _USER_TYPES


def read_message(data: Json, channel: Channel, directory: Directory) -> Message | None:
    """None for a message that cannot be meant for the bot."""
    me, replied = directory.me, data.get("referenced_message") or {}
    forwarded = [snapshot["message"] for snapshot in data.get("message_snapshots", ())]
    reply_to = "" if forwarded else (data.get("message_reference") or {}).get("message_id", "")
    addressed = (
        not channel.guild
        or any(user["id"] == me for user in data["mentions"])
        or not directory.own_roles.isdisjoint(data["mention_roles"])
        or replied.get("author", {}).get("id") == me
    )
    if not (addressed or channel.parent or reply_to):
        return None
    text = text_of(data, directory)
    attachments = attachments_of(data, channel.id)
    if not (addressed or text or attachments):
        return None  # Without the Message Content intent, messages for others arrive empty.
    return Message(
        id=data["id"],
        address=address_of(channel, me, data["id"] if channel.guild else ""),
        sender=sender_of(data["author"], data.get("member"), webhook="webhook_id" in data),
        time=time_of(data["id"]),
        text=text,
        attachments=attachments,
        direct=not channel.guild,
        addressed=addressed,
        in_thread=bool(channel.parent),
        reply_to=reply_to,
        quoted="\n".join(text_of(quoted, directory) for quoted in ([replied] if replied else forwarded)),
        chat_name=directory.chat_name(channel),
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


def text_of(data: Json, directory: Directory) -> str:
    """A message's text, including the embeds that alerts and cards use. Link previews are left out."""
    lines = [data["content"]]
    for embed in data.get("embeds", ()):
        if embed.get("type") == "rich":
            lines += [embed.get("title"), embed.get("description")]
            lines += [f"{field['name']}: {field['value']}" for field in embed.get("fields", ())]
    return replace_markup("\n".join(filter(None, lines)), data.get("mentions", ()), directory)


def replace_markup(text: str, users: Iterable[Json], directory: Directory) -> str:
    """Replace mentions with names, and remove mentions of the bot."""
    names = {user["id"]: user.get("member", {}).get("nick") or name_of(user) for user in users}

    def replace(match: re.Match[str]) -> str:
        kind, target, emoji, seconds, space = match.groups()
        if target == directory.me or target in directory.own_roles:
            return ""
        if emoji:
            return f"{emoji}{space}"
        if seconds:
            return f"{datetime.fromtimestamp(int(seconds), UTC):%Y-%m-%d %H:%M} UTC{space}"
        if kind == "#":
            channel = directory.channels.get(target)
            return f"#{channel.name if channel else target}{space}"
        if kind == "@&":
            return f"@{directory.roles.get(target, target)}{space}"
        return f"{mention_of(names.get(target, ''), PLATFORM, target)}{space}"

    return _MARKUP.sub(replace, text).strip()


def files_in(data: Json) -> list[Json]:
    """A message's attachments, and those of any message that it forwards."""
    holders = [data, *(snapshot["message"] for snapshot in data.get("message_snapshots", ()))]
    return [file for holder in holders for file in holder.get("attachments", ())]


def attachments_of(data: Json, channel_id: str) -> tuple[Attachment, ...]:
    return tuple(
        Attachment(
            name=file["filename"],
            media_type=(file.get("content_type") or "application/octet-stream").partition(";")[0],
            size=file["size"],
            # The link expires, and the ids are needed to get a new one.
            ref=f"{channel_id} {data['id']} {file['id']} {file['url']}",
        )
        for file in files_in(data)
    )
