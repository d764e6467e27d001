"""Reading each of a table's new rows once, although their ids do not commit in order."""

import time
from collections.abc import Sequence

from router.store.driver import Row
from router.store.reader import Reader

LONGEST_TRANSACTION_SECONDS = 600
"""An id that is missing for longer than this was rolled back."""
WIDEST_GAP = 10_000
"""More rows than all open transactions hold. After a restore, ids jump by far more."""


class NewRows:
    def __init__(self, table: str, last: int) -> None:
        """No transaction that is still open may have an id up to `last`."""
        select = f"SELECT * FROM {table} WHERE"
        self._sql, self._last = f"{select} id IN :missing UNION ALL {select} id > :last ORDER BY id", last
        self._missing: dict[int, float] = {}

    async def read(self, db: Reader) -> Sequence[Row]:
        asked = time.monotonic()
        rows = await db.all(self._sql, missing=list(self._missing), last=self._last)
        for row in rows:
            self._missing.pop(row["id"], None)
            self._missing |= dict.fromkeys(range(max(self._last + 1, row["id"] - WIDEST_GAP), row["id"]), asked)
            self._last = max(self._last, row["id"])
        self._missing = {gap: at for gap, at in self._missing.items() if asked - at < LONGEST_TRANSACTION_SECONDS}
        return rows
