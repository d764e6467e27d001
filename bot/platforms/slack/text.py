"""Slack's markup, read as plain text."""

import re
from collections.abc import Iterator

from bot.http.client import Json

_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


def plain(markup: str) -> str:
    # Slack escapes these three only, so `html.unescape` would change what people typed.
    return _MARKUP.sub(_readable, markup).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _readable(found: re.Match[str]) -> str:
    target, label = found.groups("")
    if target[0] in "@#":
        return target[0] + (label or target[1:])
    if target[0] == "!":
        return label or "@" + target[1:].removeprefix("subteam^")
    # Slack links a typed domain, address or number by itself, with the typed text as the label.
    if label in (target, target.partition(":")[2].removeprefix("//")):
        return label or target
    return f"{label} ({target})" if label else target


def markup_of(message: Json) -> str:
    """All of a message's text. Apps, such as alerting tools, put much of theirs in blocks and attachments."""
    text: str = message.get("text") or ""
    if "bot_id" not in message:
        return text
    texts = dict.fromkeys((text, *_strings([message.get("blocks"), message.get("attachments")])))
    return "\n".join(filter(None, texts))


def forwarded_text(message: Json) -> str:
    """The text of the messages that this one forwards."""
    return "\n".join(plain(item.get("text", "")) for item in message.get("attachments", ()) if item.get("is_share"))


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    # Rich text repeats the message's own text, and button labels are not content.
    elif isinstance(value, dict) and value.get("type") not in ("rich_text", "actions", "button"):
        for key, item in value.items():
            if key in ("pretext", "title", "text", "value") and isinstance(item, str):
                yield item
            else:
                yield from _strings(item)
