"""The dashboard's shared state, and helpers that read a request's parameters."""

import time
from collections import Counter
from dataclasses import replace

from aiohttp import web

from agents.board import Principal, Request, Task, requests, views
from agents.board.task import get
from agents.model.ledger import Ledger
from agents.reports.trends import Trends
from bot.commands.call import Call
from bot.config.schema import Config
from router.access import Access
from router.failures import Refused
from router.messages import OPERATOR
from router.store import Database
from router.text import redact

PAGE, MAX_PAGES = 50, 2000
WRONG_TOKENS_A_MINUTE = 20


class MinuteLimit:
    """Allows each key a fixed number of uses a minute."""

    def __init__(self) -> None:
        self._since, self._used = time.monotonic(), Counter[str]()

    def check(self, key: str, most: int, what: str) -> None:
        if time.monotonic() - self._since > 60:
            self._since, self._used = time.monotonic(), Counter()
        if self._used[key] >= most:
            raise web.HTTPTooManyRequests(text=f"Too many {what}. Wait a minute.", headers={"Retry-After": "60"})

    def count(self, key: str) -> None:
        self._used[key] += 1


class Site:
    def __init__(self, db: Database, access: Access, config: Config) -> None:
        assert config.web
        self.db, self.access, self.config, self.settings = db, access, config, config.web
        self._trends: dict[str, Trends] = {}
        self.wrong_token_limit, self.action_limit = MinuteLimit(), MinuteLimit()
        self.streams = 0
        # Browsers share cookies between the ports of one host.
        self.cookie = f"crewline_{self.settings.port}"

    @property
    def trends(self) -> Trends:
        """A reload can change the time zone, and with it every day's totals."""
        if (zone := self.config.team.timezone) not in self._trends:
            self._trends = {zone: Trends(self.db.slow, Ledger(self.config))}
        return self._trends[zone]

    def call(self, principal: Principal, record: str, stamp: str = "") -> Call:
        """`record` is what the inbox shows after the command's name."""
        return Call(self.db, self.config, self.access, principal, record, stamp=stamp)


SITE = web.AppKey("site", Site)
PRINCIPAL = web.RequestKey("principal", Principal)
NUMBER = "[0-9]{1,15}"
TASK = f"/tasks/{{number:{NUMBER}}}"


def context(request: web.Request) -> tuple[Site, Principal]:
    return request.app[SITE], request[PRINCIPAL]


def require_admin(request: web.Request) -> None:
    if not request[PRINCIPAL].may("operate"):
        raise web.HTTPForbidden(text="Only an admin can see this page.")


def in_their_own_space(principal: Principal) -> Principal:
    """Use the person's own space, so that what they write here stays out of the chat where they sent `/web`."""
    origin = principal.origin
    if origin.person == OPERATOR:
        return principal
    return Principal(replace(origin, space=origin.address.place), principal.role)


def parameter(request: web.Request, name: str) -> str:
    return redact(request.query.get(name, "").strip()[:200])


def whole_number(request: web.Request, name: str, default: int, least: int, most: int) -> int:
    typed = parameter(request, name) or str(default)
    if not (typed.isdecimal() and least <= int(typed) <= most):
        raise web.HTTPBadRequest(text=f"{name} takes a whole number from {least} to {most}.")
    return int(typed)


def page_number(request: web.Request) -> int:
    """Counted from 0."""
    return whole_number(request, "page", 1, 1, MAX_PAGES) - 1


def window(request: web.Request) -> tuple[int, int]:
    """The limit and offset of a page's rows, with one more that tells whether another page follows."""
    return PAGE + 1, page_number(request) * PAGE


async def requested_task(request: web.Request) -> Task:
    site, principal = context(request)
    try:
        return await views.visible(site.db, principal, int(request.match_info["number"]))
    except Refused as refusal:
        raise web.HTTPNotFound(text=str(refusal)) from None


async def requests_for_outsider(request: web.Request) -> list[tuple[Task, Request]]:
    """If the person cannot see the requested task, its requests that name them as an approver."""
    site, principal = context(request)
    task = await get(site.db, int(request.match_info["number"]))
    if task is None or principal.sees(task.space, task.requester):
        return []
    asked = await requests.of_task(site.db, task.id)
    return [(task, each) for each in asked if principal.sees_request(site.access, task, each)]
