"""The audit log: its page, and its export."""

import asyncio
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from aiohttp import web

from agents.reports import messages
from agents.reports.spreadsheets import as_csv
from bot.web.rendering import page
from bot.web.site import context, parameter, require_admin, whole_number, window
from router.access import audit, audit_text, names
from router.inbox import timestamp
from router.store.ids import LARGEST_ID

routes = web.RouteTableDef()
FILTERS = ("q", "person", "action", "task", "from", "to")
HEADINGS = ("id", "time", "person", "name", "action", "task", "space", "detail")
LAST_COLUMNS = ("action", "task_id", "space", "detail")
BATCH = 500


def _midnight(request: web.Request, name: str, days_later: int = 0) -> float | None:
    if not (typed := parameter(request, name)):
        return None
    zone = ZoneInfo(context(request)[0].config.team.timezone)
    try:
        return datetime.combine(date.fromisoformat(typed) + timedelta(days_later), time(), zone).timestamp()
    except (ValueError, OverflowError):
        raise web.HTTPBadRequest(text=f"{name} takes a date such as 2026-03-31.") from None


def _filter_of(request: web.Request) -> audit.Filter:
    require_admin(request)
    words, person, action = (parameter(request, name) for name in FILTERS[:3])
    task_id = whole_number(request, "task", 0, 0, LARGEST_ID) or None
    return audit.Filter(words, person, action, task_id, _midnight(request, "from"), _midnight(request, "to", 1))


@routes.get("/audit")
async def audit_log(request: web.Request) -> web.Response:
    db, wanted = context(request)[0].db.slow, _filter_of(request)
    rows = await audit.latest(db, *window(request), wanted)
    people, actions = await audit.in_use(db)
    people |= {wanted.person} - {""}
    return await page(
        request,
        "audit",
        people=[*people, *audit_text.people_in(rows), *(row["space"] for row in rows)],
        chats=await messages.chat_names(db, [row["task_id"] for row in rows]),
        rows=rows,
        plain_detail=audit_text.plain_detail,
        chosen={name: parameter(request, name) for name in FILTERS},
        persons=people,
        actions=sorted((actions | {wanted.action}) - {""}),
    )


@routes.get("/audit.csv", allow_head=False)
async def export(request: web.Request) -> web.StreamResponse:
    """Every row that matches, newest first. It is sent in batches, so that its size costs no memory."""
    site, wanted = context(request)[0], _filter_of(request)
    headers = {"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": "attachment; filename=audit.csv"}
    response, rows = web.StreamResponse(headers=headers), await audit.latest(site.db.slow, BATCH, 0, wanted)
    await response.prepare(request)
    await response.write(as_csv([HEADINGS]).encode())
    while rows:
        called = await names.of(site.db, site.access, {row["person"] for row in rows})
        lines = (
            (row["id"], timestamp(row["at"]), row["person"], called[row["person"]], *(row[key] for key in LAST_COLUMNS))
            for row in rows
        )
        await response.write((await asyncio.to_thread(as_csv, lines)).encode())
        rows = await audit.latest(site.db.slow, BATCH, 0, replace(wanted, before_id=rows[-1]["id"]))
    return response
