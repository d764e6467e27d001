"""What the dashboard's buttons do. Each calls a command's operation, with the rights that the person has in chat."""

import asyncio

from aiohttp import web

from agents.board.validation import TaskInput
from bot.commands import operations, requests, schedules, tasks, team
from bot.commands.call import Answer, Handler
from bot.commands.parsing import number
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from bot.web import guard, posting, replies
from bot.web.rendering import render
from bot.web.site import context, in_their_own_space
from router.failures import Refused
from router.inbox import files
from router.messages import OPERATOR, File
from router.text import redact

routes = web.RouteTableDef()
ACTIONS = "task|reply|cancel|retry|answer|approve|deny|outbox|schedules|team|skills|hosts|pause|resume"


def _operation(name: str, target: str, text: str) -> Handler:
    """A form's `target` is a number, or a verb and what it applies to."""
    verb, _, subject = target.partition(" ")
    match name:
        case "cancel" | "retry":
            return lambda call: tasks.change_task(call, number(target), name)
        case "answer" | "approve" | "deny":
            return lambda call: requests.decide(call, target, name, text)
        case "outbox" if verb in operations.ON_DEAD_LETTERS:
            return lambda call: operations.ON_DEAD_LETTERS[verb](call, number(subject))
        case "schedules" if verb in schedules.ACTIONS:
            return lambda call: schedules.change_schedule(call, number(subject), verb)
        case "team" if verb in ("start", "stop"):
            return lambda call: team.set_stopped(call, subject, verb == "stop")
        case "skills" | "hosts" | "pause" | "resume":
            return COMMANDS[name].handler
    raise web.HTTPBadRequest(text="There is no such action.")


async def _uploads(request: web.Request) -> list[File]:
    sent = [field for field in (await request.post()).getall("files", []) if isinstance(field, web.FileField)]
    if len(sent) > files.MAX_ATTACHMENTS:
        raise Refused(f"A task can take {files.MAX_ATTACHMENTS} files. Put them in one archive.")
    return [
        File(redact(field.filename)[-200:], redact(field.content_type)[:100], await asyncio.to_thread(field.file.read))
        for field in sent
    ]


async def _new_task(request: web.Request, fields: dict[str, str], dedupe: str | None) -> Answer:
    site, principal = context(request)
    options = {key: fields.get(key, "") for key in ("priority", "tag", "to", "at", "repo")}
    if options["tag"] and options["to"]:
        raise Refused("Choose a teammate or a tag, not both: a tag is only a way to choose a teammate.")
    given, uploads = TaskInput(fields.get("text", ""), after=(), **options), await _uploads(request)
    try:
        return (await posting.post_once(site, in_their_own_space(principal), given, dedupe, uploads))[0]
    except posting.KeyUsed as used:
        text = f"This form posted #{used.task_id} before you changed it. Post it again if you want both."
        raise web.HTTPConflict(text=text) from None


async def _do(request: web.Request, name: str, fields: dict[str, str]) -> Answer:
    site, principal = context(request)
    text, target, stamp, key = (fields.get(field, "") for field in ("text", "target", "stamp", "key"))
    # The page gives each draft a key, so that sending it again after a lost answer does nothing twice.
    dedupe = f"web:{principal.origin.person}:{name}:{key}" if posting.KEY.fullmatch(key) else None
    if name == "task":
        return await _new_task(request, fields, dedupe)
    if name == "reply":
        return await replies.send(site, principal, number(target), stamp, text, dedupe)
    call = site.call(principal, f"{target} {text}".strip(), stamp)
    return await run_directly(site.db, COMMANDS[name], call, _operation(name, target, text))


@routes.post(f"/do/{{command:{ACTIONS}}}")
async def act(request: web.Request) -> web.Response:
    site, principal = context(request)
    if (person := principal.origin.person) != OPERATOR:
        site.action_limit.check(person, site.config.team.messages_per_minute, "actions")
        site.action_limit.count(person)
    fields = {key: redact(value).replace("\r\n", "\n").strip() for key, value in (await guard.form_of(request)).items()}
    try:
        answer = await _do(request, request.match_info["command"], fields)
    except Refused as refusal:
        answer = Answer(str(refusal), refused=True)
    title, status = ("That did not work", 422) if answer.refused else ("Done", 200)
    return render(request, "notice.html", status, title=title, text=answer.text)
