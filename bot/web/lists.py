"""The team, the inbox, the outbox, schedules and the audit log."""

from aiohttp import web

from agents import roster
from agents.board import decisions, views
from agents.board.task import get
from agents.insights import mailroom
from agents.schedules import book, ticks
from bot.web.rendering import page
from bot.web.site import context, parameter, window
from router import audit, presence
from router.outbox import queue

routes = web.RouteTableDef()


def _for_admins(request: web.Request) -> None:
    if not context(request)[1].may("operate"):
        raise web.HTTPForbidden(text="Only an admin can see this page.")


@routes.get("/team")
async def team(request: web.Request) -> web.Response:
    site, viewer = context(request)
    return await page(
        request,
        "team",
        team=await roster.serving(site.db, None if viewer.sees_all else viewer.origin.space),
        working=await views.being_worked_on(site.db),
        workers=await presence.workers(site.db),
        platforms={name: await presence.status(site.db, name) for name in site.config.platforms},
        model=site.config.model.name,
    )


@routes.get("/inbox")
async def inbox(request: web.Request) -> web.Response:
    site, viewer = context(request)
    waiting = await decisions.waiting_for(site.db, site.access, viewer)
    letters = await mailroom.letters(site.db.slow, viewer, *window(request))
    return await page(request, "inbox", waiting=waiting, letters=letters)


@routes.get("/outbox")
async def outbox(request: web.Request) -> web.Response:
    _for_admins(request)
    dead = parameter(request, "state") == "dead"
    entries = await queue.latest(context(request)[0].db.slow, *window(request), dead=dead)
    return await page(request, "outbox", entries=entries, dead=dead)


@routes.get("/schedules")
async def schedules(request: web.Request) -> web.Response:
    site, viewer = context(request)
    rows = []
    for schedule in await book.listing(site.db, viewer, *window(request)):
        tick = await ticks.last_tick(site.db, schedule.id)
        rows.append((schedule, tick, await get(site.db, tick["task_id"]) if tick and tick["task_id"] else None))
    return await page(request, "schedules", rows=rows)


@routes.get("/audit")
async def audit_log(request: web.Request) -> web.Response:
    _for_admins(request)
    return await page(request, "audit", rows=await audit.latest(context(request)[0].db.slow, *window(request)))
