"""The order in which one address's replies are sent.

They go strictly in turn until the chat's rate limit makes one wait. The lane then splits into a strand for each task
and one for the conversation, so that what matters most can go first. Order always holds within a strand.

One reply at a time has the floor, from its first part to its last, so that buttons and files follow their own text.
Only what is urgent may interrupt, and it never interrupts another urgent reply.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from router.outbox.turns import CARD, URGENT, Waiter


class Queued(NamedTuple):
    id: int
    rank: int
    subject: int | None
    root: int | None


class Strand(Waiter):
    def __init__(self, lane: "Lane", key: str) -> None:
        super().__init__()
        self.lane, self.key = lane, key
        self.queued: deque[Queued] = deque()
        self.rank = CARD
        """The most pressing in the queue: a card is as pressing as the question or answer that is stuck behind it."""

    def append(self, queued: Queued) -> None:
        self.queued.append(queued)
        self.rank = min(self.rank, queued.rank)
        self.changed()

    def settled(self) -> None:
        """Its first reply needs no more sending."""
        self.queued.popleft()
        self.rank = min((each.rank for each in self.queued), default=CARD)
        self.leave_floor()

    def position(self) -> tuple[int, int]:
        return self.rank, self.queued[0].id

    def must_wait(self) -> bool:
        return self.lane.split()

    def would_interrupt(self) -> bool:
        floor = self.lane.floor
        if not floor or floor[-1] is self:
            return False
        return self in floor or self.rank != URGENT or floor[-1].queued[0].rank == URGENT

    def take_floor(self) -> None:
        if self not in self.lane.floor:
            self.lane.floor.append(self)

    def leave_floor(self) -> None:
        """Wakes whoever is next."""
        if self in (floor := self.lane.floor):
            floor.remove(self)
            if others := floor[-1:] or [each for each in self.lane.strands.values() if each.queued]:
                min(others, key=Strand.position).wake.set()


class Lane:
    def __init__(self, start: Callable[[Strand], object]) -> None:
        """`start` begins to send a new strand."""
        self._start = start
        self.strands: dict[str, Strand] = {}
        self.floor: list[Strand] = []
        """Those in the middle of a reply. The last has interrupted the others."""
        self._is_split = False
        self._by_root: dict[int, str] = {}
        self._by_task: dict[int, str] = {}

    def add(self, queued: Queued, *, begun: bool = False) -> None:
        """A reply that was `begun` before a restart has the floor again, ahead of any that it had overtaken."""
        if begun and self.strands:
            self.split()
        key = self._key_for(queued) if self._is_split else ""
        if (strand := self.strands.get(key)) is None:
            strand = self.strands[key] = Strand(self, key)
            self._start(strand)
        strand.append(queued)
        if begun:
            strand.take_floor()
            self.floor.sort(key=lambda each: each.queued[0].rank == URGENT)

    def split(self) -> bool:
        """False if it was split already."""
        if self._is_split:
            return False
        self._is_split, strand = True, self.strands.pop("")
        first, *rest = strand.queued
        strand.key, strand.queued, strand.rank = self._key_for(first), deque([first]), first.rank
        self.strands[strand.key] = strand
        for queued in rest:
            self.add(queued)
        return True

    def _key_for(self, queued: Queued) -> str:
        """A reply joins the strand of the message at the root of its thread, or else of its task's earlier replies."""
        if not (queued.root or queued.subject):
            return ""
        key = self._by_root.get(queued.root or 0) or self._by_task.get(queued.subject or 0) or str(queued.id)
        self._by_root[queued.id] = self._by_root[queued.root or queued.id] = key
        if queued.subject:
            self._by_task[queued.subject] = key
        return key
