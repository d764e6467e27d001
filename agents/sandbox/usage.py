"""Enforcing limits by polling, because the kernel has no unprivileged way to set them on a whole sandbox."""

import os
import re
from contextlib import suppress
from pathlib import Path

from agents.config.sandbox import SandboxSettings
from agents.sandbox.disk import DiskWatch
from agents.sandbox.process import MB


def passed_limit(settings: SandboxSettings, disk: DiskWatch, sandbox_pid: int) -> str:
    processes = _processes(sandbox_pid)
    if len(processes) > settings.max_processes:
        return f"the limit of {settings.max_processes} processes"
    # RSS is quick to read but counts shared pages many times, so confirm with the slower PSS.
    if all(sum(map(measure, processes)) > settings.memory_mb * MB for measure in (_resident, _proportional)):
        return f"the memory limit of {settings.memory_mb} MB"
    disk.check(processes)
    return disk.passed_limit


def _processes(sandbox_pid: int) -> list[Path]:
    proc = Path(f"/proc/{sandbox_pid}/root/proc")
    with suppress(OSError):
        # Until the sandbox has changed its root, this is the host's own list.
        if proc.stat().st_dev != os.stat("/proc").st_dev:
            return [proc / name for name in os.listdir(proc) if name.isdigit()]
    return []


def _resident(process: Path) -> int:
    return _memory(process / "status") or 0


def _proportional(process: Path) -> int:
    share = _memory(process / "smaps_rollup")
    return _resident(process) if share is None else share


def _memory(report: Path) -> int | None:
    try:
        sizes = re.findall(rb"^(?:Rss|Pss_)(?:Anon|Shmem):\s+(\d+) kB", report.read_bytes(), re.MULTILINE)
    except OSError:
        return None
    return sum(map(int, sizes)) * 1024 if sizes else None
