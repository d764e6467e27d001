"""How long a task waits for its checkout of a large project: `python -m benchmarks.checkouts`."""

import argparse
import asyncio
import io
import os
import random
import subprocess
import tarfile
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.harness import crew_on
from benchmarks.report import figure, print_table, progress
from benchmarks.wide.repository import commit
from bot.cli import logs
from bot.config.schema import LogSettings
from router.failures import Refused
from tests.standins.base import until
from tests.support.crew import ANN, Crew

HEADER = ("Checkout", "Seconds to the first model call", "Share of cold")
PATIENCE_SECONDS = 1800
SETUP_FAILED = "The set-up step failed"


def _archive(path: Path, top: str, count: int) -> None:
    """Files of about 4 kB, 100 to a folder."""
    chance = random.Random(top)
    with tarfile.open(path, "w") as archive:
        for number in range(count):
            data = "".join(f"value_{line} = {chance.getrandbits(64)}\n" for line in range(130)).encode()
            entry = tarfile.TarInfo(f"{top}/{number // 100}/{number}.py")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))


def made_up_project(folder: Path, files: int) -> dict[str, object]:
    """Half of the files are tracked. The set-up step only unpacks the other half, so any real one takes longer."""
    (origin := folder / "origin").mkdir()
    (tools := folder / "tools").mkdir()
    _archive(folder / "source.tar", "src", files // 2)
    _archive(tools / "dependencies.tar", "node_modules", files // 2)
    subprocess.run(["tar", "xf", folder / "source.tar"], cwd=origin, check=True)
    commit(origin, {})
    return {"url": str(origin), "toolchain": [str(tools)], "setup": f"tar xf {tools}/dependencies.tar"}


def real_project(folder: Path, path: Path, setup: str, toolchain: list[Path]) -> dict[str, object]:
    """A clone, since a commit is added to it."""
    subprocess.run(["git", "clone", "-q", path, folder / "origin"], check=True)
    return {"url": str(folder / "origin"), "toolchain": [str(each.resolve()) for each in toolchain], "setup": setup}


async def _start_tasks(crew: Crew, count: int = 1) -> float:
    """Seconds until the last of them calls the model."""
    numbers, started = range(crew.model.calls, crew.model.calls + count), time.perf_counter()
    for number in numbers:
        crew.chats[0].command(ANN, f"/task repo:big TOK{number}")
    await until(lambda: crew.model.calls >= numbers.stop or crew.chats[0].showing(SETUP_FAILED), PATIENCE_SECONDS)
    if failures := crew.chats[0].showing(SETUP_FAILED):
        raise Refused(failures[0].text)
    seconds = time.perf_counter() - started
    await until(lambda: all(crew.chats[0].showing(f"DONE{number}") for number in numbers), PATIENCE_SECONDS)
    return seconds


async def _full_stock(crew: Crew) -> list[Path]:
    def spares() -> list[Path]:
        return list(crew.folder.glob("workspace/prepared/*/spares/*"))

    await until(lambda: len(spares()) == crew.config.repos["big"].spare_checkouts, PATIENCE_SECONDS)
    await asyncio.to_thread(os.sync)  # Otherwise the next task would wait while these copies are written to disk.
    return spares()


async def measure(project: Callable[[Path], dict[str, object]], heartbeat: float | None = None) -> list[list[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        progress("making the project")
        table = await asyncio.to_thread(project, folder := Path(scratch))
        async with crew_on(f"sqlite:///{folder}/crewline.db") as crew:
            await crew.start(repos={"big": table}, team={"heartbeat_seconds": heartbeat})
            await crew.service.services.model.load()
            timings = {"Cold: fetch, check out, set up and copy": await _start_tasks(crew)}
            await _full_stock(crew)
            await asyncio.to_thread(commit, folder / "origin", {"changed": b"changed"})
            timings["Prepared, after a new commit"] = await _start_tasks(crew)
            timings["Prepared, right after that task"] = await _start_tasks(crew)
            await _full_stock(crew)
            timings["Prepared, the last of three at once"] = await _start_tasks(crew, 3)
            for spare in await _full_stock(crew):
                spare.rename(folder / spare.name)
            timings["Prepared, with no spare left"] = await _start_tasks(crew)
    cold = next(iter(timings.values()))
    return [[label, figure(seconds), f"{seconds / cold:.0%}"] for label, seconds in timings.items()]


if __name__ == "__main__":
    logs.configure(LogSettings(level="warning"))
    parser = argparse.ArgumentParser("python -m benchmarks.checkouts", description=__doc__)
    parser.add_argument("files", nargs="?", type=int, default=50_000, help="of a made-up project (default: 50,000)")
    parser.add_argument("--project", type=Path, help="a git repository to time instead")
    parser.add_argument("--setup", default="", help="its set-up step, which has no network")
    parser.add_argument("--toolchain", type=Path, nargs="+", default=[], help="folders that the step may read")
    options = parser.parse_args()
    make = partial(made_up_project, files=options.files)
    if options.project:
        make = partial(real_project, path=options.project, setup=options.setup, toolchain=options.toolchain)
    print_table(f"Checkouts of {options.project or f'{options.files:,} files'}", HEADER, asyncio.run(measure(make)))
