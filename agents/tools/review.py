"""A teammate asks the lead to review its plan, and waits for the verdict."""

from pydantic import Field

from agents.board import NewRequest, agent_messages, decisions, requests
from agents.board.task import fetch
from agents.team import roster
from agents.tools.messages import MAX_MESSAGE, Verdict, message_to
from agents.tools.tool import Arguments, Caller, Result, Tool, tool
from router.access import Role
from router.failures import Refused
from router.inbox import InboxMessage
from router.store import Tx


class Submit(Arguments):
    plan: str = Field(min_length=1, max_length=MAX_MESSAGE, description="What you mean to do, and its risks")


@tool("look")
async def plan_approval(caller: Caller, tx: Tx, args: Submit) -> Result:
    """Have the lead review your plan, when you were asked to or the work is risky, and wait for its verdict.
    It is no substitute for a person's approval."""
    task = caller.own_task
    if review := await requests.find(tx, task.id, caller.key):
        return Result(f"The lead {'approves' if review.state == 'granted' else 'rejects'} it. {review.answer}".strip())
    earlier = await requests.of_task(tx, task.id)
    if sum(request.kind == "review" and request.state == "denied" for request in earlier) >= agent_messages.MAX_HOPS:
        raise Refused(
            f"The lead has rejected {agent_messages.MAX_HOPS} plans. Ask a person, or finish with what you have."
        )
    number = f"{task.id}.{len(earlier) + 1}"
    text = f"Review my plan for #{task.id} ({task.title}) with plan_approval, request_id {number}:\n{args.plan}"
    message = message_to(caller, tx, roster.LEAD, text, "review", review=(task.id, caller.key, number))
    await agent_messages.send(tx, message)
    return Result("", waits_for=NewRequest(caller.key, "review", args.plan))


async def settle_review(tx: Tx, message: InboxMessage, approve: bool, feedback: str) -> bool:
    task_id, key, _ = message.details.review or (0, "", "")
    request = await requests.open_on(tx, task_id)
    if request is None or (request.kind, request.key) != ("review", key):
        return False
    await decisions.settle(tx, await fetch(tx, task_id), request, "granted" if approve else "denied", feedback)
    return True


async def _review(caller: Caller, tx: Tx, args: Verdict) -> str:
    message = caller.message
    asked = message and message.details.review and message.details.review[2] == args.request_id
    if not (message and asked and await settle_review(tx, message, args.approve, args.feedback)):
        raise Refused(f"No plan {args.request_id} is before you. Only people can decide approvals.")
    return "The teammate has your verdict."


plan_review = Tool(
    "plan_approval",
    "Approve or reject the plan that a teammate has just sent you for review.",
    Verdict,
    Role.viewer,
    transact=_review,
    who="lead",
)
