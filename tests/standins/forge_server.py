"""What the stand-ins for GitHub and GitLab share: tokens, rate limits, ETags, pages, faults and storage for logs."""

import base64
import hashlib
import json
import re
import secrets
import time
from dataclasses import dataclass
from urllib.parse import unquote

import aiohttp
from aiohttp import web

from tests.standins.base import StandIn, cut, json_response
from tests.standins.forge_world import World
from tests.support.gitea import BOT


class Refusal(Exception):
    def __init__(self, status, message, headers=None, **more):
        self.response = json_response({"message": message} | more, status, headers)


@dataclass
class Call:
    by: str
    query: dict
    body: dict
    next_page: int | None = None


def route(method, path):
    """Marks a handler. It gets the call, and then each `{part}` of the path."""

    def mark(handler):
        handler.route = (method, path)
        return handler

    return mark


def paged(call, items):
    size, page = min(int(call.query.get("per_page", 20)), 100), int(call.query.get("page", 1))
    call.next_page = page + 1 if len(items) > page * size else None
    return items[(page - 1) * size : page * size]


class ForgeStandIn(StandIn, World):
    """`url` is the repository's, as in `GiteaRepository`, and `origin` is the server's."""

    kind = root = head_ref = limit_header = ""
    limit_status, free_304 = 429, False

    def __init__(self, files, project):
        StandIn.__init__(self)
        World.__init__(self, files)
        self.project, self.token = project, f"token-of-the-bot-{secrets.token_hex(8)}"
        self.tokens = {self.token: (BOT, True), "token-that-only-reads": (BOT, False)}
        """Whose each token is, and whether it may write."""
        self.limit, self.window, self.used, self.resets_at = 5000, 3600, 0, 0
        self.requests, self.throttled = [], 0
        self.fault_on = ""
        """Faults hit only the requests whose method and path match this."""
        handlers = (getattr(self, name) for name in dir(type(self)))
        self.routes = [
            (*handler.route, re.compile(re.sub(r"{\w*}", "([^/]+)", handler.route[1])), handler)
            for handler in handlers
            if hasattr(handler, "route")
        ]

    async def __aenter__(self):
        await super().__aenter__()
        self.origin, self.url = self.url, f"{self.url}/{self.project}.git"
        return self

    def settings(self, **more):
        return {"url": self.url, "forge": self.kind, "token": self.token} | more

    async def read_only(self):
        return self.settings(token="token-that-only-reads")

    def expired(self):
        return self.settings(token="token-that-has-expired")

    def mount(self, app):
        app.router.add_get(f"/{self.project}.git/info/refs", self._advertise)
        app.router.add_get("/storage/{job}", self._stored_log)
        app.router.add_route("*", self.root + "/{path:.*}", self._serve)

    def check(self, method, path, call, response):
        """Compare a call and its answer with the published description. Returns what differs."""
        raise NotImplementedError

    def authenticate(self, request, path):
        if (token := request.headers.get("Authorization", "").removeprefix("Bearer ")) not in self.tokens:
            raise Refusal(401, "Bad credentials")
        by, writes = self.tokens[token]
        if request.method != "GET" and not writes:
            raise Refusal(403, "Resource not accessible by this token")
        return by

    def require(self, condition, message, status=422):
        if not condition:
            self.violations.append(message)
            raise Refusal(status, message)

    def pull_numbered(self, number):
        if int(number) not in self.pulls:
            raise Refusal(404, "Not Found")
        return self.pulls[int(number)]

    def log_link(self, job):
        if not any(each.id == int(job) and each.log is not None for each in self.jobs):
            raise Refusal(404, "Not Found")
        return web.Response(status=302, headers={"Location": f"{self.origin}/storage/{job}?signature=a%2Fb%3D"})

    async def deliver(self, headers, body):
        async with aiohttp.ClientSession() as session:
            (await session.post(self._hook[0], data=body, headers=headers)).raise_for_status()

    async def _advertise(self, request):
        token = base64.b64decode(request.headers["Authorization"].removeprefix("Basic ")).decode().partition(":")[2]
        return web.Response(status=401 if token not in self.tokens else 200 if self.tokens[token][1] else 403)

    async def _stored_log(self, request):
        if "Authorization" in request.headers or not request.raw_path.endswith("?signature=a%2Fb%3D"):
            self.violations.append("storage was sent a token, or a changed link")
            return web.Response(status=400)
        return web.Response(text=next(job.log for job in self.jobs if job.id == int(request.match_info["job"])))

    async def _serve(self, request):
        path = request.rel_url.raw_path.removeprefix(self.root)
        self.requests.append(line := f"{request.method} {path}")
        body = await request.json() if request.can_read_body else {}
        if time.time() >= self.resets_at:
            self.used, self.resets_at = 0, int(time.time()) + self.window
        fault = self.faults.take() if re.search(self.fault_on, line) else None
        try:
            if self.used >= self.limit:
                self.throttled += 1
                raise Refusal(self.limit_status, "API rate limit exceeded")
            if fault in ("500", "429"):
                raise Refusal(int(fault), "Not now", {"Retry-After": str(self.faults.retry_after)})
            response = None if fault == "drop" else self._answer(request, path, body)
        except Refusal as refusal:
            response = refusal.response
        if fault in ("drop", "drop-after"):
            return cut(request)
        self.used += self.used < self.limit and not (response.status == 304 and self.free_304)
        figures = {"Limit": self.limit, "Remaining": self.limit - self.used, "Reset": self.resets_at}
        response.headers.update({f"{self.limit_header}-{name}": str(value) for name, value in figures.items()})
        return response

    def _answer(self, request, path, body):
        call = Call(self.authenticate(request, path), dict(request.query), body)
        for method, template, pattern, handler in self.routes:
            if method == request.method and (found := pattern.fullmatch(path)):
                answer = handler(call, *self.within_project([unquote(part) for part in found.groups()], template))
                if not isinstance(answer, web.Response):
                    answer = json_response(answer, self.created_status(template) if method == "POST" else 200)
                self.violations += self.check(method, template, call, answer)
                if method == "GET" and answer.status == 200:
                    answer = self._conditional(request, answer)
                    answer.headers.update(self.page_headers(call))
                return answer
        return self.require(False, f"there is no route {request.method} {path}", 404)

    def within_project(self, parts, template):
        """The parts of a path that follow the project's name."""
        raise NotImplementedError

    def page_headers(self, call):
        return {}

    def created_status(self, template):
        return 201

    def _conditional(self, request, answer):
        # As on GitHub, a new token makes every ETag stale.
        etag = f'W/"{hashlib.sha1(request.headers["Authorization"].encode() + answer.body).hexdigest()}"'
        answer = web.Response(status=304) if request.headers.get("If-None-Match") == etag else answer
        answer.headers["ETag"] = etag
        return answer


def answered(response):
    return json.loads(response.body) if response.content_type == "application/json" else None
