"""One task's page, and its files."""

from urllib.parse import quote

from aiohttp import web

from agents.board import decisions, requests
from agents.board.task import Task, children, get
from agents.reports import timeline
from bot.web import graph
from bot.web.rendering import page
from bot.web.site import NUMBER, TASK, context, page_number, requested_task
from router.failures import Refused
from router.inbox import files
from router.text.redaction import holds_secret

routes = web.RouteTableDef()
FILE = f"{TASK}/files/{{file:{NUMBER}}}"
MAX_REQUESTS = 20


async def _open_requests(request: web.Request, task: Task) -> list[tuple[requests.Request, str]]:
    """The open requests, each with the reason why this user cannot decide it, if there is one."""
    site, principal = context(request)
    found = []
    for asked in (await requests.open_under(site.db, task.id))[:MAX_REQUESTS]:
        try:
            await decisions.numbered(site.db, site.access, principal, asked.number)
            found.append((asked, ""))
        except Refused as refusal:
            found.append((asked, str(refusal)))
    return found


@routes.get(TASK)
async def show(request: web.Request) -> web.Response:
    site, principal = context(request)
    db, task = site.db, await requested_task(request)
    plan = await get(db, task.parent_id) if task.parent_id else task if task.spec.has_steps else None
    steps = await children(db.slow, plan.id) if plan else []
    events, more = await timeline.timeline(db.slow, task, page_number(request))
    before, after = await timeline.neighbours(db, principal, task)
    return await page(
        request,
        "task",
        task=task,
        plan=plan,
        graph=plan and graph.lay_out(steps, await timeline.edges(db, plan.id)),
        cost=task.cost + sum(step.cost for step in steps if plan is task),
        result=task.shown_result if task.finished and task.result else "",
        asks=await _open_requests(request, task),
        files=await timeline.files_of(db, task),
        may_change=principal.may_change(site.access, task),
        events=events,
        more=more,
        before=before,
        after=after,
    )


@routes.get(FILE)
@routes.get(f"/api{FILE}")
async def download(request: web.Request) -> web.Response:
    """Always sent as an opaque attachment, so that no browser displays or runs the file."""
    site, _ = context(request)
    wanted, kept = int(request.match_info["file"]), await timeline.files_of(site.db, await requested_task(request))
    file = await files.get(site.db.slow, wanted) if any(row["id"] == wanted for row in kept) else None
    if file is None:
        raise web.HTTPNotFound(text="This task has no such file, or it is no longer kept.")
    if holds_secret(file.data):
        raise web.HTTPForbidden(text="This file is withheld, because it holds one of this service's secrets.")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"}
    return web.Response(body=file.data, content_type="application/octet-stream", headers=headers)
