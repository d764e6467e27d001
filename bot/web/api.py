"""The JSON API, for CI jobs and scripts. It acts as the operator."""

import asyncio
import re
from contextlib import suppress
from functools import partial

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agents.board import formatting, requests, views
from agents.board.task import Task
from agents.board.validation import TaskInput
from agents.reports import timeline
from bot.commands import tasks
from bot.commands.running import run_directly
from bot.web import posting
from bot.web.board import filter_of
from bot.web.site import PAGE, TASK, context, page_number, requested_task, whole_number, window
from router.failures import Refused
from router.store import dump
from router.text import redact

routes = web.RouteTableDef()
MAX_WAIT_SECONDS = 300
MARKDOWN_ESCAPE = re.compile(r"\\([^\w\s]|_)")


class NewTask(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, str_strip_whitespace=True)

    text: str = Field(min_length=1)
    priority: str = ""
    tag: str = ""
    to: str = ""
    after: list[int] = []
    at: str = ""
    repo: str = ""

    @property
    def task_input(self) -> TaskInput:
        return TaskInput(after=self.after, **{key: redact(value) for key, value in self if key != "after"})


def _refusal(markdown: str) -> web.HTTPError:
    return web.HTTPUnprocessableEntity(text=MARKDOWN_ESCAPE.sub(r"\1", markdown))


async def _task_response(request: web.Request, task: Task, status: int = 200) -> web.Response:
    site, _ = context(request)
    path = f"/tasks/{task.id}"
    files = [
        {"name": row["name"], "size": row["size"], "path": f"/api{path}/files/{row['id']}"}
        for row in await timeline.files_of(site.db, task)
    ]
    waiting = [
        {"number": asked.number, "kind": asked.kind, "text": asked.text}
        for asked in await requests.open_under(site.db, task.id)
    ]
    body = formatting.exported(task) | {"url": site.settings.url + path, "files": files, "waiting_for": waiting}
    return web.json_response(body, status=status, headers={"Location": f"/api{path}"} if status == 201 else {})


@routes.post("/api/tasks")
async def post(request: web.Request) -> web.Response:
    site, principal = context(request)
    try:
        given = NewTask.model_validate_json(await request.read()).task_input
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, fault['loc'])) or 'body'}: {fault['msg']}." for fault in error.errors()[:5])
        raise web.HTTPBadRequest(text=" ".join(faults)) from None
    key = request.headers.get("Idempotency-Key")
    if key is not None and not posting.KEY.fullmatch(key):
        raise web.HTTPBadRequest(text="An Idempotency-Key is 1 to 200 printable ASCII characters.")
    try:
        answer, is_new = await posting.post_once(site, principal, given, key and f"api:{key}")
    except posting.KeyUsed as used:
        raise web.HTTPConflict(text=f"This Idempotency-Key posted #{used.task_id}, with another body.") from None
    except Refused as refusal:
        raise _refusal(str(refusal)) from None
    assert answer.posted
    return await _task_response(request, answer.posted, 201 if is_new else 200)


@routes.get("/api/tasks")
async def listing(request: web.Request) -> web.Response:
    site, principal = context(request)
    found = await views.listing(site.db.slow, principal, filter_of(request), *window(request))
    next_page = page_number(request) + 2 if len(found) > PAGE else None
    exported = [formatting.exported(task) for task in found[:PAGE]]
    return web.json_response({"tasks": exported, "next_page": next_page}, dumps=dump)


@routes.get(f"/api{TASK}")
async def read(request: web.Request) -> web.Response:
    signals, seconds = context(request)[0].db.signals, whole_number(request, "wait", 0, 0, MAX_WAIT_SECONDS)

    async def is_finished() -> bool:
        if not (finished := (await requested_task(request)).finished):
            await asyncio.sleep(0.05)  # A busy board would otherwise wake it at every commit.
        return finished

    with suppress(TimeoutError):
        await asyncio.wait_for(signals.until(is_finished, "board"), seconds)
    return await _task_response(request, await requested_task(request))


@routes.post(f"/api{TASK}/{{command:cancel|retry}}")
async def change(request: web.Request) -> web.Response:
    site, principal = context(request)
    number, cancels = (await requested_task(request)).id, request.match_info["command"] == "cancel"
    operation = partial(tasks.change_task, number=number, action="cancel" if cancels else "retry")
    command = tasks.cancel if cancels else tasks.retry
    if (answer := await run_directly(site.db, command, site.call(principal, str(number)), operation)).refused:
        raise _refusal(answer.text)
    return await _task_response(request, await requested_task(request))
