"""What people wait for when 30 of them ask in one chat within a minute, under the platform's real rate limits.

`make bench` runs the mentions. For one case in more detail, run `python -m benchmarks.busy_chat slack mention`, or with
`telegram` or `command`. It takes up to six minutes, mostly asleep. A call to the platform takes 80 ms, the lead's calls
3 s, and the teammates' 3-30 s. One urgent task is posted when the chat is at its busiest.
"""

import asyncio
import random
import re
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import structlog

from benchmarks.process import NO_BUDGET
from benchmarks.report import figure, progress, verdict
from tests.standins.base import until
from tests.standins.model import Call, ModelStandIn
from tests.support.crew import Crew, stand_in
from tests.support.relay import Relay

PEOPLE, SECONDS, URGENT = 30, 60, 9999
PLATFORM_MS = 80


@dataclass
class Waits:
    """In seconds. An answer is ready once the model has given it."""

    message_to_answer: list[float]
    ready_to_shown: list[float]
    urgent: float
    messages: int
    refused: int


async def measure(platform: str, how: str, scale: float = 1) -> Waits:
    seeded, people = random.Random(1), max(1, round(PEOPLE * scale))
    takes = {number: seeded.uniform(3, 30) for number in range(people)} | {URGENT: 3}
    asked: dict[int, float] = {}
    ready: dict[int, float] = {}

    async def answer(request: Any) -> Any:
        number = int(re.findall(r"JOB(\d+)", request.inputs[-1])[-1])
        if request.agent == "lead":
            await asyncio.sleep(3 * scale)
            return Call("post_task", text=f"JOB{number}")
        await asyncio.sleep(takes[number] * scale)
        ready[number] = time.monotonic()
        return f"RESULT{number}."

    async with ModelStandIn() as model, stand_in(platform) as chat:
        model.everything, chat.enforce_limits = answer, True
        with (
            tempfile.TemporaryDirectory(prefix="crewline-bench-") as folder,
            Relay(urlsplit(chat.url).port, PLATFORM_MS) as relay,
        ):
            crew = Crew(Path(folder), f"sqlite:///{folder}/crewline.db", model, [chat], clock=None)
            api_url = relay.url(chat.settings()["api_url"])
            chats = {platform: {"sends_per_second": None, "allow_chats": [chat.room(0)], "api_url": api_url}}
            await crew.start(budget=NO_BUDGET, team={"heartbeat_seconds": None}, **chats)
            try:
                for number in range(people):
                    asked[number] = time.monotonic()
                    getattr(chat, how)(10 + number, f"{'/task ' * (how == 'command')}JOB{number}")
                    await asyncio.sleep(SECONDS * scale / people)
                chat.command(0, f"/task p:urgent JOB{URGENT}")
                await until(lambda: len(chat.showing("RESULT")) == len(takes), 900)
            finally:
                await crew.close()
    shown = {number: chat.showing(f"RESULT{number}.")[0].time for number in takes}
    whole, unsent = ([shown[number] - since[number] for number in asked] for since in (asked, ready))
    return Waits(whole, unsent, shown[URGENT] - ready[URGENT], len(chat.shown), chat.throttled)


async def rows(scale: float) -> list[list[str]]:
    """The two chats run side by side, since both mostly sleep."""
    progress("busy chats, which take some minutes")
    slack, telegram = await asyncio.gather(*(measure(name, "mention", scale) for name in ("slack", "telegram")))
    mentions = f"{len(slack.ready_to_shown)} mentions in {SECONDS * scale:g} s"
    found = (
        ("An urgent answer behind either backlog below, from ready to shown", max(slack.urgent, telegram.urgent), 5),
        (f"{mentions} in one Slack channel, ready to shown, worst", max(slack.ready_to_shown), 10),
        (f"{mentions} in a Telegram group, message to answer, worst", max(telegram.message_to_answer), 120),
    )
    return [[label, f"{figure(seconds)} s", f"≤ {goal} s", verdict(seconds <= goal)] for label, seconds, goal in found]


if __name__ == "__main__":
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    name, way = sys.argv[1:]
    waits = asyncio.run(measure(name, way))
    print(f"{name}, {way}: {waits.messages} messages, {waits.refused} refused. Seconds, median / worst:")
    for label, each in (("message to answer", waits.message_to_answer), ("ready to shown", waits.ready_to_shown)):
        print(f"  {label}: {statistics.median(each):.1f} / {max(each):.1f}")
    print(f"  urgent, ready to shown: {waits.urgent:.1f}")
