"""The stalls benchmark at a small size, so that it keeps working. Nothing here judges a speed."""

import asyncio
import gc
import io
import json
import time

from benchmarks import stalls
from benchmarks.worst.ticker import Stall, Ticker


async def test_every_input_does_its_work(tmp_path, bubblewrap):
    names = [name for name in stalls.INPUTS if name not in ("alerts", "commands")]  # These take seconds at any size.
    found = await stalls.measure(f"sqlite:///{tmp_path}/crewline.db", names, scale=0.002)
    assert list(found)[1:] == [stalls.INPUTS[name].__doc__ for name in names]


async def test_the_ticker_sees_the_loop_being_held():
    (ticker := Ticker(record := io.StringIO())).start()
    until = time.thread_time() + 0.05
    while time.thread_time() < until:
        pass
    await asyncio.sleep(0.02)
    gc.callbacks.remove(ticker.on_collection)
    stall = Stall(*json.loads(record.getvalue().splitlines()[0]))
    assert min(stall.own, stall.busy, stall.wall) >= 45
