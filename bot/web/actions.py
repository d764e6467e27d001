"""What the dashboard's buttons do. Each calls a command's operation, with the rights that the person has in chat."""

import re
from dataclasses import replace
from functools import partial

from aiohttp import web

from agents.board import Principal
from agents.board.validation import TaskInput
from bot.commands import operations, requests, schedules, tasks, team
from bot.commands.call import Handler
from bot.commands.parsing import number
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from bot.web import guard
from bot.web.rendering import render
from bot.web.site import context
from router.messages import OPERATOR
from router.text import redact

routes = web.RouteTableDef()
ACTIONS = "task|cancel|retry|answer|approve|deny|outbox|schedules|team|pause|resume"
QUOTES = re.compile('["“”«»]')


def as_record(given: TaskInput) -> str:
    """The task as text. The inbox records it, and the API hashes it to compare idempotent calls."""
    options = {"priority": given.priority, "tag": given.tag, "to": given.to, "after": ",".join(map(str, given.after))}
    options |= {"at": given.at, "repo": given.repo}
    for name, value in options.items():
        if QUOTES.search(value):  # It could pass for another option in the text.
            raise web.HTTPBadRequest(text=f"{name} cannot hold quotation marks.")
    return " ".join([*(f'{name}:"{value}"' for name, value in options.items() if value), "--", given.text])


def _operation(name: str, target: str, text: str) -> Handler:
    """A form's `target` is a number, or a verb and what it applies to."""
    verb, _, subject = target.partition(" ")
    match name:
        case "cancel" | "retry":
            return lambda call: tasks.change_task(call, number(target), name)
        case "answer" | "approve" | "deny":
            return lambda call: requests.decide(call, target, name, text)
        case "outbox" if verb == "resend":
            return lambda call: operations.resend(call, number(subject))
        case "schedules" if verb in schedules.ACTIONS:
            return lambda call: schedules.change_schedule(call, number(subject), verb)
        case "team" if verb in ("start", "stop"):
            return lambda call: team.set_stopped(call, subject, verb == "stop")
        case "pause" | "resume":
            return COMMANDS[name].handler
    raise web.HTTPBadRequest(text="There is no such action.")


def _in_their_own_space(principal: Principal) -> Principal:
    """Use the person's own space, so that a task posted here stays out of the chat where they sent `/web`."""
    origin = principal.origin
    if origin.person == OPERATOR:
        return principal
    return Principal(replace(origin, space=origin.address.place), principal.role)


@routes.post(f"/do/{{command:{ACTIONS}}}")
async def act(request: web.Request) -> web.Response:
    site, principal = context(request)
    name, fields = request.match_info["command"], await guard.form_of(request)
    if (person := principal.origin.person) != OPERATOR:
        site.action_limit.check(person, "actions")
        site.action_limit.count(person)
    fields = {key: redact(value).replace("\r\n", "\n").strip() for key, value in fields.items()}
    text, target = fields.get("text", ""), fields.get("target", "")
    if name == "task":
        options = {key: fields.get(key, "") for key in ("priority", "tag", "to", "at", "repo")}
        given = TaskInput(text, after=(), **options)
        call = site.call(_in_their_own_space(principal), as_record(given))
        answer = await run_directly(site.db, tasks.task, call, partial(tasks.post_task, given=given))
    else:
        call = site.call(principal, f"{target} {text}".strip(), fields.get("stamp", ""))
        answer = await run_directly(site.db, COMMANDS[name], call, _operation(name, target, text))
    title, status = ("That did not work", 422) if answer.refused else ("Done", 200)
    return render(request, "notice.html", status, title=title, text=answer.text)
