"""What a reader sees in a Telegram message that has no plain text: rich messages, polls, places and files."""

import mimetypes
from collections.abc import Iterator
from typing import Any

from bot.platforms.telegram.people import name_of
from router.http.client import Json
from router.messages import Attachment
from router.messages.types import mention_of

MEDIA = {
    "document": "application/octet-stream",
    "animation": "video/mp4",
    "photo": "image/jpeg",
    "video": "video/mp4",
    "video_note": "video/mp4",
    "audio": "audio/mpeg",
    "voice": "audio/ogg",
    "voice_note": "audio/ogg",
}
WITHHELD = ("story", "game", "invoice", "paid_media", "giveaway", "giveaway_winners")
_RICH_TEXTS = ("summary", "text", "expression", "alternative_text", "blocks", "items", "caption", "credit")


def described(raw: Json) -> str:
    """The content of a message that is not text or a file."""
    if poll := raw.get("poll"):
        options = [f"• {option['text']} ({option['voter_count']} votes)" for option in poll["options"]]
        return "\n".join([f"Poll: {poll['question']}", *options])
    if checklist := raw.get("checklist"):
        tasks = [f"[{'x' if task.get('completion_date') else ' '}] {task['text']}" for task in checklist["tasks"]]
        return "\n".join([checklist["title"], *tasks])
    if contact := raw.get("contact"):
        return f"Contact: {name_of(contact)}, {contact['phone_number']}"
    if place := raw.get("location"):
        venue = [raw["venue"][key] for key in ("title", "address")] if "venue" in raw else []
        return ", ".join([f"Location: {place['latitude']}", str(place["longitude"]), *venue])
    if sticker := raw.get("sticker"):
        return f"[sticker: {sticker['emoji']}]" if sticker.get("emoji") else "[sticker]"
    if dice := raw.get("dice"):
        return f"{dice.get('emoji', '')} {dice.get('value', '')}".strip()
    return "".join(f"[{kind.replace('_', ' ')}, which a bot cannot read]" for kind in WITHHELD if kind in raw)


def link_buttons(raw: Json) -> list[str]:
    rows = raw.get("reply_markup", {}).get("inline_keyboard", ())
    return [f"{key['text']} ({key['url']})" for row in rows for key in row if "url" in key]


def rich_text(value: Any, separator: str = "") -> str:
    """Any part of a rich message. A kind that is not known here gives the text that it holds."""
    if not isinstance(value, dict):
        return value if isinstance(value, str) else separator.join(filter(None, map(rich_text, value)))
    parts = [rich_text(value[key], "\n" * (key in ("blocks", "items"))) for key in _RICH_TEXTS if key in value]
    if "cells" in value:
        parts += [" | ".join(map(rich_text, row)) for row in value["cells"]]
    text = "\n".join(filter(None, (*parts, described(value))))
    if value.get("type") == "text_mention":
        return mention_of(name_of(value["user"]), "telegram", str(value["user"]["id"]))
    if "label" in value:
        box = f"[{'x' if value.get('is_checked') else ' '}] " if value.get("has_checkbox") else ""
        return f"{value['label']} {box}{text}"
    return f"{text} ({value['url']})" if value.get("url", text) != text else text


def attachments_of(raw: Json) -> tuple[Attachment, ...]:
    found = []
    for holder in (raw, *_blocks(raw.get("rich_message", {}))):
        for kind in filter(holder.__contains__, MEDIA):
            if kind == "animation" and "document" in holder:
                continue  # An ordinary message gives it as both.
            file = holder[kind][-1] if kind == "photo" else holder[kind]  # A photo's sizes come smallest first.
            media_type = str(file.get("mime_type", MEDIA[kind]))
            usual_name = f"{kind}-{raw.get('message_id', 0)}{mimetypes.guess_extension(media_type) or ''}"
            size = int(file.get("file_size", 0))
            found.append(Attachment(file.get("file_name") or usual_name, media_type, size, str(file["file_id"])))
    return tuple(found)


def _blocks(holder: Json) -> Iterator[Json]:
    for block in (*holder.get("blocks", ()), *holder.get("items", ())):
        yield block
        yield from _blocks(block)
