"""Laying out a plan: each task stands to the right of all that it needs."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from agents.board import Task

WIDTH, HEIGHT, GAP_X, GAP_Y = 204, 76, 56, 24


@dataclass(frozen=True, slots=True)
class Graph:
    width: int
    height: int
    nodes: list[tuple[Task, int, int]]
    edges: list[tuple[str, bool]]
    """An SVG path, and whether the task at its start is completed."""
    node_size: tuple[int, int] = WIDTH, HEIGHT


def lay_out(tasks: Sequence[Task], edges: Sequence[tuple[int, int]]) -> Graph:
    """`tasks` must be sorted by number, which puts each task after its dependencies."""
    needs, depths, layers = defaultdict(list), dict[int, int](), defaultdict(list)
    for task_id, needed in edges:
        needs[task_id].append(needed)
    for task in tasks:
        depths[task.id] = 1 + max((depths[needed] for needed in needs[task.id]), default=-1)
        layers[depths[task.id]].append(task.id)
    tallest = max(map(len, layers.values()), default=1)
    positions: dict[int, tuple[int, int]] = {}
    for depth, layer in sorted(layers.items()):
        # Put each task near its dependencies, so that few lines cross.
        layer.sort(key=lambda task_id: fmean([positions[needed][1] for needed in needs[task_id]] or [0]))
        for row, task_id in enumerate(layer):
            positions[task_id] = depth * (WIDTH + GAP_X), (2 * row + tallest - len(layer)) * (HEIGHT + GAP_Y) // 2
    done = {task.id for task in tasks if task.state == "completed"}
    return Graph(
        max(len(layers), 1) * (WIDTH + GAP_X) - GAP_X,
        tallest * (HEIGHT + GAP_Y) - GAP_Y // 2,
        [(task, *positions[task.id]) for task in tasks],
        [(_curve(positions[needed], positions[task_id]), needed in done) for task_id, needed in edges],
    )


def _curve(start: tuple[int, int], end: tuple[int, int]) -> str:
    x1, y1, x2, y2 = start[0] + WIDTH, start[1] + HEIGHT // 2, end[0] - 2, end[1] + HEIGHT // 2
    if x2 - x1 <= GAP_X:
        return f"M{x1} {y1}C{x1 + 24} {y1} {x2 - 28} {y2} {x2 - 6} {y2}h6"
    # The edge crosses other columns, so route it between the rows, where it cannot seem to touch a task.
    lane, turn = y1 + (HEIGHT + GAP_Y) // 2, x2 - GAP_X + 6
    leaving = f"M{x1} {y1}C{x1 + 24} {y1} {x1 + 16} {lane} {x1 + 42} {lane}"
    return f"{leaving}H{turn}C{turn + 22} {lane} {x2 - 28} {y2} {x2} {y2}"
