"""The team, the inbox, the outbox, schedules and the audit log."""

from aiohttp import web

from agents.automation.schedules import storage, ticks
from agents.board import decisions, views
from agents.board.task import get
from agents.reports import messages
from agents.team import roster
from bot.web.rendering import page
from bot.web.site import context, parameter, window
from router.access import audit
from router.gateway import presence
from router.outbox import outbox

routes = web.RouteTableDef()


def _require_admin(request: web.Request) -> None:
    if not context(request)[1].may("operate"):
        raise web.HTTPForbidden(text="Only an admin can see this page.")


@routes.get("/team")
async def team(request: web.Request) -> web.Response:
    site, principal = context(request)
    return await page(
        request,
        "team",
        team=await roster.serving(site.db, None if principal.sees_all else principal.origin.space),
        working=await views.being_worked_on(site.db),
        workers=await presence.workers(site.db),
        platforms={name: await presence.status(site.db, name) for name in site.config.platforms},
        model=site.config.model.name,
    )


@routes.get("/inbox")
async def inbox(request: web.Request) -> web.Response:
    site, principal = context(request)
    waiting = await decisions.waiting_for(site.db, site.access, principal)
    latest = await messages.latest(site.db.slow, principal, *window(request))
    return await page(request, "inbox", waiting=waiting, messages=latest)


@routes.get("/outbox")
async def outbox_page(request: web.Request) -> web.Response:
    _require_admin(request)
    dead = parameter(request, "state") == "dead"
    entries = await outbox.latest(context(request)[0].db.slow, *window(request), dead=dead)
    return await page(request, "outbox", entries=entries, dead=dead)


@routes.get("/schedules")
async def schedules(request: web.Request) -> web.Response:
    site, principal = context(request)
    rows = []
    for schedule in await storage.listing(site.db, principal, *window(request)):
        tick = await ticks.last_tick(site.db, schedule.id)
        rows.append((schedule, tick, await get(site.db, tick["task_id"]) if tick and tick["task_id"] else None))
    return await page(request, "schedules", rows=rows)


@routes.get("/audit")
async def audit_log(request: web.Request) -> web.Response:
    _require_admin(request)
    return await page(request, "audit", rows=await audit.latest(context(request)[0].db.slow, *window(request)))
