"""Run the chaos harness, and print what it found. The exit status is 1 if any invariant was broken."""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.chaos.launcher import SABOTAGE
from tests.chaos.run import started
from tests.support.postgres import PostgresServer

LIGHT_MIX = {"dm": 60, "mention": 35, "task": 5}


def parse():
    parser = argparse.ArgumentParser("python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="fixes the messages and the faults, but not their timing")
    parser.add_argument("--messages", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=20, help="the other faults grow with this")
    parser.add_argument("--store", choices=("sqlite", "postgres"), default="sqlite")
    parser.add_argument("--nodes", type=int, help="unset: 1 on SQLite, 3 on PostgreSQL")
    parser.add_argument("--round-trip", type=float, default=0, metavar="MS", help="added on the way to PostgreSQL")
    parser.add_argument(
        "--lease-scale", type=float, default=1.0, help="shortens leases, and the faults that outlast them"
    )
    parser.add_argument("--sabotage", choices=SABOTAGE, help="remove this safeguard, to see the harness fail")
    parser.add_argument("--memory", action="store_true", help="no faults; report the first node's memory at each tenth")
    parser.add_argument("--keep", type=Path, help="a new folder in which to leave the logs")
    options = parser.parse_args()
    if options.round_trip and options.store != "postgres":
        parser.error("--round-trip needs --store postgres")
    return options


async def run(options, folder, server):
    url = await server.new_database() if server else f"sqlite:///{folder / 'crewline.db'}"
    setup = {"seed": options.seed, "server": server, "lease_scale": options.lease_scale, "sabotage": options.sabotage}
    setup |= {"nodes": options.nodes or (3 if server else 1), "people": min(1999, options.messages // 100 + 3)}
    setup |= {"round_trip_ms": options.round_trip}
    began, megabytes = time.monotonic(), []
    async with started(folder, url, think_seconds=0 if options.memory else 0.2, **setup) as chaos:

        def progress(sent):
            if sent % max(1, options.messages // 10) == 0:
                megabytes.extend([round(chaos.cluster.nodes[0].megabytes)] if options.memory else [])
                print(f"{sent:,} sent after {time.monotonic() - began:.0f} s", *megabytes[-1:], file=sys.stderr)

        if options.memory:
            await chaos.send(options.messages, per_second=None, mix=LIGHT_MIX, each=progress)
        else:
            await chaos.send(options.messages, options.kills, each=progress)
        report = await chaos.check()
    return report | {"seconds": round(time.monotonic() - began)} | ({"megabytes": megabytes} if megabytes else {})


def main():
    options = parse()
    with ExitStack() as stack:
        folder = options.keep or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="crewline-chaos-")))
        folder.mkdir(exist_ok=not options.keep)
        server = stack.enter_context(PostgresServer()) if options.store == "postgres" else None
        report = asyncio.run(run(options, folder.resolve(), server))
    print(json.dumps(report, indent=2))
    return bool(report["violations"])


if __name__ == "__main__":
    sys.exit(main())
