"""The forges' webhooks. They only shorten the wait for the next poll, so one that is lost or repeated does no harm."""

import asyncio

from aiohttp import web

from agents.automation.pull_requests import watching
from agents.services import Services
from bot.http.server import read_body
from router.failures import Refused, StoreError


async def receive(services: Services, request: web.Request) -> web.Response:
    """A GitHub App has one address for all its repositories, so each repository is offered the delivery."""
    body = await read_body(request)
    events = {}
    for name, repo in services.repos.items():
        if repo.forge and repo.settings.webhook_secret:
            try:
                events[name] = await asyncio.to_thread(repo.forge.event, request.headers, body)
            except Refused:
                continue
    if not events:
        raise web.HTTPUnauthorized(text="Send JSON, signed with the `webhook_secret` of a repository.")
    try:
        async with services.db.transaction("pull requests") as tx:
            for name, event in events.items():
                await watching.poll_soon(tx, name, event)
    except StoreError:
        raise web.HTTPServiceUnavailable(text="It could not be stored. The next poll will find the news.") from None
    return web.Response(status=202)
