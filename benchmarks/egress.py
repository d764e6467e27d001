"""What the proxy and the disk watch cost a command. Run it with `python -m benchmarks.egress`."""

import argparse
import asyncio
import multiprocessing
import os
import tempfile
import time
from collections.abc import Awaitable, Callable
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median

import uvloop

from agents.sandbox.process import MB, run_process
from benchmarks.report import figure, print_table, verdict
from router.store.opening import open_database
from tests.agents.egress.sites import WORLD, Bench, Site, connection

MAX_ADDED_MS, LEAST_SHARE = 30, 0.5
CURL = "curl -sSf -o /dev/null -w '%{time_total}'"


def _serve(folder: Path, parent: Connection) -> None:
    """In a process of its own, so that it does not share the proxy's loop."""

    async def serve() -> None:
        async with Site(folder=folder) as site:
            parent.send((site.port, WORLD.pem))
            await asyncio.Event().wait()

    uvloop.run(serve())


async def _in_turns(runs: int, *measures: Callable[[], Awaitable[float]]) -> list[float]:
    """The median of each. Taking turns spreads the machine's noise evenly, and the first round only warms up."""
    rounds = [[await measure() for measure in measures] for _ in range(runs + 1)]
    return [median(column) for column in zip(*rounds[1:], strict=True)]


def _timed(work: Callable[[], Awaitable[object]]) -> Callable[[], Awaitable[float]]:
    async def milliseconds() -> float:
        started = time.perf_counter()
        await work()
        return (time.perf_counter() - started) * 1000

    return milliseconds


async def _commands(bench: Bench, runs: int, files: int) -> list[list[str]]:
    run, empty, large = bench.configure().services.sandbox.run, bench.folder / "empty", bench.folder / "large"
    for number in range(files):
        (folder := large / str(number // 200) / str(number // 20)).mkdir(parents=True, exist_ok=True)
        (folder / str(number)).touch()
    first = await _timed(lambda: run("true", large))()
    works = (lambda: run("true", empty), lambda: bench.run("true"), lambda: run("true", large))
    bare, proxied, many = await _in_turns(runs * 10, *map(_timed, works))
    return [
        ["`true`, with no proxy", f"{figure(bare)} ms", "", ""],
        [
            "with the proxy",
            f"{figure(proxied)} ms",
            f"+{figure(proxied - bare)} ms",
            verdict(proxied - bare <= MAX_ADDED_MS),
        ],
        [f"the first in a folder of {files:,} files", f"{figure(first)} ms", f"+{figure(first - bare)} ms", ""],
        ["a later one there", f"{figure(many)} ms", f"+{figure(many - bare)} ms", ""],
    ]


async def _downloads(bench: Bench, runs: int, megabytes: int) -> list[list[str]]:
    (served := bench.folder / "served/api").mkdir(parents=True)
    (served / "file").write_bytes(os.urandom(MB) * megabytes)
    (served.parent / "file").symlink_to(served / "file")
    spawning = multiprocessing.get_context("spawn")
    ours, theirs = spawning.Pipe()
    (server := spawning.Process(target=_serve, args=(served.parent, theirs), daemon=True)).start()
    site, ca_file = Site(), bench.folder / "world.pem"
    site.port, authority = ours.recv()
    ca_file.write_bytes(authority)
    os.environ["SSL_CERT_FILE"], url = str(ca_file), site.url("localhost")
    bench.configure(
        sandbox={"allow_hosts": [site.host("localhost")], "max_download_mb": 1 << 30},
        connections={"api": connection(site, name="localhost")},
    )

    async def direct() -> float:
        argv = ["bash", "-c", f"{CURL} --cacert {ca_file} {url}/file"]
        return float((await run_process(argv, cwd=served, env={}, timeout=600, max_output=MB)).describe())

    spent: dict[str, list[float]] = {"/file": [], "/api/file": []}

    async def proxied(path: str) -> float:
        started, said = time.process_time(), await bench.run(f"{CURL} {url}{path}")
        spent[path].append((time.process_time() - started) * 1000 / megabytes)
        return float(said)

    try:
        seconds = await _in_turns(runs, direct, lambda: proxied("/file"), lambda: proxied("/api/file"))
    finally:
        server.kill()
    rows = [[f"{megabytes} MB over TLS, direct", f"{figure(megabytes / seconds[0])} MB/s", "", ""]]
    for label, took in zip(("from an allowed host", "from a connection"), seconds[1:], strict=True):
        share = seconds[0] / took
        rows.append([label, f"{figure(megabytes / took)} MB/s", f"{share:.0%}", verdict(share >= LEAST_SHARE)])
    for label, each in zip(("a host", "a connection"), spent.values(), strict=True):
        rows.append([f"the proxy's CPU time for {label}", f"{figure(median(each))} ms per MB", "", ""])
    return rows


async def run(runs: int, scale: float) -> None:
    with tempfile.TemporaryDirectory() as folder:
        db = await open_database(f"sqlite:///{folder}/crewline.db")
        try:
            bench = Bench(db, Path(folder))
            rows = await _commands(bench, runs, int(50_000 * scale))
            rows += await _downloads(bench, runs, max(int(200 * scale), 1))
        finally:
            await db.close()
    print_table("The sandbox's way out", ("What", "Measured", "Against the baseline", "Target met"), rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.egress", description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="downloads of each kind; ten times as many commands")
    parser.add_argument("--scale", type=float, default=1, help="multiplies the files and the download's size")
    uvloop.run(run(**vars(parser.parse_args())))
