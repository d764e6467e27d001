"""`crewline run`, with a timer that notes each time the event loop keeps it waiting.

Run as `python -m benchmarks.worst.ticker CONFIG RECORD [where]`. Each stall becomes a line of JSON in the file RECORD.
With `where` it also says which code ran, which slows the service a little.
"""

import asyncio
import gc
import json
import sys
import threading
import time
import traceback
from pathlib import Path
from types import FrameType
from typing import NamedTuple, TextIO

from benchmarks.process import ROOT
from bot.cli.launch import serve
from bot.cli.shell import Session, with_database

TICK_SECONDS, SHORTEST_SECONDS, LOOK_SECONDS = 0.002, 0.005, 0.02


class Stall(NamedTuple):
    """In milliseconds."""

    own: float = 0
    """CPU time of the loop's own thread."""
    busy: float = 0
    """CPU time of the whole process, up to the wall time. It also counts a thread that kept the GIL from the loop."""
    wall: float = 0
    """This alone counts a blocking call, but also whatever else the machine was doing."""
    uncollected: float = 0
    """`busy`, without the time of garbage collections. They come whatever the input is."""
    where: str = ""


class Ticker:
    def __init__(self, record: TextIO) -> None:
        self._record, self._last = record, self._clocks()
        self._seen: dict[str, None] = {}
        self._collecting_since: float | None = None
        self._collected = 0.0

    @staticmethod
    def _clocks() -> tuple[float, float, float]:
        return time.thread_time(), time.process_time(), time.perf_counter()

    def start(self) -> None:
        gc.callbacks.append(self.on_collection)
        if "where" in sys.argv[3:]:
            threading.Thread(target=self._look, daemon=True).start()
        self._last = self._clocks()
        self._tick()

    def _tick(self) -> None:
        last, self._last = self._last, self._clocks()
        if self._collecting_since:  # A thread that has collected lets the loop run before it can say so.
            self.on_collection("start", None)
        seen, collected, self._seen, self._collected = self._seen, self._collected, {}, 0
        own, busy, wall = (now - then for now, then in zip(self._last, last, strict=True))
        if wall > SHORTEST_SECONDS:
            seconds = (own, min(busy, wall), wall, max(min(busy, wall) - collected, 0))
            stall = Stall(*(each * 1000 for each in seconds), "\n".join(list(seen)[:8]))
            print(json.dumps(stall), file=self._record, flush=True)
        asyncio.get_running_loop().call_later(TICK_SECONDS, self._tick)

    def _look(self) -> None:
        """In a thread of its own, note what every thread is doing while the tick is late."""
        while True:
            time.sleep(LOOK_SECONDS)
            if time.perf_counter() - self._last[2] > LOOK_SECONDS:
                self._seen |= dict.fromkeys(filter(None, map(_place, sys._current_frames().values())))

    def on_collection(self, phase: str, _: object) -> None:
        now, since = time.process_time(), self._collecting_since
        self._collected += now - since if since else 0
        self._collecting_since = now if phase == "start" else None


def _place(innermost: FrameType) -> str:
    """The innermost lines, and the last of crewline's own. Nothing for a thread that only waits."""
    lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in traceback.walk_stack(innermost)]
    ours = [line for line in lines if line.startswith(str(ROOT)) and "site-packages" not in line]
    if not ours or __file__ in ours[0]:
        return ""
    return " < ".join("/".join(line.split("/")[-2:]) for line in dict.fromkeys([*lines[:2], *ours[:3]]))


async def _serve(session: Session) -> None:
    with open(sys.argv[2], "a") as record:
        # The first tick comes once the service has been built, when it first waits. No one can write to it earlier.
        asyncio.get_running_loop().call_soon(Ticker(record).start)
        await serve(session, terminal=False)


if __name__ == "__main__":
    with_database(Path(sys.argv[1]), _serve, create=True)
