"""Measure crewline, and print the results as Markdown. With no suite named, run them all."""

import argparse
import os
import resource
import sys

import uvloop

SUITES = ("waiting", "peers", "board", "wide", "costs", "memory")


def parse(arguments: list[str] | None = None) -> argparse.Namespace:
    from benchmarks import waiting
    from benchmarks.peers import bots, lenient, trial

    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(SUITES))
    parser.add_argument("--runs", type=int, default=3, help="each figure is the median of this many (default: 3)")
    parser.add_argument("--scale", type=float, default=1, help="multiplies every count and size, for a quick try")
    for name, choices, suite in (
        ("rows", waiting.ROWS, "waiting"),
        ("platforms", lenient.CHATS, "peers"),
        ("bots", bots.BOTS, "peers"),
        ("measures", trial.MEASURES, "peers"),
        ("stores", ("sqlite", "postgres"), "board, wide, costs and memory"),
        ("parts", ("commands", "cli", "webhooks", "tools", "inputs"), "wide"),
    ):
        parser.add_argument(f"--{name}", nargs="+", choices=choices, default=list(choices), help=f"for {suite}")
    options = parser.parse_args(arguments)
    if unknown := set(options.suites) - set(SUITES):
        parser.error(f"there is no suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    options.suites = options.suites or SUITES
    return options


async def run(options: argparse.Namespace) -> bool:
    from benchmarks import growth, waiting
    from benchmarks.peers import compare
    from bot.cli import logs
    from bot.config.schema import LogSettings

    logs.configure(LogSettings(level="warning"))
    sound = True
    if "waiting" in options.suites:
        await waiting.run(options.rows, options.runs, options.scale)
    if "peers" in options.suites:
        sound = await compare.run(options.bots, options.platforms, options.measures, options.runs, options.scale)
    if set(options.suites) - {"waiting", "peers"}:
        await growth.run(options.suites, options.stores, options.parts, options.runs, options.scale)
    return sound


if __name__ == "__main__":
    os.environ.pop("CREWLINE_SPECS", None)  # Checking each payload against a spec would slow the stand-ins.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(8192, hard) if hard > 0 else 8192), hard))
    sys.exit(0 if uvloop.run(run(parse())) else "crewline lost, repeated or misrouted an answer.")
