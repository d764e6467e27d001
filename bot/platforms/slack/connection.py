"""One Socket Mode connection, from its opening to its end."""

import asyncio
import contextlib
import time
from collections.abc import Callable

import orjson
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from bot.platforms.http import new_session
from bot.platforms.slack.api import SILENT, Api
from router.platform import NotSent

PING_SECONDS = 5.0
CHECK_SECONDS = 0.25
OPEN_SECONDS = 10


class Connection(SocketModeClient):
    """The SDK keeps the socket alive. Reconnecting is left to the listener, which has to know of every gap."""

    def __init__(self, api: Api, on_frame: Callable[["Connection", str], None]) -> None:
        super().__init__(str(api.app.token), SILENT, api.app, auto_reconnect_enabled=False, ping_interval=PING_SECONDS)
        self._api, self._on_frame = api, on_frame
        self.retiring = False
        """Slack has said that it will close this connection."""
        self.alive_at = 0.0
        """The last time at which the connection is known to have worked."""

    async def open(self) -> None:
        await self.aiohttp_client_session.close()
        self.aiohttp_client_session, self.proxy = new_session(), None
        self.wss_uri = await self._api.socket_url()
        try:
            async with asyncio.timeout(OPEN_SECONDS):  # The SDK would try the same single-use URL for ever.
                await self.connect()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise NotSent("could not open Slack's WebSocket; check that the network lets WebSockets out") from None
        self.alive_at = time.time()

    async def enqueue_message(self, message: str) -> None:
        # The SDK's own dispatch starts tasks that nothing owns, and swallows their errors.
        self._on_frame(self, message)

    async def acknowledge(self, envelope_id: str) -> None:
        with contextlib.suppress(ConnectionError):  # Slack offers the event again, and the router drops the repeat.
            await self.send_message(orjson.dumps({"envelope_id": envelope_id}).decode())

    async def watch(self, on_pong: Callable[[], None]) -> None:
        """Return when the connection is closed, silent or retiring."""
        while not self.retiring and await self.is_connected():
            # The SDK keeps the time at which the answered ping was sent.
            if (self.last_ping_pong_time or 0) > self.alive_at:
                self.alive_at = self.last_ping_pong_time or 0
                on_pong()
            await asyncio.sleep(CHECK_SECONDS)

    async def end(self) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):  # A dead peer never answers the closing handshake.
                    await self.disconnect()  # type: ignore[no-untyped-call]
        finally:
            await self.close()  # type: ignore[no-untyped-call]
