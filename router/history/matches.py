"""What comes with a message that matches a search. Alone it can mislead, as a proposal does without its rejection."""

from collections.abc import Iterable
from itertools import pairwise

from router.history.lines import MAX_LINES, Line, Reading

BEFORE, AFTER = 2, 3
"""How many of its neighbours come with a match."""
LAST_REPLIES = 3
"""A thread's outcome is usually at its end."""


def in_context(read: Iterable[Line], matches: set[str], gap: str) -> Reading:
    """The newest of the lines with these ids, and those around them. This can be slow, so call it in a thread."""
    lines = sorted(read, key=lambda line: line.position)
    threads: dict[str, list[Line]] = {}
    for line in lines:
        threads.setdefault(line.thread or line.message_id, []).append(line)
    top_level = [line for line in lines if not line.thread]

    kept = _neighbours(top_level, matches)
    for thread in threads.values():
        if near := _neighbours(thread, matches):
            kept |= near | {line.message_id for line in (thread[0], *thread[-LAST_REPLIES:])}
    kept |= {line.message_id for line in lines if line.reply_to in matches}
    kept |= {line.reply_to for line in lines if line.message_id in matches}

    skipped_to = [found for talk in (top_level, *threads.values()) for found in _after_skips(talk, kept)]
    return Reading([line for line in lines if line.message_id in kept][-MAX_LINES:], gap, skipped_to)


def _neighbours(talk: list[Line], matches: set[str]) -> set[str]:
    found = (at for at, line in enumerate(talk) if line.message_id in matches)
    return {line.message_id for at in found for line in talk[max(at - BEFORE, 0) : at + AFTER + 1]}


def _after_skips(talk: list[Line], kept: set[str]) -> list[str]:
    places = [at for at, line in enumerate(talk) if line.message_id in kept]
    return [talk[at].message_id for earlier, at in pairwise(places) if at > earlier + 1]
