"""Live updates. An event says only that something changed; the page then reloads its data with the user's rights."""

import asyncio
from contextlib import suppress

from aiohttp import web

from agents.reports import live_output
from bot.web import guard
from bot.web.site import SITE
from router.failures import StoreError

routes = web.RouteTableDef()
TOPICS = ("board", "inbox", "outbox", "sent")
GAP_SECONDS, QUIET_SECONDS = 0.25, 15.0
MAX_STREAMS = 500


@routes.get("/events", allow_head=False)
async def events(request: web.Request) -> web.StreamResponse:
    site = request.app[SITE]
    if site.streams >= MAX_STREAMS:
        raise web.HTTPServiceUnavailable(text=f"{MAX_STREAMS} live pages are open already.")
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"})
    topics = (*TOPICS, live_output.TOPIC) if "output" in request.query else TOPICS
    site.streams += 1
    try:
        with site.db.signals.listening(*topics) as wakeup, suppress(ConnectionError, StoreError):
            await response.prepare(request)
            while await guard.current_principal(request):
                await response.write(b"data: changed\n\n")
                await asyncio.sleep(GAP_SECONDS)
                await wakeup.wait(QUIET_SECONDS)
    finally:
        site.streams -= 1
    return response
