"""The dashboard's shared state, and helpers that read a request's parameters."""

import time
from collections import Counter

from aiohttp import web

from agents.board import Principal, Task, views
from agents.model.ledger import Ledger
from agents.reports.trends import Trends
from bot.commands.call import Call
from bot.config.schema import Config
from router.access import Access
from router.failures import Refused
from router.store import Database
from router.text import redact

PAGE, MAX_PAGES = 50, 2000
WRONG_TOKENS_A_MINUTE = 20


class MinuteLimit:
    """Allows each key a fixed number of uses a minute."""

    def __init__(self, most: int) -> None:
        self._most, self._since = most, time.monotonic()
        self._used: Counter[str] = Counter()

    def check(self, key: str, what: str) -> None:
        if time.monotonic() - self._since > 60:
            self._since, self._used = time.monotonic(), Counter()
        if self._used[key] >= self._most:
            raise web.HTTPTooManyRequests(text=f"Too many {what}. Wait a minute.", headers={"Retry-After": "60"})

    def count(self, key: str) -> None:
        self._used[key] += 1


class Site:
    def __init__(self, db: Database, access: Access, config: Config) -> None:
        assert config.web
        self.db, self.access, self.config, self.settings = db, access, config, config.web
        self.ledger = Ledger(config)
        self.trends = Trends(db.slow, self.ledger)
        self.wrong_token_limit = MinuteLimit(WRONG_TOKENS_A_MINUTE)
        self.action_limit = MinuteLimit(config.team.messages_per_minute)
        self.streams = 0
        # Browsers share cookies between the ports of one host.
        self.cookie = f"crewline_{self.settings.port}"

    def call(self, principal: Principal, record: str, stamp: str = "") -> Call:
        """`record` is what the inbox shows after the command's name."""
        return Call(self.db, self.config, self.access, principal, record, stamp=stamp)


SITE = web.AppKey("site", Site)
PRINCIPAL = web.RequestKey("principal", Principal)
NUMBER = "[0-9]{1,15}"
TASK = f"/tasks/{{number:{NUMBER}}}"


def context(request: web.Request) -> tuple[Site, Principal]:
    return request.app[SITE], request[PRINCIPAL]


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
