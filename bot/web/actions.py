"""What the dashboard's buttons do. Each calls a command's operation, with the rights that the person has in chat."""

from dataclasses import replace
from functools import partial

from aiohttp import web

from agents.board.orders import Order
from agents.board.permissions import Viewer
from bot.commands import operations, requests, schedules, tasks, team
from bot.commands.call import Handler
from bot.commands.parsing import number
from bot.commands.running import run_directly
from bot.commands.table import COMMANDS
from bot.web import guard
from bot.web.rendering import render
from bot.web.site import context
from router.origin import OPERATOR
from router.redaction import redact

routes = web.RouteTableDef()
ACTIONS = "task|cancel|retry|answer|approve|deny|outbox|schedules|team|pause|resume"


def as_record(order: Order) -> str:
    """For the inbox, and for telling one API call's body from another's."""
    options = {"priority": order.priority, "tag": order.tag, "to": order.to, "after": ",".join(map(str, order.after))}
    options |= {"at": order.at, "repo": order.repo}
    return " ".join([*(f'{name}:"{value}"' for name, value in options.items() if value), "--", order.text])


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


def _in_their_own_space(viewer: Viewer) -> Viewer:
    """So that a task posted here neither shows nor answers in the chat where the link was asked for."""
    origin = viewer.origin
    return viewer if origin.person == OPERATOR else Viewer(replace(origin, space=origin.address.place), viewer.role)


@routes.post(f"/do/{{command:{ACTIONS}}}")
async def act(request: web.Request) -> web.Response:
    site, viewer = context(request)
    name, fields = request.match_info["command"], await guard.form_of(request)
    if (person := viewer.origin.person) != OPERATOR:
        site.actions.check(person, "actions")
        site.actions.use(person)
    fields = {key: redact(value).replace("\r\n", "\n").strip() for key, value in fields.items()}
    text, target = fields.get("text", ""), fields.get("target", "")
    if name == "task":
        order = Order(text, after=(), **{key: fields.get(key, "") for key in ("priority", "tag", "to", "at", "repo")})
        call = site.call(_in_their_own_space(viewer), as_record(order))
        answer = await run_directly(site.db, tasks.task, call, partial(tasks.post_task, order=order))
    else:
        call = site.call(viewer, f"{target} {text}".strip(), fields.get("stamp", ""))
        answer = await run_directly(site.db, COMMANDS[name], call, _operation(name, target, text))
    title, status = ("That did not work", 422) if answer.refused else ("Done", 200)
    return render(request, "notice.html", status, title=title, text=answer.text)
