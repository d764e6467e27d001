"""The webhooks' listener: check who sent a delivery, store it, and only then answer."""

import asyncio
import hmac
from collections import Counter
from functools import partial

import structlog
from aiohttp import web

from agents import alerts
from agents.alerts import Source
from agents.kit import Kit
from bot.config.schema import Config
from bot.config.webhooks import WebhookSettings
from bot.listening import listening
from bot.webhooks.payloads import alerts_in
from router.errors import Refused, StoreError

log = structlog.get_logger()
MAX_BODY = 4 << 20
READ_SECONDS = 30
RETRY_SECONDS = 60
BATCH = 100
"""Alerts in one transaction, so that a large delivery does not hold up the chat."""


async def serve_webhooks(kit: Kit, config: Config) -> None:
    """Until cancelled."""
    app = web.Application(client_max_size=MAX_BODY + 1)
    for name, hook in config.webhooks.items():
        app.router.add_post(f"/webhooks/{name}", partial(_receive, kit, name, hook))
    host, port = config.webhook_listener.host, config.webhook_listener.port
    async with listening(app, host, port, "webhook_listener", shutdown_timeout=1, auto_decompress=False):
        log.info("listening for webhooks", host=host, port=port)
        await asyncio.Future()


async def _receive(kit: Kit, name: str, hook: WebhookSettings, request: web.Request) -> web.Response:
    body = await _authentic_body(name, hook, request)
    source = Source(name, hook, hook.task, hook.max_tasks_per_hour, hook.forget_hours * 3600)
    outcomes: Counter[str] = Counter()
    try:
        found = await asyncio.to_thread(alerts_in, name, hook, request.headers, body)
        for start in range(0, len(found), BATCH):
            async with kit.db.transaction() as tx:
                outcomes.update(await alerts.receive(tx, kit, source, found[start : start + BATCH]))
    except Refused as refusal:
        log.warning("refused a webhook delivery", webhook=name, why=str(refusal))
        raise web.HTTPBadRequest(text=str(refusal)) from None
    except StoreError:
        raise web.HTTPServiceUnavailable(text="It could not be stored. Send it again.") from None
    if outcomes["over_limit"]:
        return web.json_response(outcomes, status=429, headers={"Retry-After": str(RETRY_SECONDS)})
    return web.json_response(outcomes, status=202)


async def _authentic_body(name: str, hook: WebhookSettings, request: web.Request) -> bytes:
    secret = hook.secret.get_secret_value()
    if (size := request.content_length or 0) > MAX_BODY:
        raise web.HTTPRequestEntityTooLarge(MAX_BODY, size)
    if hook.kind != "github":
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        _check(f"{scheme.lower()} {token}", f"bearer {secret}", f"Send the secret of {name} as a bearer token.")
    try:
        body = await asyncio.wait_for(request.read(), READ_SECONDS)
    except TimeoutError:
        raise web.HTTPRequestTimeout from None
    if hook.kind == "github":
        signature = "sha256=" + hmac.digest(secret.encode(), body, "sha256").hex()
        _check(request.headers.get("X-Hub-Signature-256", ""), signature, f"Sign it with the secret of {name}.")
    return body


def _check(given: str, expected: str, advice: str) -> None:
    if not hmac.compare_digest(given.encode(errors="replace"), expected.encode()):
        raise web.HTTPUnauthorized(text=advice)
