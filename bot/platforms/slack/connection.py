"""One Socket Mode connection, from its opening to its end."""

import asyncio
import contextlib
import time
from collections.abc import Callable

from slack_bolt.adapter.socket_mode.async_handler import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp

from router.http.client import new_session
from router.platforms.protocol import NotSent

PING_SECONDS = 5.0
CHECK_SECONDS = 0.25
OPEN_SECONDS = 10


class Connection(AsyncSocketModeHandler):
    """Bolt's adapter, with reconnecting and the reading of `client.message_queue` left to the listener.

    The SDK's own loop reconnects without reporting the gap, closes the old socket before the new one is open, and
    hides errors in tasks that cannot be cancelled. No option turns that loop off, so it is stopped here.
    """

    def __init__(self, app: AsyncApp, app_token: str) -> None:
        super().__init__(app, app_token, ping_interval=PING_SECONDS)
        self.client.default_auto_reconnect_enabled = False
        self.client.message_processor.cancel()
        self.closing_soon = False
        """Slack has said that it will close this connection."""
        self.pong = asyncio.Event()
        self.alive_at = 0.0
        """The last time at which the connection is known to have worked."""

    async def open(self, url: str) -> None:
        # The SDK takes no session as an argument, and its own ignores NO_PROXY.
        await self.client.aiohttp_client_session.close()
        self.client.aiohttp_client_session, self.client.proxy = new_session(), None
        self.client.wss_uri = url
        try:
            async with asyncio.timeout(OPEN_SECONDS):  # The SDK would try the same single-use URL for ever.
                await self.connect_async()  # type: ignore[no-untyped-call]
        except TimeoutError:
            raise NotSent("could not open Slack's WebSocket; check that the network lets WebSockets out") from None
        self.alive_at = time.time()

    async def watch(self, on_pong: Callable[[], None]) -> None:
        """Return when the connection is closed, silent or about to be closed."""
        while not self.closing_soon and await self.client.is_connected():
            # The SDK keeps the time at which the answered ping was sent.
            if (pinged_at := self.client.last_ping_pong_time or 0) > self.alive_at:
                self.alive_at = pinged_at
                self.pong.set()
                on_pong()
            await asyncio.sleep(CHECK_SECONDS)

    async def wait_closed(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline and await self.client.is_connected():
            await asyncio.sleep(CHECK_SECONDS)

    async def close(self) -> None:
        try:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):  # A dead peer never answers the closing handshake.
                    await self.disconnect_async()  # type: ignore[no-untyped-call]
        finally:
            await self.close_async()  # type: ignore[no-untyped-call]
