"""What a waiting task waits for. One mechanism serves questions, approvals, budgets, reviews and subtasks."""

from dataclasses import dataclass, field
from typing import Literal, Self

from agents.board.task import Task
from agents.config.settings import ApprovalSettings
from router.config.settings import RoleName
from router.messages.types import Button, File, stamp_of
from router.store import Reader, Row, RowReader

Kind = Literal["question", "approval", "budget", "shared_budget", "review", "subtask"]
"""With `shared_budget`, another task has reached the same cap first, and asks for both."""
State = Literal["open", "granted", "denied", "expired", "withdrawn"]
FOR_PEOPLE = ("question", "approval", "budget")
GATE = "gate"
"""The key of the request for approval to start a plan or a runbook."""

# Only a request that asks a person has a `reminded_at`.
OPEN_FOR_PEOPLE = """
    SELECT requests.* FROM requests JOIN tasks ON id = task_id WHERE requests.state = 'open' AND reminded_at >= 0
"""


@dataclass(frozen=True, slots=True)
class Terms:
    """What a request carries beyond its columns."""

    choices: tuple[str, ...] = ()
    choices_only: bool = False
    role: RoleName = "member"
    """The least role that may answer a question."""
    policy: ApprovalSettings | None = None
    commit: str = ""
    """What a push would publish."""
    replaces: str = ""
    """A fingerprint of the pull request's title and description, if they would be rewritten."""
    marks_ready: bool = False
    """Whether a draft pull request would be made ready for review."""
    task: int | None = None
    """The subtask that is waited for."""
    more: float = 0
    """The dollars that approving allows."""
    root: int | None = None
    """The task that keeps the shared budget. Unset if the cap is one task's own."""


@dataclass(frozen=True, slots=True)
class NewRequest:
    key: str
    """The same each time the same call asks, so that a resumed call finds its answer."""
    kind: Kind
    text: str
    """Markdown. For an approval, the whole action."""
    terms: Terms = field(default_factory=Terms)
    reason: str | None = None
    """Why the agent wants it. None if no agent is asking."""
    resumes_at: float | None = None
    file: File | None = None
    """Shown with the request."""


class Waiting(Exception):
    """Raised by a call that cannot go on until its request is decided. The call then runs again."""

    def __init__(self, new_request: NewRequest) -> None:
        self.new_request = new_request


@dataclass(slots=True)
class Request:
    task_id: int
    serial: int
    key: str
    kind: Kind
    state: State
    place: str
    text: str
    spec: Terms
    approvers: list[str]
    answer: str
    outbox_id: int | None
    reminded_at: float | None
    resumes_at: float | None
    created_at: float
    reason: str | None
    damage: str = ""
    """Why its row cannot be read, if it cannot. Such a request can be denied, but not granted."""

    @classmethod
    def of(cls, row: Row) -> Self:
        stored = RowReader(row)
        request = cls(**stored.columns)
        request.spec, request.approvers = stored.read("spec", Terms, Terms), stored.read("approvers", list[str], list)
        request.damage = stored.damage
        return request

    @property
    def number(self) -> str:
        """`12` for task 12's first request and `12.2` for its second, so that no reply lands on a later one."""
        return f"{self.task_id}" if self.serial == 1 else f"{self.task_id}.{self.serial}"

    @property
    def stamp(self) -> str:
        return stamp_of(self.created_at)

    @property
    def numbered_choices(self) -> dict[str, str]:
        """If a choice starts with a digit, the numbers get a `#`, so that a typed 2 is not taken for the second."""
        mark = "#" if any(choice.lstrip()[:1].isdigit() for choice in self.spec.choices) else ""
        return {f"{mark}{n}": choice for n, choice in enumerate(self.spec.choices, 1)}

    @property
    def policy(self) -> ApprovalSettings:
        return self.spec.policy or ApprovalSettings()

    @property
    def buttons(self) -> tuple[Button, ...]:
        if self.kind == "question":
            offered = [(choice, f"/answer {self.number} {n}") for n, choice in self.numbered_choices.items()]
        else:
            offered = [("Approve", f"/approve {self.number}"), ("Deny", f"/deny {self.number}")]
        return tuple(Button(label, command, self.stamp) for label, command in offered)


async def select(db: Reader, sql: str, **params: object) -> list[Request]:
    return [Request.of(row) for row in await db.all(sql, **params)]


async def select_one(db: Reader, sql: str, **params: object) -> Request | None:
    return next(iter(await select(db, sql, **params)), None)


async def find(db: Reader, task_id: int, key: str) -> Request | None:
    sql = "SELECT * FROM requests WHERE task_id = :id AND key = :key AND state <> 'withdrawn' ORDER BY serial DESC"
    return await select_one(db, sql, id=task_id, key=key)


async def require(db: Reader, task: Task, new_request: NewRequest) -> Request:
    """Return the decided request, or raise `Waiting` if there is no decision yet."""
    request = await find(db, task.id, new_request.key)
    if request is None or request.state == "open":
        raise Waiting(new_request)
    return request


async def of_task(db: Reader, task_id: int) -> list[Request]:
    return await select(db, "SELECT * FROM requests WHERE task_id = :id ORDER BY serial", id=task_id)


async def open_on(db: Reader, task_id: int) -> Request | None:
    return await select_one(db, "SELECT * FROM requests WHERE task_id = :id AND state = 'open'", id=task_id)


async def open_under(db: Reader, task_id: int) -> list[Request]:
    """What people are being asked by a task, or by any task of its plan."""
    return await select(db, f"{OPEN_FOR_PEOPLE} AND (id = :id OR parent_id = :id)", id=task_id)
