"""The longest stall of the event loop under each of the worst inputs: `python -m benchmarks.stalls`."""

import argparse
import os
from collections.abc import Collection, Sequence

import uvloop

from benchmarks.growth import STORES, databases
from benchmarks.report import figure, print_table, progress, verdict
from benchmarks.worst import chat, files, operations, tools
from benchmarks.worst.scene import scene_on
from benchmarks.worst.ticker import Stall

GOAL_MS = 100
INPUTS = {each.__name__: each for each in (*chat.INPUTS, *files.INPUTS, *tools.INPUTS, *operations.INPUTS)}
HEADER = (
    "Input",
    "The loop's CPU",
    "Any thread's CPU",
    "Wall",
    "CPU but for garbage collection",
    f"CPU under {GOAL_MS}",
)


async def measure(url: str, names: Collection[str], scale: float, where: bool = False) -> dict[str, list[Stall]]:
    """The stalls during each input, by its description. All go to one service, as they would in use."""
    found = {}
    async with scene_on(url, scale, where) as scene:
        for feed in (chat.first_use, *(INPUTS[name] for name in names)):
            progress(feed.__name__)
            await feed(scene)
            found[str(feed.__doc__)] = await scene.stalls() or [Stall()]
    return found


def row(label: str, stalls: Sequence[Stall]) -> list[str]:
    longest = Stall(*(max(stall[column] for stall in stalls) for column in range(4)))
    return [label, *map(figure, longest[:4]), verdict(longest.busy < GOAL_MS)]


async def run(stores: Sequence[str], names: Collection[str] = INPUTS, scale: float = 1, where: int = 0) -> None:
    for store in stores:
        async with databases(store) as new:
            found = await measure(await new(), names, scale, where > 0)
        title = f"The longest stall on {STORES[store]}, ms, at a load of {os.getloadavg()[0]:.1f}"
        print_table(title, HEADER, [row(label, stalls) for label, stalls in found.items()])
        for label, stalls in found.items():
            for stall in sorted(stalls, key=lambda stall: -stall.uncollected)[:where]:
                if stall.uncollected > GOAL_MS / 2:
                    print(f"{label}: {stall.uncollected:.0f} ms\n{stall.where}\n")


if __name__ == "__main__":
    os.environ.pop("CREWLINE_SPECS", None)  # Checking each payload against a spec would slow the stand-ins.
    parser = argparse.ArgumentParser("python -m benchmarks.stalls", description=__doc__)
    parser.add_argument("--inputs", dest="names", nargs="+", choices=INPUTS, default=list(INPUTS))
    parser.add_argument("--stores", nargs="+", choices=STORES, default=["sqlite"])
    parser.add_argument("--scale", type=float, default=1, help="multiplies every size, for a quick try")
    parser.add_argument("--where", type=int, default=0, metavar="N", help="show the code behind each one's N longest")
    uvloop.run(run(**vars(parser.parse_args())))
