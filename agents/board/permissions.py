"""Who may do and see what. Chat commands, agents' tools, the dashboard and the API all ask here."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from agents.board.requests import Request
from agents.board.task import Task
from agents.config.runbooks import RunbookSettings
from agents.config.settings import APPROVING_ROLES
from agents.team.roster import Teammate
from router.access import Access, Role
from router.failures import Refused
from router.messages import OPERATOR, Origin

Right = Literal["pair", "look", "ask_for_work", "change_things", "decide", "manage_work", "manage_people", "operate"]
LEAST_ROLE: dict[Right, Role] = {
    "pair": Role.stranger,
    "look": Role.viewer,  # Also what an agent needs to read, run read-only commands and ask.
    "ask_for_work": Role.member,  # Talk to the lead; post, steer and schedule tasks; cancel or retry one's own.
    "change_things": Role.member,  # Write notes and files, use the network, and push or call out once approved.
    "decide": Role.member,  # Answer, approve and deny, as far as the request allows.
    "manage_work": Role.admin,  # Other people's tasks and schedules, and teammates that serve every space.
    "manage_people": Role.admin,
    "operate": Role.admin,  # Pause, lift caps, resend, and see the audit log and the whole team's spend.
}
ELSEWHERE = " AND space <> :my_space"


def allows(role: Role, right: Right) -> bool:
    return role >= LEAST_ROLE[right]


def may_run(role: Role, runbook: RunbookSettings) -> bool:
    return role >= runbook.least_role


def check_runbook(role: Role, name: str, runbook: RunbookSettings, verb: str = "run") -> None:
    if not may_run(role, runbook):
        raise Refused(f"Only {runbook.least_role.phrase} can {verb} {name}.")


def right_to_stop(teammate: Teammate) -> Right:
    """Any member of a space may stop a teammate that was spawned for that space."""
    return "ask_for_work" if teammate.space else "manage_work"


def may_decide(access: Access, person: str, role: Role, request: Request) -> bool:
    """Whether the person may answer or deny the request. `Approvals` says whether their approval counts."""
    if request.kind == "question":
        return role >= Role[request.spec.role]
    still_named = access.person(person) if access.person(person) in access.approvers else None
    named = any(
        role >= Role[entry] if entry in APPROVING_ROLES else access.person(entry) == still_named
        for entry in request.policy.approvers
    )
    return person == OPERATOR or (named and allows(role, "decide"))


@dataclass(frozen=True, slots=True)
class Principal:
    """A person, or an agent at work for people, with the chat that they act from.

    A task is visible in its space and, in private, to its requester and to admins.
    """

    origin: Origin
    role: Role

    def may(self, right: Right) -> bool:
        return allows(self.role, right)

    def require(self, right: Right, what: str) -> None:
        if not self.may(right):
            raise Refused(f"Only {LEAST_ROLE[right].phrase} can {what}. You are {self.role.phrase}.")

    def may_use(self, spaces: Collection[str] | None) -> bool:
        """Whether a repository, connection, MCP server or runbook with these `spaces` is open here."""
        return spaces is None or self.origin.configured_space in spaces or self.origin.address.place in spaces

    def right_over(self, owner: str) -> Right:
        """What it takes to change that person's task or schedule."""
        return "ask_for_work" if owner == self.origin.person else "manage_work"

    def may_change(self, access: Access, task: Task) -> bool:
        """Any member may change work that a webhook or the config asked for."""
        return self.may("ask_for_work" if access.is_machine(task.requester) else self.right_over(task.requester))

    @property
    def sees_all(self) -> bool:
        return self.origin.private and self.role is Role.admin

    def sees(self, space: str, requester: str) -> bool:
        own = self.origin.private and requester == self.origin.person
        return self.role > Role.stranger and (space == self.origin.space or own or self.sees_all)

    def sees_request(self, access: Access, task: Task, request: Request) -> bool:
        """An approver whom the policy names in person may also decide from a DM."""
        named = self.origin.person in map(access.person, request.policy.approvers) and request.kind == "approval"
        return self.sees(task.space, task.requester) or (named and self.origin.private)

    @property
    def scopes(self) -> list[str]:
        """The rule of `sees`, as SQL conditions that each have an index. They take `:my_space` and `:me`."""
        if self.role is Role.stranger:
            return ["1 = 0"]
        if self.sees_all:
            return ["1 = 1"]
        if self.origin.private:
            return ["space = :my_space", f"requester = :me{ELSEWHERE}"]
        return ["space = :my_space"]

    @property
    def condition(self) -> str:
        return f"({' OR '.join(self.scopes)})"

    @property
    def params(self) -> dict[str, str]:
        return {"my_space": self.origin.space, "me": self.origin.person}
