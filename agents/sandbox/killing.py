"""Ending a program, and all that it has started."""

import asyncio
import os
import signal
import time
from contextlib import suppress
from subprocess import Popen

import psutil

DYING_SECONDS = 5


def signal_group(leader: Popen[bytes], number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader.pid, number)


async def end_tree(child: Popen[bytes], tidying_seconds: float) -> None:
    """With `tidying_seconds`, SIGTERM comes first, and SIGKILL only after that long."""
    known = _descendants(child) if tidying_seconds else []
    try:
        if tidying_seconds:
            signal_group(child, signal.SIGTERM)
            for descendant in known:  # Programs such as `timeout` start a process group of their own.
                with suppress(psutil.Error, OSError):
                    if os.getpgid(descendant.pid) != child.pid:
                        descendant.terminate()
            deadline = time.monotonic() + tidying_seconds
            # A script's shell ends at once, while the program that it ran may still be releasing its locks.
            while _any_runs(child, known) and time.monotonic() < deadline:
                await asyncio.sleep(0.05)
    finally:
        signal_group(child, signal.SIGSTOP)
        await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, _kill_tree, child, known))


def _kill_tree(child: Popen[bytes], known: list[psutil.Process]) -> None:
    descendants = known + _descendants(child)
    signal_group(child, signal.SIGKILL)
    for descendant in descendants:
        with suppress(psutil.Error):
            descendant.kill()
    deadline = time.monotonic() + DYING_SECONDS
    while _any_runs(child, descendants) and time.monotonic() < deadline:
        time.sleep(0.002)


def _descendants(child: Popen[bytes]) -> list[psutil.Process]:
    """Those that have left the process group can be found only while their parents live."""
    with suppress(psutil.Error):
        return psutil.Process(child.pid).children(recursive=True) if child.returncode is None else []
    return []


def _any_runs(child: Popen[bytes], descendants: list[psutil.Process]) -> bool:
    return child.poll() is None or any(map(_runs, descendants))


def _runs(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.status() != psutil.STATUS_ZOMBIE
    return False
