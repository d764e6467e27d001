"""The sizes of a folder's files before a command, kept so that the next command need not read them all again.

Adding, removing or renaming a file changes its directory, so only changed directories are listed again. Large files
are always looked at. A small file that grew in place is noticed because the disk lost more than the rest explains,
and then everything is read again.
"""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agents.sandbox.folder import DIRECTORY
from agents.sandbox.process import MB

LARGE = MB // 4
MAX_UNEXPLAINED = MB // 2
FOLDERS_KEPT = 16
MAX_DEPTH = 200


class Seen(NamedTuple):
    inode: int
    mtime: int
    size: int


class Listing(NamedTuple):
    version: tuple[int, int] | None
    """The directory's inode and ctime. None if it changed so lately that a further change might not show."""
    files: dict[str, Seen]
    large: list[str]
    directories: dict[str, "Listing"]
    total: int
    """The size of its own files."""


def size_of(status: os.stat_result) -> int:
    """A file's disk usage, divided among its hard links."""
    return status.st_blocks * 512 // max(status.st_nlink, 1)


class Sizes:
    """Its methods block, so call them in a thread."""

    def __init__(self) -> None:
        self._root: Listing | None = None
        self._total = self._now = 0
        self.read_in_full_at = 0
        self.unexplained = 0
        """Add the space that the disk loses during each command."""

    def refresh(self, folder: Path, now: int) -> None:
        """`now` is the file system's time, in nanoseconds."""
        self._now, earlier_total = now, self._total
        if self._root:
            self._read(folder, self._root)
            self.unexplained = max(0, self.unexplained - (self._total - earlier_total))
        if not self._root or self.unexplained > MAX_UNEXPLAINED:
            self._read(folder, None)
            self.read_in_full_at, self.unexplained = now, 0

    def files(self) -> Iterator[tuple[str, Seen]]:
        waiting = [("", self._root)] if self._root else []
        while waiting:
            path, listing = waiting.pop()
            yield from ((path + name, seen) for name, seen in listing.files.items())
            waiting += [(f"{path}{name}/", inner) for name, inner in listing.directories.items()]

    def _read(self, folder: Path, known: Listing | None) -> None:
        self._total = 0
        self._root = self._listing(os.path.realpath(folder), None, known, 0)

    def _listing(self, name: str, parent: int | None, known: Listing | None, depth: int) -> Listing | None:
        with suppress(OSError):
            status = os.lstat(name, dir_fd=parent)
            version = (status.st_ino, status.st_ctime_ns) if status.st_ctime_ns < self._now else None
            unchanged = known if known and version and known.version == version else None
            if unchanged and not (unchanged.large or unchanged.directories):
                self._total += unchanged.total
                return unchanged
            fd = os.open(name, DIRECTORY, dir_fd=parent)  # It follows no link.
            try:
                files, names, total = _revisit(fd, unchanged) if unchanged else _list(fd)
                self._total += total
                found = {
                    each: self._listing(each, fd, known and known.directories.get(each), depth + 1)
                    for each in (names if depth < MAX_DEPTH else ())
                }
            finally:
                os.close(fd)
            large = unchanged.large if unchanged else [each for each, seen in files.items() if seen.size >= LARGE]
            directories = {each: inner for each, inner in found.items() if inner}
            # One that could not be read is tried again next time.
            return Listing(version if len(directories) == len(names) else None, files, large, directories, total)
        return None


def _list(fd: int) -> tuple[dict[str, Seen], list[str], int]:
    files, directories = {}, []
    for name in os.listdir(fd):
        with suppress(OSError):
            if stat.S_ISDIR((status := os.lstat(name, dir_fd=fd)).st_mode):
                directories.append(name)
            else:
                files[name] = Seen(status.st_ino, status.st_mtime_ns, size_of(status))
    return files, directories, sum(seen.size for seen in files.values())


def _revisit(fd: int, known: Listing) -> tuple[dict[str, Seen], list[str], int]:
    total = known.total
    for name in known.large:
        status = os.lstat(name, dir_fd=fd)
        total += size_of(status) - known.files[name].size
        known.files[name] = Seen(status.st_ino, status.st_mtime_ns, size_of(status))
    return known.files, list(known.directories), total


_kept: dict[Path, Sizes] = {}


def take(folder: Path) -> Sizes:
    """Whoever takes them has them alone, until `give_back`."""
    return _kept.pop(folder, None) or Sizes()


def give_back(folder: Path, sizes: Sizes) -> None:
    _kept[folder] = sizes
    for oldest in list(_kept)[:-FOLDERS_KEPT]:
        _kept.pop(oldest, None)
