"""A request as a page shows it: with all that is needed to decide, and only the actions that this person can take."""

from collections.abc import Sequence
from dataclasses import dataclass

from agents.board import Principal, Request, Task, decisions
from agents.board.approvers import Approvals
from agents.reports import patches
from agents.reports.patches import Patch
from bot.web.site import Site

MAX_SHOWN, MAX_COUNTED = 20, 100
PATCH_LINES = 3000
"""On one page. Its requests share them equally."""


@dataclass(frozen=True, slots=True)
class Ask:
    task: Task
    request: Request
    why_not: str
    """Why this person cannot decide it at all, if they cannot."""
    why_not_approve: str
    """Why their approval would not count. They can still deny it."""
    patch: Patch | None


async def shown(site: Site, principal: Principal, asked: Sequence[tuple[Task, Request]]) -> list[Ask]:
    found, asked = [], asked[:MAX_SHOWN]
    for task, request in asked:
        why_not = decisions.why_not(site.access, principal, request)
        patch = await patches.of(site.db, request, PATCH_LINES // len(asked))
        found.append(Ask(task, request, why_not, await _why_not_approve(site, principal, task, request), patch))
    return found


async def count(site: Site, principal: Principal, waiting: Sequence[tuple[Task, Request]]) -> int:
    """How many of the requests that this person may decide still need them, up to `MAX_COUNTED`."""
    found = 0
    for task, request in waiting:
        found += not await _why_not_approve(site, principal, task, request)
        if found == MAX_COUNTED:
            break
    return found


async def _why_not_approve(site: Site, principal: Principal, task: Task, request: Request) -> str:
    if request.damage:
        return f"This cannot be granted: {request.damage}."
    if request.policy.people == 1 and not request.policy.not_requester:  # Then any approver's approval counts.
        return ""
    return await (await Approvals.of(site.db, site.access, task, request)).why_not(principal.origin.person)
