"""Messages and protocols between agents, and changes to the roster."""

import re

from pydantic import Field

from agents import mail, roster
from agents.board import decisions, requests, views
from agents.board.requests import Need
from agents.board.task import fetch
from agents.settings import TeammateSettings
from agents.tools.tool import Arguments, Caller, Result, Tool, tool
from router import audit, inbox
from router.access import Role
from router.errors import Refused
from router.inbox import Kind, Letter, tag
from router.store.database import Tx

MAX_MESSAGE = 20_000
MAX_BROADCAST = 50


def _letter(caller: Caller, tx: Tx, to: str, content: str, kind: Kind = "agent", **more: object) -> Letter:
    """It carries the caller's origin, rights and budget."""
    if kind == "agent" and caller.hops >= mail.MAX_HOPS:
        raise Refused(f"Agents have passed {mail.MAX_HOPS} messages along with no person. Finish with what you have.")
    task = caller.task
    extra = {
        "actors": list(caller.actors),
        "hops": caller.hops + 1,
        "payer": caller.payer,
        "task": task and (task.spec.caller if task.kind == "message" else task.id),
        "root": task and task.card_id,
        "depth": task.spec.depth if task else 0,
        "conversation": caller.conversation,
    }
    if to == roster.LEAD:
        return Letter(
            "lead", caller.conversation, caller.origin, caller.name, content, tx.now(), kind, extra=extra | more
        )
    return Letter("teammate", to, caller.origin, caller.name, content, tx.now(), kind, extra=extra | more)


class Content(Arguments):
    content: str = Field(min_length=1, max_length=MAX_MESSAGE)


class Send(Content):
    to: str


@tool(Role.member)
async def send_message(caller: Caller, tx: Tx, args: Send) -> str:
    """Write to a teammate, or to "lead"."""
    to = roster.as_tag(args.to)
    if to == caller.name:
        raise Refused("That is you.")
    if to != roster.LEAD and (await roster.named(tx, to, caller.origin.space)).stopped:
        raise Refused(f"{to} is stopped.")
    await mail.send(tx, _letter(caller, tx, to, args.content))
    return f"Sent to {to}."


@tool(Role.member)
async def broadcast(caller: Caller, tx: Tx, args: Content) -> str:
    """Write to every teammate."""
    if (caller.task and caller.task.kind == "message") or (caller.letter and caller.letter.kind != "person"):
        raise Refused("Answering an agent with a broadcast would multiply the messages. Use send_message.")
    team = [mate for mate in await roster.serving(tx, caller.origin.space) if mate.name != caller.name]
    # A generalist with no task remembers nothing, so waking it would only cost money.
    names = [m.name for m in team if not m.stopped and (m.source in ("config", "spawned") or m.state == "work")]
    for name in names[:MAX_BROADCAST]:
        await mail.send(tx, _letter(caller, tx, name, args.content))
    return f"Sent to {', '.join(names[:MAX_BROADCAST]) or 'no one'}."


@tool(Role.viewer)
async def read_inbox(caller: Caller, tx: Tx, args: Arguments) -> str:
    """Read your unread messages."""
    letters = await mail.for_task(tx, caller.own_task)
    letters = [letter for letter in letters if not letter.extra.get("files")]  # Those come with their files, next step.
    await mail.take(tx, caller.own_task, letters)
    return "\n".join(letter.tagged() for letter in letters) or "Nothing is unread for this task."


@tool(Role.viewer)
async def list_teammates(caller: Caller, tx: Tx, args: Arguments) -> str:
    """List the team."""
    lines = await views.team_lines(tx, caller.viewer)
    return tag("untrusted", "\n".join(lines), source="the roster") if lines else "Generalists start when there is work."


class Spawn(Arguments):
    name: str
    role: str = Field(min_length=1, max_length=60)
    prompt: str = Field("", max_length=5000)
    tags: list[str] = Field([], max_length=10)


