"""Staying connected, passing events to Bolt, and starting a catch-up after each gap."""

import asyncio
import contextlib
import re
from collections.abc import Callable
from typing import NoReturn

import orjson
from slack_sdk.socket_mode.request import SocketModeRequest

from bot.platforms.errors import unwrap_exception_group
from bot.platforms.slack.api import Api
from bot.platforms.slack.app import build_app
from bot.platforms.slack.catch_up import CatchUp
from bot.platforms.slack.connection import Connection
from bot.platforms.slack.events import EventParser
from bot.platforms.slack.groups import Groups
from bot.platforms.slack.names import Names
from router.failures import Misconfigured, log
from router.http.client import PARSE_ERRORS
from router.messages import Departure, Message
from router.platforms.pacing import Limit, Pacer
from router.platforms.protocol import Inlet, Throttled

MARGIN_SECONDS = 30.0
"""How late an event may arrive, or how far Slack's clock may be behind ours."""
OVERLAP_SECONDS = 10
"""How long an old connection is still read. Slack never sends a command or a press twice, so none may be missed."""
RECONNECTS = (Limit("connections", 5, 10),)
SOCKET_MODE_OFF = "Socket Mode is off for the app behind slack.app_token. Turn it on in the app's settings."

_SECRETS = re.compile(r'("(?:token|response_url|bot_access_token|action_token)"\s*:\s*")[^"]*')


class Listener:
    def __init__(self, api: Api, inlet: Inlet, parser: EventParser, groups: Groups, names: Names) -> None:
        self._names = names
        self._api, self._inlet, self._parser, self._groups = api, inlet, parser, groups
        self._app = build_app(api.client, parser, self._store)
        self._tasks = asyncio.TaskGroup()
        self._unstored: list[float] = []
        """The times of the messages that are not yet committed."""

    async def run(self) -> NoReturn:
        reconnects = Pacer()
        with unwrap_exception_group():
            async with self._tasks:
                self._tasks.create_task(self._groups.keep_fresh())
                while True:
                    await reconnects.wait(RECONNECTS)
                    try:
                        url = await self._api.socket_url()
                    except Throttled as error:
                        await asyncio.sleep(error.seconds)
                        continue
                    reconnect = asyncio.Event()
                    self._tasks.create_task(self._run_connection(url, reconnect))
                    await reconnect.wait()

    async def _run_connection(self, url: str, reconnect: asyncio.Event) -> None:
        """Sets `reconnect` when the next connection should be opened."""
        connection = Connection(self._app, self._api.app_token)
        reading = self._tasks.create_task(self._read_frames(connection))
        try:
            await connection.open(url)
            catching_up = self._tasks.create_task(self._catch_up(connection))
            await connection.watch(on_pong=self._inlet.contact)
            catching_up.cancel()
            log.info("slack reconnecting", planned=connection.closing_soon)
            reconnect.set()
            await connection.wait_closed(OVERLAP_SECONDS)
        finally:
            await connection.close()
            reading.cancel()

    async def _catch_up(self, connection: Connection) -> NoReturn:
        """Read the gap before this connection. Only then does each pong show that nothing has been missed."""
        gap = await self._inlet.gap()
        await CatchUp(self._api, self._inlet, self._parser, self._names, gap).run()
        while True:
            connection.pong.clear()
            stored_until = min([connection.alive_at, *self._unstored]) - MARGIN_SECONDS
            # A time before the gap would make a restart answer messages from before the very first start.
            await self._inlet.caught_up(max(gap.since, stored_until))
            await connection.pong.wait()

    async def _read_frames(self, connection: Connection) -> NoReturn:
        while True:
            raw = await connection.client.message_queue.get()
            self._inlet.contact()
            # Tasks start in order and Bolt never waits before a listener, so messages are stored in order.
            self._tasks.create_task(self._handle_frame(connection, raw))

    async def _handle_frame(self, connection: Connection, raw: str) -> None:
        envelope_id = ""
        # If the acknowledgement cannot be sent, Slack sends the event again and the router drops the repeat.
        with contextlib.suppress(ConnectionError):
            try:
                frame = orjson.loads(raw)
                if "envelope_id" in frame:
                    envelope_id = str(frame["envelope_id"])
                    request = SocketModeRequest(frame["type"], envelope_id, frame["payload"])
                    await connection.handle(connection.client, request)
                elif frame["type"] == "disconnect":
                    if frame.get("reason") == "link_disabled":
                        raise Misconfigured(SOCKET_MODE_OFF)
                    connection.closing_soon = True
            except PARSE_ERRORS as error:
                await self._inlet.set_aside(envelope_id or "frame", _SECRETS.sub(r"\1", raw), repr(error))
                if envelope_id:
                    await connection.client.send_socket_mode_response({"envelope_id": envelope_id})

    async def _store(self, parse: Callable[[], Message | Departure | None]) -> None:
        if not (message := await self._names.parsed(parse)):
            return
        # These run in the task group, so that a failure ends listening and is not mistaken for a malformed event.
        if isinstance(message, Departure):
            await self._tasks.create_task(self._inlet.left(message))
            return
        self._unstored.append(message.time)
        await self._tasks.create_task(self._inlet.accept(message))
        self._unstored.remove(message.time)
