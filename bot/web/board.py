"""The board, and the list of all tasks."""

from dataclasses import replace
from typing import Any

from aiohttp import web

from agents.board import views
from agents.board.search import STILL_INDEXING
from agents.board.task import STATES, State
from agents.board.views import Filter
from agents.knowledge import index
from agents.reports import columns
from agents.team import roster
from bot.web.rendering import page
from bot.web.site import context, parameter, window

routes = web.RouteTableDef()
CARDS = 20
COLUMNS: dict[str, tuple[State, ...]] = {
    "Pending": ("pending", "scheduled"),
    "In progress": ("in_progress",),
    "Waiting": ("waiting",),
    "Completed": ("completed",),
    "Failed or cancelled": ("failed", "cancelled"),
}
FILTERS = ("space", "platform", "teammate", "tag")


def filter_of(request: web.Request) -> Filter:
    states = [state for state in parameter(request, "state").split(",") if state]
    if not set(states) <= set(STATES):
        raise web.HTTPBadRequest(text=f"state takes any of {', '.join(STATES)}, with commas between.")
    space, platform, owner, tag = (parameter(request, name) for name in FILTERS)
    words = parameter(request, "q")
    return Filter(states or STATES, space=space, platform=platform, owner=owner, tag=roster.as_tag(tag), words=words)


async def _search_form(request: web.Request) -> dict[str, Any]:
    site, principal = context(request)
    used = await columns.in_use(site.db.slow, principal)
    used["teammate"] |= set(site.config.teammates)
    if principal.sees_all:
        used["space"] |= set(site.config.spaces)
        used["platform"] |= set(site.config.platforms)
    chosen = {name: parameter(request, name) for name in (*FILTERS, "q", "state")}
    choices = {name: sorted((used[name] | {chosen[name]}) - {""}) for name in FILTERS}
    indexing = chosen["q"] and await index.has_history_left(site.db)
    return {
        "caveat": STILL_INDEXING if indexing else "",
        "chosen": chosen,
        "choices": choices,
        "filtered": any(chosen.values()),
        "people": choices["space"],
    }


@routes.get("/")
async def board(request: web.Request) -> web.Response:
    site, principal = context(request)
    wanted = replace(filter_of(request), states=STATES)
    found = await columns.read(site.db.slow, principal, wanted, COLUMNS.values(), CARDS)
    waits = await columns.waits(site.db, [task.id for column in found for task in column.tasks])
    shown = [(title, states, column) for (title, states), column in zip(COLUMNS.items(), found, strict=True)]
    empty = not any(column.count or column.partial for column in found)
    return await page(request, "board", columns=shown, waits=waits, empty=empty, **await _search_form(request))


@routes.get("/tasks")
async def tasks(request: web.Request) -> web.Response:
    site, principal = context(request)
    wanted = filter_of(request)
    if parameter(request, "all"):
        found, searched = await views.listing(site.db.slow, principal, wanted, *window(request)), 0
    else:
        found, searched = await columns.quick_listing(site.db.slow, principal, wanted, *window(request))
    return await page(request, "tasks", tasks=found, states=STATES, searched=searched, **await _search_form(request))
