"""A program that opens listeners in a sandbox's network, and passes them to its parent.

It is a process of its own, because one with threads cannot enter a user namespace. Every command waits for it, so it
imports as little as it can. Its arguments are a socket to the parent, then pairs of address and port.
"""

import _socket
import ctypes
import fcntl
import os
import sys

NS_GET_USERNS = 0xB701


def main(parent_fd: str, *words: str) -> None:
    parent, libc = _socket.socket(fileno=int(parent_fd)), ctypes.CDLL(None, use_errno=True)
    network = os.open(f"/proc/{int(parent.recv(32))}/ns/net", os.O_RDONLY)
    # The sandbox has moved on to an inner user namespace, which has no rights over its network.
    for namespace in (fcntl.ioctl(network, NS_GET_USERNS), network):
        if libc.setns(namespace, 0):
            sys.exit(f"setns: {os.strerror(ctypes.get_errno())}")
    listeners = []
    for address, port in zip(words[::2], words[1::2], strict=True):
        listeners.append(listener := _socket.socket(_socket.AF_INET6 if ":" in address else _socket.AF_INET))
        listener.bind((address, int(port)))
        listener.listen(256)
    fds = b"".join(listener.fileno().to_bytes(4, sys.byteorder) for listener in listeners)
    parent.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, fds)])
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
