"""An audit record's detail as plain text, with people's names beside their ids."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache

from router.markdown.document import text_of
from router.markdown.parse import parse
from router.store import Row
from router.text import clipped

IN_MARKDOWN = ("approved", "denied")
"""The detail of these actions quotes a request, which is Markdown. All others are plain text."""
ABOUT_PEOPLE = ("set a role", "lifted")
"""crewline wrote the ids in their details. Any other detail may be a command or someone's words, and stays as it is."""
ACCOUNT = re.compile(r"\b[a-z]+:[\w.-]+")
SHOWN_CHARACTERS = 6000


def people_in(rows: Iterable[Row]) -> set[str]:
    """Those who acted, and those whom the details name."""
    return {person for row in rows for person in (row["person"], *_named(row))}


def _named(row: Row) -> list[str]:
    return ACCOUNT.findall(row["detail"]) if row["action"] in ABOUT_PEOPLE else []


def plain_detail(row: Row, called: Mapping[str, str]) -> str:
    """`called` gives a name for each of `people_in` the row. The id is shown too, since anyone can take any name."""
    detail = clipped(row["detail"], SHOWN_CHARACTERS)
    for person in _named(row):
        if called[person] != person:
            detail = detail.replace(person, f"{called[person]} ({person})")
    if row["action"].endswith(" a skill"):  # The record has its space already.
        detail = detail.removesuffix(f", of {row['space']}")
    return _without_markup(detail) if row["action"] in IN_MARKDOWN else detail


@lru_cache(maxsize=256)
def _without_markup(markdown: str) -> str:
    return "\n".join(text_of(line) for block in parse(markdown, table_width=100) for line in block.lines)