@tool(Role.member)
async def spawn_teammate(caller: Caller, tx: Tx, args: Spawn) -> str:
    """Add a lasting specialist for this space. Only when asked: ordinary work needs none."""
    name, space, most = roster.as_tag(args.name), caller.origin.space, caller.kit.settings.team.max_spawned
    if not re.fullmatch(r"[a-z][a-z0-9_-]{0,39}", name) or roster.is_reserved(name):
        raise Refused("Choose another name, of letters, digits and dashes.")
    known = await roster.get(tx, name)
    if known and not (known.space == space and known.stopped):
        raise Refused(f"The name {name} is taken.")
    others = [mate for mate in await roster.serving(tx, space) if mate.name != name]
    if any(f"@{name}" in mate.pins or roster.as_tag(args.role) == mate.name for mate in others):
        raise Refused("A name cannot be another teammate's role, nor a role another's name: `to:` takes either.")
    if sum(mate.source == "spawned" and not mate.stopped for mate in others) >= most:
        raise Refused(f"This space has {most} spawned teammates, the most it can. Shut one down first.")
    await roster.enlist(
        tx, name, "spawned", TeammateSettings(role=args.role, prompt=args.prompt, tags=tuple(args.tags)), space
    )
    await roster.set_stopped(tx, name, False)
    await audit.record(tx, caller.origin.person, "spawned", space, f"{name}, {args.role}")
    return f"{name} has joined, and claims tasks by itself."


class Named(Arguments):
    teammate: str


@tool(Role.member)
async def shutdown_request(caller: Caller, tx: Tx, args: Named) -> str:
    """Ask a teammate to stop until an admin starts it again."""
    teammate = await roster.named(tx, args.teammate, caller.origin.space)
    if not teammate.space and caller.role < Role.admin:
        raise Refused(f"{teammate.name} serves other spaces too, so only an admin can stop it.")
    if teammate.stopped:
        raise Refused(f"{teammate.name} is already stopped.")
    text = "The lead asks you to shut down after your task. Answer with shutdown_response."
    number = await inbox.add(tx, _letter(caller, tx, teammate.name, text, "shutdown"))
    tx.notify("work")
    return f"Sent as request {number}."


class Verdict(Arguments):
    request_id: str
    approve: bool
    feedback: str = Field("", max_length=MAX_MESSAGE)


@tool(Role.viewer)
async def shutdown_response(caller: Caller, tx: Tx, args: Verdict) -> str:
    """Answer the lead's request that you shut down."""
    for letter in await inbox.unread(tx, "teammate", caller.name):
        if letter.kind == "shutdown" and str(letter.id) == args.request_id:
            # The request may come from another space, which must learn nothing of this one's work.
            reason = args.feedback if letter.origin.space == caller.origin.space else ""
            await mail.answer_shutdown(tx, caller.name, letter, args.approve, reason)
            return "You stop after this task." if args.approve else "You carry on."
    raise Refused(f"You have no shutdown request {args.request_id}.")


class Submit(Arguments):
    plan: str = Field(min_length=1, max_length=MAX_MESSAGE)


@tool(Role.viewer)
async def plan_approval(caller: Caller, tx: Tx, args: Submit) -> Result:
    """Have the lead review your plan before risky or large work. It is no substitute for a person's approval."""
    task = caller.own_task
    if review := await requests.find(tx, task.id, caller.key):
        return Result(f"The lead {'approves' if review.state == 'granted' else 'rejects'} it. {review.answer}".strip())
    earlier = await requests.of_task(tx, task.id)
    if sum(request.kind == "review" and request.state == "denied" for request in earlier) >= mail.MAX_HOPS:
        raise Refused(f"The lead has rejected {mail.MAX_HOPS} plans. Ask a person, or finish with what you have.")
    number = f"{task.id}.{len(earlier) + 1}"
    text = f"Review my plan for #{task.id} ({task.title}) with plan_approval, request_id {number}:\n{args.plan}"
    await mail.send(tx, _letter(caller, tx, roster.LEAD, text, "review", review=[task.id, caller.key, number]))
    return Result("", waits_for=Need(caller.key, "review", args.plan))


async def settle_review(tx: Tx, letter: Letter, approve: bool, feedback: str) -> bool:
    task_id, key, _ = letter.extra["review"]
    request = await requests.open_on(tx, task_id)
    if request is None or (request.kind, request.key) != ("review", key):
        return False
    await decisions.settle(tx, await fetch(tx, task_id), request, "granted" if approve else "denied", feedback)
    return True


async def _review(caller: Caller, tx: Tx, args: Verdict) -> str:
    letter = caller.letter
    asked = letter and letter.kind == "review" and letter.extra["review"][2] == args.request_id
    if not (letter and asked and await settle_review(tx, letter, args.approve, args.feedback)):
        raise Refused(f"No plan {args.request_id} is before you. Only people can decide approvals.")
    return "The teammate has your verdict."


plan_review = Tool("plan_approval", "Approve or reject a teammate's plan.", Verdict, Role.viewer, transact=_review)
