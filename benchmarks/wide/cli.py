"""Every command of the command line that ends by itself, as a process from start to exit."""

import asyncio
import shlex
import statistics
import sys
import time

from benchmarks.harness import Timings, crew_on, register
from benchmarks.process import CREWLINE, bare_environment
from benchmarks.wide import samples
from bot.commands.in_shell import ONLY_IN_CHAT, RENAMED
from router.messages.origin import operator_at
from tests.support.crew import Crew

TITLE = "Command"
LEFT_OUT = (*ONLY_IN_CHAT, "reload")
"""A reload needs a running service, and is timed among the large inputs."""
MEDIANS = (("--help", ""), ("tasks", ""))
"""Starting the process is most of any command's time, so these are repeated and the others run once."""
OWN = (("--version", ""), ("tasks", "--json"), ("show", "{task} --json"), ("cost", "month --csv"))


async def measure(url: str, runs: int) -> Timings:
    async with crew_on(url, **samples.CONFIG) as crew:
        await register(crew)
        timings: Timings = {"Python itself": [await timed_process(crew, sys.executable, "-c", "")]}
        first_samples = {name: text for name, text in reversed(samples.SAMPLES) if name not in LEFT_OUT}
        for name, text in dict.fromkeys([*MEDIANS, *reversed(first_samples.items()), *OWN]):
            times = [await _once(crew, name, text) for _ in range(runs if (name, text) in MEDIANS else 1)]
            timings[f"`crewline {samples.label(RENAMED.get(name, name), text)}`"] = [statistics.median(times)]
        timings["`crewline doctor`"] = [await crewline(crew, "doctor")]
        fresh = ("--yes", "--no-check", "--config", str(crew.folder / "new.toml"))
        timings["`crewline init --yes`"] = [await timed_process(crew, *CREWLINE, "init", *fresh)]
    return timings


async def crewline(crew: Crew, *words: str) -> float:
    return await timed_process(crew, *CREWLINE, *words, "--config", str(crew.path))


async def _once(crew: Crew, name: str, text: str) -> float:
    words = shlex.split(await samples.prepared(crew.db, operator_at("cli"), name, text))
    config = [] if name.startswith("-") else ["--config", str(crew.path)]
    return await timed_process(crew, *CREWLINE, RENAMED.get(name, name), *words, *config)


async def timed_process(crew: Crew, *argv: str) -> float:
    started, streams = time.perf_counter(), asyncio.subprocess
    process = await asyncio.create_subprocess_exec(
        *argv, cwd=crew.folder, env=bare_environment(crew.folder), stdout=streams.DEVNULL, stderr=streams.PIPE
    )
    _, errors = await process.communicate()
    if process.returncode:
        raise RuntimeError(f"{shlex.join(argv)} failed: {errors.decode()}")
    return (time.perf_counter() - started) * 1000
