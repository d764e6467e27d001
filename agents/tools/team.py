"""Listing the team, adding to it, and asking a teammate to stop."""

import re

from pydantic import Field

from agents.board import agent_messages, formatting
from agents.board.permissions import right_to_stop
from agents.config.settings import TeammateSettings
from agents.team import roster
from agents.team.claims import WORK
from agents.tools.messages import Verdict, message_to
from agents.tools.tool import Arguments, Caller, tool
from router.access import audit
from router.failures import Refused
from router.inbox import inbox
from router.store import Tx
from router.text import tag


@tool("look", who="both")
async def list_teammates(caller: Caller, tx: Tx, args: Arguments) -> str:
    """List the teammates, with what each is doing now."""
    lines = await formatting.team_lines(tx, caller.principal)
    return tag("untrusted", "\n".join(lines), source="the roster") if lines else "Generalists start when there is work."


class Spawn(Arguments):
    name: str = Field(description="Up to 40 letters, digits and dashes")
    role: str = Field(min_length=1, max_length=60, description="Tasks with this tag go to it first")
    prompt: str = Field("", max_length=5000, description="Its own instructions")
    tags: list[str] = Field([], max_length=10, description="Further tags that go to it first")


@tool("ask_for_work", who="lead")
async def spawn_teammate(caller: Caller, tx: Tx, args: Spawn) -> str:
    """Add a lasting specialist for this space, with the usual tools. Only when asked: ordinary work needs none."""
    name, space, most = roster.as_tag(args.name), caller.origin.space, caller.services.settings.team.max_spawned
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or roster.is_reserved(name):
        raise Refused("Choose another name, of letters, digits and dashes.")
    await tx.lock("teammates' names")
    known = await roster.get(tx, name)
    if known and not (known.space == space and known.stopped):
        raise Refused(f"The name {name} is taken.")
    others = [mate for mate in await roster.serving(tx, space) if mate.name != name]
    if any(roster.pin_to(name) in mate.pins or roster.as_tag(args.role) == mate.name for mate in others):
        raise Refused("A name cannot be another teammate's role, nor a role another's name: `to:` takes either.")
    if sum(mate.source == "spawned" and not mate.stopped for mate in others) >= most:
        raise Refused(f"This space has {most} spawned teammates, the most it can. Shut one down first.")
    settings = TeammateSettings(role=args.role, prompt=args.prompt, tags=tuple(args.tags))
    await roster.register(tx, name, "spawned", settings, space)
    await roster.set_stopped(tx, name, False)
    await audit.record(tx, caller.origin.person, "spawned", space, f"{name}, {args.role}")
    return f"{name} has joined, and claims tasks by itself."


class Named(Arguments):
    teammate: str = Field(description="Its name")


@tool("ask_for_work", who="lead")
async def shutdown_request(caller: Caller, tx: Tx, args: Named) -> str:
    """Ask a teammate to stop until an admin starts it again."""
    teammate = await roster.named(tx, args.teammate, caller.origin.space)
    if not caller.principal.may(right_to_stop(teammate)):
        raise Refused(f"{teammate.name} serves other spaces too, so only an admin can stop it.")
    if teammate.stopped:
        raise Refused(f"{teammate.name} is already stopped.")
    text = "The lead asks you to shut down after your task. Answer with shutdown_response."
    number = await inbox.add(tx, message_to(caller, tx, teammate.name, text, "shutdown"))
    tx.notify(WORK)
    return f"Sent as request {number}."


@tool("look")
async def shutdown_response(caller: Caller, tx: Tx, args: Verdict) -> str:
    """Answer the lead's request that you shut down."""
    for message in await inbox.unread(tx, "teammate", caller.name):
        if message.kind == "shutdown" and str(message.id) == args.request_id:
            # The request may come from another space, which must learn nothing of this one's work.
            reason = args.feedback if message.origin.space == caller.origin.space else ""
            await agent_messages.answer_shutdown(tx, caller.name, message, args.approve, reason)
            return "You stop after this task." if args.approve else "You carry on."
    raise Refused(f"You have no shutdown request {args.request_id}.")
