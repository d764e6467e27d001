"""Turning queries into PostgreSQL's form, and several of them into one, to save round trips.

A write that was held back goes with the next statement as a `WITH` clause. The parts of one statement do not see each
other's changes, so none may name a table that an earlier one writes.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from router.store.driver import ROW_LOCK, WRITE, Statement

PARAMETER = re.compile(r"(NOT IN |\bIN |\bEACH )?(?<![\w:']):([a-z_]\w*)")
FORMS = {None: "{}", "IN ": "= ANY({})", "NOT IN ": "<> ALL({})", "EACH ": "(SELECT unnest({}::text[]) AS value)"}


def can_follow(sql: str, held_back: Sequence[Statement]) -> bool:
    tables = [write[1] for earlier in held_back if (write := WRITE.match(earlier.sql))]
    return bool(WRITE.match(sql) or sql.lstrip().startswith("SELECT")) and not any(table in sql for table in tables)


def as_one(statements: Sequence[Statement], *, locks_rows: bool) -> tuple[str, list[Any]]:
    """The text and its values. The last statement gives the result."""
    text, slots = _translate(tuple(each.sql for each in statements), locks_rows)
    return text, [statements[position].params[name] for position, name in slots]


@lru_cache(maxsize=1024)
def _translate(queries: tuple[str, ...], locks_rows: bool) -> tuple[str, list[tuple[int, str]]]:
    slots: dict[tuple[int, str], str] = {}

    def numbered(position: int, sql: str) -> str:
        def slot(match: re.Match[str]) -> str:
            return FORMS[match[1]].format(slots.setdefault((position, match[2]), f"${len(slots) + 1}"))

        return PARAMETER.sub(slot, sql if locks_rows else ROW_LOCK.sub("", sql))

    *earlier, last = (numbered(position, sql) for position, sql in enumerate(queries))
    clauses = ", ".join(f"write_{position} AS ({sql})" for position, sql in enumerate(earlier))
    return f"WITH {clauses} {last}" if earlier else last, list(slots)
