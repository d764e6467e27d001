"""What people wait for: in a busy chat, and with a distant database."""

from collections.abc import Collection

from benchmarks import busy_chat, distant
from benchmarks.report import print_table, progress
from tests.support import postgres

ROWS = ("chats", *distant.ROWS)


async def run(names: Collection[str], runs: int, scale: float) -> None:
    rows = await busy_chat.rows(scale) if "chats" in names else []
    if distant.ROWS.keys() & set(names):
        if postgres.programs():
            rows += await distant.measure(names, runs, scale)
        else:
            progress("PostgreSQL is not installed, so it is left out")
    print_table("What people wait for", ("Measure", "Figure", "Goal", "Met"), rows)
