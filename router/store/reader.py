"""Running queries, inside a transaction or outside one."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from router.store.driver import Params, Row


class Reader:
    """`:now` in any query is the database's clock."""

    def __init__(self, query: Callable[[str, Params], Awaitable[Sequence[Row]]], clock: Callable[[], float]) -> None:
        self._query = query
        self.now = clock

    def all(self, sql: str, /, **params: Any) -> Awaitable[Sequence[Row]]:
        params["now"] = self.now()
        return self._query(sql, params)

    async def one(self, sql: str, /, **params: Any) -> Row | None:
        rows = await self.all(sql, **params)
        return rows[0] if rows else None

    async def value(self, sql: str, /, **params: Any) -> Any:
        rows = await self.all(sql, **params)
        return rows[0][0] if rows else None

    async def column(self, sql: str, /, **params: Any) -> list[Any]:
        return [row[0] for row in await self.all(sql, **params)]
