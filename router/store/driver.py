"""What differs between SQLite and PostgreSQL."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

Params = Mapping[str, Any]
WAIT_SECONDS = 15.0
"""Seconds that `begin` waits for a locked or restarting database."""
SLOW_BEGIN_SECONDS = 2.0
ROW_LOCK = re.compile(r"\s+FOR UPDATE(?: SKIP LOCKED)?")
WRITE = re.compile(r"\s*(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)")


class Statement(NamedTuple):
    sql: str
    params: Params


def can_be_held_back(sql: str) -> bool:
    """A write that returns nothing need not be waited for, so it can go with the next statement."""
    return bool(WRITE.match(sql)) and "RETURNING" not in sql


class Row(Protocol):
    def __getitem__(self, key: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...
    def keys(self) -> Any: ...


class Writer(Protocol):
    """An open transaction. `commit` or `roll_back` ends it."""

    async def control(self, *statements: str) -> None:
        """Run statements without parameters or results."""

    async def write(self, sql: str, params: Params) -> Sequence[Row]:
        """One that returns nothing may be held back, and then fails in a later call."""

    async def flush(self) -> object:
        """Send what is held back."""

    async def undo_to(self, savepoint: str) -> None: ...

    async def lock(self, name: str) -> None:
        """Wait for a further named lock, and keep it to the end."""

    async def skip_ids(self, table: str, count: int) -> None:
        """See that the table never gives out its next `count` ids."""

    async def commit(self, topics: Collection[str]) -> None: ...

    async def roll_back(self) -> None:
        """Never fails, whatever state the connection is in."""


class Driver(Protocol):
    """Queries name their parameters `:name`. Temporary faults raise `StoreError`.

    `IN :name` takes a list, and `FROM EACH :name AS rows` makes a table of one, with its texts in `rows.value`.
    `FROM newest_matches(:query, N) AS rows` has the highest N ids of the search entries that match, in `rows.id`. The
    query joins terms with `AND`, `OR`, `NOT` and brackets. `FOR UPDATE` and `FOR UPDATE SKIP LOCKED` are left out on
    SQLite, and outside a transaction.
    """

    words: Mapping[str, str]
    """The dialect's text for each `{word}` in a migration."""
    tables_query: str
    has_one_writer: bool
    """Every transaction then excludes all others, and those that wait together share a commit."""
    skew: float
    """How far the database's clock is ahead of this machine's."""
    started_at: float
    """When the database's server last started, on the monotonic clock."""
    troubled_at: float
    """The last moment, on the monotonic clock, at which writes failed or were held up."""

    async def begin(self, locks: Sequence[str], everything: bool) -> Writer:
        """Start a transaction that excludes those with one of the same `locks`, or with `everything`, all others."""

    async def write_alone(self, sql: str, params: Params, urgent: bool) -> Sequence[Row]:
        """Commit one statement, under no lock but its rows'. Not for a store that `has_one_writer`."""

    async def read(self, sql: str, params: Params) -> Sequence[Row]: ...

    async def read_slowly(self, sql: str, params: Params) -> Sequence[Row]:
        """Read on a separate connection, so that a long query delays no other."""

    async def watch(self, changed: Callable[[Collection[str] | None], None]) -> None:
        """Until cancelled, report other processes' commits: their topics, or None if those are unknown."""

    async def close(self) -> None: ...
