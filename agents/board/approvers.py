"""Counting a request's approvals, and choosing whom to ask. One person counts once, whichever account they use."""

from dataclasses import dataclass
from typing import Self

from agents.board.permissions import may_decide
from agents.board.request_text import not_an_approver
from agents.board.requests import Request
from agents.board.task import Task, children
from agents.config.settings import APPROVING_ROLES
from router.access import Access
from router.messages import OPERATOR
from router.store import Reader

NAME_THE_OPERATOR = f'To count as a person, the operator needs `"{OPERATOR}"` among their `accounts` under `[people]`.'


@dataclass(slots=True)
class Approvals:
    """The approvals of one request, as they count now. A request can wait for days, while roles and names change."""

    db: Reader
    access: Access
    request: Request
    requesters: set[str]
    """The people who may not approve, because the policy sets `not_requester`."""
    given: list[str]

    @classmethod
    async def of(cls, db: Reader, access: Access, task: Task, request: Request) -> Self:
        # Whoever steered any step of a plan or a runbook counts as a requester of all of it.
        work = [task, *await children(db, task.top_id)] if request.policy.not_requester else []
        approvals = cls(db, access, request, {access.person(actor) for each in work for actor in each.actors}, [])
        for person in request.approvers:
            if not await approvals.why_not(person):
                approvals.given.append(access.person(person))
        return approvals

    @property
    def operator_asked(self) -> bool:
        """An operator with no name may be any one of the approvers, so one more is needed."""
        return OPERATOR in self.requesters

    @property
    def missing(self) -> int:
        return self.request.policy.people + self.operator_asked - len(self.given)

    async def why_not(self, account: str) -> str:
        """Empty if an approval from this account would count."""
        policy, person = self.request.policy, self.access.person(account)
        if policy.people > 1 or policy.not_requester:
            if person == OPERATOR:
                return f"This needs different people, and the operator may be any of them. {NAME_THE_OPERATOR}"
            account = person
        if not may_decide(self.access, account, await self.access.role(self.db, account), self.request):
            return not_an_approver(self.request)
        if person in self.requesters:
            return "Someone other than the people who asked for this work must approve it."
        return "You have approved it already. It waits for someone else." if person in self.given else ""


async def to_notify(db: Reader, access: Access, task: Task, request: Request, *, requester_hears: bool) -> list[str]:
    """Whom to notify: only the requester if they can decide alone, or else every known person who can decide."""
    approvals = await Approvals.of(db, access, task, request)

    async def can_decide(person: str) -> bool:
        if request.kind == "question":
            return may_decide(access, person, await access.role(db, person), request)
        return not await approvals.why_not(person)

    requester = [task.requester] if requester_hears and await can_decide(task.requester) else []
    if requester and approvals.missing <= 1:
        return requester
    named = {access.person(entry) for entry in request.policy.approvers if entry not in APPROVING_ROLES}
    others = sorted((named | await access.admin_names(db)) - {task.requester})
    return requester + [person for person in others if access.accounts(person) and await can_decide(person)]
