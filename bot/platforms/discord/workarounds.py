"""Gateway settings that discord.py has no option for. Only this module uses the library's undocumented names."""

import contextlib
import logging
import urllib.request
from collections.abc import Callable
from functools import partial
from typing import Any

import aiohttp
import discord
from yarl import URL

from bot.config.platforms import DiscordSettings
from router.config.tls import trusted
from router.http.client import proxy_for
from router.platforms.pacing import Limit, Pacer

# The library logs whole events with their interaction tokens, a proxy's address with its password, and warnings about
# voice. Only its warnings about a late heartbeat are of use.
logging.getLogger("discord").setLevel(logging.CRITICAL)
logging.getLogger("discord.gateway").setLevel(logging.WARNING)


def apply(client: discord.Client, settings: DiscordSettings) -> None:
    # There is no other way to change the library's URLs. These apply to the whole process, which has one bot.
    discord.http.Route.BASE = settings.api_url.rstrip("/")
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.gateway_url)

    # An event that the library cannot parse would end the session, and first DMs and commands cannot be read back.
    # If a release moves this private attribute, only this guard is lost, so the version need not be pinned.
    with contextlib.suppress(AttributeError):
        parsers = client._connection.parsers
        for name in parsers.keys() - {"READY"}:
            parsers[name] = partial(_parse_or_skip, parsers[name])


def _parse_or_skip(parse: Callable[[Any], None], data: Any) -> None:
    with contextlib.suppress(Exception):  # The listener parses its own copy, and sets it aside if that fails too.
        parse(data)


class Connector(aiohttp.TCPConnector):
    """Adds `NO_PROXY` support and a reconnect limit. The library uses one proxy for all hosts and never pauses."""

    def __init__(self) -> None:
        super().__init__(ssl=trusted())
        self._pacer = Pacer()

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        await self._pacer.wait([Limit("connections", 5, 5)])
        if proxy := proxy_for(urllib.request.getproxies(), req.is_ssl(), req.url.host_port_subcomponent or ""):
            req.proxy = proxy
        return await super().connect(req, *args, **kwargs)
