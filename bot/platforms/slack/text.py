"""Slack's markup, read as plain text."""

import re
from collections.abc import Callable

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
