"""What a command's handler is given, and what it gives back."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from agents.board import Task
from agents.board.permissions import Principal, Right
from agents.board.posting import Poster
from agents.model.ledger import Ledger
from bot.config.schema import Config
from router.access import Access
from router.failures import Refused
from router.inbox import InboxMessage
from router.messages import Origin
from router.messages.types import Audience, Button, stamp_of
from router.platforms.protocol import Option
from router.store import Reader, Tx

PAGE = 15


class TakesLong(Exception):
    """Raised by a command that only reads, but may read a lot. It is run again outside the transaction."""


@dataclass(frozen=True, slots=True)
class Call:
    db: Reader
    config: Config
    access: Access
    principal: Principal
    text: str
    """The text after the command's name."""
    respond: str = ""
    files: Sequence[int] = ()
    stamp: str = ""
    """The stamp of the pressed button, if any. It identifies the task or request that the button was made for."""
    quoted: str = ""
    """What the message quotes or forwards."""

    @property
    def tx(self) -> Tx:
        assert isinstance(self.db, Tx)
        return self.db

    @property
    def origin(self) -> Origin:
        return self.principal.origin

    @property
    def ledger(self) -> Ledger:
        return Ledger(self.config)

    @property
    def poster(self) -> Poster:
        return Poster(self.origin, [self.origin.person], self.access.conversation(self.origin), respond=self.respond)

    def check_stamp(self, created_at: float) -> None:
        if self.stamp and self.stamp != stamp_of(created_at):
            raise Refused("That button was made for other work, which this database does not hold. Nothing was done.")

    def leave_the_transaction(self) -> None:
        if isinstance(self.db, Tx):
            raise TakesLong


@dataclass(frozen=True, slots=True)
class Answer:
    text: str
    """Markdown."""
    audience: Audience = "chat"
    buttons: tuple[Button, ...] = ()
    posted: Task | None = None
    """A task that the command posted. In a chat its card is the answer."""
    refused: bool = False
    only_typed: bool = False
    """The work has no teammate, so nothing reads the message's files and quotes."""
    written_to: int | None = None
    """The task that was given an answer or a denial, and so should get the message's files and quotes."""
    confirmed: InboxMessage | None = None
    """The late command that was run."""


Handler = Callable[[Call], Awaitable[Answer]]


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    arguments: str
    summary: str
    right: Right
    handler: Handler
    options: tuple[Option, ...]
    """For platforms whose commands have typed arguments."""

    @property
    def usage(self) -> str:
        return f"/{self.name} {self.arguments}".strip()


def command(arguments: str, right: Right, *options: Option) -> Callable[[Handler], Command]:
    """The function's name is the command's, and its docstring is the summary that menus show."""
    return lambda handler: Command(
        handler.__name__, arguments, str(handler.__doc__).rstrip("."), right, handler, options
    )


def paged(listing: str, page: int, lines: Sequence[str], empty: str, audience: Audience = "chat") -> Answer:
    """One page of a list. Pass more than `PAGE` lines to signal that another page follows."""
    links = [("Previous", page)] * (page > 0) + [("Next", page + 2)] * (len(lines) > PAGE)
    buttons = [Button(label, f"{listing} page:{number}") for label, number in links]
    text = "\n".join(lines[:PAGE]) or ("There is no such page." if page else empty)
    if len(lines) > PAGE:
        text += f"\nMore: `{listing} page:{page + 2}`"
    return Answer(text, audience, tuple(button for button in buttons if len(button.command.encode()) <= 64))


def private_audience(call: Call) -> Audience:
    """The audience for an answer that must never appear in a group, even as an ephemeral message."""
    return "chat" if call.origin.private else "direct"
