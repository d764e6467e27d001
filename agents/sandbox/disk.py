"""Keeping free space on the disk: finding the command that filled it, and removing what that command wrote."""

import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

from agents.sandbox import sizes
from agents.sandbox.process import MB
from agents.sandbox.sizes import size_of

SMALL_WRITE = MB
"""A command that writes no more than this is never blamed, so that edits and cleaning up work on a full disk."""
NAMES_SHOWN = 10

_running: set["DiskWatch"] = set()


class NewFile(NamedTuple):
    size: int
    """The bytes that the command added."""
    earlier_size: int
    path: str
    folder_fd: int
    """Open only until the walk moves on."""


class DiskWatch:
    """Watches one command during a `with` block. The constructor and methods block, so call them in a thread."""

    def __init__(self, folder: Path, floor: int) -> None:
        self._folder, self._floor = folder, floor
        os.utime(folder)  # Read the start time from the file system's clock, which can differ from ours.
        status = folder.stat()
        self._device, self._started = status.st_dev, status.st_ctime_ns
        self._not_counted = 0
        self._processes: list[Path] = []
        self._filled = False
        self._sizes = sizes.take(folder)
        self._sizes.refresh(folder, self._started)
        self._free_before = self._free_at_start = shutil.disk_usage(folder).free

    @cached_property
    def _before(self) -> dict[int, tuple[str, int, int]]:
        """Needed only once the disk is short."""
        return {seen.inode: (path, seen.mtime, seen.size) for path, seen in self._sizes.files()}

    @property
    def passed_limit(self) -> str:
        return f"the disk limit, which keeps {self._floor // MB} MB free" if self._filled else ""

    def __enter__(self) -> Self:
        _running.add(self)
        return self

    def __exit__(self, *_: object) -> None:
        _running.remove(self)

    def check(self, processes: list[Path]) -> None:
        """Set `passed_limit` if this command has filled the disk. `processes` are its folders in /proc."""
        self._processes = processes
        if self._filled or self._shortfall() <= SMALL_WRITE:
            return
        mine = self._written()
        others = [other._written() for other in _running.copy() if other is not self and other._device == self._device]
        free = self._free()
        if mine + sum(others) < (self._free_before - free) / 2:
            # Something other than a command took the space. Judge this one by what it writes from now on.
            self._free_before, self._not_counted = free, self._not_counted + mine
        elif mine > SMALL_WRITE:
            # Commands that wrote more are stopped first.
            self._filled = self._shortfall() - sum(size for size in others if size > mine) > SMALL_WRITE

    def clean_up(self) -> str:
        """Once the command has ended: if it filled the disk, remove its largest new files, and say which."""
        self.check([])
        if not self._filled:
            self._sizes.unexplained += self._free_at_start - self._free()
            sizes.give_back(self._folder, self._sizes)
            return ""
        # An older file is removed only if most of it is this command's.
        files = sorted(
            (file for file in self._new_files() if file.size > file.earlier_size), key=_removal_order, reverse=True
        )
        # The smallest files stay: they free next to nothing, and are often the task's real work.
        wanted = min(self._shortfall(), sum(file.size for file in files) - SMALL_WRITE)
        chosen: dict[str, int] = {}
        for file in files:
            if wanted > 0:
                chosen[file.path] = file.size + file.earlier_size
                wanted -= chosen[file.path]
        removed = {file.path for file in self._new_files() if file.path in chosen and _remove(file)}
        names = [f"{path!r} ({size / MB:,.1f} MB)" for path, size in chosen.items() if path in removed]
        if len(names) > NAMES_SHOWN:
            names[NAMES_SHOWN:] = [f"and {len(names) - NAMES_SHOWN:,} more"]
        return f"Removed to free the disk: {', '.join(names)}." if names else ""

    def _free(self) -> int:
        with suppress(FileNotFoundError):
            self._free_before = max(self._free_before, free := shutil.disk_usage(self._folder).free)
            return free
        return self._free_before

    def _shortfall(self) -> int:
        """How far free space is under the floor or, if the disk was already too full, under what the command found."""
        free = self._free()
        return min(self._floor, self._free_before) - free

    def _written(self) -> int:
        deleted_but_open = {}
        for process in self._processes:
            with suppress(OSError):
                for descriptor in (process / "fd").iterdir():
                    with suppress(OSError):
                        if self._is_new(status := descriptor.stat()) and not status.st_nlink:
                            deleted_but_open[status.st_ino] = size_of(status)
        return max(0, sum(deleted_but_open.values()) + sum(file.size for file in self._new_files()) - self._not_counted)

    def _new_files(self) -> Iterator[NewFile]:
        for path, status, folder_fd in self._files():
            if self._is_new(status):
                old_path, old_mtime, old_size = self._before.get(status.st_ino, ("", None, 0))
                # With another path and another date, it is a new file that reuses a deleted one's inode.
                edited_before = self._sizes.read_in_full_at <= status.st_mtime_ns < self._started
                earlier = old_size if path == old_path or status.st_mtime_ns == old_mtime or edited_before else 0
                if size_of(status) > earlier:
                    yield NewFile(size_of(status) - earlier, earlier, path, folder_fd)

    def _files(self) -> Iterator[tuple[str, os.stat_result, int]]:
        # fwalk follows no link, even one that a command swaps in meanwhile.
        with suppress(OSError, RecursionError):
            for parent, _, names, fd in os.fwalk(self._folder):
                inside = parent.removeprefix(str(self._folder)).lstrip("/")
                for name in names:
                    with suppress(OSError):
                        yield os.path.join(inside, name), os.lstat(name, dir_fd=fd), fd

    def _is_new(self, status: os.stat_result) -> bool:
        # Use ctime, because tar and `cp -p` set mtime to the past.
        return stat.S_ISREG(status.st_mode) and status.st_dev == self._device and status.st_ctime_ns >= self._started


def _removal_order(file: NewFile) -> tuple[bool, int]:
    """Large files that the command made are removed first."""
    return not file.earlier_size and file.size > SMALL_WRITE, file.size


def _remove(file: NewFile) -> bool:
    with suppress(OSError):
        os.fchmod(file.folder_fd, os.fstat(file.folder_fd).st_mode | stat.S_IWUSR)  # Go's cache, for one, is read-only.
        os.unlink(os.path.basename(file.path), dir_fd=file.folder_fd)
        return True
    return False
