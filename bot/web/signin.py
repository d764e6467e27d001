"""Signing in with the token or a link, and signing out."""

import re

from aiohttp import web

from agents.board.permissions import allows
from bot.web import guard
from bot.web.rendering import render
from bot.web.site import PRINCIPAL, SITE
from router.access import audit, logins
from router.failures import log
from router.messages.origin import operator_at

routes = web.RouteTableDef()
OWN_PAGE = re.compile(r"/(?:[a-z][\w/?&=%+.,:-]*)?", re.ASCII)
SPENT_LINK = "That link is used or has expired. Send /web to the bot for a new one."


@routes.get("/login")
async def show(request: web.Request) -> web.Response:
    return _form(request)


def _form(request: web.Request, problem: str = "") -> web.Response:
    has_token = request.app[SITE].settings.token is not None
    return render(request, "login.html", status=401 if problem else 200, problem=problem, has_token=has_token)


@routes.post("/login")
async def sign_in(request: web.Request) -> web.Response:
    site, fields = request.app[SITE], await guard.form_of(request)
    key, token, link = site.settings.login_key, site.settings.token, fields.get("link")
    if link:
        origin = await logins.holder(site.db, key, "link", link)
    else:
        origin = operator_at("web") if token and guard.is_token(request, fields.get("token", ""), token) else None
    if origin is None or not allows(await site.access.role(site.db, origin.person, origin), "look"):
        log.warning("refused a sign-in", client=request.remote)
        return _form(request, SPENT_LINK if link else "That is not the token in the config's [web] table.")
    async with site.db.transaction("logins") as tx:
        if link and not await logins.end(tx, key, "link", link):
            return _form(request, SPENT_LINK)
        secret = await logins.issue(tx, key, "session", origin)
        await audit.record(tx, origin.person, "signed in", origin.space, "with a link" if link else "with the token")
    wanted = request.query.get("next", "")
    response = web.Response(status=303, headers={"Location": wanted if OWN_PAGE.fullmatch(wanted) else "/"})
    secure = request.headers.get("Origin", site.settings.url).startswith("https:")
    response.set_cookie(
        site.cookie, secret, max_age=logins.SECONDS["session"], httponly=True, samesite="Lax", secure=secure
    )
    return response


@routes.get("/session")
async def session(request: web.Request) -> web.Response:
    """A page asks before it sends a form, since the browser may have signed in again after the page was opened."""
    return web.json_response({"person": request[PRINCIPAL].origin.person, "csrf": guard.csrf_token(request)})


@routes.post("/logout")
async def sign_out(request: web.Request) -> web.Response:
    site = request.app[SITE]
    async with site.db.transaction("logins") as tx:
        await logins.end(tx, site.settings.login_key, "session", guard.session_secret(request))
    response = web.Response(status=303, headers={"Location": "/login"})
    response.del_cookie(site.cookie)
    return response
