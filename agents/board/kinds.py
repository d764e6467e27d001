"""The kinds of task. Each has a spec, which holds what it carries beyond its columns and says how it behaves."""

from dataclasses import dataclass, field, fields
from typing import ClassVar

from agents.config.runbooks import Report, When
from agents.config.settings import ApprovalSettings
from router.markdown.quoting import fenced, literal
from router.text import clipped

OUTPUT_CHARACTERS = 3000
"""How much of a command's output is shown in the thread."""


@dataclass(frozen=True, kw_only=True)
class Spec:
    kind: ClassVar[str]
    needs_teammate: ClassVar[bool] = False
    is_listed: ClassVar[bool] = True
    """It is on the board, with a thread of its own."""
    has_steps: ClassVar[bool] = False
    """No one claims it. It ends when its last step does."""
    takes_replies: ClassVar[bool] = False
    """A reply in its thread steers or continues it."""
    does_work: ClassVar[bool] = False
    """Its result is worth reporting when its plan ends."""
    safe_to_repeat: ClassVar[bool] = True

    conversation: str = ""
    """The lead's conversation that is told how the task ended."""
    report: Report = "full"
    author: str = ""
    """The agent that wrote its text. Empty if a person or the operator did."""
    is_look_up: bool = False
    """An agent started it only to read its output, so the thread is told nothing of it."""
    label: str = ""
    """Its name within its plan or runbook."""
    when: When = "success"
    starts: str = ""
    """Its start time as the requester was shown it."""
    starts_at: float | None = None
    follows: bool = False
    """It was posted to come after other tasks."""
    depth: int = 0
    """How many tasks stand between it and a person's request."""
    hops: int = 0
    """How many agents' messages have followed one another since a person last spoke."""
    caller: int | None = None
    """The task that waits for it, or sent the message."""
    payer: int | None = None
    """The task whose budget it spends, if not its own."""
    has_checkouts: bool = False
    """Set at its first checkout, so that other tasks need no query for checkouts or pull requests."""
    runbook: str = ""
    params: dict[str, str] = field(default_factory=dict)
    policy: ApprovalSettings | None = None
    """Who must approve the task's start (if it has a `gate`) or the approval step."""
    gate: str = ""
    """What the approvers are shown before each start. Empty if starting needs no approval."""
    reason: str | None = None
    """Why an agent posted it, for those who must approve."""

    @property
    def waits_for_model(self) -> bool:
        return self.needs_teammate

    @property
    def can_be_woken(self) -> bool:
        """News of its pull request may reopen it. Reopening a runbook's step could set off the runbook's commands."""
        return self.takes_replies and not self.runbook

    def as_markdown(self, result: str, completed: bool) -> str:
        return result if completed and (self.needs_teammate or self.does_work) else literal(result)


@dataclass(frozen=True, kw_only=True)
class TeammateSpec(Spec):
    needs_teammate = True

    repo: str = ""
    branch: str = ""
    """An existing branch of `repo` to work on."""
    pull_request: int = 0
    """Or the pull request to work on."""
    check: str = ""
    evidence: str = ""
    """Outside text that came with it, such as an alert's. It is shown to the teammate as untrusted."""


@dataclass(frozen=True, kw_only=True)
class AgentSpec(TeammateSpec):
    kind, takes_replies, does_work = "agent", True, True


@dataclass(frozen=True, kw_only=True)
class MessageSpec(TeammateSpec):
    """A teammate reading and answering its messages. It is leased and paid for like any other task."""

    kind, is_listed = "message", False


@dataclass(frozen=True, kw_only=True)
class PlanSpec(Spec):
    kind, has_steps = "plan", True

    @property
    def waits_for_model(self) -> bool:
        return not self.runbook

    def as_markdown(self, result: str, completed: bool) -> str:
        return result


@dataclass(frozen=True, kw_only=True)
class CommandSpec(Spec):
    kind, does_work, safe_to_repeat = "command", True, False

    argv: tuple[str, ...] = ()
    """Empty for a built-in runbook."""
    cwd: str = ""
    variables: str = ""
    """Its folder, and the digest of its variables, when it was posted. Format 1 stored neither."""

    def as_markdown(self, result: str, completed: bool) -> str:
        if not self.argv:
            return super().as_markdown(result, completed)
        return fenced(clipped(result, OUTPUT_CHARACTERS) or "(no output)")


@dataclass(frozen=True, kw_only=True)
class QuestionSpec(Spec):
    kind = "question"

    choices: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ApprovalSpec(Spec):
    kind = "approval"


@dataclass(frozen=True, kw_only=True)
class SkillSpec(Spec):
    """Asks an admin to approve a skill, and saves it. The task's text is the skill's body."""

    kind = "skill"

    name: str = ""
    description: str = ""
    for_team: bool = False


SPECS = {
    spec.kind: spec for spec in (AgentSpec, MessageSpec, PlanSpec, CommandSpec, QuestionSpec, ApprovalSpec, SkillSpec)
}
ALL_FIELDS = {each.name for spec in SPECS.values() for each in fields(spec)}
"""Format 1 stored every kind's fields with each task."""
LISTED = "kind <> 'message'"
"""`is_listed` as SQL. It must match the condition of the partial indexes exactly."""
