"""What comes in from a chat, and what goes back out."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, Self

Source = Literal["message", "command", "button"]
"""How a message was made: typed, by a native slash command or shortcut, or by pressing a button."""

QuoteKind = Literal["reply", "forward", "preview"]

More = Literal["", "text", "items"]
"""What may follow a message at once and belong with it: the rest of a split paste, or further files and forwards."""

Tone = Literal["queued", "working", "waiting", "good", "bad"]

Audience = Literal["chat", "asker", "direct"]
"""Who sees a reply. `asker`: that person alone where the platform can do so, else the chat. `direct`: only their DM."""


MAX_MENTIONS = 5
"""How many people a reply can ping, besides the one that it is for."""

STAMP_MARK = " ~"
"""Separates a button's command from its stamp in the text that a button press sends."""


@dataclass(frozen=True, slots=True)
class Address:
    platform: str
    account: str
    """The bot's own account. Empty in addresses that come from the config."""
    chat: str
    thread: str = ""
    """Where answers belong: a Slack or Discord thread, which may not exist yet, or a Telegram topic."""
    site: str = field(default="", compare=False)
    """What a link needs besides: a Slack workspace's host, a Discord server, or a Telegram group's current id."""

    @property
    def place(self) -> str:
        """The chat as the config names it."""
        return f"{self.platform}:{self.chat}"

    @property
    def key(self) -> str:
        return f"{self.platform}:{self.chat}:{self.thread}"


@dataclass(frozen=True, slots=True)
class Sender:
    id: str
    name: str = ""
    groups: tuple[str, ...] | None = None
    """Slack user groups or Discord roles. None where the platform does not say."""
    outsider: bool = False
    """The sender is anonymous or from another organisation, and is a stranger whatever the config allows."""
    bot: bool = False

    def label(self, platform: str) -> str:
        account = f"{platform}:{self.id}{', a bot' if self.bot else ''}"
        return f"{' '.join(self.name.split())} ({account})".strip()


NOT_IN_A_MENTION = str.maketrans("()", "[]", "@")
"""These mark where a mention begins and ends."""


def mention_of(name: str, platform: str, user: str) -> str:
    """How a person is written inside a message's text, so that an agent can both name and notify them."""
    plain = " ".join(name.translate(NOT_IN_A_MENTION).split())[:80]
    return f"@{plain or user} ({platform}:{user})"


@dataclass(frozen=True, slots=True)
class Attachment:
    name: str
    media_type: str
    size: int
    """In bytes; 0 when unknown."""
    ref: str
    """What the adapter needs to download it, perhaps after a restart."""
    source: str = ""
    """The same wherever this file appears, on platforms whose history can show it again."""


@dataclass(frozen=True, slots=True)
class Quote:
    """Words that a message shows, but that its sender did not write in it."""

    text: str
    author: str = ""
    kind: QuoteKind = "reply"
    ours: bool = False

    @classmethod
    def of(cls, text: str, files: Iterable[Attachment], author: str, kind: QuoteKind = "reply") -> Self:
        """The files are only named. They travel among the message's attachments."""
        return cls("\n".join(filter(None, (text, *(f"[file: {file.name}]" for file in files)))), author, kind)

    def __str__(self) -> str:
        author = "the bot" if self.ours else self.author
        heading = {"reply": "In reply to a message", "forward": "Forwarded", "preview": "A link's preview"}[self.kind]
        return f"{heading}{f' from {author}' if author else ''}:\n{self.text}"


@dataclass(frozen=True, slots=True)
class Message:
    id: str
    """Unique within the chat, and the same on every redelivery."""
    address: Address
    sender: Sender
    time: float
    text: str
    """Plain text without the mention of the bot. A command or a button press reads `/name arguments`."""
    attachments: tuple[Attachment, ...] = ()
    source: Source = "message"
    direct: bool = False
    """Sent in a chat that only the sender and the bot can read."""
    addressed: bool = True
    """A DM, a mention, a command, a press or a reply to the bot, rather than talk that the bot overhears."""
    in_thread: bool = False
    """Posted inside an existing thread whose earlier messages the adapter can read."""
    reply_to: str = ""
    """The id of the message that this one quotes, or that holds the pressed button."""
    quotes: tuple[Quote, ...] = ()
    respond: str = ""
    """A short-lived secret with which the adapter answers a command or a press in place."""
    redacted: bool = False
    """A secret in its text was masked on arrival."""
    chat_name: str = ""
    more: More = ""
    final: bool = False
    """The adapter has already waited for `more`, and none came."""
    follows: str = ""
    """The id of a message that this one belongs with, but came too late to be joined to."""
    edited_at: float = 0.0
    """Set if this is a later version of a message. It counts only if it is addressed and was not stored before."""
    in_private_thread: bool = False
    """Some who can read its chat cannot read its thread."""

    @property
    def quoted(self) -> str:
        return "\n\n".join(map(str, self.quotes))

    @property
    def shows_more(self) -> bool:
        """Whether it brings anything besides its text that an agent has not seen."""
        return bool(self.attachments) or not all(quote.ours for quote in self.quotes)


@dataclass(frozen=True, slots=True)
class Departure:
    """Someone is no longer in a chat or a group, or their account is closed."""

    user: str
    kind: Literal["chat", "group", "account"]
    id: str = ""
    """Of the chat or the group."""


@dataclass(frozen=True, slots=True)
class Button:
    label: str
    command: str
    """The chat command that a press sends in the presser's name. At most 50 bytes."""
    stamp: str = ""
    """Identifies the button's task or request, in case a later one gets the same number."""


def stamp_of(created_at: float) -> str:
    return f"{int(created_at * 1000) % 16**9:x}"


@dataclass(frozen=True, slots=True)
class Card:
    """A live summary, edited in place. Every string is plain text."""

    title: str
    tone: Tone
    fields: tuple[tuple[str, str], ...] = ()
    """At most 8 labels with their values, each of at most 200 characters, as is the title."""
    checklist: tuple[str, ...] = ()
    """At most 21 lines of at most 100 characters."""


@dataclass(frozen=True, slots=True)
class File:
    name: str
    media_type: str
    data: bytes


@dataclass(frozen=True, slots=True)
class Reply:
    address: Address
    text: str = ""
    """Markdown."""
    card: Card | None = None
    buttons: tuple[Button, ...] = ()
    files: tuple[int, ...] = ()
    """Ids of stored files."""
    user: str = ""
    """The platform's id of the person it is for."""
    notify: bool = False
    """Ping `user`."""
    mentions: tuple[str, ...] = ()
    """The platform's ids of at most `MAX_MENTIONS` other people to ping. No one else is ever pinged."""
    audience: Audience = "chat"
    reply_to: str = ""
    respond: str = ""
    hints: bool = False
    """crewline wrote the first paragraph, so a `/word` in it is a chat command, never a path from a model."""
    urgent: bool = False
    """It is about urgent work, or work waits for a person to read it. In a chat that is behind, it goes first."""
    outcome: str = ""
    """How the request that it made has ended, in Markdown. It is shown under the text."""
