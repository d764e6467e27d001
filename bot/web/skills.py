"""The skills that agents can load, and each one's versions."""

from aiohttp import web

from agents.board import skills
from bot.web.rendering import page
from bot.web.site import context, parameter, window
from router.failures import Refused

routes = web.RouteTableDef()


@routes.get("/skills")
async def listing(request: web.Request) -> web.Response:
    site, principal = context(request)
    on_file, (limit, offset) = await skills.on_file(site.config, principal), window(request)
    every = [*await skills.taught(site.db.slow, principal), *on_file.skills]
    found = sorted(every, key=lambda skill: (not skill.in_use, skill.name))[offset : offset + limit]
    people = [key for skill in found for key in (skill.place, skill.author)]
    return await page(request, "skills", people=people, skills=found, problems=on_file.problems)


@routes.get("/skills/{name}")
async def show(request: web.Request) -> web.Response:
    """`?space=` chooses among skills of one name: a space, or `team`. So does `?repo=`. Neither means a folder's."""
    site, principal = context(request)
    name, space = request.match_info["name"], parameter(request, "space")
    if space:
        try:
            versions = await skills.versions(site.db, principal, name, "" if space == "team" else space)
        except Refused:
            versions = []
    else:
        on_file, repo = await skills.on_file(site.config, principal), parameter(request, "repo")
        versions = [skill for skill in on_file.skills if (skill.name, skill.repo) == (name, repo)]
    if not versions:
        raise web.HTTPNotFound(text="There is no such skill here.")
    people = [key for skill in versions for key in (skill.place, skill.author, skill.approver)]
    limit, offset = window(request)
    shown = versions[offset : offset + limit]
    return await page(request, "skill", people=people, skill=versions[0], versions=shown, space=space)
