"""Which approvals a tool call needs, and asking for them."""

import hashlib
from dataclasses import replace
from typing import Any

from agents.board import requests
from agents.board.requests import NewRequest, Terms
from agents.config.settings import ApprovalSettings
from agents.tools.approvals import after_restore, call_as_text
from agents.tools.review import plan_review
from agents.tools.tool import Caller, Tool
from router.failures import Refused
from router.store import Json, restoring

LEAD_CANNOT_WAIT = (
    "Not run: {} needs a person's approval, and you cannot wait for one. A teammate can, so tell them to use /task."
)


async def require_approval(caller: Caller, tool: Tool, call: Json, args: Any) -> None:
    """Return only if the call needs no approval, or a person has approved exactly this."""
    caller.approved = None
    db, policy = caller.services.db, _policy(caller, tool)
    if caller.task is None:
        if policy:
            raise Refused(LEAD_CANNOT_WAIT.format(tool.name))
        return
    tool.check_role(caller.role)
    own = await tool.approval(caller, args) if tool.approval else None
    needed = _approvals_needed(own, policy, call)
    if _may_repeat_a_change(tool, bool(needed)) and (restore := await restoring.since_asked(db, caller.origin)):
        warning = f"{after_restore(restore, caller.services.settings)}\n\n"
        needed = needed or [_by_policy(ApprovalSettings(), call)]
        needed = [replace(each, text=warning + each.text.removeprefix(warning)) for each in needed]
    for new_request in needed:
        key = f"{caller.key}:{hashlib.sha256(new_request.text.encode()).hexdigest()}"
        request = await requests.require(db, caller.task, replace(new_request, key=key, reason=caller.reason))
        if request.state != "granted":
            raise Refused(f"Not approved, and not run. {request.answer}")
        caller.approved = caller.approved or request


def _may_repeat_a_change(tool: Tool, needs_approval: bool) -> bool:
    """Whether, after a restore from a backup, the call could do again what was done since that backup."""
    if tool.act is None:
        return False
    # A push or a review is harmless to resume. After a restore it may be a new call, which would post again.
    return (needs_approval and tool.outside) if tool.harmless else (needs_approval or tool.outside)


def _policy(caller: Caller, tool: Tool) -> ApprovalSettings | None:
    if tool.applies_rules or tool is plan_review:  # The lead's plan review has the name of a teammate's tool.
        return None
    policy_of = caller.services.settings.approval_of_tool
    return policy_of(tool.name) or (policy_of("post_task") if tool.name == "post_plan" else None)


def _approvals_needed(own: NewRequest | None, policy: ApprovalSettings | None, call: Json) -> list[NewRequest]:
    """The tool's own approval and the operator's policy both apply. One request serves if the approvers match."""
    if policy is None:
        return [own] if own else []
    if own and (mine := own.terms.policy) and mine.approvers == policy.approvers:
        both = {"people": max(mine.people, policy.people), "not_requester": mine.not_requester or policy.not_requester}
        return [replace(own, terms=replace(own.terms, policy=policy.model_copy(update=both)))]
    return [own, _by_policy(policy, call)] if own else [_by_policy(policy, call)]


def _by_policy(policy: ApprovalSettings, call: Json) -> NewRequest:
    return NewRequest("", "approval", call_as_text(call["name"], call["input"]), Terms(policy=policy))
