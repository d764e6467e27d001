"""Calling the team's services. Reads pass, and writes wait for a person."""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import orjson
from pydantic import Field, field_validator

from agents.board import NewRequest, Terms
from agents.config.settings import ApprovalSettings
from agents.egress import pages, reads
from agents.egress.client import Client
from agents.egress.policy import route_through
from agents.egress.targets import Route, Target
from agents.egress.upstream import Unreachable
from agents.tools.approvals import in_full
from agents.tools.tool import Arguments, Caller, Result, tool
from agents.tools.web import policy_of
from router.failures import Refused
from router.markdown.quoting import code
from router.text import did_you_mean, redact, tag

MAX_BODY_CHARACTERS = 15_000
"""The approver must be shown all of it, in a chat."""
SHOWN_HEADERS = ("Link", "Location", "Retry-After")
UNKNOWN = "Its outcome is unknown: it may have taken effect, and it was not sent again. Find out before you repeat it."


class ApiCall(Arguments):
    connection: str = Field(description="Its name, from your facts.")
    method: Literal["GET", "HEAD", "OPTIONS", "POST", "PUT", "PATCH", "DELETE"] = Field(description="The HTTP method.")
    path: str = Field(description="From the origin, with the connection's prefix and any query: /api/v1/items?page=2")
    body: Any = Field(
        None, description=f"A JSON value, or text to send as it is. Up to {MAX_BODY_CHARACTERS:,} characters."
    )
    content_type: str = Field(
        "", pattern=r"^[ -~]{0,200}$", description="Unset: JSON, a form or plain text, whichever the body is."
    )

    @field_validator("method", mode="before")
    @classmethod
    def _upper_case(cls, method: Any) -> Any:
        return method.upper() if isinstance(method, str) else method


class Prepared(NamedTuple):
    route: Route
    headers: dict[str, str]
    body: str
    only_reads: bool


def _prepared(caller: Caller, args: ApiCall) -> Prepared:
    known = policy_of(caller).connections
    if not (connection := known.get(args.connection)):
        raise Refused(f"There is no connection {args.connection[:50]} here.{did_you_mean(args.connection[:50], known)}")
    if not args.path.startswith("/"):
        raise Refused(f"`path` starts with a slash, and lies under {connection.url}.")
    target = Target.parse(f"{connection.scheme}://{connection.host}{args.path.replace('#', '%23')}")
    route, body = route_through(args.connection, connection, target), _as_text(args.body)
    if len(body) > MAX_BODY_CHARACTERS:
        raise Refused(f"The body has {len(body):,} characters, over the limit of {MAX_BODY_CHARACTERS:,}.")
    # The approver would be shown a mask in place of what is sent.
    if redact(whole := f"{target.url} {body}") != whole:
        raise Refused("The request holds one of this service's secrets, or a character that cannot be shown.")
    headers = {"Content-Type": args.content_type or _content_type(body)} if body else {}
    return Prepared(route, headers, body, reads.only_reads(route, args.method, body.encode()))


def _as_text(body: Any) -> str:
    try:
        return (body or "") if body is None or isinstance(body, str) else orjson.dumps(body).decode()
    except TypeError as error:
        raise Refused(f"The body cannot be written as JSON: {error}. Give it as text.") from None


def _content_type(body: str) -> str:
    with suppress(ValueError):
        orjson.loads(body)
        return "application/json"
    return "application/x-www-form-urlencoded" if re.match(r"[\w.\[\]%-]+=", body) else "text/plain; charset=utf-8"


async def _if_it_writes(caller: Caller, args: ApiCall) -> NewRequest | None:
    route, headers, body, only_reads = _prepared(caller, args)
    if only_reads:
        return None
    assert route.connection
    settings = caller.services.settings
    policy = settings.approvals.get(route.connection.policy) or settings.approval_of_tool("call_api")
    head = [f"{args.method} {route.target.url}", *(f"{name}: {value}" for name, value in headers.items())]
    request = "\n".join([*head, "", body] if body else head)
    text = f"Send this once, with the credential of {code(route.name)}:\n{in_full(request)}"
    return NewRequest("", "approval", text, Terms(policy=policy or ApprovalSettings()))


@tool(
    "look",
    approval=_if_it_writes,
    applies_rules=True,
    asks_why=True,
    offered=lambda caller: bool(policy_of(caller).connections),
)
async def call_api(caller: Caller, args: ApiCall) -> Result:
    """Send one HTTP request through a connection, which adds its credential. GET, HEAD and the connection's listed
    reads are sent at once. Anything else waits for a person's approval, and is sent once. Redirects are not followed.
    The answer can take 120 s and have 10 MB; a long one is shortened, so ask for only what you need."""
    route, headers, body, only_reads = _prepared(caller, args)
    if not (only_reads or caller.approved):
        raise Refused("That request may change something, so it needs an approval. Hand it to a teammate.")
    async with Client(caller.services.db, policy_of(caller)) as client:
        await client.counter.check_not_used_up()
        try:
            headers |= {"User-Agent": "crewline"}
            answer = await client.read(args.method, route, headers, body.encode(), approved=not only_reads)
        except Refused as failure:
            not_sent = isinstance(failure, Unreachable) and not failure.maybe_sent
            raise Refused(f"{failure} {'Nothing was sent.' if not_sent else '' if only_reads else UNKNOWN}") from None
    text = await asyncio.to_thread(pages.plain_text, answer)
    shown = [f"{name}: {answer.headers[name]}" for name in SHOWN_HEADERS if name in answer.headers]
    shown.append(f"[{len(answer.body):,} bytes that are not text]" if text is None else text)
    said = await asyncio.to_thread(tag, "untrusted", "\n".join(shown), source=route.name)
    return Result(f"HTTP {answer.status}. {pages.CUT * answer.cut}".rstrip() + f"\n{said}", answer.status >= 400)


call_api_for_the_lead = replace(
    call_api,
    who="lead",
    harmless=True,
    asks_why=False,
    description=(
        "Read from a connection, which adds its credential: GET, HEAD or one of its listed reads. Only a teammate can "
        "send anything else. You are shown 16,000 characters of the answer, so ask for only what you need."
    ),
)
