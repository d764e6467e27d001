"""One start of one bot on one platform, and all that can be measured of it."""

import asyncio
import itertools
import re
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.peers import lenient
from benchmarks.peers.bots import BOTS, Launch
from benchmarks.process import bare_environment
from tests.standins.base import PEOPLE, ChatStandIn, Shown

MEASURES = ("footprint", "latency", "burst", "tasks", "crowd")
ANSWER = re.compile(r"DONE(\d+)")
PATIENCE = 45.0
"""After this many seconds without a new answer, those that are missing count as lost."""
Figures = dict[str, float]


@dataclass(frozen=True)
class Asked:
    token: int
    chat: str
    time: float


class Trial:
    def __init__(self, chat: ChatStandIn, model: lenient.Model) -> None:
        self._chat, self._model = chat, model
        self._serials = itertools.count()
        self._asked: list[Asked] = []
        self._first_shown: dict[int, dict[str, float]] = defaultdict(dict)
        self._answered = asyncio.Event()
        chat.on_shown = self._note

    def _note(self, shown: Shown) -> None:
        for token in ANSWER.findall(shown.text):
            self._first_shown[int(token)].setdefault(shown.chat, time.monotonic())
            self._answered.set()

    def ask(self, *, task: bool = False) -> Asked:
        """One line in a DM, from the next person in turn."""
        serial, now = next(self._serials), time.monotonic()
        token, person = 100_000 + serial, serial % PEOPLE
        text = f"please answer TOK{token}"
        said = self._chat.command(person, f"/task {text}", room=None) if task else self._chat.dm(person, text)
        self._asked.append(Asked(token, said.chat, now))
        return self._asked[-1]

    async def answers(self, batch: list[Asked]) -> list[float]:
        """When each answer first showed in the right chat."""
        with suppress(TimeoutError):
            for asked in batch:
                while asked.chat not in self._first_shown[asked.token]:
                    self._answered.clear()
                    await asyncio.wait_for(self._answered.wait(), PATIENCE)
        if not (times := [at for asked in batch if (at := self._first_shown[asked.token].get(asked.chat))]):
            raise RuntimeError("it did not answer")
        return times

    def faults(self) -> Figures:
        """By what the chats show now, so that the edits of one message count once."""
        chats = defaultdict(list)
        for shown in self._chat.shown:
            for token in set(ANSWER.findall(shown.text)):
                chats[int(token)].append(shown.chat)
        return {
            "sent": len(self._asked),
            "lost": sum(asked.chat not in chats[asked.token] for asked in self._asked),
            "repeated": sum(chats[asked.token].count(asked.chat) > 1 for asked in self._asked),
            "misrouted": sum(bool(set(chats[asked.token]) - {asked.chat}) for asked in self._asked),
        }

    async def start(self, launch: Launch, home: Path) -> Figures:
        """Messages count as taken once the first is acknowledged or, on Discord, once the gateway is open."""
        with (home / "log").open("wb") as log:
            started, environment = time.monotonic(), bare_environment(home) | launch.environment
            self._bot = psutil.Popen(
                launch.argv, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )
        await self._until(self._chat.listening)
        first = self.ask()
        await self._until(lambda: not self._chat.unacknowledged())
        taking = time.monotonic()
        return {"taking": taking - started, "first_reply": (await self.answers([first]))[0] - started}

    async def _until(self, condition: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if self._bot.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("it did not start")
            await asyncio.sleep(0.005)

    def stop(self) -> None:
        self._sum(psutil.Process.kill)
        self._bot.wait()

    def _sum(self, each: Callable[[psutil.Process], float | None]) -> float:
        """Over the bot and its children, any of which may end meanwhile."""
        total = 0.0
        for process in (self._bot, *self._bot.children(recursive=True)) if self._bot.poll() is None else ():
            with suppress(psutil.NoSuchProcess):
                total += each(process) or 0
        return total

    def _cpu_seconds(self) -> float:
        return self._sum(lambda process: sum(process.cpu_times()[:4]))

    def _memory_mb(self) -> float:
        return self._sum(lambda process: process.memory_info().rss) / 2**20

    async def settle(self) -> None:
        """Wait for its tidying to end, which counts towards its CPU time."""
        for _ in range(30):
            before = self._cpu_seconds()
            await asyncio.sleep(0.3)
            if self._cpu_seconds() - before < 0.025:
                return

    async def footprint(self, scale: float) -> Figures:
        return {"idle_mb": self._memory_mb(), "request_kb": self._model.request_bytes / 1000}

    async def latency(self, scale: float) -> Figures:
        waits = []
        for _ in range(round(30 * scale) or 1):
            asked = self.ask()
            waits.append((await self.answers([asked]))[0] - asked.time)
            await asyncio.sleep(0.03)  # Keeps one turn's tidying out of the next turn's time.
        return {"p50_ms": statistics.median(waits) * 1000}

    async def burst(self, scale: float, *, task: bool = False) -> Figures:
        cpu = self._cpu_seconds()
        batch = [self.ask(task=task) for _ in range(round(500 * scale))]
        times = await self.answers(batch)
        await self.settle()
        cpu_ms = (self._cpu_seconds() - cpu) * 1000 / len(times)
        return {"replies": len(times) / (max(times) - batch[0].time), "cpu_ms": cpu_ms}

    async def tasks(self, scale: float) -> Figures:
        return {"task_replies": (await self.burst(scale, task=True))["replies"]}

    async def crowd(self, scale: float) -> Figures:
        self._model.delay, peak = 1.0, 0.0
        batch = [self.ask(task=True) for _ in range(round(1000 * scale))]
        async with asyncio.TaskGroup() as group:
            answers = group.create_task(self.answers(batch))
            while not answers.done():
                peak = max(peak, self._memory_mb())
                await asyncio.wait([answers], timeout=0.1)
        return {"crowd_mb": peak, "crowd_missing": len(batch) - len(answers.result())}


async def measure(bot: str, platform: str, measures: Collection[str], scale: float = 1) -> Figures:
    """The measures run from the lightest to the heaviest, so that none flatters a later one's memory."""
    async with lenient.CHATS[platform]() as chat, lenient.Model() as model:
        with tempfile.TemporaryDirectory(prefix="crewline-bench-") as folder:
            trial, home = Trial(chat, model), Path(folder)
            launch = BOTS[bot](home, chat, model)
            try:
                figures = await trial.start(launch, home)
                for name in MEASURES:
                    if name in measures and (bot == "crewline" or name not in ("tasks", "crowd")):
                        await trial.settle()
                        figures |= await getattr(trial, name)(scale)
                return figures | trial.faults()
            except Exception as error:
                error.add_note(f"{bot} on {platform}; its log ends:\n{(home / 'log').read_text()[-3000:]}")
                raise
            finally:
                trial.stop()
