"""Discord's gateway. RESUME replays missed events and IDENTIFY does not."""

import asyncio
import contextlib
import json
import zlib
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.standins.base import cut

DISPATCH, HEARTBEAT, IDENTIFY, RESUME, RECONNECT, INVALID_SESSION, HELLO, HEARTBEAT_ACK = 0, 1, 2, 6, 7, 9, 10, 11
MESSAGE_CONTENT = 1 << 15


class Connection:
    def __init__(self, request):
        self.request, self.session, self.silent = request, None, False
        self.outgoing = asyncio.Queue()

    def send(self, frame):
        if not self.silent:
            self.outgoing.put_nowait(json.dumps(frame))


@dataclass
class Session:
    id: str
    intents: int
    connection: Connection | None
    sequence: int = 0
    unconfirmed: list = field(default_factory=list)

    def dispatch(self, name, data):
        self.sequence += 1
        self.unconfirmed.append({"op": DISPATCH, "t": name, "s": self.sequence, "d": data})
        if self.connection:
            self.connection.send(self.unconfirmed[-1])


class Gateway:
    def __init__(self, discord):
        self._discord = discord
        self.sessions = {}
        self.heartbeat_seconds = 41.25
        self.refuse_resume = False
        self.down = False
        """Whether new connections are answered with a 503."""
        self.connections = self.identifies = self.resumes = self.heartbeats = 0

    def connected(self):
        return [session for session in self.sessions.values() if session.connection]

    def dispatch(self, name, data, without_content=None):
        for session in self.sessions.values():
            session.dispatch(name, data if session.intents & MESSAGE_CONTENT else without_content or data)

    def drop(self):
        for session in self.connected():
            cut(session.connection.request)
            session.connection = None

    def go_silent(self):
        """The open sockets stay open, and carry nothing more."""
        for session in self.connected():
            session.connection.silent = True

    def ask_to_reconnect(self):
        for session in self.connected():
            session.connection.send({"op": RECONNECT, "d": None})

    async def serve(self, request):
        if (request.query.get("v"), request.query.get("encoding")) != ("10", "json"):
            self._discord.violations.append(f"gateway opened with {request.query_string}")
        self.connections += 1
        if self.down:
            return web.Response(status=503)
        socket, connection = web.WebSocketResponse(compress=False), Connection(request)
        await socket.prepare(request)
        connection.send({"op": HELLO, "d": {"heartbeat_interval": self.heartbeat_seconds * 1000}})
        writer = asyncio.create_task(self._write(socket, connection))
        try:
            while (frame := await socket.receive()).type is WSMsgType.TEXT:
                if code := self._receive(connection, **frame.json()):
                    await socket.close(code=code)
            if frame.type is WSMsgType.CLOSE and frame.data in (1000, 1001) and connection.session:
                self.sessions.pop(connection.session.id, None)
        finally:
            writer.cancel()
            if connection.session and connection.session.connection is connection:
                connection.session.connection = None
        return socket

    async def _write(self, socket, connection):
        stream = zlib.compressobj() if connection.request.query.get("compress") == "zlib-stream" else None
        with contextlib.suppress(ConnectionError):
            while True:
                text = await connection.outgoing.get()
                if stream:
                    await socket.send_bytes(stream.compress(text.encode()) + stream.flush(zlib.Z_SYNC_FLUSH))
                else:
                    await socket.send_str(text)

    def _receive(self, connection, op, d):
        """Returns the code to close with, if any."""
        if op == HEARTBEAT:
            self.heartbeats += 1
            if session := connection.session:
                session.unconfirmed = [event for event in session.unconfirmed if event["s"] > (d or 0)]
            return connection.send({"op": HEARTBEAT_ACK})
        if op not in (IDENTIFY, RESUME) or connection.session:
            self._discord.violations.append(f"unexpected gateway op {op}")
            return 4001
        if d["token"] != self._discord.token:
            return 4004
        return self._identify(connection, d) if op == IDENTIFY else self._resume(connection, d)

    def _identify(self, connection, identity):
        if identity["intents"] & MESSAGE_CONTENT and not self._discord.message_content:
            self._discord.violations.append("asked for the Message Content intent, which is off")
            return 4014
        self.identifies += 1
        session = connection.session = Session(f"session-{self.identifies}", identity["intents"], connection)
        self.sessions = {live.id: live for live in (*self.connected(), session)}
        for name, data in self._discord.opening_events(session.id):
            session.dispatch(name, data)
        return None

    def _resume(self, connection, request):
        session = self.sessions.get(request["session_id"])
        if not session or self.refuse_resume:
            self.sessions.pop(request["session_id"], None)
            return connection.send({"op": INVALID_SESSION, "d": False})
        self.resumes += 1
        session.connection, connection.session = connection, session
        for event in session.unconfirmed:
            if event["s"] > request["seq"]:
                connection.send(event)
        return session.dispatch("RESUMED", {})
