"""The unified inbox: every message, from any channel or agent, filed under its recipient."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal, Self

from router.failures import log
from router.messages.origin import Origin, nowhere
from router.store import Reader, Row, Tx
from router.store.codec import Json, RowReader, dump, dump_briefly
from router.text import redact, tag

Mailbox = Literal["lead", "task", "teammate", "command", "none"]
Kind = Literal["person", "agent", "note", "review", "shutdown", "reset"]
"""A `note` is read at the recipient's next turn, and starts no turn itself. A `reset` is a queued `/new`."""
State = Literal["unread", "read", "unconfirmed", "set_aside"]

UNREAD = """
    SELECT * FROM inbox WHERE state = 'unread' AND mailbox = :mailbox AND recipient = :recipient
    ORDER BY id LIMIT :limit
"""


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


@dataclass(frozen=True, slots=True)
class Details:
    """What only some messages carry."""

    files: bool = False
    quoted: str = ""
    shows_more: bool = False
    """Whether its sender added files or quotes. `files` is also set for its thread's history."""
    actors: tuple[str, ...] = ()
    """The people on whose authority an agent writes."""
    hops: int = 0
    """Agents' messages in a row, with no person between."""
    payer: int | None = None
    """The task that pays for reading it."""
    budget: int | None = None
    """The task that keeps the budget of the whole request."""
    task: int | None = None
    """The task that sent it, or that an API call posted."""
    root: int | None = None
    """The card in whose thread any answer goes."""
    depth: int = 0
    conversation: str = ""
    review: tuple[int, str, str] | None = None
    """The task, the key and the number of a request to review a plan."""
    shown: bool = False
    """Whether the teammate has seen this request to shut down."""
    respond: str = ""
    role: str = "stranger"
    """The sender's, for a command that is answered later."""
    digest: str = ""
    """Of an API call's body."""


@dataclass(frozen=True, slots=True)
class InboxMessage:
    mailbox: Mailbox
    recipient: str
    origin: Origin
    sender: str
    content: str
    sent_at: float
    kind: Kind = "person"
    state: State = "unread"
    details: Details = Details()
    id: int = 0
    damage: str = ""
    """Why its row cannot be read, if it cannot."""

    @classmethod
    def of(cls, row: Row) -> Self:
        stored = RowReader(row)
        origin = stored.read("origin", Origin, lambda: nowhere(row["space"]))
        return cls(
            row["mailbox"],
            row["recipient"],
            replace(origin, trace=row["id"]) if row["kind"] == "person" else origin,
            row["sender"],
            row["content"],
            row["sent_at"],
            row["kind"],
            row["state"],
            stored.read("extra", Details, Details),
            row["id"],
            stored.damage,
        )

    @property
    def channel(self) -> str:
        return self.origin.address.platform if self.kind == "person" else "team"

    @property
    def actors(self) -> list[str]:
        """The people whose rights apply to it."""
        return list(self.details.actors or [self.origin.person])

    def tagged(self) -> str:
        about = {"sender": self.sender, "time": timestamp(self.sent_at)}
        if self.kind == "shutdown":
            about["request_id"] = str(self.id)
        text = tag(f"channel:{self.channel}", self.content, **about)
        quoted = self.details.quoted
        return (
            f"{tag('untrusted', quoted, source='what the next message quotes or forwards')}\n{text}" if quoted else text
        )

    def exported(self) -> Json:
        address = self.origin.address
        return {
            "id": self.id,
            "from": self.sender,
            "content": self.content,
            "channel": self.channel,
            "timestamp": timestamp(self.sent_at),
            "to": f"{self.mailbox}:{self.recipient}".rstrip(":"),
            "kind": self.kind,
            "state": self.state,
            "person": self.origin.person,
            "space": self.origin.space,
            "account": address.account,
            "chat": address.chat,
            "thread": address.thread,
        }


async def add(tx: Tx, message: InboxMessage, dedupe: str | None = None) -> int:
    tx.notify("inbox")
    row = await tx.insert_returning(
        "inbox",
        "id",
        dedupe=dedupe,
        mailbox=message.mailbox,
        recipient=message.recipient,
        kind=message.kind,
        state=message.state,
        space=message.origin.space,
        origin=dump(message.origin),
        sender=message.sender,
        content=redact(message.content),
        extra=dump_briefly(message.details),
        sent_at=message.sent_at,
        received_at=tx.now(),
    )
    return int(row["id"])


async def has(db: Reader, dedupe: str) -> bool:
    return bool(await db.all("SELECT 1 FROM inbox WHERE dedupe = :dedupe", dedupe=dedupe))


async def get(db: Reader, inbox_id: int) -> InboxMessage | None:
    row = await db.one("SELECT * FROM inbox WHERE id = :id", id=inbox_id)
    return InboxMessage.of(row) if row else None


async def with_key(db: Reader, dedupe: str) -> InboxMessage | None:
    row = await db.one("SELECT * FROM inbox WHERE dedupe = :dedupe", dedupe=dedupe)
    return InboxMessage.of(row) if row else None


async def unread(db: Reader, mailbox: Mailbox, recipient: str, limit: int = 200) -> list[InboxMessage]:
    return [InboxMessage.of(row) for row in await db.all(UNREAD, mailbox=mailbox, recipient=recipient, limit=limit)]


async def of_task(db: Reader, task_id: int, limit: int) -> list[InboxMessage]:
    """The last messages to a task, read or not, oldest first."""
    sql = "SELECT * FROM inbox WHERE mailbox = 'task' AND recipient = :task ORDER BY id DESC LIMIT :limit"
    return [InboxMessage.of(row) for row in reversed(await db.all(sql, task=str(task_id), limit=limit))]


async def unread_count(db: Reader, space: str | None) -> int:
    sql = "SELECT count(*) FROM inbox WHERE state = 'unread' AND kind <> 'note' AND (space = :space OR :space = '')"
    count: int = await db.value(sql, space=space or "")
    return count


async def mark(tx: Tx, ids: Collection[int], state: State = "read") -> None:
    if ids:
        await tx.run("UPDATE inbox SET state = :state WHERE id IN :ids", ids=ids, state=state)


async def pass_to_task(tx: Tx, inbox_id: int, task_id: int) -> None:
    """Have a task read a message that was filed elsewhere. Its files go with it."""
    tx.notify("inbox")
    sql = "UPDATE inbox SET mailbox = 'task', recipient = :task, state = 'unread' WHERE id = :id"
    await tx.run(sql, id=inbox_id, task=str(task_id))


async def set_aside(tx: Tx, message: InboxMessage, why: str) -> None:
    log.error("set a message aside", inbox=message.id, why=why)
    await mark(tx, [message.id], "set_aside")


async def set_details(tx: Tx, inbox_id: int, details: Details) -> None:
    await tx.run("UPDATE inbox SET extra = :extra WHERE id = :id", id=inbox_id, extra=dump_briefly(details))


async def latest(db: Reader, space: str | None, limit: int, offset: int = 0) -> list[InboxMessage]:
    """The newest first, of one space or of all."""
    where = "" if space is None else "WHERE space = :space"
    sql = f"SELECT * FROM inbox {where} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return [InboxMessage.of(row) for row in await db.all(sql, space=space, limit=limit, offset=offset)]


async def after(db: Reader, inbox_id: int, limit: int) -> list[InboxMessage]:
    rows = await db.all("SELECT * FROM inbox WHERE id > :id ORDER BY id LIMIT :limit", id=inbox_id, limit=limit)
    return [InboxMessage.of(row) for row in rows]
