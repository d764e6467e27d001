"""A part as the body of a Discord message."""

from typing import Any

from bot.platforms.discord.rest import Json
from bot.platforms.shortening import truncate
from router.markdown.dialects import DISCORD
from router.markdown.split import units
from router.messages import Card, Message
from router.messages.types import MAX_MENTIONS
from router.platforms.protocol import REPEAT_MARK, Part
from router.text import redact

SUPPRESS_EMBEDS, EPHEMERAL, LOADING = 1 << 2, 1 << 6, 1 << 7
TEXT_LIMIT = 2000 - len(f"<@{2**64}> " * (MAX_MENTIONS + 1) + f"{REPEAT_MARK}\n")

_COLOURS = {"queued": 0x99AAB5, "working": 0x5865F2, "waiting": 0xFEE75C, "good": 0x57F287, "bad": 0xED4245}
_ROW, _BUTTON, _GREY = 1, 2, 2
_BLANK = "\u200b"  # Discord refuses an empty field.


def thread_name(root: Part | Message) -> str:
    # The name stays after its message is deleted, which is what someone who pasted a secret is told to do.
    text = redact(root.card.title if isinstance(root, Part) and root.card else root.text)
    return truncate(" ".join(text[:400].split()), 100) or "crewline"


def body_of(part: Part, *, repeat: bool = False) -> dict[str, Any]:
    """Every key is always given, so that an edit leaves nothing of what the message showed before."""
    pinged = [user for user in part.pinged if user.isdecimal()]
    opening = " ".join([*(f"<@{user}>" for user in pinged), *([REPEAT_MARK] if repeat else [])])
    # Discord refuses two buttons with one custom_id.
    labels = {button.command: truncate(button.label, 80) for button in part.buttons}
    buttons = [{"type": _BUTTON, "style": _GREY, "label": label, "custom_id": data} for data, label in labels.items()]
    body: dict[str, Any] = {
        # A fence, heading or list has to begin a line.
        "content": f"{opening}\n{part.text}".strip(),
        "embeds": [_embed(part.card)] if part.card else [],
        "components": [{"type": _ROW, "components": buttons}] if buttons else [],
        "allowed_mentions": {"parse": [], "users": pinged, "replied_user": False},
        "flags": 0 if part.card else SUPPRESS_EMBEDS,
    }
    if part.file:
        body["attachments"] = [{"id": "0", "filename": part.file.name}]
    return body


def matches(message: Json, part: Part) -> bool:
    """Whether a message of the bot's is this part. A card may have been edited since, so only its title counts."""
    body = body_of(part)
    return (
        message["content"].strip() == body["content"]
        and [embed.get("title") for embed in message["embeds"]] == [embed["title"] for embed in body["embeds"]]
        and [file["size"] for file in message["attachments"]] == ([len(part.file.data)] if part.file else [])
    )


def _embed(card: Card) -> Json:
    def plain(text: str, limit: int) -> str:
        return truncate(DISCORD.escape(text), limit).strip() or _BLANK

    title = plain(card.title, 256)
    fields = [
        {"name": plain(label, 100), "value": plain(value, 400), "inline": len(value) <= 40}
        for label, value in card.fields
    ]
    embed = {"title": title, "color": _COLOURS[card.tone], "fields": fields}
    if card.checklist:
        # All the strings of an embed share 6,000 units, and escaping can double a card's length.
        used = title + "".join(f"{field['name']}{field['value']}" for field in fields)
        room = min(4096, 6000 - units(used))
        embed["description"] = truncate("\n".join(plain(line, 400) for line in card.checklist), room)
    return embed
