"""Crashes and cut answers. They are seldom the work's own fault, so it fails only after several in a row."""

import random

MAX_IN_A_ROW = 5


def delay_after_crash(in_a_row: int) -> float:
    """Work that keeps crashing is spread out, so that the task which causes the crashes soon runs alone."""
    return 0.5 * in_a_row if in_a_row < 3 else random.uniform(1, 10) * (in_a_row - 2)


def gave_up(reason: str) -> str:
    return f"It was interrupted {MAX_IN_A_ROW} times in a row without getting further. The last time: {reason}"
