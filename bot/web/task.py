"""One task's page."""

from typing import Any

from aiohttp import web

from agents.board import Principal, Task, requests
from agents.board.permissions import may_run
from agents.board.task import by_number, children, dependencies, get
from agents.reports import live_output, timeline, waits
from agents.repos import followed
from bot.web import asks, graph, replies
from bot.web.files import PICTURES
from bot.web.rendering import page
from bot.web.site import TASK, Site, context, page_number, requested_task, requests_for_outsider
from router.messages.permalinks import link_to_origin
from router.outbox import outbox

routes = web.RouteTableDef()
MAX_PICTURES = 10
NEEDS_ATTENTION = ("failed", "cancelled", "waiting")


async def _may_retry(site: Site, principal: Principal, task: Task) -> bool:
    runbook = site.config.runbooks.get(task.spec.runbook)
    if not task.unsuccessful or task.damage or (runbook and not may_run(principal.role, runbook)):
        return False
    held_up = task.spec.when == "success" and any(other.unsuccessful for other in await dependencies(site.db, task.id))
    return principal.may_change(site.access, task) and not held_up


async def _thread_link(site: Site, task: Task) -> str:
    """A slash command leaves no message of its own, so the card comes first."""
    card = await outbox.get(site.db, task.card_id) if task.card_id else None
    return (card and card.link) or link_to_origin(task.origin)


async def _plan(site: Site, task: Task) -> dict[str, Any]:
    """The plan that the task is or belongs to. Its picture opens on the task, or on the step that matters most."""
    plan = await get(site.db, task.parent_id) if task.parent_id else task if task.spec.has_steps else None
    steps = await children(site.db.slow, plan.id) if plan else []
    stuck = [step for state in NEEDS_ATTENTION for step in steps if step.state == state and not step.skip]
    going = [step for state in ("in_progress", "pending") for step in steps if step.state == state]
    return {
        "plan": plan,
        "graph": plan and graph.lay_out(steps, await timeline.edges(site.db, plan.id)),
        "stuck": stuck if plan is task else [],
        "opens_on": next(iter(stuck + going), task).id if plan is task else task.id,
        "cost": task.cost + sum(step.cost for step in steps if plan is task),
    }


async def _waits(site: Site, principal: Principal, task: Task) -> dict[str, Any]:
    held = [pair for pair in await waits.holding_up(site.db, task) if principal.sees_request(site.access, *pair)]
    called = [asked.spec.task for _, asked in held if asked.spec.task]
    caller = await get(site.db, task.spec.caller) if task.spec.caller else None
    before, after = await timeline.neighbours(site.db, principal, task)
    related = {
        "Waits for": list((await by_number(site.db, called)).values()),
        "Called by": [caller] if caller and principal.sees(caller.space, caller.requester) else [],
        "Comes after": before,
        "Comes before": after,
    }
    for_people = [pair for pair in held if pair[1].kind in requests.FOR_PEOPLE]
    return {"asks": await asks.shown(site, principal, for_people), "related": related}


@routes.get(TASK)
async def show(request: web.Request) -> web.Response:
    site, principal = context(request)
    if asked := await requests_for_outsider(request):
        still_open = await asks.shown(site, principal, [pair for pair in asked if pair[1].state == "open"])
        return await page(request, "approval", task=asked[0][0], asks=still_open)
    db, task = site.db, await requested_task(request)
    events, more = await timeline.timeline(db.slow, site.access, task, page_number(request))
    files = await timeline.files_of(db, task)
    pulls = await followed.of_task(db, task.id)
    is_following = any(pull.may_wake and pull.poll_at is not None for pull in pulls)
    return await page(
        request,
        "task",
        people=[task.space],
        task=task,
        result=task.shown_result if task.finished and task.result else "",
        output=await live_output.of(db, task) if task.state == "in_progress" else "",
        files=files,
        pictures=[row for row in files if row["state"] == "ready" and row["media_type"] in PICTURES][-MAX_PICTURES:],
        thread=await _thread_link(site, task),
        pulls=pulls,
        may_cancel=(is_following or not task.finished) and principal.may_change(site.access, task),
        may_retry=await _may_retry(site, principal, task),
        reply=await replies.offered(site, principal, task),
        why_no_reply=replies.ELSEWHERE if replies.is_elsewhere(principal, task) else "",
        events=events,
        more=more,
        **await _plan(site, task),
        **await _waits(site, principal, task),
    )
