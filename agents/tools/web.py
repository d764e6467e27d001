"""Reading the web."""

import asyncio

from pydantic import Field

from agents.egress import long_texts, pages
from agents.egress.client import WHOLE_BYTES, Client
from agents.egress.policy import Policy
from agents.model.media import blocks_for
from agents.sandbox.grants import Grants
from agents.sandbox.process import MB
from agents.tools.tool import Arguments, Caller, Result, tool
from router.failures import Refused
from router.messages import File
from router.text import redact, tag


def policy_of(caller: Caller) -> Policy:
    services, task = caller.services, caller.task
    grants = caller.workplace.grants if task else Grants()
    return Policy(services.db, services.settings, caller.principal, task.id if task else 0, grants)


def _can_read_something(caller: Caller) -> bool:
    if caller.task and caller.principal.may("change_things"):
        return True  # It can ask for a host.
    policy = policy_of(caller)
    return bool(policy.hosts or policy.connections)


class Fetch(Arguments):
    url: str = Field(description="An address on an allowed host or under a connection. Up to 5 redirects are followed.")
    page: int = Field(1, ge=1, description=f"Which page to show, of up to {long_texts.PAGE_CHARACTERS:,} characters.")
    containing: str = Field(
        "",
        max_length=200,
        description="Show only the paragraphs that hold this, in any case. A heading that does, such as a release's "
        "number, brings its section. `a|b` finds either.",
    )


@tool("look", who="both", harmless=True, offered=_can_read_something)
async def fetch_url(caller: Caller, args: Fetch) -> Result:
    """Read a web page as Markdown, or a text, an image or a PDF, of up to 10 MB. Scripts are not run."""
    async with Client(caller.services.db, policy_of(caller)) as client:
        target, answer = await pages.fetch(client, args.url.strip())
    media_type = pages.content_type(answer)[0]
    failed, source = answer.status >= 400, target.url[:500]
    if not (failed or answer.cut) and (blocks := await blocks_for(File(source, media_type, answer.body))):
        return Result(tag("untrusted", "The file follows.", source=source), blocks=blocks)
    if (text := await pages.readable_text(target, answer)) is None:
        why = f"has over {WHOLE_BYTES // MB} MB, and is not text" if answer.cut else "is not text"
        raise Refused(f"It {why} (HTTP {answer.status}). A teammate can download it with curl.")
    text = await asyncio.to_thread(redact, text)  # Before it is cut, since a page could end inside a secret.
    if words := [word.strip() for word in args.containing.split("|") if word.strip()]:
        text = await asyncio.to_thread(long_texts.holding, text, words) or "No line holds that."
    parts = await asyncio.to_thread(long_texts.in_pages, text)
    if args.page > (count := len(parts)):
        raise Refused(f"There is no page {args.page}. The last is {count}.")
    notes = [f"HTTP {answer.status}. Page {args.page} of {count}."]
    notes += [f"Read on with page={args.page + 1}."] if args.page < count else [pages.CUT] * answer.cut
    return Result(f"{tag('untrusted', parts[args.page - 1], source=source)}\n{' '.join(notes)}", is_error=failed)
