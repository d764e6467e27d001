"""Ports for servers that must be told theirs."""

import itertools
import os
import socket
from contextlib import suppress

# The system gives outgoing connections the ports from 32,768 up, and could take one between the probe and its use.
FIRST, END, MOST_WORKERS = 10_000, 32_000, 16
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw15").removeprefix("gw")) % MOST_WORKERS
_mine = range(FIRST + _worker, END, MOST_WORKERS)
_turns = itertools.count(os.getpid() * 50)


def free_port():
    """No other worker of the same run is ever given it."""
    while True:
        with suppress(OSError), socket.create_server(("127.0.0.1", _mine[next(_turns) % len(_mine)])) as probe:
            return probe.getsockname()[1]
