"""Serving an aiohttp application on a port."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from router.failures import Misconfigured

READ_SECONDS = 30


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


async def read_body(request: web.Request) -> bytes:
    """With a time limit, so that a slow sender cannot hold its connection for ever."""
    try:
        return await asyncio.wait_for(request.read(), READ_SECONDS)
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
