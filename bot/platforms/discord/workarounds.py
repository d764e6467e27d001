"""What the gateway needs and discord.py has no option for. No other module uses its undocumented names."""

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
from router.platforms.pacing import Limit, Pacer

# The library logs whole events with their interaction tokens, a proxy's address with its password, and warnings about
# voice. Only its warnings about a late heartbeat are of use.
logging.getLogger("discord").setLevel(logging.CRITICAL)
logging.getLogger("discord.gateway").setLevel(logging.WARNING)


def apply(client: discord.Client, settings: DiscordSettings) -> None:
    # These two are the only way to change where it connects. They hold for the whole process, which has one bot.
    discord.http.Route.BASE = settings.api_url.rstrip("/")
    discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = URL(settings.gateway_url)

    # An event that the library cannot parse would end the session, and first DMs and commands cannot be read back.
    # Should a release move its parsers, all else still works, so this needs no version pin.
    with contextlib.suppress(AttributeError):
        parsers = client._connection.parsers
        for name in parsers.keys() - {"READY"}:
            parsers[name] = partial(_parse_or_skip, parsers[name])


def _parse_or_skip(parse: Callable[[Any], None], data: Any) -> None:
    with contextlib.suppress(Exception):  # The listener reads its own copy, and keeps it if that fails too.
        parse(data)


class Connector(aiohttp.TCPConnector):
    """The library takes one proxy for every host, and reopens a closed socket with no pause however often it closes."""

    def __init__(self) -> None:
        super().__init__()
        self._pacer = Pacer()

    async def connect(self, req: aiohttp.ClientRequest, *args: Any, **kwargs: Any) -> aiohttp.connector.Connection:
        await self._pacer.wait([Limit("connections", 5, 5)])
        proxy = urllib.request.getproxies().get("https" if req.is_ssl() else "http")
        if proxy and not urllib.request.proxy_bypass(req.url.host_port_subcomponent or ""):
            req.proxy = URL(proxy if "://" in proxy else f"http://{proxy}")
        return await super().connect(req, *args, **kwargs)
