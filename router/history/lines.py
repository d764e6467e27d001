"""Earlier messages, in the form in which they are stored and shown to agents."""

from dataclasses import dataclass
from typing import Self

from router.messages import Message
from router.messages.permalinks import link_to
from router.text import redact

MAX_LINES = 2000
"""The most messages that one reading gives."""
MAX_SCANNED = 20_000
"""The most messages that one reading searches."""


@dataclass(frozen=True, slots=True)
class Line:
    message_id: str
    sent_at: float
    thread: str
    """Empty at the top level, so also for the first message of a thread."""
    author: str
    link: str
    text: str

    @property
    def position(self) -> tuple[float, int, str]:
        """Messages of one moment are ordered by their ids, which count up."""
        return self.sent_at, len(self.message_id), self.message_id

    @classmethod
    def of(cls, message: Message) -> Self:
        address = message.address
        # The message that a reply quotes has a line of its own.
        shown = [str(quote) for quote in message.quotes if quote.kind != "reply"]
        # A quote names its own files.
        files = [named for file in message.attachments if (named := f"[file: {file.name}]") not in message.quoted]
        text = redact("\n".join(filter(None, (message.text, *shown, *files))))
        thread = "" if address.thread == message.id else address.thread
        author = redact(message.sender.label(address.platform))
        return cls(message.id, message.time, thread, author, link_to(address, message.id), text)


@dataclass(frozen=True, slots=True)
class Wanted:
    since: float
    until: float
    words: tuple[str, ...] = ()

    def matches(self, line: Line) -> bool:
        text = f"{line.author} {line.text}".casefold()
        in_time = self.since <= line.sent_at < self.until
        return in_time and bool(line.text) and all(word.casefold() in text for word in self.words)


@dataclass(frozen=True, slots=True)
class Reading:
    lines: list[Line]
    gap: str = ""
    """What may be missing, and why, as a sentence."""
