"""The seam between the router and a chat platform's adapter."""

from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, Protocol, runtime_checkable

from router.messages.types import MAX_MENTIONS, Address, Attachment, Audience, Button, Card, Departure, File, Message
from router.platforms.pacing import Limit

Action = Literal["send", "edit", "acknowledge", "react"]
Subject = Literal["text", "task", "request", "teammate", "runbook", "schedule"]

REPEAT_MARK = "(possible repeat)"
"""Goes before a message that is sent again without knowing whether the first try arrived."""


@dataclass(frozen=True, slots=True)
class Part:
    """One message on the platform: a piece of a reply's text, a card or a file."""

    key: str
    """At most 25 letters, digits and dashes; the same on every try, and on no other part."""
    address: Address
    text: str = ""
    """One of the strings that `Platform.split` returned."""
    card: Card | None = None
    file: File | None = None
    buttons: tuple[Button, ...] = ()
    """At most 5."""
    user: str = ""
    notify: bool = False
    audience: Audience = "chat"
    reply_to: str = ""
    respond: str = ""
    unsure_since: float | None = None
    """When a try began whose outcome is unknown. Look for that message first, or mark this one as a possible repeat."""
    mentions: tuple[str, ...] = ()

    @property
    def pinged(self) -> list[str]:
        """The ids to ping. An adapter must leave out any that is not a person's."""
        asker = [self.user] if self.notify and self.user else []
        return list(dict.fromkeys([*asker, *self.mentions[:MAX_MENTIONS]]))


@dataclass(frozen=True, slots=True)
class Receipt:
    """Where a part landed."""

    message_id: str
    """Empty for a message that cannot be edited or replied to."""
    chat: str
    thread: str = ""
    """The thread that it is in."""
    opens: str = ""
    """For a top-level message, the id of the thread that a reply would start, on platforms that have threads."""
    attachment: Attachment | None = field(default=None, compare=False)
    """For a file, how to download it again."""


class SendError(Exception):
    """A part was not delivered, or not known to be. The text is stored and shown to the operator."""


class Throttled(SendError):
    def __init__(self, seconds: float, *, everywhere: bool = False, only_here: bool = False) -> None:
        """By default the whole chat waits. `only_here` spares the chat's other threads."""
        super().__init__(f"rate limited for {seconds:g} s")
        self.seconds, self.everywhere, self.only_here = seconds, everywhere, only_here


class NotSent(SendError):
    """It certainly did not arrive, and a later try may work."""


class UnknownOutcome(SendError):
    """It may have arrived: a timeout, a cut connection or a server error."""


class Gone(SendError):
    """The thread, or the message to edit, is deleted or locked. The chat itself may still take messages."""


class Forbidden(SendError):
    """The bot may not post in this chat."""


class Held(SendError):
    """The platform will take it only once the person has written again."""


class Rejected(SendError):
    """No try will ever work."""


class Incomplete(Exception):
    """All that can be read of a history has been given. The text says what is missing."""


@dataclass(frozen=True, slots=True)
class Gap:
    """What a listener has to read back after being away."""

    since: float
    active_chats: Sequence[Address]
    """The DMs (no thread) and threads that the bot takes part in, the most recently used first."""


@dataclass(frozen=True, slots=True)
class Option:
    """A typed argument of a command, for platforms that support them."""

    name: str
    summary: str
    subject: Subject = "text"
    required: bool = False
    prefix: str = ""
    """An option with a prefix is written `prefix"value"`, before the options without one."""
    choices: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class MenuEntry:
    name: str
    summary: str
    options: tuple[Option, ...] = ()


