"""The limits that the kernel offers no unprivileged way to set on a whole sandbox, kept by looking."""

import os
import re
import shutil
from contextlib import suppress
from pathlib import Path

from agents.workspace.process import MB
from agents.workspace.settings import SandboxSettings

DISK_ALLOWANCE = 16 * MB
"""What a command may write to a disk that was already too full, so that it can still clean up."""


class Usage:
    def __init__(self, settings: SandboxSettings, folder: Path) -> None:
        self._settings = settings
        self._folder = folder
        self._disk_floor = min(settings.min_free_disk_mb * MB, shutil.disk_usage(folder).free - DISK_ALLOWANCE)

    def passed_limit(self, sandbox_pid: int) -> str:
        settings, processes = self._settings, _processes(sandbox_pid)
        if len(processes) > settings.max_processes:
            return f"the limit of {settings.max_processes} processes"
        # The quick measure counts pages shared after a fork many times, so the slow one has the last word.
        if all(sum(map(measure, processes)) > settings.memory_mb * MB for measure in (_resident, _proportional)):
            return f"the memory limit of {settings.memory_mb} MB"
        with suppress(FileNotFoundError):
            if shutil.disk_usage(self._folder).free < self._disk_floor:
                return f"the disk limit, which keeps {settings.min_free_disk_mb} MB free"
        return ""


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
