"""A sandbox's way out to the network, through slirp4netns."""

import asyncio
import fcntl
import os
import shutil
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from agents.sandbox.bind_inside import NS_GET_USERNS
from agents.sandbox.process import MB, Process
from router.failures import Refused

# Using the link-local range as the sandbox's subnet also makes cloud metadata services unreachable.
SUBNET = "169.254.0.0/16"
NAMESERVER = "169.254.0.3"
START_SECONDS = 30


async def wait_until_ready(peer: socket.socket) -> bool:
    """Whether a child reported that it is ready, rather than ended or hung."""
    peer.setblocking(False)
    try:
        return bool(await asyncio.wait_for(asyncio.get_running_loop().sock_recv(peer, 1), START_SECONDS))
    except (TimeoutError, ConnectionError):
        return False


@asynccontextmanager
async def connected(sandbox_pid: int) -> AsyncIterator[None]:
    program = shutil.which("slirp4netns")
    if program is None:
        raise Refused("Network access in the sandbox needs slirp4netns. The operator must install that package.")
    with ExitStack() as stack:
        network = os.open(f"/proc/{sandbox_pid}/ns/net", os.O_RDONLY)
        stack.callback(os.close, network)
        # The sandbox has moved on to an inner user namespace, which has no rights over its network.
        owner = fcntl.ioctl(network, NS_GET_USERNS)
        stack.callback(os.close, owner)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        exit_fd, lifeline = os.pipe()  # Closes when we die, which ends slirp4netns.
        stack.callback(os.close, exit_fd)
        stack.callback(os.close, lifeline)
        argv = [
            *(program, "--configure", "--mtu=65520", f"--cidr={SUBNET}", "--disable-host-loopback"),
            *("--enable-seccomp", f"--ready-fd={theirs.fileno()}", f"--exit-fd={exit_fd}", "--netns-type=path"),
            *(f"--userns-path=/proc/self/fd/{owner}", f"/proc/self/fd/{network}", "tap0"),
        ]
        fds = (network, owner, theirs.fileno(), exit_fd)
        async with Process(argv, cwd=Path("/"), env={}, max_output=MB, pass_fds=fds) as slirp:
            theirs.close()
            if not await wait_until_ready(ours):
                cause = (await slirp.finish(1)).describe()
                raise Refused(f"The sandbox's network did not start. slirp4netns needs to open /dev/net/tun.\n{cause}")
            yield
