"""The order in which one address's replies are sent.

They go strictly in turn until the chat's rate limit makes one wait. The lane then splits into a strand for each task
and one for the conversation, so that what matters most can go first. Order always holds within a strand.
"""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from router.outbox.turns import Waiter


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

    def place(self) -> tuple[int, int]:
        """A card is as pressing as the question or answer that is stuck behind it."""
        return min(each.rank for each in self.queued), self.queued[0].id

    def must_wait(self) -> None:
        self.lane.split()


class Lane:
    def __init__(self, start: Callable[[Strand], object]) -> None:
        """`start` begins to send a new strand."""
        self._start = start
        self.strands: dict[str, Strand] = {}
        self._is_split = False
        self._strand_of: dict[int, str] = {}

    def add(self, queued: Queued) -> None:
        key = self._key_for(queued) if self._is_split else ""
        if (strand := self.strands.get(key)) is None:
            strand = self.strands[key] = Strand(self, key)
            self._start(strand)
        strand.queued.append(queued)
        strand.changed()

    def split(self) -> None:
        if self._is_split:
            return
        self._is_split, strand = True, self.strands.pop("")
        first, *rest = strand.queued
        strand.key, strand.queued = self._key_for(first), deque([first])
        self.strands[strand.key] = strand
        for queued in rest:
            self.add(queued)

    def _key_for(self, queued: Queued) -> str:
        """A reply needs the message at the root of its thread, so it joins the strand in which that was put."""
        if queued.root:
            key = self._strand_of.get(queued.root, f"under {queued.root}")
        else:
            key = f"task {queued.subject}" if queued.subject else ""
        if queued.subject:
            self._strand_of[queued.id] = key
        return key
