"""The team, the inbox, the outbox, schedules and allowed hosts."""

from aiohttp import web

from agents.automation.schedules import storage, ticks
from agents.board import decisions, views
from agents.board.task import get
from agents.egress import allowed
from agents.reports import health, messages
from agents.team import roster
from bot.web import asks
from bot.web.rendering import page
from bot.web.site import context, parameter, require_admin, window
from router.outbox import outbox

routes = web.RouteTableDef()


@routes.get("/team")
async def team(request: web.Request) -> web.Response:
    site, principal = context(request)
    mates = await roster.serving(site.db, None if principal.sees_all else principal.origin.space)
    found = await health.read(site.db, site.config, site.config.platforms)
    team = [(mate, found.why_waiting(site.config, mate.settings.model)) for mate in mates]
    return await page(request, "team", team=team, working=await views.being_worked_on(site.db), health=found)


@routes.get("/inbox")
async def inbox(request: web.Request) -> web.Response:
    site, principal = context(request)
    waiting = await decisions.waiting_for(site.db, site.access, principal)
    latest = await messages.latest(site.db.slow, principal, *window(request))
    return await page(
        request, "inbox", waiting=waiting, asks=await asks.shown(site, principal, waiting), messages=latest
    )


@routes.get("/outbox")
async def outbox_page(request: web.Request) -> web.Response:
    require_admin(request)
    dead = parameter(request, "state") == "dead"
    db = context(request)[0].db.slow
    entries = await outbox.latest(db, *window(request), dead=dead)
    people = [f"{entry.platform}:{entry.reply.user}" for entry in entries if entry.reply.audience == "direct"]
    people += [entry.reply.address.place for entry in entries]
    chats = await messages.chat_names(db, [entry.subject for entry in entries], [entry.trace for entry in entries])
    return await page(request, "outbox", people=people, chats=chats, entries=entries, dead=dead)


@routes.get("/schedules")
async def schedules(request: web.Request) -> web.Response:
    site, principal = context(request)
    rows = []
    for schedule in await storage.listing(site.db, principal, *window(request)):
        tick = await ticks.last_tick(site.db, schedule.id)
        rows.append((schedule, tick, await get(site.db, tick["task_id"]) if tick and tick["task_id"] else None))
    return await page(request, "schedules", people=[schedule.space for schedule, _, _ in rows], rows=rows)


@routes.get("/hosts")
async def hosts(request: web.Request) -> web.Response:
    site, principal = context(request)
    limit, offset = window(request)
    found = (await allowed.visible(site.db, principal))[offset : offset + limit]
    people = [key for entry in found for key in (entry.person, entry.space)]
    configured = allowed.from_the_config(site.config, principal)
    return await page(request, "hosts", people=people, hosts=found, configured=configured)
