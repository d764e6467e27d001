"""Liveness, readiness and Prometheus metrics."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import generate_latest
from prometheus_client.core import Metric

from agents.model.ledger import Ledger
from agents.reports import gauges, health
from bot.web.site import SITE
from router.failures import StoreError

routes = web.RouteTableDef()
PROBE_SECONDS, TROUBLE_SECONDS = 3.0, 5.0


@routes.get("/healthz")
async def alive(request: web.Request) -> web.Response:
    return web.json_response({"alive": True})


@routes.get("/readyz")
async def ready(request: web.Request) -> web.Response:
    """A model's outage is reported, but leaves the service ready: messages are still taken, and wait."""
    site, platforms, model = request.app[SITE], {}, None
    try:
        async with asyncio.timeout(PROBE_SECONDS):
            found = await health.read(site.db, site.config, site.config.platforms)
        for part in found.platforms:
            silence = max(round(site.db.now() - part.last_contact), 0) if part.last_contact else None
            platforms[part.name] = {"ready": not part.failing, "seconds_since_contact": silence}
        model = not found.model_failing
        # The heartbeat writes regularly, so this also detects a database that has become read-only.
        database = time.monotonic() - site.db.driver.troubled_at > TROUBLE_SECONDS
    except (StoreError, TimeoutError):
        database = False
    is_ready = database and all(platform["ready"] for platform in platforms.values())
    body = {"ready": is_ready, "database": database, "platforms": platforms, "model": model}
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
    found = await health.read(site.db, site.config, site.config.platforms)
    scrape = Scrape(await gauges.read(site.db.slow, Ledger(site.config), found))
    return web.Response(body=generate_latest(scrape), headers={"Content-Type": "text/plain; version=0.0.4"})