class Inlet(Protocol):
    """The router's side of a listening adapter. Writes are retried on database errors, and return once committed."""

    @property
    def menu(self) -> Sequence[MenuEntry]:
        """The commands to register natively."""

    async def accept(self, message: Message) -> Audience | None:
        """Store the message, or drop it if it is only talk. Acknowledge it to the platform only after this returns.

        Calls are stored in the order in which they start, and concurrent ones share a commit.
        Returns who will see the first reply to a command or a press, or None if there will be none.
        """

    async def left(self, departure: Departure) -> None:
        """End what the person held through that chat, group or account. Safe to repeat."""

    async def set_aside(self, event_id: str, raw: str, why: str) -> None:
        """Keep an event that cannot be read, so that it can be acknowledged."""

    async def undelivered(self, key: str, error: SendError) -> None:
        """The platform took the part with this key, and now says that it failed after all."""

    def contact(self) -> None:
        """Record that the connection to the platform is working."""

    async def gap(self) -> Gap:
        """Call on connecting. On a first start, the gap begins now."""

    async def caught_up(self, until: float) -> None:
        """Every message sent before `until` has been given to `accept`. Cheap enough for every heartbeat."""

    async def suggest(self, asked: Message, subject: Subject) -> list[tuple[str, str]]:
        """Labels and values that complete `asked.text`, among those that its sender may see."""

    async def remember(self, key: str, value: str) -> None:
        """Store a value for the adapter, so that it outlives a restart."""

    async def recall(self, key: str) -> str | None: ...


class Platform(Protocol):
    """An adapter. Sending works whether or not `listen` is connected."""

    async def listen(self, inlet: Inlet) -> None:
        """Pass messages to `inlet` until cancelled. Raises `Misconfigured` for a rejected token.

        Any other error also ends the call, and the router calls again after a delay.
        """

    def split(self, markdown: str) -> list[str]:
        """Render Markdown as texts that are each valid alone and leave room for pings and a repeat mark."""

    def limits(self, action: Action, address: Address) -> Sequence[Limit]:
        """The documented rate limits that such a call counts against, the narrowest last. The router keeps to them."""

    async def send(self, part: Part) -> Receipt:
        """Make one try. Raises a `SendError`, or `Misconfigured` for a rejected token."""

    async def close(self) -> None: ...


@runtime_checkable
class Edits(Protocol):
    async def edit(self, receipt: Receipt, part: Part) -> None:
        """Make a sent message show this text or card and these buttons. Safe to repeat."""


@runtime_checkable
class Deletes(Protocol):
    async def delete(self, receipt: Receipt) -> None:
        """Remove one of the bot's messages or files."""


@runtime_checkable
class Acknowledges(Protocol):
    async def acknowledge(self, message: Message) -> bool:
        """Show that an answer is on its way. True if the sign lasts, which a typing indicator does not."""

    async def react(self, message: Message) -> None:
        """Mark the message as seen without posting. It is called when the chat is at its rate limit."""


@runtime_checkable
class Downloads(Protocol):
    async def download(self, attachment: Attachment, max_bytes: int) -> bytes:
        """Raises `Rejected` if it is too large or gone for good, and another `SendError` if a later try may work."""


@runtime_checkable
class ReadsHistory(Protocol):
    """The bot's own messages are given too."""

    async def recent(self, address: Address, before: str, count: int) -> list[Message]:
        """The thread's first message, and its last `count` replies before that id, oldest first."""

    def history(self, address: Address, since: float, until: float) -> AsyncGenerator[Message, None]:
        """What was said in the chat and its public threads in that time, in any order. It may raise `Incomplete`."""


@runtime_checkable
class KnowsMembers(Protocol):
    def left_chat(self, chat: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        """Those of `users` who have certainly left. Raises a `SendError` if the platform does not say."""


@runtime_checkable
class KnowsGroups(Protocol):
    def left_group(self, group: str, users: Sequence[str]) -> AsyncIterator[Departure]:
        """Like `left_chat`, for an entry of `allow_groups`."""


@runtime_checkable
class SpellsCommands(Protocol):
    def spelled(self, command: str, in_task_thread: bool) -> str:
        """How `/name arguments` is typed on a platform that cannot register every command."""


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `crewline doctor`."""

    subject: str
    state: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


@runtime_checkable
class Diagnoses(Protocol):
    async def diagnose(self) -> list[Finding]:
        """Check tokens, scopes and settings, without taking messages from a running service."""
