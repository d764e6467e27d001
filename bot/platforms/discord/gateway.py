"""The gateway connection: identifying, resuming, and noticing that it has died."""

import asyncio
import logging
import sys
import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

import aiohttp
import structlog
from discord import ConnectionClosed, Intents
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from bot.config.platforms import DiscordSettings
from bot.platforms.discord.rest import BAD_TOKEN, Json, Rest
from bot.platforms.http import NETWORK_ERRORS, outcome_of
from router.errors import Misconfigured
from router.platform import Inlet

log = structlog.get_logger()
# At DEBUG it prints whole events, with their text and interaction tokens.
logging.getLogger("discord.gateway").setLevel(logging.WARNING)

# Discord resets the token after 1,000 sessions in a day. This allows 400 at once and 500 more a day.
IDENTIFY_BURST, IDENTIFY_SECONDS = 400, 86_400 / 500
IDENTIFY_DEBT = "discord.identify_debt_ends"
RECONNECT_DELAYS = (0.1, 1, 2, 5, 10, 20)
HELLO_SECONDS = 20
_AUTHENTICATION_FAILED, _KEEP_SESSION, _END_SESSION = 4004, 4000, 1000


class Events(Protocol):
    @property
    def handlers(self) -> dict[str, Callable[[Json], None]]: ...

    def delivered(self, until: float) -> None:
        """The session has delivered every event that it had before this time."""

    async def make_room(self) -> None:
        """Return when more events can be taken."""


class _Socket(DiscordWebSocket):
    """discord.py's protocol and heartbeat thread, without the client that builds an object for every event."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, token: str, events: Events) -> None:
        super().__init__(socket, loop=asyncio.get_running_loop())
        self.token, self.shard_id, self._max_heartbeat_timeout = token, None, HELLO_SECONDS
        self._discord_parsers, self._dispatch = events.handlers, self._note_event
        self._events = events
        self._beats: deque[float] = deque()
        self._opened = time.time()
        self.current = False

    def _note_event(self, _: str, name: str) -> None:
        # The first heartbeat is answered before a resumed session has replayed what was missed.
        if name in ("READY", "RESUMED"):
            self.current = True
            self._events.delivered(self._opened)

    async def send_as_json(self, data: Any) -> None:
        if data["op"] == self.HEARTBEAT:
            self._beats.append(time.time())
        await super().send_as_json(data)

    async def send_heartbeat(self, data: Any) -> None:
        self._beats.append(time.time())
        await super().send_heartbeat(data)

    async def received_message(self, msg: Any, /) -> None:
        heart = self._keep_alive
        last_ack = heart and heart._last_ack
        await super().received_message(msg)
        if heart and heart._last_ack != last_ack and self._beats:
            # An answer may have lain unread while the process was stopped, so it vouches only for its beat's time.
            sent = self._beats.popleft()
            if self.current:
                self._events.delivered(sent)

    async def await_hello(self) -> None:
        await self.poll_event()
        if not (self._keep_alive and self._keep_alive.interval):
            raise ReconnectWebSocket(None)
        # Every heartbeat is answered, so a longer silence means that the socket is dead.
        self._max_heartbeat_timeout = self._keep_alive.heartbeat_timeout = 1.5 * self._keep_alive.interval


class IdentifyBudget:
    """Each new session adds to a debt that time pays off. It is stored, since a crash loop forgets all else."""

    def __init__(self, inlet: Inlet) -> None:
        self._inlet = inlet

    async def wait(self) -> None:
        if (excess := await self._owed() - IDENTIFY_BURST * IDENTIFY_SECONDS) > 0:
            log.warning("waiting to connect, so that Discord does not reset the token", seconds=round(excess))
            await asyncio.sleep(excess)

    async def spend(self) -> None:
        await self._inlet.remember(IDENTIFY_DEBT, str(time.time() + await self._owed() + IDENTIFY_SECONDS))

    async def _owed(self) -> float:
        owed = float(await self._inlet.recall(IDENTIFY_DEBT) or 0) - time.time()
        return min(max(0, owed), (IDENTIFY_BURST + 1) * IDENTIFY_SECONDS)  # The clock may have been set back.


class Gateway:
    def __init__(self, settings: DiscordSettings, rest: Rest, inlet: Inlet, events: Events, intents: Intents) -> None:
        self._settings, self._rest, self._inlet, self._events, self._intents = settings, rest, inlet, events, intents
        self._budget = IdentifyBudget(inlet)
        self._last: _Socket | None = None

    async def run(self) -> None:
        """Reconnect ever more slowly, and give up the session when that does not help."""
        failures = 0
        while True:
            before = self._last
            why = await self._connect()
            if self._last and self._last is not before and self._last.current:
                failures = 0
            if failures == len(RECONNECT_DELAYS):
                raise ConnectionError(f"Discord's gateway keeps failing: {why}")
            log.info("reconnecting to Discord's gateway", why=why)
            await asyncio.sleep(RECONNECT_DELAYS[failures])
            failures += 1

    async def _connect(self) -> str:
        """Read events until the connection ends, and say why it did."""
        resumed = self._last if self._last and self._last.session_id else None
        if not resumed:
            await self._budget.wait()
        url = resumed.gateway if resumed else URL(self._settings.gateway_url)
        socket, close_code = None, _KEEP_SESSION
        try:
            socket = _Socket(await self._open(url), self._settings.token.get_secret_value(), self._events)
            await socket.await_hello()
            self._last = socket
            if resumed:
                socket.gateway, socket.session_id, socket.sequence = url, resumed.session_id, resumed.sequence
                await socket.resume()
            else:
                await self._budget.spend()
                await self._identify(socket)
            while True:
                await socket.poll_event()
                self._inlet.contact()
                await self._events.make_room()
        except ReconnectWebSocket as request:
            return "the connection ended" if request.resume else "the session was refused"
        except ConnectionClosed as closed:
            if closed.code == _AUTHENTICATION_FAILED:
                raise Misconfigured(BAD_TOKEN) from None
            raise ConnectionError(f"Discord's gateway closed with code {closed.code}") from None
        except NETWORK_ERRORS as error:
            return str(outcome_of(error))
        except asyncio.CancelledError:
            close_code = _END_SESSION
            raise
        finally:
            if socket:
                await socket.close(close_code)

    async def _open(self, url: URL) -> aiohttp.ClientWebSocketResponse:
        return await self._rest.session.ws_connect(
            url.update_query(v=10, encoding="json"),
            headers={"User-Agent": self._rest.user_agent},
            timeout=aiohttp.ClientWSTimeout(ws_close=1),
            autoclose=False,  # A close with the usual code would end the session.
            max_msg_size=0,  # A large server is described in one frame.
        )

    async def _identify(self, socket: _Socket) -> None:
        properties = {"os": sys.platform, "browser": "discord.py", "device": "crewline"}
        identity = {"token": socket.token, "intents": self._intents.value, "properties": properties}
        await socket.send_as_json({"op": socket.IDENTIFY, "d": identity})
