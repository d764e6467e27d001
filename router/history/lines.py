"""Earlier messages, in the form in which they are stored and shown to agents."""

from dataclasses import dataclass, field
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
    reply_to: str = ""
    """The id of the message that it quotes."""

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
        return cls(message.id, message.time, thread, author, link_to(address, message.id), text, message.reply_to)


@dataclass(frozen=True, slots=True)
class Wanted:
    since: float
    until: float
    words: tuple[str, ...] = ()
    """A message must have each. One such as `a|b` is a choice."""

    def covers(self, line: Line) -> bool:
        return self.since <= line.sent_at < self.until and bool(line.text)

    def matches(self, line: Line) -> bool:
        text = f"{line.author} {line.text}".casefold()
        choices = (filter(None, word.casefold().split("|")) for word in self.words)
        return self.covers(line) and all(any(each in text for each in choice) for choice in choices)


@dataclass(frozen=True, slots=True)
class Reading:
    lines: list[Line]
    gap: str = ""
    """What may be missing, and why, as a sentence."""
    after_skips: list[str] = field(default_factory=list)
    """The ids of the lines that do not directly follow the one before, since those between were not wanted."""
