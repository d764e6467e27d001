"""Listening on a sandbox's own loopback. Nothing runs inside for it, and only that sandbox can connect."""

import asyncio
import os
import socket
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from agents.sandbox.network import START_SECONDS
from agents.sandbox.process import MB, Process
from router.failures import Refused

PROGRAM = Path(__file__).with_name("bind_inside.py")


async def readable(peer: socket.socket) -> None:
    """Wait until there is something to read, or the other end has closed."""
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(peer.fileno(), ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(peer.fileno())


@asynccontextmanager
async def binder(
    addresses: Sequence[tuple[str, int]],
) -> AsyncIterator[Callable[[int], Awaitable[list[socket.socket]]]]:
    """Yields a function that takes a sandbox's pid, and returns a listener in it for each address."""
    ours, theirs = socket.socketpair()

    async def bind(sandbox_pid: int) -> list[socket.socket]:
        with suppress(TimeoutError, ConnectionError):
            ours.send(str(sandbox_pid).encode())
            await asyncio.wait_for(readable(ours), START_SECONDS)
            if fds := socket.recv_fds(ours, 1, len(addresses), socket.MSG_CMSG_CLOEXEC)[1]:
                return [socket.socket(fileno=fd) for fd in fds]
        raise Refused(f"The sandbox's proxy did not start.\n{(await child.finish(1)).describe()}")

    with ours, theirs:
        words = [str(word) for address in addresses for word in address]
        argv = [sys.executable, "-I", "-S", str(PROGRAM), str(theirs.fileno()), *words]
        env = {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")}
        async with Process(argv, cwd=Path("/"), env=env, max_output=MB, pass_fds=[theirs.fileno()]) as child:
            theirs.close()
            yield bind
