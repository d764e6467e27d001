"""Cutting a line that is too long for one message."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from itertools import accumulate

from wcwidth import grapheme_boundary_before

from router.markdown.document import Line, Run, text_of


def cut(line: Line, fits: Callable[[Line], bool], longest: int) -> Iterator[Line]:
    """Cut a line into pieces that each fit. `longest` is an upper bound on the characters in a piece.

    The text is cut before it is rendered, so no cut falls inside an escape, a tag or an entity.
    """
    # A link is never cut. One that does not fit whole becomes text.
    runs = [run._replace(text=run.spelled_out, url="") if run.url and not fits([run]) else run for run in line]
    text = text_of(runs)
    starts = [0, *accumulate(len(run.text) for run in runs)]

    def outside_links(position: int) -> int:
        index = bisect_right(starts, position) - 1
        return starts[index] if index < len(runs) and runs[index].url else position

    def piece(start: int, end: int) -> Line:
        indices = range(bisect_right(starts, start) - 1, bisect_left(starts, end)) if end > start else ()
        return [Run(text[max(start, starts[i]) : min(end, starts[i + 1])], *runs[i][1:]) for i in indices]

    def furthest(start: int) -> int:
        low, high = start, min(len(text), start + longest)
        middle = high
        while low < high:
            if fits(piece(start, outside_links(middle))):
                low = middle
            else:
                high = middle - 1
            middle = (low + high + 1) // 2
        return outside_links(low)

    start = 0
    while start < len(text):
        end = furthest(start)
        if end < len(text):
            better = outside_links(_natural_break(text, start, end))
            if better > start and fits(piece(start, better)):
                end = better
        yield piece(start, end)
        start = end


def _natural_break(text: str, start: int, end: int) -> int:
    """Break after a space or CJK punctuation if possible, or else between grapheme clusters."""
    if after_word := max(text.rfind(mark, start + (end - start) // 4, end) for mark in " \t。、，") + 1:
        return after_word
    # Flag emoji are pairs of characters, counted from the first flag in a row, so the search begins at `start`.
    return start + grapheme_boundary_before(text[start : end + 1], end + 1 - start)
