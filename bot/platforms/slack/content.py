"""All that a reader sees in a Slack message. Its `text` lacks tables, forwards, previews and most of an app's card."""

import html
from collections.abc import Iterable

from router.http.client import Json
from router.messages import Attachment
from router.messages.types import Quote

_RICH_PARTS = ("rich_text_section", "rich_text_preformatted", "rich_text_quote")
_POINTERS = {
    "user": "@{user_id}",
    "channel": "#{channel_id}",
    "usergroup": "!subteam^{usergroup_id}",
    "broadcast": "!{range}",
}
_NOT_SHOWN = ("confirm", "options", "option_groups", "placeholder")


def markup_of(message: Json) -> str:
    """What the author put in the message, in Slack's markup."""
    text: str = message.get("text") or ""
    # The rich text of a person's message repeats `text`. An app's `text` is often only a summary for notifications.
    repeats = bool(text) and "bot_id" not in message
    blocks = [block for block in message.get("blocks", ()) if not (repeats and block.get("type") == "rich_text")]
    shown = _lines([_read(blocks), *(_card(item) for item in message.get("attachments", ()) if not _is_quote(item))])
    return _lines(["" if "bot_id" in message and text in shown else text, shown])


def quotes_of(message: Json) -> list[Quote]:
    """The messages that it forwards or links to, and other apps' previews of its links. Their text is markup."""
    return [
        Quote.of(_card(item | {"author_name": ""}), files_of(item), item.get("author_name", ""), "forward")
        if item.get("is_share") or item.get("is_msg_unfurl")
        else Quote(_card(item), item.get("service_name", ""), "preview")
        for item in message.get("attachments", ())
        if _is_quote(item)
    ]


def files_of(message: Json) -> tuple[Attachment, ...]:
    """Its own files, and those of the messages that it forwards."""
    # Only the id is always present: a file from another organisation comes without its details.
    return tuple(
        Attachment(
            name=string(file.get("name") or file["id"]),
            media_type=string(file.get("mimetype") or "application/octet-stream"),
            size=int(file.get("size") or 0),
            ref=string(file["id"]),
            source=file["id"],
        )
        for holder in (message, *message.get("attachments", ()))
        for file in holder.get("files", ())
        if file.get("mode") != "tombstone"
    )


def string(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError(f"expected a string, not {value!r:.40}")
    return value


def _is_quote(attachment: Json) -> bool:
    return any(
        attachment.get(key) for key in ("is_share", "is_msg_unfurl", "is_app_unfurl", "from_url", "original_url")
    )


def _card(attachment: Json) -> str:
    title = _linked(attachment.get("title", ""), attachment.get("title_link"))
    shared = [each.get("message", {}) for each in attachment.get("message_blocks", ())]
    lines = [attachment.get("pretext"), attachment.get("author_name"), title]
    lines += [markup_of(message | {"text": attachment.get("text")}) for message in shared] or [attachment.get("text")]
    lines += [f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields", ())]
    lines += [_read(attachment.get("blocks")), _read(attachment.get("actions")), attachment.get("footer")]
    lines.append(attachment.get("image_url") and f"[image: <{attachment['image_url']}>]")
    return _lines(lines) or attachment.get("fallback", "")


def _read(value: object) -> str:
    """Any part of Block Kit. A kind that is not known here gives all the text that it holds."""
    if isinstance(value, list):
        return _lines(map(_read, value))
    if not isinstance(value, dict):
        return ""
    match kind := value.get("type"):
        case "text" | "raw_text" | "raw_number":
            return _escaped(value.get("text", value.get("value", "")))
        case "link":
            return _linked(_escaped(value.get("text", "")), value["url"])
        case "emoji":
            return f":{value['name']}:"
        case "image":
            return f"[image: {_linked(_escaped(value.get('alt_text', '')), value.get('image_url'))}]"
        case "button":
            label = value["text"] if isinstance(value["text"], str) else _read(value["text"])
            return _linked(label, value["url"]) if value.get("url") else ""
        case "table" | "data_table":
            return _lines(" | ".join(_read(cell).replace("\n", " ") for cell in row) for row in value["rows"])
        case "rich_text_list":
            return _lines(f"• {_read(item)}" for item in value["elements"])
        case _ if kind in _RICH_PARTS:
            return "".join(map(_read, value["elements"]))
        case _ if kind in _POINTERS:
            return f"<{_POINTERS[kind].format_map(value)}>"
    return _lines(
        item if key in ("text", "title", "fallback") and isinstance(item, str) else _read(item)
        for key, item in value.items()
        if key not in _NOT_SHOWN
    )


def _escaped(text: object) -> str:
    return html.escape(str(text), quote=False)


def _linked(label: str, url: str | None) -> str:
    if not url:
        return label
    address = f"<{url.replace('|', '%7C')}>"
    return f"{label} ({address})" if label and label != _escaped(url) else address


def _lines(lines: Iterable[str | None]) -> str:
    return "\n".join(filter(None, lines))
