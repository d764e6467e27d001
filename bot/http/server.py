"""Serving an aiohttp application on a port."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from router.failures import Misconfigured


@asynccontextmanager
async def listening(
    app: web.Application, host: str, port: int, table: str, failure: type[Exception] = Misconfigured, **options: Any
) -> AsyncIterator[None]:
    """Serve until the block ends. `table` is the config table that sets the address. `options` go to `AppRunner`."""
    runner = web.AppRunner(app, access_log=None, **options)  # No access log, since queries hold tokens.
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            why = f"cannot listen on {host}:{port}: {error.strerror}"
            raise failure(f"[{table}] host and port: {why}. Choose another, or stop what is using it.") from None
        yield
    finally:
        await runner.cleanup()
