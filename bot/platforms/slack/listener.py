"""Staying connected, storing each event before it is acknowledged, and reading back what a gap hid."""

import asyncio
import re
from typing import NoReturn

import orjson
import structlog

from bot.platforms.slack.api import Api, Json
from bot.platforms.slack.catch_up import CatchUp
from bot.platforms.slack.connection import CHECK_SECONDS, Connection
from bot.platforms.slack.events import UNREADABLE, Reader
from bot.platforms.slack.groups import Groups
from router.errors import Misconfigured
from router.pacing import Limit, Pacer
from router.platform import Inlet, Throttled

log = structlog.get_logger()

MARGIN = 30.0
"""Seconds by which an event may trail a sign of life, or Slack's clock trail ours."""
OVERLAP = 10
"""Seconds for which a retiring connection is still read."""
RECONNECTS = (Limit("connections", 5, 10),)

_SECRETS = re.compile(r'("(?:token|response_url|bot_access_token|action_token)"\s*:\s*")[^"]*')


class Listener:
    def __init__(self, api: Api, inlet: Inlet, reader: Reader, groups: Groups) -> None:
        self._api, self._inlet, self._reader, self._groups = api, inlet, reader, groups
        self._tasks = asyncio.TaskGroup()
        self._unstored: list[float] = []
        """The times of the messages that `accept` is still working on."""

    async def run(self) -> NoReturn:
        reconnects = Pacer()
        try:
            async with self._tasks:
                self._tasks.create_task(self._groups.keep_fresh())
                while True:
                    await reconnects.wait(RECONNECTS)
                    over = asyncio.Event()
                    self._tasks.create_task(self._serve(over))
                    await over.wait()
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _serve(self, over: asyncio.Event) -> None:
        """Run one connection, and set `over` when the next should start."""
        connection = Connection(self._api, self._on_frame)
        try:
            await connection.open()
            await self._follow(connection)
            log.info("slack reconnecting", planned=connection.retiring)
            over.set()
            # Commands and presses are never offered twice, so the old connection is read while the new one opens.
            for _ in range(int(OVERLAP / CHECK_SECONDS)):
                if not await connection.is_connected():
                    break
                await asyncio.sleep(CHECK_SECONDS)
        except Throttled as error:
            await asyncio.sleep(error.seconds)
            over.set()
        finally:
            await connection.end()

    async def _follow(self, connection: Connection) -> None:
        pong = asyncio.Event()

        def on_pong() -> None:
            self._inlet.contact()
            pong.set()

        # Each connection has a catch-up of its own, so one's sign of life never vouches for the gap before another.
        keeping_up = self._tasks.create_task(self._keep_up(connection, pong))
        await connection.watch(on_pong)
        keeping_up.cancel()

    async def _keep_up(self, connection: Connection, pong: asyncio.Event) -> NoReturn:
        gap = await self._inlet.gap()
        await CatchUp(self._api, self._inlet, self._reader, gap).run()
        while True:
            pong.clear()
            # The margin must not reach behind the gap, or a first start would later answer old history.
            await self._inlet.caught_up(max(gap.since, min([connection.alive_at, *self._unstored]) - MARGIN))
            await pong.wait()

    def _on_frame(self, connection: Connection, raw: str) -> None:
        self._inlet.contact()
        handling = self._handle(connection, raw)
        try:
            self._tasks.create_task(handling)
        except RuntimeError:  # Listening is ending. Unacknowledged, the event will be offered again.
            handling.close()

    async def _handle(self, connection: Connection, raw: str) -> None:
        envelope_id = ""
        try:
            frame = orjson.loads(raw)
            if "envelope_id" not in frame:
                return _control(connection, frame)
            envelope_id = str(frame["envelope_id"])
            message = self._reader.envelope(frame["type"], frame["payload"])
        except UNREADABLE as error:
            await self._inlet.set_aside(envelope_id or "frame", _SECRETS.sub(r"\1", raw), repr(error))
        else:
            if message:
                self._unstored.append(message.time)
                await self._inlet.accept(message)
                self._unstored.remove(message.time)
        if envelope_id:
            await connection.acknowledge(envelope_id)
        return None


def _control(connection: Connection, frame: Json) -> None:
    if frame["type"] != "disconnect":
        return
    if frame.get("reason") == "link_disabled":
        raise Misconfigured("Socket Mode is off for the app behind slack.app_token. Turn it on in the app's settings.")
    connection.retiring = True
