"""What the dashboard's buttons do. Each runs a chat command, with the rights that the person has in chat."""

import re
from collections.abc import Mapping
from dataclasses import replace

from aiohttp import web

from agents.board.views import Viewer
from bot.commands.running import run_directly
from bot.web import guard
from bot.web.rendering import render
from bot.web.site import context
from router.origin import OPERATOR

routes = web.RouteTableDef()
COMMANDS = "task|cancel|retry|answer|approve|deny|outbox|schedules|team|pause|resume"
TASK_OPTIONS = ("priority", "tag", "to", "after", "at", "repo")
QUOTES = re.compile('["“”«»]')


def task_arguments(text: str, options: Mapping[str, str]) -> str:
    """What follows `/task`. Neither the text nor a value can pass for another option."""
    for name, value in options.items():
        if QUOTES.search(value):
            raise web.HTTPBadRequest(text=f"{name} cannot hold quotation marks.")
    return " ".join([*(f'{name}:"{value}"' for name, value in options.items() if value.strip()), "--", text.strip()])


def _in_their_own_space(viewer: Viewer) -> Viewer:
    """So that a task posted here neither shows nor answers in the chat where the link was asked for."""
    origin = viewer.origin
    return viewer if origin.person == OPERATOR else Viewer(replace(origin, space=origin.address.place), viewer.role)


@routes.post(f"/do/{{command:{COMMANDS}}}")
async def act(request: web.Request) -> web.Response:
    site, viewer = context(request)
    name, fields = request.match_info["command"], await guard.form_of(request)
    if (person := viewer.origin.person) != OPERATOR:
        site.actions.check(person, "actions")
        site.actions.use(person)
    text = fields.get("text", "").replace("\r\n", "\n")
    if name == "task":
        viewer = _in_their_own_space(viewer)
        text = task_arguments(text, {option: fields.get(option, "") for option in TASK_OPTIONS})
    else:
        text = f"{fields.get('target', '')} {text}".strip()
    answer = await run_directly(site.db, site.config, site.access, viewer, name, text, fields.get("stamp", ""))
    title, said = "That did not work" if answer.refused else "Done", answer.text.partition("\nUsage:")[0]
    return render(request, "notice.html", 422 if answer.refused else 200, title=title, text=said or answer.text)
