"""What a failed model call means. Providers, gateways and local servers each say the same things in their own way."""

import re
from typing import TYPE_CHECKING, Literal

from agents.model.routes import Route
from router.failures.network import PROXY_LOGIN
from router.text import redact

if TYPE_CHECKING:
    import anthropic

Content = Literal["pictures", "pdfs", "thinking", "search"]
"""What a request may have to go without."""

LONGEST_RETRY_AFTER = 600.0
STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}
# Most of these come as a 400. Some have a code, and the others differ only in their words.
ACCOUNT_CODES = re.compile(r"spend_limit_reached|billing|organization_on_hold|inference_geo_required|^cmek_")
ACCOUNT_WORDS = re.compile(r"credit balance|specified.*usage limits|organization has been disabled|budget has been exc")
BAD_KEY = re.compile(r"no connected db|^authentication error|security token .* (invalid|expired)")
BAD_MODEL = re.compile(r"invalid model name|model identifier is invalid|is not a valid model|deployment.* not exist")
TOO_LARGE_CODES = ("request_json_values_limit_exceeded", "document_text_limit_exceeded")
TOO_LARGE = re.compile(
    r"(prompt|input) is too long|context (size|window|limit|length)|max_model_len|maximum model length"
    r"|too much media|too many images|maximum of \d+ pdf pages"
)
CONTEXT_SIZE = re.compile(r"(?:maximum context length is|max_model_len=(?:\w+=)?|available context size \()\s*(\d{4,})")
OUTPUT_LIMIT = re.compile(r"max_tokens: \d+ > (\d+)")
UNSUPPORTED: dict[Content, re.Pattern[str]] = {
    "pictures": re.compile(r"image input is not supported|not a multimodal model|support (image|vision|multimodal)"),
    "pdfs": re.compile(r"input tag 'document'|(document|pdf)s?( input| blocks?)? (is|are) not supported"),
    "search": re.compile(r"web.search.* (not (enabled|supported|allowed)|disabled)|input tag 'web_search"),
    "thinking": re.compile(r"bound to a different conversation|invalid .?signature|thinking.* cannot be modified"),
}


class ModelError(Exception):
    pass


class Cut(ModelError):
    """The answer broke off after it had begun. It is paid for, and says nothing about other requests."""


class Outage(ModelError):
    """No fault of the request: the service is down or busy, or the key or account needs the operator."""

    def __init__(self, text: str, fix: str = "", *, passing: bool = False, retry_after: float = 0) -> None:
        super().__init__(f"{text} {fix}".strip())
        self.text, self.fix, self.passing, self.retry_after = text, fix, passing, retry_after


class PerhapsOutage(Outage):
    """An outage, unless the server goes on answering other requests."""


class Overflow(ModelError):
    """The request is too large for the model, whose context the server may have given the size of."""

    def __init__(self, text: str, context_tokens: int | None = None) -> None:
        super().__init__(text)
        self.context_tokens = context_tokens


class Invalid(ModelError):
    """The API will never take this request."""


class Unsupported(Invalid):
    """It would take the request without this content."""

    def __init__(self, text: str, content: Content) -> None:
        super().__init__(text)
        self.content: Content = content


class OutputLimit(Invalid):
    """`max_tokens` is above the model's own limit."""

    def __init__(self, text: str, most: int) -> None:
        super().__init__(text)
        self.most = most


def meaning_of(error: "anthropic.APIStatusError", route: Route) -> ModelError:
    body = error.body[0] if isinstance(error.body, list) and error.body else error.body  # Vertex sends a list.
    detail = body.get("error", body) if isinstance(body, dict) else None
    said = redact(str((detail.get("message") if isinstance(detail, dict) else detail) or error.message))[:300]
    status, code = error.status_code, error.error_code or ""
    if status == 200:  # In mid-stream, as when a filter blocks output. Local servers have types of their own.
        status = STATUS_OF_TYPE.get(error.type or "", 500)
    if failure := _for_the_operator(status, code, said, route) or _of_the_request(status, code, said, route):
        return failure
    wait = error.response.headers.get("retry-after", "")
    retry_after = min(float(wait), LONGEST_RETRY_AFTER) if wait.isdecimal() else 0
    kind = PerhapsOutage if status in (500, 502, 504) else Outage
    return kind(f"The model is unavailable: {said}", passing=True, retry_after=retry_after)


def _for_the_operator(status: int, code: str, said: str, route: Route) -> Outage | None:
    table, lower = route.table, said.lower()
    if status == 401 or BAD_KEY.search(lower):
        return Outage(f"The model's key was rejected ({said}).", _how_to_mend_the_key(route))
    if status == 407:
        return Outage(f"The model cannot be reached: {PROXY_LOGIN}.")
    if "anthropic-workspace-id" in lower:
        return Outage(f"The model's key needs a workspace ({said}).", f"Set {table} workspace_id.")
    if status == 402 or ACCOUNT_CODES.search(code) or ACCOUNT_WORDS.search(lower):
        return Outage(f"The model's account needs attention: {said}")
    if status == 403:  # A firewall or a gateway's filter gives it too, for what one request says.
        return PerhapsOutage(f"The model's account needs attention: {said}")
    if (status == 404 and not UNSUPPORTED["pictures"].search(lower)) or BAD_MODEL.search(lower):
        return Outage(f"The model {route.model} was not found ({said}).", _how_to_find_the_model(route))
    return None


def _how_to_mend_the_key(route: Route) -> str:
    table, provider = route.table, route.settings.provider
    if provider not in ("bedrock", "vertex"):
        variable = "ANTHROPIC_API_KEY or " if (table, provider) == ("[model]", "anthropic") else ""
        return f"Check {variable}{table} api_key."
    if route.settings.api_key:
        return f"Check {table} api_key, which may have expired. Without it, the host's credentials are used."
    return "Renew the host's cloud credentials, and then restart crewline."  # The SDK keeps those that it first found.


def _how_to_find_the_model(route: Route) -> str:
    table, settings = route.table, route.settings
    if settings.provider == "anthropic" and (settings.base_url or "").rstrip("/").endswith("/v1"):
        return f"Take /v1 off {table} base_url."
    if settings.provider == "bedrock" and not route.model.startswith("anthropic."):
        return "Use an id such as anthropic.claude-sonnet-5-6, with no `global.` or region before it."
    if settings.provider == "vertex" and settings.region not in ("", "global", "us", "eu"):
        return f"Check the model's name, and {table} region: newer models are only in `global`, `us` and `eu`."
    place = "region" if settings.provider in ("bedrock", "vertex") else "base_url"
    return f"Check {table} name and {place}, or the teammate's `model`."


def _of_the_request(status: int, code: str, said: str, route: Route) -> ModelError | None:
    lower, refusal = said.lower(), f"The model's API refused the request: {said}"
    for content, words in UNSUPPORTED.items():  # llama.cpp answers a picture with a 500.
        if words.search(lower) and (content in ("thinking", "search") or route.settings.base_url):
            return Unsupported(refusal, content)
    if limit := OUTPUT_LIMIT.match(lower):
        return OutputLimit(refusal, int(limit[1]))
    if status == 413 or code in TOO_LARGE_CODES or TOO_LARGE.search(lower):
        size = CONTEXT_SIZE.search(lower)
        return Overflow(said, int(size[1]) if size else None)
    return Invalid(refusal) if 400 <= status < 500 and status not in (408, 409, 429) else None
