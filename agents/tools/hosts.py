"""Asking an admin to allow a host."""

from pydantic import Field

from agents.board import NewRequest, Terms, requests
from agents.egress import allowed
from agents.tools.tool import Arguments, Caller, Result, tool
from agents.tools.web import policy_of
from router.access import audit
from router.failures import Refused
from router.markdown.quoting import code
from router.store import Tx

FOR_THE_TASK, FOR_THE_SPACE = "Allow for this task", "Allow for this space"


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
