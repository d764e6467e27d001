"""A request as people read it. The first paragraph is our own, and says how to respond."""

from collections.abc import Mapping

from agents.board.requests import Request
from agents.board.task import Task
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


async def approvers_named(db: Reader, access: Access, request: Request) -> dict[str, str]:
    people = set(request.policy.approvers) - set(APPROVING_ROLES)
    return {person: await names.with_id(db, access, person) for person in people}


def prompt(task: Task, request: Request, people: Mapping[str, str] | None = None, *, in_thread: bool = True) -> str:
    """The action comes last, so that it stands beside the buttons. `people` is from `approvers_named`."""
    asks = request.kind == "question"
    opening = _how_to_answer(request, in_thread) if asks else _how_to_approve(request, people or {})
    sections = [opening, literal(asked_by(task)), reason(request), request.text, _choices(request)]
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


def _how_to_approve(request: Request, people: Mapping[str, str]) -> str:
    policy, number = request.policy, request.number
    named = [
        Role[entry].phrase if entry in APPROVING_ROLES else literal(one_line(people.get(entry, entry)))
        for entry in policy.approvers
    ]
    who = " or ".join(named) or "the operator"
    if policy.people > 1:
        who += f", {policy.people} people in all"
    if policy.not_requester:
        who += ", other than whoever asked"
    how = f"`/approve {number}` or `/deny {number} REASON`; on the host, `crewline approve {number}`"
    return f"**#{request.task_id} needs approval** from {who}: {how}."
