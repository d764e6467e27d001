"""Reading the web, and asking for a host."""

import asyncio
import math

from pydantic import Field

from agents.board import NewRequest, Terms, requests
from agents.egress import allowed, pages
from agents.egress.client import WHOLE_BYTES, Client
from agents.egress.policy import Policy
from agents.model.media import blocks_for
from agents.sandbox.grants import Grants
from agents.sandbox.process import MB
from agents.tools.tool import Arguments, Caller, Result, tool
from router.access import audit
from router.failures import Refused
from router.markdown.quoting import code
from router.messages import File
from router.store import Tx
from router.text import redact, tag

PAGE_CHARACTERS = 12_000
FOR_THE_TASK, FOR_THE_SPACE = "Allow for this task", "Allow for this space"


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
    page: int = Field(1, ge=1, description=f"Which {PAGE_CHARACTERS:,} characters of the text to show.")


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
    count = max(math.ceil(len(text) / PAGE_CHARACTERS), 1)
    if args.page > count:
        raise Refused(f"There is no page {args.page}. The last is {count}.")
    notes = [f"HTTP {answer.status}. Page {args.page} of {count}."]
    notes += [f"Read on with page={args.page + 1}."] if args.page < count else [pages.CUT] * answer.cut
    shown = text[(args.page - 1) * PAGE_CHARACTERS : args.page * PAGE_CHARACTERS]
    return Result(f"{tag('untrusted', shown, source=source)}\n{' '.join(notes)}", is_error=failed)


class Wanted(Arguments):
    hosts: list[str] = Field(
        min_length=1,
        max_length=5,
        description="Public host names, such as docs.example.com. Name all that you need, so that one answer serves.",
    )
    reason: str = Field(
        min_length=1, max_length=1000, description="What you need from them, for the admin who decides."
    )


@tool("change_things", offered=lambda caller: caller.principal.may("change_things"))
async def request_host(caller: Caller, tx: Tx, args: Wanted) -> Result:
    """Ask an admin to let your commands and fetch_url read from hosts that are not allowed. It can wait for days."""
    task, hosts = caller.own_task, sorted(set(map(allowed.checked, args.hosts)))
    if any(host.startswith("*") for host in hosts):
        raise Refused("Name each host in full.")
    key = f"{caller.key}:hosts"
    if not await requests.find(tx, task.id, key):
        policy = policy_of(caller)
        if policy.unrestricted or set(hosts) <= {*policy.hosts, *await policy.from_chat(tx)}:
            return Result("You may already read from there.")
    text = (
        f"May it read from {', '.join(map(code, hosts))}? An admin decides. It could not upload there, but the "
        "addresses that it asks for can carry data."
    )
    terms = Terms((FOR_THE_TASK, FOR_THE_SPACE, "Refuse"), choices_only=True, role="admin")
    request = await requests.require(tx, task, NewRequest(key, "question", text, terms, caller.reason))
    if request.state != "granted" or request.answer not in (FOR_THE_TASK, FOR_THE_SPACE):
        return Result("An admin refused. Do without it, or say in your answer what is missing.", is_error=True)
    admin = [row["person"] for row in await audit.of_task(tx, task.id) if row["action"] == "answered"][-1]
    for host in hosts:
        await allowed.allow(tx, admin, host, task.space, task.id if request.answer == FOR_THE_TASK else 0)
    return Result(f"Allowed: {', '.join(hosts)}.")
