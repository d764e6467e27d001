"""`launcher.py MODULE [ARGS]` runs a peer's `main`, with its chat SDK pointed at the stand-in and kept on loopback.

It runs in the peer's own interpreter, so it imports nothing of the project.
"""

import importlib
import json
import os
import socket
import sys
from typing import Any

LOOPBACK = (None, "127.0.0.1", "localhost", "::1", b"127.0.0.1", b"localhost")


def stay_on_loopback() -> None:
    resolve, connect = socket.getaddrinfo, socket.socket.connect

    def check(host: object) -> None:
        if host not in LOOPBACK:
            raise socket.gaierror(socket.EAI_NONAME, f"a benchmark reaches only loopback, not {host!r}")

    def checked_resolve(host: Any, *args: Any, **kwargs: Any) -> Any:
        check(host)
        return resolve(host, *args, **kwargs)

    def checked_connect(self: socket.socket, address: Any) -> None:
        if isinstance(address, tuple):
            check(address[0])
        connect(self, address)

    socket.getaddrinfo, socket.socket.connect = checked_resolve, checked_connect  # type: ignore[assignment,method-assign]


def set_after_init(cls: Any, **attributes: str) -> None:
    original = cls.__init__

    def init(self: object, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        for name, value in attributes.items():
            setattr(self, name, value)

    cls.__init__ = init


def redirect(platform: str, settings: dict[str, str]) -> None:
    url = settings["api_url"]
    if platform == "telegram":
        from telegram.ext import ApplicationBuilder

        set_after_init(ApplicationBuilder, _base_url=f"{url}/bot", _base_file_url=f"{url}/file/bot")
    elif platform == "slack":
        from slack_sdk.web.async_base_client import AsyncBaseClient

        set_after_init(AsyncBaseClient, base_url=url)
    else:
        import discord
        import yarl

        discord.http.Route.BASE = url
        discord.gateway.DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings["gateway_url"])


if __name__ == "__main__":
    stay_on_loopback()
    redirect(os.environ["PEER_PLATFORM"], json.loads(os.environ["PEER_CHAT"]))
    sys.argv = sys.argv[1:]
    sys.exit(importlib.import_module(sys.argv[0]).main())
