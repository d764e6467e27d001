"""The table of goals."""

import statistics
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.peers.trial import Figures, measure
from benchmarks.report import figure, print_table, progress, verdict

FAULTS = ("lost", "repeated", "misrouted")


@dataclass(frozen=True)
class Goal:
    label: str
    ours: str
    bound: float | None
    """For the ratio of our figure to theirs. Above 1 it is the least allowed, and otherwise the most."""
    theirs: str = ""
    peer: str = "nanobot"


GOALS = (
    Goal("Replies a second, 500 chats at once", "replies", 10),
    Goal("The same, as `/task` with its card (peers: plain replies)", "task_replies", 5, "replies"),
    Goal("CPU a reply, ms", "cpu_ms", 0.1),
    Goal("Message → reply, p50, ms", "p50_ms", 0.25),
    Goal("Model request for a one-line message, kB", "request_kb", None),
    Goal("Idle memory after a reply, MB", "idle_mb", None),
    Goal("Start → taking messages, s (peers: start → first reply)", "taking", 0.5, "first_reply", "floor"),
)
CROWD_MB = 300


async def run(bots: Sequence[str], platforms: Sequence[str], measures: Sequence[str], runs: int, scale: float) -> bool:
    """Whether crewline answered every message once, in the right chat."""
    sound = True
    for platform in platforms:
        trials: dict[str, list[Figures]] = defaultdict(list)
        for number in range(1, runs + 1):
            for bot in bots:  # In turn, so that a change in the machine's load falls on all of them.
                progress(f"{platform}, run {number}: {bot}")
                trials[bot].append(await measure(bot, platform, measures, scale))
        header = ("Measure", "crewline", "nanobot 0.5.0", "Floor", "Ratio", "Goal", "Met")
        print_table(f"{platform.title()}, medians of {runs}", header, rows(trials))
        sound &= not any(trial[fault] for trial in trials["crewline"] for fault in FAULTS)
    return sound


def rows(trials: dict[str, list[Figures]]) -> list[list[str]]:
    def median(bot: str, name: str) -> float | None:
        found = [trial[name] for trial in trials.get(bot, ()) if name in trial]
        return statistics.median(found) if found else None

    def total(bot: str, name: str) -> int:
        return int(sum(trial[name] for trial in trials.get(bot, ())))

    def faults(bot: str) -> str:
        counts = ", ".join(str(total(bot, fault)) for fault in FAULTS)
        return f"{counts} of {total(bot, 'sent'):,}" if trials.get(bot) else ""

    table = []
    for goal in GOALS:
        ours = median("crewline", goal.ours)
        peers = {bot: median(bot, goal.theirs or goal.ours) for bot in ("nanobot", "floor")}
        ratio = ours / theirs if ours and (theirs := peers[goal.peer]) else None
        met = wanted = ""
        if goal.bound:
            met = "" if ratio is None else verdict(ratio >= goal.bound if goal.bound > 1 else ratio <= goal.bound)
            wanted = f"{'≥' if goal.bound > 1 else '≤'} {goal.bound:.2g} × {goal.peer}"
        if ours or any(peers.values()):
            table.append([goal.label, *map(figure, (ours, *peers.values(), ratio)), wanted, met])
    if peak := median("crewline", "crowd_mb"):
        met = verdict(peak < CROWD_MB and not total("crewline", "crowd_missing"))
        label, wanted = "1,000 tasks at once, 1 s model: peak MB", f"all answered, < {CROWD_MB}"
        table.append([label, figure(peak), "", "", "", wanted, met])
    met = verdict(not any(total("crewline", fault) for fault in FAULTS)) if trials.get("crewline") else ""
    label = "Answers lost, repeated, misrouted, in all runs"
    return [*table, [label, *map(faults, ("crewline", "nanobot", "floor")), "", "none", met]]
