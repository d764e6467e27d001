"""The webhooks' listener: check who sent a delivery, store it, and only then answer."""

import asyncio
import hmac
from collections import Counter
from functools import partial

from aiohttp import web

from agents.automation.alerts import gathering, receiving
from agents.automation.alerts.alert import Source
from agents.services import Services
from bot.config.schema import Config
from bot.config.webhooks import WebhookSettings
from bot.http.server import listening, read_body
from bot.webhooks import forges
from bot.webhooks.payloads import read_delivery
from router.failures import Refused, StoreError, log

MAX_BODY = 4 << 20
BATCH = 100
"""The most alerts stored in one transaction, so that a large delivery does not block chat messages."""


async def serve_webhooks(services: Services, config: Config) -> None:
    """Listen, and gather the alerts that wait, until cancelled. The port is opened once the config has a use for it."""

    async def is_needed() -> bool:
        return bool(config.webhooks) or any(repo.webhook_secret for repo in config.repos.values())

    async def gather() -> None:
        sources = {name: _source(services, name, hook) for name, hook in config.webhooks.items()}
        await gathering.gather_due(services, sources)

    await services.db.signals.until(is_needed)
    app = web.Application(client_max_size=MAX_BODY + 1)
    app.router.add_post("/webhooks/{name}", partial(_receive, services, config))
    app.router.add_post("/forges", partial(forges.receive, services))
    host, port = config.webhook_listener.host, config.webhook_listener.port
    async with listening(app, host, port, "webhook_listener", shutdown_timeout=1, auto_decompress=False):
        log.info("listening for webhooks", host=host, port=port)
        await services.db.signals.repeat(gather)


def _source(services: Services, name: str, hook: WebhookSettings) -> Source:
    origin = services.access.configured_origin(f"webhook:{name}", hook.chat, hook.thread)
    return Source(name, origin, hook, hook.task, hook.max_tasks_per_hour, hook.forget_hours * 3600)


async def _receive(services: Services, config: Config, request: web.Request) -> web.Response:
    if (hook := config.webhooks.get(name := request.match_info["name"])) is None:
        raise web.HTTPNotFound
    source = _source(services, name, hook)
    body = await _authentic_body(name, hook, request)
    outcomes: Counter[str] = Counter()
    try:
        found, unusable, cut = await asyncio.to_thread(read_delivery, name, hook, request.headers, body)
        for start in range(0, len(found), BATCH):
            async with services.db.transaction(*source.locks) as tx:
                outcomes.update(await receiving.receive(tx, services, source, found[start : start + BATCH]))
        if unusable:
            outcomes["unusable"] = len(unusable)
            log.warning("left out unusable alerts", webhook=name, count=len(unusable), why=unusable[0])
            async with services.db.transaction(*source.locks) as tx:
                await receiving.tell_of_unusable(tx, source, unusable)
        if cut > 0:
            async with services.db.transaction(*source.locks) as tx:
                await receiving.tell_of_cut(tx, source, cut)
    except Refused as refusal:
        log.warning("refused a webhook delivery", webhook=name, why=str(refusal))
        raise web.HTTPBadRequest(text=str(refusal)) from None
    except StoreError:
        raise web.HTTPServiceUnavailable(text="It could not be stored. Send it again.") from None
    return web.json_response(outcomes, status=202)


async def _authentic_body(name: str, hook: WebhookSettings, request: web.Request) -> bytes:
    secret = hook.secret.get_secret_value()
    if (size := request.content_length or 0) > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, size)
    if hook.kind != "github":
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        _require_match(f"{scheme.lower()} {token}", f"bearer {secret}", f"Send the secret of {name} as a bearer token.")
    body = await read_body(request)
    if hook.kind == "github":
        signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        _require_match(request.headers.get("X-Hub-Signature-256", ""), signature, f"Sign it with the secret of {name}.")
    return body


def _require_match(given: str, expected: str, advice: str) -> None:
    if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
        raise web.HTTPUnauthorized(text=advice)
