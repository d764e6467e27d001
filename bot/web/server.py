"""The dashboard's listener. Webhooks have their own, so exposing them exposes nothing here."""

import sys

from aiohttp import web
from aiohttp.typedefs import Handler

from agents.services import Services
from bot.config.schema import Config
from bot.http.server import listening
from bot.web import actions, api, audit, board, charts, events, files, guard, health, lists, signin, skills, task
from bot.web.rendering import HERE, render
from bot.web.site import SITE, Site
from router.access import logins
from router.failures import StoreError, log
from router.markdown.quoting import literal
from router.messages.origin import operator_at
from router.store import retry_on_store_error

MAX_BODY_BYTES = 2 << 20
TREND_SECONDS = 3600


@web.middleware
async def render_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """Errors as a page for people, and as JSON for programs."""
    try:
        return await handler(request)
    except StoreError as error:
        log.warning("the dashboard cannot reach the database", error=str(error))
        problem: web.HTTPError = web.HTTPServiceUnavailable(text="The database is out of reach. Try again shortly.")
    except web.HTTPError as error:
        problem = error
    text = problem.text or problem.reason
    if guard.is_for_programs(request):
        response = web.json_response({"error": text}, status=problem.status)
    else:
        text = "There is nothing at this address." if text.startswith("404") else text
        response = render(request, "notice.html", problem.status, title=problem.reason.capitalize(), text=literal(text))
    response.headers.update({name: value for name, value in problem.headers.items() if name != "Content-Type"})
    return response


def application(site: Site) -> web.Application:
    app = web.Application(middlewares=[render_errors, guard.guard], client_max_size=MAX_BODY_BYTES)
    app[SITE] = site
    app.on_response_prepare.append(guard.add_headers)
    for module in (signin, board, task, files, lists, skills, audit, charts, actions, events, api, health):
        app.add_routes(module.routes)
    app.router.add_static("/static", HERE / "static")
    return app


async def serve_dashboard(services: Services, config: Config) -> None:
    """Serve until cancelled."""
    site = Site(services.db, services.access, config)
    host, port = site.settings.host, site.settings.port
    async with listening(application(site), host, port, "web", handler_cancellation=True, shutdown_timeout=0.1):
        print(await retry_on_store_error(lambda: _greeting(site)), file=sys.stderr, flush=True)
        # Total the history in the background, so that no visitor of the charts waits for it.
        await services.db.signals.repeat(lambda: site.trends.catch_up(), every=TREND_SECONDS)


async def _greeting(site: Site) -> str:
    settings = site.settings
    if settings.token:
        return f"The dashboard is at {settings.url}. Sign in with [web] token, or send /web in chat."
    async with site.db.transaction() as tx:
        link = await logins.link(tx, settings.login_key, operator_at("web"), settings.url)
    minutes = logins.SECONDS["link"] // 60
    return f"The dashboard has no [web] token. This link signs you in, once, within {minutes} minutes: {link}"
