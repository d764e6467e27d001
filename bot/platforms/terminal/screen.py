"""What has been printed, and what is still changing.

A printed line cannot be taken back, and nothing says whether a text will be edited. So a text stays a draft, redrawn
above the prompt, until it has probably stopped changing. If it changes after all, only the new lines are printed.
A card's state would go stale in the scrollback, so it is printed only once the work has ended or the team is idle.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import takewhile
from typing import TextIO

from router.messages import Card

QUIET_SECONDS = 2.0
"""An edited draft counts as streaming until it has not changed for this long."""
_MAX_PRINTED_TEXTS = 50


def finished(card: Card) -> bool:
    return card.tone in ("good", "bad")


@dataclass(slots=True)
class Draft:
    lines: list[str]
    edited: bool
    idle_lines: list[str] | None = None
    """The lines to print instead of `lines` if the draft is printed when the team is idle."""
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
        self.drafts: dict[int, Draft] = {}
        self.cards: dict[str, Card] = {}
        """The unfinished cards, by message id."""
        self._printed: dict[int, list[str]] = {}

    def track(self, message_id: str, card: Card) -> None:
        if finished(card):
            self.cards.pop(message_id, None)
        else:
            self.cards[message_id] = card

    def draft(self, label: int, lines: list[str], *, edited: bool, idle_lines: list[str] | None = None) -> None:
        if lines != self._printed.get(label):
            self.drafts[label] = Draft(lines, edited, idle_lines)

    def take(self, ready: Callable[[Draft], bool]) -> list[str]:
        """Remove the drafts that are ready, and return their lines to print."""
        lines = []
        for label in [label for label, draft in self.drafts.items() if ready(draft)]:
            lines += self.unprinted(label)
            self._printed[label] = self.drafts.pop(label).lines
            if len(self._printed) > _MAX_PRINTED_TEXTS:
                del self._printed[next(iter(self._printed))]
        return lines

    def take_all(self) -> list[str]:
        """Remove every draft and return the lines to print. Call this when the team is idle."""
        for draft in self.drafts.values():
            draft.lines = draft.idle_lines or draft.lines
        return self.take(lambda _: True)

    def unprinted(self, label: int) -> list[str]:
        lines = self.drafts[label].lines
        pairs = zip(lines, self._printed.get(label, ()), strict=False)
        same = len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
        return [f"[{label}] continued", *lines[same:]] if 0 < same < len(lines) else lines[same:]

    def write(self, lines: list[str]) -> None:
        self._output.write("\n".join(lines) + "\n")
        self._output.flush()
