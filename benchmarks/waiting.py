"""What people wait for: in a busy chat, with a distant database, and behind a large input."""

from collections.abc import Collection

from benchmarks import busy_chat, distant, stalls
from benchmarks.growth import databases
from benchmarks.report import figure, print_table, progress, verdict
from tests.support import postgres

ROWS = ("chats", *distant.ROWS, "stall")


async def longest_stall(scale: float) -> list[str]:
    """In CPU time, which other programs do not add to. `python -m benchmarks.stalls` lists each input."""
    async with databases("sqlite") as new:
        found = await stalls.measure(await new(), stalls.INPUTS, scale)
    longest, cause = max((stall.busy, label) for label, seen in found.items() for stall in seen)
    label = f"The longest stall of the event loop, among {len(found)} of the worst inputs"
    shown = f"{figure(longest)} ms ({cause.rstrip('.')})"
    return [label, shown, f"< {stalls.GOAL_MS} ms", verdict(longest < stalls.GOAL_MS)]


async def run(names: Collection[str], runs: int, scale: float) -> None:
    rows = await busy_chat.rows(scale) if "chats" in names else []
    if distant.ROWS.keys() & set(names):
        if postgres.programs():
            rows += await distant.measure(names, runs, scale)
        else:
            progress("PostgreSQL is not installed, so it is left out")
    if "stall" in names:
        rows.append(await longest_stall(scale))
    print_table("What people wait for", ("Measure", "Figure", "Goal", "Met"), rows)
