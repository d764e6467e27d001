"""Authentication and request checks. Every route needs a session unless this module exempts it."""

import hashlib
import hmac
from ipaddress import ip_address
from urllib.parse import urlencode

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import SecretStr

from agents.board import Principal
from bot.web.site import PRINCIPAL, SITE, WRONG_TOKENS_A_MINUTE
from router.access import Role, logins
from router.inbox import files
from router.messages.origin import operator_at
from router.text import redact

PROBES = ("/healthz", "/readyz")
TAKES_FILES = "/do/task"
MAX_UPLOAD_BYTES = files.MAX_BYTES + (1 << 20)
"""With room for the task's text."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Server": "crewline",
}


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(HEADERS)
    response.headers["Cache-Control"] = "no-cache" if request.path.startswith("/static/") else "no-store"


def is_for_programs(request: web.Request) -> bool:
    return request.path.startswith("/api/") or request.path == "/metrics"


@web.middleware
async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
    if request.path in PROBES:  # Load balancers probe with any Host header.
        return await handler(request)
    _check_host(request)
    changes = request.method not in ("GET", "HEAD")
    if changes:
        _check_origin(request)
    if is_for_programs(request):
        _check_bearer(request)
        request[PRINCIPAL] = Principal(operator_at("api"), Role.admin)
    elif request.path != "/login" and not request.path.startswith("/static/"):
        request[PRINCIPAL] = await _signed_in(request)
        if request.path == TAKES_FILES and request[PRINCIPAL].may("ask_for_work"):
            request = request.clone(client_max_size=MAX_UPLOAD_BYTES)
        if changes and not _secrets_equal((await form_of(request)).get("csrf", ""), csrf_token(request)):
            raise web.HTTPForbidden(text="This form is from an earlier session. Reload the page and try again.")
    return await handler(request)


async def form_of(request: web.Request) -> dict[str, str]:
    """The fields that are text."""
    with_files = request.path == TAKES_FILES and request.content_type == "multipart/form-data"
    if request.content_type != "application/x-www-form-urlencoded" and not with_files:
        raise web.HTTPUnsupportedMediaType(text="Send a URL-encoded form.")
    try:
        return {name: value for name, value in (await request.post()).items() if isinstance(value, str)}
    except (ValueError, LookupError):
        raise web.HTTPBadRequest(text="The form is not UTF-8 text.") from None
    except web.HTTPRequestEntityTooLarge as error:
        if with_files:
            error.text = f"The files can be {files.MAX_BYTES >> 20} MB together. Compress them, or leave some out."
        raise


def _check_host(request: web.Request) -> None:
    """Block DNS rebinding: another site can point its name at this address, but the Host header shows that name."""
    host = request.host.lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    reached_at = request.get_extra_info("sockname", ("",))[0]
    if name != reached_at and name not in request.app[SITE].settings.names:
        raise web.HTTPMisdirectedRequest(
            text="The dashboard does not answer to this name. The operator can set [web] public_url or allowed_hosts."
        )


def _check_origin(request: web.Request) -> None:
    own = (f"http://{request.host}", f"https://{request.host}", request.app[SITE].settings.public_url)
    if request.headers.get("Origin", own[0]) not in own:
        raise web.HTTPForbidden(text="This request came from another site. Behind a proxy, set [web] public_url.")


def _check_bearer(request: web.Request) -> None:
    settings, for_metrics = request.app[SITE].settings, request.path == "/metrics"
    tokens = [token for token in (settings.token, settings.metrics_token if for_metrics else None) if token]
    keys = "[web] metrics_token or token" if for_metrics else "[web] token"
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    if not (tokens and scheme.lower() == "bearer" and is_token(request, offered, *tokens)):
        fix = f"Send `Authorization: Bearer TOKEN`, with {keys}." if tokens else f"Set {keys} in the config first."
        raise web.HTTPUnauthorized(text=fix, headers={"WWW-Authenticate": "Bearer"})


def is_token(request: web.Request, offered: str, *tokens: SecretStr) -> bool:
    limit, client = request.app[SITE].wrong_token_limit, _client(request)
    limit.check(client, WRONG_TOKENS_A_MINUTE, "wrong tokens")
    if not (right := any(_secrets_equal(offered.strip(), token.get_secret_value()) for token in tokens)):
        limit.count(client)
    return right


def _client(request: web.Request) -> str:
    """The client's address. Behind a proxy it is the forwarded one, so that one guesser cannot lock everyone out."""
    peer = request.remote or "127.0.0.1"
    if request.app[SITE].settings.public_url and ip_address(peer).is_private:
        return request.headers.get("X-Forwarded-For", peer).rpartition(",")[2].strip()[:50]
    return peer


def _secrets_equal(offered: str, expected: str) -> bool:
    return hmac.compare_digest(ascii(offered), ascii(expected))


def session_secret(request: web.Request) -> str:
    return request.cookies.get(request.app[SITE].cookie, "")


def csrf_token(request: web.Request) -> str:
    return hashlib.sha256(f"csrf:{redact(session_secret(request))}".encode()).hexdigest()


async def current_principal(request: web.Request) -> Principal | None:
    """The role is looked up on every request, so a removed person loses access at once."""
    site = request.app[SITE]
    if origin := await logins.holder(site.db, site.settings.login_key, "session", session_secret(request)):
        principal = Principal(origin, await site.access.role(site.db, origin.person, origin))
        return principal if principal.may("look") else None
    return None


async def _signed_in(request: web.Request) -> Principal:
    if principal := await current_principal(request):
        return principal
    if request.method == "GET" and "text/html" in request.headers.get("Accept", ""):
        raise web.HTTPSeeOther("/login" if request.path == "/" else f"/login?{urlencode({'next': request.raw_path})}")
    raise web.HTTPUnauthorized(text="You are signed out. Sign in again at /login.")
