"""What one command may reach."""

import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path

from agents.sandbox.folder import WORKSPACE

WORKBENCH = "/workbench"


@dataclass(frozen=True, slots=True)
class Proxy:
    """A server that runs in this process, and listens on the loopback of a sandbox that has no network."""

    addresses: Sequence[tuple[str, int]]
    env: Mapping[str, str]
    etc_files: Mapping[str, bytes]
    serving: Callable[[list[socket.socket]], AbstractAsyncContextManager[Sequence[str]]]
    """Serves a listener for each address, and closes them. Yields a list that it fills with notes for the result."""


@dataclass(frozen=True, slots=True)
class Grants:
    network: bool = False
    """An unrestricted network, in place of the proxy."""
    allow_hosts: Sequence[str] = ()
    """Hosts to read from through the proxy, beside those in `[sandbox]`."""
    foreign_code: bool = False
    """The folder holds code from outside the team, such as a fork's. It gets no connections and no `network`."""
    read_only: bool = False
    toolchain: Sequence[Path] = ()
    """Host paths to mount read-only. Their `bin` folders come first in `PATH`."""
    env: Mapping[str, str] = field(default_factory=dict)
    home: str = WORKSPACE
    """Where the folder is mounted."""
    workdir: str = ""
    """Where the command starts, within the folder."""
    workbench: Path | None = None
    proxy: Proxy | None = None
    warning: str = ""
    """Added to the command's result."""
