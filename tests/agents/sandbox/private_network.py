"""Plays the host and the world, in namespaces of its own, and prints what a sandbox reaches."""

import asyncio
import json
import socket
import subprocess
import sys
from pathlib import Path

import uvloop

from agents.config.sandbox import SandboxSettings
from agents.sandbox.sandbox import Grants, Sandbox

WORLD, LINK_LOCAL = "192.0.2.7", "169.254.77.1"
TARGETS = ("world.test", WORLD, LINK_LOCAL, "127.0.0.1", "localhost", "169.254.0.2", "169.254.0.3")


class Resolver(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, sender):
        question = query[12 : query.index(b"\0", 12) + 5]
        wants_ipv4 = question.endswith(b"\0\1\0\1")
        answer = b"\xc0\x0c\0\1\0\1\0\0\0\1\0\4" + socket.inet_aton(WORLD) if wants_ipv4 else b""
        header = query[:2] + b"\x81\x80\0\1\0" + bytes([wants_ipv4]) + b"\0\0\0\0"
        self.transport.sendto(header + question + answer, sender)


def greet(_, writer):
    writer.write(b"hello\n")
    writer.close()


async def main(scratch):
    assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
    (scratch / "resolv.conf").write_text("nameserver 127.0.0.53\n")
    subprocess.run(["mount", "--bind", scratch / "resolv.conf", "/etc/resolv.conf"], check=True)
    for command in ("link set lo up", f"addr add {WORLD}/32 dev lo", f"addr add {LINK_LOCAL}/32 dev lo"):
        subprocess.run(["ip", *command.split()], check=True)
    await asyncio.get_running_loop().create_datagram_endpoint(Resolver, ("127.0.0.53", 53))
    await asyncio.start_server(greet, "0.0.0.0", 8000)
    script = "".join(f"timeout 5 bash -c 'read < /dev/tcp/{t}/8000' 2>/dev/null && echo {t} & " for t in TARGETS)
    sandbox, reached = Sandbox(SandboxSettings(), []), {}
    for name, network in (("with", True), ("without", False)):
        outcome = await sandbox.run(script + "wait", scratch / "task", Grants(network=network))
        reached[name] = sorted(outcome.describe().split())
    print(json.dumps(reached))


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1])))
