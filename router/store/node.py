"""This process's name among the nodes, and which of its predecessors on this machine are dead."""

import fcntl
import os
import secrets
import socket
from contextlib import suppress
from pathlib import Path


class Node:
    """Holds a file lock, which the kernel frees when the process dies. So a restart need not wait for a lease."""

    def __init__(self, folder: Path) -> None:
        host = socket.gethostname()
        self.name = f"{host}-{os.getpid()}-{secrets.token_hex(3)}"
        self._folder = folder / host
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        # Locked before it gets its name, so that no one can find it unlocked.
        unnamed = self._folder / f".{self.name}"
        self._lock = unnamed.open("w")
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        unnamed.rename(self._folder / self.name)

    def dead_neighbours(self) -> list[str]:
        dead = []
        for path in self._folder.glob("[!.]*"):
            if path.name != self.name:
                with suppress(OSError), path.open("r+") as file:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    dead.append(path.name)
        return dead

    def forget(self, names: list[str]) -> None:
        for name in names:
            (self._folder / name).unlink(missing_ok=True)

    def close(self) -> None:
        self._lock.close()
