"""What has been printed, and what is still changing.

A printed line cannot be taken back, and nothing says whether a text will be edited. So a text stays a draft, redrawn
above the prompt, until it has probably stopped changing. If it changes after all, only the new lines are printed.
A card's state would go stale in the scrollback, so it is printed only if the work has ended or come to rest.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TextIO

from router.messages.types import Card

QUIET_SECONDS = 2.0
"""A draft that is being edited is taken to be streaming until it has been still for this long."""
_REMEMBERED_TEXTS = 50


def finished(card: Card) -> bool:
    return card.tone in ("good", "bad")


@dataclass(slots=True)
class UnfinishedReply:
    lines: list[str]
    edited: bool
    at_rest: list[str] | None = None
    """What to print instead, once nothing is going on."""
    changed: float = field(default_factory=time.monotonic)

    @property
    def quiet(self) -> bool:
        return time.monotonic() - self.changed >= QUIET_SECONDS

    @property
    def streaming(self) -> bool:
        return self.edited and not self.quiet


class Screen:
    def __init__(self, output: TextIO) -> None:
        self._output = output
        self.drafts: dict[int, UnfinishedReply] = {}
        self.cards: dict[str, Card] = {}
        """The unfinished ones, by message id."""
        self._printed: dict[int, list[str]] = {}

    def track(self, message_id: str, card: Card) -> None:
        if finished(card):
            self.cards.pop(message_id, None)
        else:
            self.cards[message_id] = card

    def draft(self, label: int, lines: list[str], *, edited: bool, at_rest: list[str] | None = None) -> None:
        if lines != self._printed.get(label):
            self.drafts[label] = UnfinishedReply(lines, edited, at_rest)

    def take(self, ready: Callable[[UnfinishedReply], bool]) -> list[str]:
        """The lines to print for the drafts that are ready, which stop being drafts."""
        lines = []
        for label in [label for label, draft in self.drafts.items() if ready(draft)]:
            lines += self.unprinted(label)
            self._printed[label] = self.drafts.pop(label).lines
            if len(self._printed) > _REMEMBERED_TEXTS:
                del self._printed[next(iter(self._printed))]
        return lines

    def take_all(self) -> list[str]:
        """For when nothing is going on."""
        for draft in self.drafts.values():
            draft.lines = draft.at_rest or draft.lines
        return self.take(lambda _: True)

    def unprinted(self, label: int) -> list[str]:
        lines = self.drafts[label].lines
        pairs = zip(lines, self._printed.get(label, ()), strict=False)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return [f"[{label}] continued", *lines[same:]] if 0 < same < len(lines) else lines[same:]

    def write(self, lines: list[str]) -> None:
        self._output.write("\n".join(lines) + "\n")
        self._output.flush()
