"""A relay on loopback that makes a server seem far away.

It has a process of its own, so that no one's event loop makes it late, and it ends when its standard input does.
"""

import asyncio
import selectors
import subprocess
import sys
from collections import deque


class Relay:
    """Use it with `with`. What is sent to `port` reaches the server's, with half of the round trip added each way."""

    def __init__(self, server_port, milliseconds=0):
        self._server_port, self._milliseconds = server_port, milliseconds

    def __enter__(self):
        command = [sys.executable, "-I", __file__, str(self._server_port)]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.port = int(self._process.stdout.readline())
        self.set_round_trip(self._milliseconds)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def set_round_trip(self, milliseconds):
        """Also for the connections that are open."""
        print(milliseconds, file=self._process.stdin, flush=True)
        self._process.stdout.readline()

    def url(self, direct):
        return direct.replace(f"127.0.0.1:{self._server_port}", f"127.0.0.1:{self.port}")


class Line:
    """Does things late, and in the order in which they were asked for."""

    def __init__(self, loop):
        self.seconds, self._loop, self._waiting = 0.0, loop, deque()

    def later(self, action, *arguments):
        self._waiting.append((due := self._loop.time() + self.seconds, action, arguments))
        if len(self._waiting) == 1:
            self._loop.call_at(due, self._arrive)

    def _arrive(self):
        while self._waiting and self._waiting[0][0] <= self._loop.time():
            _, action, arguments = self._waiting.popleft()
            action(*arguments)
        if self._waiting:
            self._loop.call_at(self._waiting[0][0], self._arrive)


class End(asyncio.Protocol):
    """One socket of a relayed connection. It passes what it hears to the `other`."""

    def __init__(self, line, other=None):
        self._line, self._other = line, other

    def connection_made(self, transport):
        self._transport = transport

    def write(self, data):
        if not self._transport.is_closing():
            self._transport.write(data)

    def close(self):
        self._transport.close()

    def data_received(self, data):
        self._line.later(self._other.write, data)

    def connection_lost(self, error):
        if self._other:
            self._line.later(self._other.close)


class ClientEnd(End):
    def __init__(self, line, server_port):
        super().__init__(line)
        self._server_port = server_port

    def connection_made(self, transport):
        super().connection_made(transport)
        transport.pause_reading()
        self._connecting = asyncio.create_task(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        try:
            _, self._other = await loop.create_connection(lambda: End(self._line, self), "127.0.0.1", self._server_port)
        except OSError:
            self._transport.abort()
        else:
            self._transport.resume_reading()


async def serve(server_port):
    loop, orders = asyncio.get_running_loop(), asyncio.StreamReader()
    line = Line(loop)
    server = await loop.create_server(lambda: ClientEnd(line, server_port), "127.0.0.1", 0)
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    print(server.sockets[0].getsockname()[1], flush=True)
    async for milliseconds in orders:
        line.seconds = float(milliseconds) / 2000
        print("set", flush=True)


if __name__ == "__main__":
    # `select` sleeps to the microsecond. The usual `epoll` rounds up to whole milliseconds.
    asyncio.SelectorEventLoop(selectors.SelectSelector()).run_until_complete(serve(int(sys.argv[1])))
