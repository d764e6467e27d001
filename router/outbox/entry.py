"""A row of the outbox."""

from dataclasses import dataclass, replace
from typing import Self

from router.inbox import timestamp
from router.messages import Address, Reply
from router.messages.permalinks import link_to
from router.messages.types import Audience
from router.outbox.turns import ANSWER
from router.platforms.protocol import Receipt
from router.store import Json, Row, RowReader


@dataclass(frozen=True, slots=True)
class FirstTry:
    """Where a reply was meant to go before it fell back to another address, and why it had to."""

    address: Address
    audience: Audience
    reply_to: str
    root: int | None
    error: str


@dataclass(slots=True)
class Entry:
    id: int
    dedupe: str | None
    platform: str
    lane: str
    space: str
    trace: int
    subject: int | None
    root: int | None
    replaces: int | None
    draft: int
    state: str
    sent_parts: int
    attempts: int
    unsure_since: float | None
    stale: int
    edited_at: float
    error: str
    created_at: float
    sent_at: float | None
    receipt: Receipt | None
    """Of the last part that is not a file: the one that carries the buttons."""
    reply: Reply
    first_try: FirstTry | None = None
    rank: int = ANSWER
    merged_into: int | None = None
    """For a card that was never shown, the answer that was sent instead. The card then has that answer's receipt."""
    stands_for: int | None = None
    """Set while it is being sent in the place of that card."""
    is_late: bool = False
    """Set while a card that has had to wait is being sent."""
    damage: str = ""
    """Why its row cannot be read, if it cannot."""

    @classmethod
    def of(cls, row: Row) -> Self:
        stored = RowReader(row)
        entry = cls(**stored.columns)
        entry.reply = stored.read("reply", Reply, lambda: Reply(Address(entry.platform, "", "")))
        entry.receipt = stored.read("receipt", Receipt, lambda: Receipt("", "")) if row["receipt"] else None
        if row["first_try"]:
            entry.first_try = stored.read(
                "first_try", FirstTry, lambda: FirstTry(entry.reply.address, "direct", "", None, "")
            )
        entry.damage = stored.damage
        return entry

    def key(self, part: int) -> str:
        # The time keeps keys unique when a database is replaced or restored.
        return f"{self.id:x}-{int(self.created_at) % 16**7:x}-{part:x}"

    @property
    def lock(self) -> str:
        """For noting how a call went, which need not wait for the space."""
        return f"outbox {self.id}"

    @property
    def content(self) -> str:
        return self.reply.card.title if self.reply.card else self.reply.text

    @property
    def untried(self) -> bool:
        return not self.sent_parts and self.unsure_since is None

    @property
    def link(self) -> str:
        """Empty until it is sent, and where the platform has no links."""
        if not (self.receipt and self.receipt.message_id):
            return ""
        landed = replace(self.reply.address, chat=self.receipt.chat, thread=self.receipt.thread)
        return link_to(landed, self.receipt.message_id) if landed.chat == self.reply.address.chat else ""

    def exported(self) -> Json:
        address = self.reply.address
        return {
            "id": self.id,
            "from": "crewline",
            "content": self.content,
            "channel": self.platform,
            "timestamp": timestamp(self.created_at),
            "state": self.state,
            "space": self.space,
            "chat": address.chat,
            "thread": address.thread,
            "task": self.subject,
            "trace": self.trace,
            "attempts": self.attempts,
            "error": self.error,
        }
