"""The JSON API, for CI jobs and scripts. It acts as the operator."""

import asyncio
import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from functools import partial

from aiohttp import web
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from agents.board import formatting, requests, views
from agents.board.task import Task, fetch
from agents.board.validation import TaskInput
from agents.reports import messages, timeline
from bot.commands import tasks
from bot.commands.call import Answer
from bot.commands.running import run_directly, run_recorded
from bot.web.actions import as_record
from bot.web.board import filter_of
from bot.web.site import PAGE, TASK, context, page_number, requested_task, whole_number, window
from router.inbox import Details, inbox
from router.store import dump
from router.text import redact

routes = web.RouteTableDef()
IDEMPOTENCY_KEY = re.compile(r"[ -~]{1,200}")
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


def _raise_if_refused(answer: Answer) -> None:
    if answer.refused:
        raise web.HTTPUnprocessableEntity(text=MARKDOWN_ESCAPE.sub(r"\1", answer.text))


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
    if key is not None and not IDEMPOTENCY_KEY.fullmatch(key):
        raise web.HTTPBadRequest(text="An Idempotency-Key is 1 to 200 printable ASCII characters.")
    dedupe, digest = key and f"api:{key}", hashlib.sha256(as_record(given).encode()).hexdigest()
    # A refusal raises, which rolls the transaction back and leaves the key unused.
    async with site.db.transaction() as tx:
        if dedupe and (earlier := await messages.by_key(tx, dedupe)):
            if earlier.details.digest != digest:
                raise web.HTTPConflict(text=f"This Idempotency-Key posted #{earlier.details.task}, with another body.")
            task, status = await fetch(tx, earlier.details.task or 0), 200
        else:
            call = replace(site.call(principal, as_record(given)), db=tx)
            answer = await run_recorded(tasks.task, call, partial(tasks.post_task, given=given), dedupe)
            _raise_if_refused(answer)
            assert answer.posted
            task, status = answer.posted, 201
            if dedupe and (message := await messages.by_key(tx, dedupe)):
                await inbox.set_details(tx, message.id, Details(task=task.id, digest=digest))
    return await _task_response(request, task, status)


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
    _raise_if_refused(await run_directly(site.db, command, site.call(principal, str(number)), operation))
    return await _task_response(request, await requested_task(request))
