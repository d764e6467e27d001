"""Posting a task from the form or the API, once however often the request is repeated."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from aiohttp import web

from agents.board import Principal
from agents.board.task import fetch
from agents.board.validation import TaskInput
from bot.commands import tasks
from bot.commands.call import Answer, Call
from bot.commands.running import run_recorded
from bot.web.site import Site
from router.failures import Refused
from router.inbox import Details, files, inbox
from router.messages import File

KEY = re.compile(r"[ -~]{1,200}")
QUOTES = re.compile('["“”«»]')


class KeyUsed(Exception):
    """The key has posted another task."""

    def __init__(self, task_id: int | None) -> None:
        self.task_id = task_id


def as_record(given: TaskInput) -> str:
    """The task as text. The inbox records it, and its hash tells a repeat from a new request."""
    options = {"priority": given.priority, "tag": given.tag, "to": given.to, "after": ",".join(map(str, given.after))}
    options |= {"at": given.at, "repo": given.repo}
    for name, value in options.items():
        if QUOTES.search(value):  # It could pass for another option in the text.
            raise web.HTTPBadRequest(text=f"{name} cannot hold quotation marks.")
    return " ".join([*(f'{name}:"{value}"' for name, value in options.items() if value), "--", given.text])


async def post_once(
    site: Site, principal: Principal, given: TaskInput, dedupe: str | None, uploads: Sequence[File] = ()
) -> tuple[Answer, bool]:
    """The answer, and whether the task is new. A refusal is raised, which leaves the key unused."""
    record = as_record(given)
    described = "".join([record, *(f"\n{file.name} {len(file.data)}" for file in uploads)])
    digest = hashlib.sha256(described.encode()).hexdigest()

    async def post(call: Call) -> Answer:
        return await tasks.post_task(replace(call, files=[await files.save(call.tx, file) for file in uploads]), given)

    async with site.db.transaction(principal.origin.space, *filter(None, [dedupe]), everything=bool(given.after)) as tx:
        call = replace(site.call(principal, record), db=tx)
        if dedupe and (earlier := await inbox.with_key(tx, dedupe)):
            if earlier.details.digest != digest:
                raise KeyUsed(earlier.details.task)
            return await tasks.posted(call, await fetch(tx, earlier.details.task or 0)), False
        answer = await run_recorded(tasks.task, call, post, dedupe)
        if not answer.posted:
            raise Refused(answer.text)
        if dedupe and (message := await inbox.with_key(tx, dedupe)):
            await inbox.set_details(tx, message.id, Details(task=answer.posted.id, digest=digest))
        return answer, True
