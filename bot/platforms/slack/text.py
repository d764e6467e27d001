"""Slack's markup, read as plain text."""

import re
from collections.abc import Callable, Iterator

from router.http.client import Json
from router.messages.types import mention_of

_MARKUP = re.compile(r"<([^<>|]+)(?:\|([^<>]*))?>")


NameOf = Callable[[str], str]


def no_names(slack_id: str) -> str:
    return ""


def plain(markup: str, name_of: NameOf = no_names) -> str:
    text = _MARKUP.sub(lambda found: _readable(found, name_of), markup)
    # Slack escapes these three only, so `html.unescape` would change what people typed.
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").strip()


def _readable(found: re.Match[str], name_of: NameOf) -> str:
    target, label = found.groups("")
    if target[0] == "@":
        return mention_of(name_of(target[1:]) or label, "slack", target[1:])
    if target[0] == "#":
        return f"#{label or name_of(target[1:]) or target[1:]}"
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
