"""Keeping the pieces of an album, a paste or a set of forwards in one batch, so that the router can join them.

Polling stops while a batch is stored, so the router cannot wait for a further piece as it does on other platforms.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

from bot.platforms.telegram.updates import Read
from router.messages import Message

Author = tuple[str, str]
"""A person in one chat and topic."""


class Pieces:
    def __init__(self) -> None:
        self._counts: Counter[Author] = Counter()
        """How many pieces each author had in the last poll."""

    def count_ready(self, read: list[Read]) -> int:
        """How many updates come before the first piece of something that is still growing. The rest are sent again."""
        authors = _authors_of_pieces(read)
        before, self._counts = self._counts, Counter(filter(None, authors))
        for index, author in enumerate(authors):
            if author and self._counts[author] > before[author]:
                # Two people's pieces can interleave, so move the cut back until it splits neither's.
                while (start := min(authors.index(later) for later in authors[index:] if later)) < index:
                    index = start
                return index
        self._counts = Counter()
        return len(read)


def join_comments(read: list[Read]) -> list[Read]:
    """Telegram sends a comment just before its forward. If both are here already, they are joined without a wait."""
    for index, (comment, forward) in enumerate(pairwise(read)):
        if not (isinstance(comment, Message) and isinstance(forward, Message)) or _author(comment) != _author(forward):
            continue
        typed = comment.source != "button" and not (comment.more or comment.edited_at)
        if typed and forward.time - comment.time <= 1 and any(quote.kind == "forward" for quote in forward.quotes):
            read[index] = replace(comment, more="items")
    return read


def mark_last(messages: list[Message]) -> list[Message]:
    """Tell the router not to wait after each author's last message."""
    last = {_author(message): message for message in messages}
    return [replace(each, final=True) if last[_author(each)] is each else each for each in messages]


def _author(message: Message) -> Author:
    return message.address.key, message.sender.id


def _authors_of_pieces(read: list[Read]) -> list[Author | None]:
    """For each update, its author if it may be one of several pieces."""
    authors: list[Author | None] = [None] * len(read)
    expects_more: dict[Author, bool] = {}
    for index, message in enumerate(read):
        if isinstance(message, Message):
            author = _author(message)
            if message.more or expects_more.get(author):
                authors[index] = author
            expects_more[author] = bool(message.more)
    return authors
