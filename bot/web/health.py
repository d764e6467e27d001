"""Liveness, readiness and Prometheus metrics."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import generate_latest
from prometheus_client.core import Metric

from agents.reports import gauges
from bot.web.site import SITE
from router.failures import StoreError
from router.gateway import presence

routes = web.RouteTableDef()
PROBE_SECONDS, TROUBLE_SECONDS = 3.0, 5.0


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    return web.json_response({"alive": True})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    site, platforms = request.app[SITE], {}
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            await presence.workers(site.db)
            for name in site.config.platforms:
                status, now = await presence.status(site.db, name), site.db.now()
                silence = max(round(now - status.last_contact), 0) if status.last_contact else None
                platforms[name] = {"ready": status.healthy(now), "seconds_since_contact": silence}
        # The heartbeat writes regularly, so this also detects a database that has become read-only.
        database = time.monotonic() - site.db.troubled_at > TROUBLE_SECONDS
    except (StoreError, TimeoutError):
        database = False
    is_ready = database and all(platform["ready"] for platform in platforms.values())
    body = {"ready": is_ready, "database": database, "platforms": platforms}
    return web.json_response(body, status=200 if is_ready else 503)


@dataclass(frozen=True, slots=True)
class Scrape:
    readings: Sequence[gauges.Reading]

    def collect(self) -> Iterator[Metric]:
        for reading in self.readings:
            name = f"crewline_{reading.name}"
            family = Metric(name.removesuffix("_total"), reading.help, reading.kind)
            for key, value in (reading.values if isinstance(reading.values, dict) else {"": reading.values}).items():
                family.add_sample(name, {reading.label: key} if reading.label else {}, float(value))
            yield family


@routes.get("/metrics")
async def metrics(request: web.Request) -> web.Response:
    site = request.app[SITE]
    scrape = Scrape(await gauges.read(site.db.slow, site.ledger, list(site.config.platforms)))
    return web.Response(body=generate_latest(scrape), headers={"Content-Type": "text/plain; version=0.0.4"})
