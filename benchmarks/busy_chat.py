"""What people wait for when 30 of them ask in one chat within a minute, under the platform's real rate limits.

Run `python -m benchmarks.busy_chat slack mention`, or with `telegram` or `command`. It takes up to six minutes, mostly
asleep. The lead's calls take 3 s, and the teammates' 3-30 s. One urgent task is posted when the chat is at its busiest.
"""

import asyncio
import random
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import structlog

from benchmarks.process import NO_BUDGET
from tests.standins.base import until
from tests.standins.model import Call, ModelStandIn
from tests.support.crew import Crew, stand_in

PEOPLE, SECONDS, URGENT = 30, 60, 99


async def measure(platform: str, how: str) -> None:
    seeded = random.Random(1)
    takes = {number: seeded.uniform(3, 30) for number in range(PEOPLE)} | {URGENT: 3}
    asked: dict[int, float] = {}
    ready: dict[int, float] = {}

    async def answer(request: Any) -> Any:
        number = int(re.findall(r"JOB(\d+)", request.inputs[-1])[-1])
        if request.agent == "lead":
            await asyncio.sleep(3)
            return Call("post_task", text=f"JOB{number}")
        await asyncio.sleep(takes[number])
        ready[number] = time.monotonic()
        return f"RESULT{number}."

    async with ModelStandIn() as model, stand_in(platform) as chat:
        model.everything, chat.enforce_limits = answer, True
        with tempfile.TemporaryDirectory(prefix="crewline-bench-") as folder:
            crew = Crew(Path(folder), f"sqlite:///{folder}/crewline.db", model, [chat], clock=None)
            chats = {platform: {"sends_per_second": None, "allow_chats": [chat.room(0)]}}
            await crew.start(budget=NO_BUDGET, team={"heartbeat_seconds": None}, **chats)
            try:
                for number in range(PEOPLE):
                    asked[number] = time.monotonic()
                    getattr(chat, how)(10 + number, f"{'/task ' * (how == 'command')}JOB{number}")
                    await asyncio.sleep(SECONDS / PEOPLE)
                chat.command(0, f"/task p:urgent JOB{URGENT}")
                await until(lambda: len(chat.showing("RESULT")) == len(takes), 900)
            finally:
                await crew.close()
    shown = {number: chat.showing(f"RESULT{number}.")[0].time for number in takes}
    print(f"{platform}, {how}: {len(chat.shown)} messages, {chat.throttled} refused. Seconds, median / worst:")
    for name, since in (("message to answer", asked), ("ready to shown", ready)):
        waits = [shown[number] - since[number] for number in asked]
        print(f"  {name}: {statistics.median(waits):.1f} / {max(waits):.1f}")
    print(f"  urgent, ready to shown: {shown[URGENT] - ready[URGENT]:.1f}")


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    asyncio.run(measure(*sys.argv[1:]))
