"""Answers are written for a chat. In a shell, the commands that they name are typed differently."""

import re

from bot.commands.table import COMMANDS
from router.markdown.quoting import literal

ONLY_IN_CHAT = ("new", "confirm", "web")
RENAMED = {"task": "post", "run": "runbook"}
_COMMAND = re.compile(r"(?<![\\`])`/(?P<name>[a-z]+)(?P<arguments> [^`\n]*)?`")


def respelled(markdown: str) -> str:
    """`/task TEXT` becomes `crewline post TEXT`. Not for a model's words, in which `/status` may be a path."""
    return _COMMAND.sub(_as_typed, markdown)


def _as_typed(found: re.Match[str]) -> str:
    if (name := found["name"]) not in COMMANDS or name in ONLY_IN_CHAT:
        return found[0]
    return literal(f"`crewline {RENAMED.get(name, name)}{found['arguments'] or ''}`")


def prompt(text: str) -> str:
    """Only the first paragraph is our own. It says how to respond."""
    how, gap, asked = text.partition("\n\n")
    return respelled(re.sub(r"; on the host, `.*`", "", how).replace("Reply here, or send", "Run")) + gap + asked
