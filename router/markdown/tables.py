"""No chat platform draws tables, so a table is aligned in a code block, or listed as records if that reads badly."""

import re

from wcwidth import width

from router.markdown.document import Block, Line, Run, text_of

MAX_LABEL = 40
"""A longer heading is shown once, not in every record."""

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_GUTTER = "  "
Row = list[Line]


def lay_out(rows: list[Row], alignments: list[str], max_width: int) -> list[Block]:
    """The first row is the header. An alignment is `<`, `^` or `>`."""
    texts = [[text_of(cell).replace("\t", " ") for cell in row] for row in rows]
    widths = [max(map(width, column)) for column in zip(*texts, strict=True)]
    # In a code block a link is dead, and right-to-left text swaps its columns.
    loses_meaning = any(
        run.url or run.struck or _RIGHT_TO_LEFT.search(run.text) for row in rows for cell in row for run in cell
    )
    if loses_meaning or sum(widths) + len(_GUTTER) * (len(widths) - 1) > max_width:
        return _records(rows)
    texts.insert(1, ["-" * columns for columns in widths])
    lines = [_GUTTER.join(map(_padded, row, widths, alignments)).rstrip() for row in texts]
    return [Block([[Run(line)] for line in lines], language="")]


def _padded(text: str, columns: int, alignment: str) -> str:
    return format(text, f"{alignment}{columns - width(text) + len(text) or ''}")


def _records(rows: list[Row]) -> list[Block]:
    header, *body = rows
    if not body or any(sum(len(run.text) + len(run.url) for run in label) > MAX_LABEL for label in header):
        return [Block([[run for cell in row for run in (Run(" | "), *cell)][1:] for row in rows])]
    labels = [[*(run._replace(bold=not run.code) for run in cell), Run(": ")] if cell else [] for cell in header]
    # The first record has every label, so that the heading of an empty column is not lost.
    return [
        Block([label + cell for label, cell in zip(labels, row, strict=True) if cell or (label and row is body[0])])
        for row in body
    ]
