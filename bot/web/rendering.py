"""Turning templates into pages. Everything is escaped, and Markdown gives emphasis and layout but no links or HTML."""

import asyncio
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup

from agents.board import Request, Task, decisions, request_text
from agents.board.permissions import right_to_stop
from agents.board.task import PRIORITIES
from agents.reports import messages
from agents.team import pauses
from bot.web import asks as ask_cards
from bot.web.guard import csrf_token
from bot.web.site import PAGE, SITE, context, in_their_own_space, page_number
from router.access import names
from router.access.access import OWN_SPACE
from router.access.logins import without_links
from router.messages.types import stamp_of
from router.text import wording

HERE = Path(__file__).parent
MARKDOWN = (
    MarkdownIt("commonmark", {"html": False, "breaks": True})
    .enable(["table", "strikethrough"])
    .disable(["link", "image", "autolink", "reference"])
)
for cell in ("th", "td"):  # Drop the cells' `style` attribute, which the content security policy forbids.
    MARKDOWN.add_render_rule(f"{cell}_open", lambda _, tokens, n, *__: f"<{tokens[n].tag}>")


@lru_cache(maxsize=256)
def markdown(text: str) -> Markup:
    return Markup(MARKDOWN.render(text))


def size(count: int) -> str:
    return f"{count / 2**20:.1f} MB" if count >= 2**20 else f"{count / 1024:.0f} kB" if count >= 1024 else f"{count} B"


TEMPLATES = Environment(
    loader=FileSystemLoader(HERE / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
for helper in (wording.dollars, wording.duration, wording.plural, wording.one_line, wording.clipped, without_links):
    TEMPLATES.filters[helper.__name__] = helper
TEMPLATES.filters |= {"markdown": markdown, "size": size}
TEMPLATES.globals |= {"PRIORITIES": PRIORITIES, "PAGE": PAGE, "request_text": request_text, "stamp_of": stamp_of}
TEMPLATES.globals |= {"right_to_stop": right_to_stop, "MAX_COUNTED": ask_cards.MAX_COUNTED}


def render(request: web.Request, template: str, status: int = 200, **values: Any) -> web.Response:
    site = request.app[SITE]
    zone = site.config.team.timezone

    def url(path: str = request.path, **changes: object) -> str:
        """A URL with this page's query parameters, with `changes` applied and the page number reset."""
        query = {key: str(value) for key, value in {**request.query, "page": "", **changes}.items() if value}
        return str(request.rel_url.with_path(path).with_query(query))

    html = TEMPLATES.get_template(template).render(
        team_name=site.config.team.name,
        now=site.db.now(),
        moment=lambda at, zone=zone: wording.moment(at, zone),
        clock=lambda at: f"{datetime.fromtimestamp(at, ZoneInfo(zone)):%d %b %H:%M:%S}",
        url=url,
        **values,
    )
    return web.Response(text=html, status=status, content_type="text/html")


def _space_name(called: Mapping[str, str], chats: Mapping[str, str], space: str) -> str:
    return names.own_space(called, space) or chats.get(space, space.removesuffix(":local"))


async def page(
    request: web.Request,
    name: str,
    *,
    people: Iterable[str] = (),
    chats: Mapping[str, str] | None = None,
    asks: Sequence[ask_cards.Ask] = (),
    waiting: Sequence[tuple[Task, Request]] | None = None,
    **values: Any,
) -> web.Response:
    """A page inside the frame that signed-in people see.

    `people` are the people and spaces that it shows by name, and `chats` has chats' names by place.
    `waiting` is given by a page that has read it already.
    """
    site, principal = context(request)
    if waiting is None:
        waiting = await decisions.waiting_for(site.db, site.access, principal) if principal.may("decide") else []
    people = [*people, *(person for ask in asks for person in ask.request.approvers)]
    called = await names.of(site.db, site.access, {key.removeprefix(OWN_SPACE) for key in people} | {*people})
    # In a thread, since a page can hold seconds' worth of Markdown.
    return await asyncio.to_thread(
        render,
        request,
        f"{name}.html",
        called=called,
        space_name=partial(_space_name, called, chats or {}),
        asks=asks,
        waiting=waiting,
        for_you=await ask_cards.count(site, principal, waiting),
        principal=principal,
        csrf=csrf_token(request),
        page=page_number(request) + 1,
        pause=await pauses.current(site.db),
        dead_count=await messages.dead_letter_count(site.db) if principal.may("operate") else 0,
        teammates=list(site.config.teammates),
        repos=[name for name, repo in site.config.repos.items() if in_their_own_space(principal).may_use(repo.spaces)],
        **values,
    )
