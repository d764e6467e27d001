"""What people and the lead said in a transcript, without the facts, files and tool calls between."""

import html
import re

from agents.model.client import text_of
from agents.model.transcript import Transcript
from router.store import load
from router.text import clipped

MAX_MESSAGES, MESSAGE_CHARACTERS = 12, 2000
MESSAGE = re.compile(r'^<channel:\w+ sender="([^"]*)"[^>]*>\n(.*?)\n</channel:', re.DOTALL | re.MULTILINE)


def conversation_so_far(transcript: Transcript) -> str:
    """The last messages before the one that is being answered."""
    lines, before_last_input = [], 0
    for step in transcript.steps:
        if step.kind == "input":
            lines += [(html.unescape(sender), text) for sender, text in MESSAGE.findall(_texts(step.content))]
            before_last_input = len(lines) - 1
        elif step.kind == "reply" and (text := text_of(load(step.content))):
            lines.append(("lead", text))
    earlier = lines[: max(before_last_input, 0)][-MAX_MESSAGES:]
    return "\n".join(f"{sender}: {clipped(text, MESSAGE_CHARACTERS)}" for sender, text in earlier)


def _texts(content: str) -> str:
    return "\n".join(block.get("text", "") for block in load(content))
