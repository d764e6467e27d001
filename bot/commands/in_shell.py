"""Answers are written for a chat. In a shell, the commands that they name are typed differently."""

import re
from collections.abc import Collection

from router.markdown.quoting import literal
from router.outbox.parts import HINT

ONLY_IN_CHAT = ("new", "confirm", "web")
RENAMED = {"task": "post", "run": "runbook"}


def respelled(markdown: str, commands: Collection[str]) -> str:
    """Turn `/task TEXT` into `crewline post TEXT`. Do not use it on a model's text, where `/status` may be a path."""

    def as_typed(hint: re.Match[str]) -> str:
        name, space, arguments = hint[1].removeprefix("/").partition(" ")
        known = name in commands and name not in ONLY_IN_CHAT
        return literal(f"`crewline {RENAMED.get(name, name)}{space}{arguments}`") if known else hint[0]

    return HINT.sub(as_typed, markdown)


def prompt(text: str) -> str:
    """Adapt a request's instructions to the shell. They are its first paragraph; the rest is the agent's text."""
    how, gap, asked = text.partition("\n\n")
    return respelled(how.replace("Reply here, or send", "Run"), ("answer", "approve", "deny")) + gap + asked
