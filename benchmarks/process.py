"""Processes under measurement."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CREWLINE = (sys.executable, "-c", "from bot.cli.main import main; main()")
NO_BUDGET = dict.fromkeys(("per_task_usd", "per_person_daily_usd", "daily_usd"), 1_000_000)


def bare_environment(home: Path) -> dict[str, str]:
    """No real key, proxy or config of this machine reaches the process."""
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8", "PYTHONPATH": str(ROOT)}
