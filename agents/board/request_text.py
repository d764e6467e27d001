"""A request as people read it. The first paragraph is our own, and says how to respond."""

from collections.abc import Mapping

from agents.board.requests import Request
from agents.board.task import Task, get
from agents.config.settings import APPROVING_ROLES
from router.access import Access, Role, names
from router.markdown.quoting import literal
from router.messages import Origin
from router.store import Reader
from router.text import one_line

NOT_CHATS = {
    "cli": "on the command line",
    "web": "in the dashboard",
    "api": "through the API",
    "terminal": "in the terminal",
}


async def prompt(db: Reader, access: Access, task: Task, request: Request, *, in_thread: bool = True) -> str:
    """The action comes last, so that it stands beside the buttons."""
    if request.kind == "question":
        opening = _how_to_answer(request, in_thread)
    else:
        people = set(request.policy.approvers) - set(APPROVING_ROLES)
        opening = _how_to_approve(request, {person: await names.with_id(db, access, person) for person in people})
    # A copy in a DM has no thread around it to show which alert or task a runbook was called for.
    caller = await get(db, task.spec.caller) if task.spec.caller else None
    about = asked_by(task) + (f", for #{caller.id} {caller.title}" if caller else "")
    sections = [opening, literal(about), reason(request), request.text, _choices(request)]
    return "\n\n".join(filter(None, sections))


def asked_by(task: Task) -> str:
    origin = task.origin
    who = origin.label if origin.label in (origin.person, "operator") else f"{origin.label} ({origin.person})"
    return f"Asked by {who} {where(origin)}: {task.title}"


def where(origin: Origin) -> str:
    address = origin.address
    chat = f"in a DM on {address.platform}" if origin.private else f"in {address.place}"
    chat += f' ("{one_line(origin.chat_name)}")' if origin.chat_name and not origin.private else ""
    return NOT_CHATS.get(address.platform, chat)


def reason(request: Request) -> str:
    """Quote the agent's reason, so that its words cannot pass for the action."""
    if not request.reason:
        return "" if request.reason is None else "The agent gave no reason."
    return "The agent's reason:\n" + "\n".join(f"> {line}" for line in request.reason.splitlines())


def _how_to_answer(question: Request, in_thread: bool) -> str:
    how = "Reply here, or send" if in_thread else "Send"
    return f"**#{question.task_id} has a question.** {how} `/answer {question.number} …`."


def _choices(request: Request) -> str:
    # The heading keeps the choices from continuing a list in the question, which would renumber them.
    lines = [
        f"{n}. {literal(choice)}" if n.isdigit() else f"- {literal(choice)}"
        for n, choice in request.numbered_choices.items()
    ]
    return "\n".join(["Choices:", *lines]) if lines else ""


def not_an_approver(request: Request) -> str:
    return f"You are not an approver for #{request.task_id}. It still waits for {_approvers(request, {})}."


def _approvers(request: Request, people: Mapping[str, str]) -> str:
    named = [
        Role[entry].phrase if entry in APPROVING_ROLES else literal(one_line(people.get(entry, entry)))
        for entry in request.policy.approvers
    ]
    return " or ".join(named) or "the operator"


def _how_to_approve(request: Request, people: Mapping[str, str]) -> str:
    policy, number, who = request.policy, request.number, _approvers(request, people)
    if policy.people > 1:
        who += f", {policy.people} people in all"
    if policy.not_requester:
        who += ", other than whoever asked"
    return f"**#{request.task_id} needs approval** from {who}: `/approve {number}` or `/deny {number} REASON`."
