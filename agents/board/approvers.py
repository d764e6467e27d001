"""Who may decide a request. One person counts once, by whatever route they come."""

from dataclasses import dataclass
from typing import Self

from agents.board.permissions import allows
from agents.board.requests import Request
from agents.board.task import Task, select
from agents.config.settings import APPROVING_ROLES
from router.access.access import Access, Role
from router.messages.origin import OPERATOR
from router.store.database import Reader

NAME_THE_OPERATOR = f'To count as a person, the operator needs `"{OPERATOR}"` among their `accounts` under `[people]`.'


def may_decide(access: Access, person: str, role: Role, request: Request) -> bool:
    """Whether they may answer or deny it. `Approvals` says whether their approval counts."""
    if request.kind == "question":
        return role >= Role[request.spec.role]
    named = any(
        role >= Role[entry] if entry in APPROVING_ROLES else access.person(entry) == access.person(person)
        for entry in request.policy.approvers
    )
    return person == OPERATOR or (named and allows(role, "decide"))


@dataclass(slots=True)
class Approvals:
    """The approvals of one request, as they count now. A request can wait for days, while roles and names change."""

    db: Reader
    access: Access
    request: Request
    requesters: set[str]
    """Those whom `not_requester` bars."""
    given: list[str]

    @classmethod
    async def of(cls, db: Reader, access: Access, task: Task, request: Request) -> Self:
        # In a plan or a runbook, whoever has steered any step has had a hand in the whole.
        sql = "SELECT * FROM tasks WHERE parent_id = :plan"
        work = [task, *await select(db, sql, plan=task.top_id)] if request.policy.not_requester else []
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
            return f"You are not an approver for #{self.request.task_id}. The request stays open."
        if person in self.requesters:
            return "Someone other than the people who asked for this work must approve it."
        return "You have approved it already. It waits for someone else." if person in self.given else ""


async def to_notify(db: Reader, access: Access, task: Task, request: Request, *, requester_hears: bool) -> list[str]:
    """The people to tell of it: only the requester if they can settle it alone, or else all who can be named."""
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
