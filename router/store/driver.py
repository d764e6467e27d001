"""What differs between SQLite and PostgreSQL."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, Protocol

Params = Mapping[str, Any]
WAIT_SECONDS = 15.0
"""Seconds that `begin` waits for a locked or restarting database."""


class Row(Protocol):
    def __getitem__(self, key: Any, /) -> Any: ...
    def __iter__(self) -> Iterator[Any]: ...
    def keys(self) -> Any: ...


class Driver(Protocol):
    """Queries name their parameters `:name`. Temporary faults raise `StoreError`.

    `IN :name` takes a list, and `FROM EACH :name AS rows` makes a table of one, with its texts in `rows.value`.
    `FROM newest_matches(:query, N) AS rows` has the highest N ids of the search entries that match, in `rows.id`. The
    query joins terms with `AND`, `OR`, `NOT` and brackets.
    """

    words: Mapping[str, str]
    """The dialect's text for each `{word}` in a migration."""
    tables_query: str
    skew: float
    """How far the database's clock is ahead of this machine's."""
    started_at: float
    """When the database's server last started, on the monotonic clock."""

    async def begin(self) -> None:
        """Start a transaction that excludes every other writer, and set the savepoint `turn` in it."""

    async def control(self, *statements: str) -> None:
        """Run statements without parameters or results inside that transaction."""

    async def write(self, sql: str, params: Params) -> Sequence[Row]: ...

    async def skip_ids(self, table: str, count: int) -> None:
        """Inside that transaction, see that the table never gives out its next `count` ids."""

    async def commit(self, topics: Collection[str]) -> None: ...

    async def abandon(self) -> None:
        """Roll back, whatever state the connection is in."""

    async def read(self, sql: str, params: Params) -> Sequence[Row]: ...

    async def read_slowly(self, sql: str, params: Params) -> Sequence[Row]:
        """Read on a separate connection, so that a long query delays no other."""

    async def watch(self, changed: Callable[[Collection[str] | None], None]) -> None:
        """Until cancelled, report other processes' commits: their topics, or None if those are unknown."""

    async def close(self) -> None: ...
