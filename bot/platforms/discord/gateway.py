"""The gateway connection. `discord.Client` identifies, sends heartbeats, reconnects and resumes.

Events are taken as JSON, not as the library's objects. The same code then reads a live message, one from history and
one inside a command, and an unreadable event can be stored unchanged.
"""

import asyncio
import time
from collections.abc import Callable

import discord
import orjson

from bot.config.platforms import DiscordSettings
from bot.platforms.discord import session_limit, workarounds
from bot.platforms.discord.rest import BAD_TOKEN, Json
from router.failures import Misconfigured, log
from router.http.client import NETWORK_ERRORS, outcome_of
from router.platforms.protocol import Inlet

SILENCE_SECONDS = 60  # Discord answers every heartbeat, and asks for one about every 41 s.
CONNECT_SECONDS = 45  # Without a deadline the library retries for ever, and waits up to 17 minutes between tries.
_HELLO, _HEARTBEAT_ACK, _AUTHENTICATION_FAILED = 10, 11, 4004


class Gateway(discord.Client):
    """`on_received` is called with a timestamp. Every event before that time has been passed to `on_event`."""

    def __init__(
        self,
        settings: DiscordSettings,
        inlet: Inlet,
        intents: discord.Intents,
        on_event: Callable[[str, Json], None],
        on_received: Callable[[float], None],
    ) -> None:
        self._connector = workarounds.Connector()
        super().__init__(
            intents=intents,
            connector=self._connector,
            heartbeat_timeout=SILENCE_SECONDS,
            max_messages=None,
            enable_debug_events=True,  # For `on_socket_raw_receive`.
        )
        workarounds.apply(self, settings)
        self._token, self._inlet = settings.token.get_secret_value(), inlet
        self._on_event, self._on_received = on_event, on_received
        self._in_session, self._last_ack_at = False, 0.0

    async def receive(self) -> None:
        """Run until `close` is called, or raise when reconnecting does not help."""
        # This runs in its own task, because on Python 3.11 the library can miss a cancellation while it connects.
        connection = asyncio.create_task(self.start(self._token))
        try:
            async with asyncio.timeout(CONNECT_SECONDS) as self._deadline:
                await asyncio.shield(connection)
        except discord.ConnectionClosed as closed:
            if closed.code == _AUTHENTICATION_FAILED:
                raise Misconfigured(BAD_TOKEN) from None
            raise ConnectionError(f"Discord's gateway closed with code {closed.code}") from None
        except NETWORK_ERRORS as error:
            raise ConnectionError(f"Discord's gateway keeps failing: {outcome_of(error)}") from None
        except AttributeError:
            if self.ws:
                raise
            # When its very first connection fails, the library tries to resume a socket that it never had.
            raise ConnectionError("Discord's gateway cannot be reached; check `gateway_url` under [discord]") from None
        finally:
            connection.cancel()
            # On a dead connection, the library would wait 30 s for Discord to confirm the close.
            await asyncio.wait([asyncio.create_task(self.close())], timeout=1)
            await self._connector.close()

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        await session_limit.wait(self._inlet)
        await session_limit.count(self._inlet)

    async def on_socket_raw_receive(self, text: str) -> None:
        # The library starts a task for each frame. Frames stay in order only because nothing here awaits.
        frame = orjson.loads(text)
        if name := frame.get("t"):
            self._on_event(name, frame["d"])
        if name in ("READY", "RESUMED"):
            self._in_session = True
            self._deadline.reschedule(None)
            self._on_received(self._last_ack_at)
        elif frame["op"] in (_HELLO, _HEARTBEAT_ACK):
            # This ack may have waited unread while the process was paused, so the current time cannot be reported.
            # Its heartbeat was sent after the previous ack, so every event before that ack has been received.
            if self._in_session:
                self._on_received(self._last_ack_at)
            self._last_ack_at = time.time()
        if self._in_session:
            self._inlet.contact()

    async def on_disconnect(self) -> None:
        if self._in_session and not self.is_closed():
            log.info("reconnecting to Discord's gateway")
            self._deadline.reschedule(self.loop.time() + CONNECT_SECONDS)
        self._in_session = False

    async def on_error(self, event_method: str, /, *args: object, **kwargs: object) -> None:
        log.exception("a Discord event could not be handled")
