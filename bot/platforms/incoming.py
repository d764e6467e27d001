"""What the adapters' parsers share."""

from dataclasses import replace

from router.messages import Message
from router.messages.types import More, Quote
from router.text import one_line, redact

SHORTEST_PIECE, LONGEST_PIECE = 2000, 4500
"""Slack and Telegram split a paste at about 4,000 characters, or at a line end as early as half of that."""


def more_after(text: str) -> More:
    return "text" if SHORTEST_PIECE <= len(text) <= LONGEST_PIECE else ""


def task_from(command: Message, selected: Message) -> Message:
    """The command "Make this a task". Someone else's words are quoted, and so never count as the asker's own."""
    text, quotes = selected.text, selected.quotes
    if selected.sender.id != command.sender.id or not text:
        quotes = (Quote.of(text, selected.attachments, selected.sender.label(command.address.platform)), *quotes)
        text = f"Deal with this message: “{one_line(redact(text or quotes[-1].text), 50)}”"
    return replace(command, text=f"/task -- {text}", attachments=selected.attachments, quotes=quotes)
