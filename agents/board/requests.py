"""What a waiting task waits for. One mechanism serves questions, approvals, budgets, reviews and subtasks."""

from dataclasses import dataclass, field
from typing import Literal, Self

from agents.board import moves, notices
from agents.board.task import Task
from agents.settings import APPROVING_ROLES, ApprovalSettings
from router import files
from router.access import Role
from router.codec import Json, dump, load
from router.markdown.quoting import literal
from router.messages import Button, File
from router.outbox import queue as outbox
from router.redaction import redact
from router.store.database import Reader, Tx
from router.store.driver import Row

Kind = Literal["question", "approval", "budget", "review", "subtask"]
State = Literal["open", "granted", "denied", "expired", "withdrawn"]
FOR_PEOPLE = ("question", "approval", "budget")
GATE = "gate"
"""The key of the request for approval to start a plan or a runbook."""

OPEN = """
    INSERT INTO requests (task_id, serial, key, kind, state, place, text, spec, reminded_at, resumes_at, created_at)
    VALUES (
        :task_id, (SELECT count(*) + 1 FROM requests WHERE task_id = :task_id), :key, :kind, 'open', :place, :text,
        :spec, :reminded_at, :resumes_at, :now
    )
    RETURNING *
"""
# Only a request that asks a person has a `reminded_at`.
OPEN_FOR_PEOPLE = """
    SELECT requests.* FROM requests JOIN tasks ON id = task_id WHERE requests.state = 'open' AND reminded_at >= 0
"""
CLOSE = "UPDATE requests SET state = :state, answer = :answer WHERE task_id = :task_id AND serial = :serial"


@dataclass(frozen=True, slots=True)
class Need:
    key: str
    """The same each time the same step asks, so that a resumed step finds its answer."""
    kind: Kind
    text: str
    """Markdown. For an approval, the whole action."""
    choices: tuple[str, ...] = ()
    policy: ApprovalSettings | None = None
    resumes_at: float | None = None
    extra: Json = field(default_factory=dict)
    file: File | None = None
    """Shown with the request."""


class Waiting(Exception):
    """Raised by a step that cannot go on until the need is met. It is run again then."""

    def __init__(self, need: Need) -> None:
        self.need = need


@dataclass(slots=True)
class Request:
    task_id: int
    serial: int
    key: str
    kind: Kind
    state: State
    place: str
    text: str
    spec: Json
    approvers: list[str]
    answer: str
    outbox_id: int | None
    reminded_at: float | None
    resumes_at: float | None
    created_at: float
    reason: str | None

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(**{**row, "spec": load(row["spec"]), "approvers": load(row["approvers"])})

    @property
    def number(self) -> str:
        """`12` for task 12's first request and `12.2` for its second, so that no reply lands on a later one."""
        return f"{self.task_id}" if self.serial == 1 else f"{self.task_id}.{self.serial}"

    @property
    def choices(self) -> list[str]:
        choices: list[str] = self.spec["choices"]
        return choices

    @property
    def numbered_choices(self) -> dict[str, str]:
        """Among choices such as 2, 3 and 5, a typed 2 is not the second, so their numbers then take a `#`."""
        mark = "#" if any(choice.lstrip()[:1].isdigit() for choice in self.choices) else ""
        return {f"{mark}{n}": choice for n, choice in enumerate(self.choices, 1)}

    @property
    def policy(self) -> ApprovalSettings:
        return ApprovalSettings.model_validate(self.spec["policy"] or {})

    @property
    def buttons(self) -> tuple[Button, ...]:
        if self.kind == "question":
            return tuple(Button(choice, f"/answer {self.number} {n}") for n, choice in self.numbered_choices.items())
        return Button("Approve", f"/approve {self.number}"), Button("Deny", f"/deny {self.number}")

    @property
    def prompt(self) -> str:
        return self._question_prompt() if self.kind == "question" else self._approval_prompt()

    def _question_prompt(self) -> str:
        listed = ""
        for number, choice in self.numbered_choices.items():
            marker = f"{number}." if number.isdigit() else "-"
            listed += f"\n{marker} {literal(choice)}"
        how = f"Reply here, or send `/answer {self.number} …`."
        return f"**#{self.task_id} has a question.** {how}\n\n{self.text}\n{listed}".rstrip()

    def _approval_prompt(self) -> str:
        policy = self.policy
        named = [Role[entry].phrase if entry in APPROVING_ROLES else literal(entry) for entry in policy.approvers]
        who = " or ".join(named) or "the operator"
        if policy.people > 1:
            who += f", {policy.people} people in all"
        if policy.not_requester:
            who += ", other than whoever asked"
        how = f"`/approve {self.number}` or `/deny {self.number} REASON`; on the host, `crewline approve {self.number}`"
        return f"**#{self.task_id} needs approval** from {who}: {how}.\n\n{self.text}"


async def find(db: Reader, task_id: int, key: str) -> Request | None:
    sql = "SELECT * FROM requests WHERE task_id = :id AND key = :key AND state <> 'withdrawn' ORDER BY serial DESC"
    row = await db.one(sql, id=task_id, key=key)
    return Request.of(row) if row else None


async def require(db: Reader, task: Task, need: Need) -> Request:
    """The outcome of this need, or `Waiting` if there is none yet."""
    request = await find(db, task.id, need.key)
    if request is None or request.state == "open":
        raise Waiting(need)
    return request


async def of_task(db: Reader, task_id: int) -> list[Request]:
    rows = await db.all("SELECT * FROM requests WHERE task_id = :id ORDER BY serial", id=task_id)
    return [Request.of(row) for row in rows]


async def open_on(db: Reader, task_id: int) -> Request | None:
    row = await db.one("SELECT * FROM requests WHERE task_id = :id AND state = 'open'", id=task_id)
    return Request.of(row) if row else None


async def open_under(db: Reader, task_id: int) -> list[Request]:
    """What people are being asked by a task, or by any task of its plan."""
    sql = f"{OPEN_FOR_PEOPLE} AND (id = :id OR parent_id = :id)"
    return [Request.of(row) for row in await db.all(sql, id=task_id)]


async def wait(tx: Tx, task: Task, need: Need) -> Request:
    """Free the task's teammate, and ask."""
    task = await moves.let_go(tx, task, "waiting")
    spec = {
        "choices": [redact(c) for c in need.choices],
        "policy": need.policy and need.policy.model_dump(),
        **need.extra,
    }
    (row,) = await tx.all(
        OPEN,
        task_id=task.id,
        key=need.key,
        kind=need.kind,
        place=task.origin.address.place,
        text=redact(need.text),
        spec=dump(spec),
        reminded_at=0.0 if need.kind in FOR_PEOPLE else None,
        resumes_at=need.resumes_at,
    )
    request = Request.of(row)
    if need.kind in FOR_PEOPLE:
        shown = (await files.save(tx, need.file),) if need.file else ()
        asked = await notices.tell(tx, task, request.prompt, buttons=request.buttons, files=shown, hints=True)
        sql = "UPDATE requests SET outbox_id = :asked WHERE task_id = :id AND serial = :serial"
        await tx.run(sql, asked=asked, id=task.id, serial=request.serial)
    return request


async def close(tx: Tx, request: Request, state: State, answer: str = "") -> None:
    await tx.run(CLOSE, task_id=request.task_id, serial=request.serial, state=state, answer=redact(answer))
    if request.outbox_id and request.buttons:
        await outbox.revise(tx, request.outbox_id, buttons=())


async def gate(tx: Tx, task: Task) -> None:
    """Hold a plan or a runbook, and all its steps, until its start is approved."""
    await tx.run("UPDATE tasks SET blockers = blockers + 1 WHERE parent_id = :id", id=task.id)
    policy = ApprovalSettings.model_validate(task.spec.policy)
    await wait(tx, task, Need(GATE, "approval", task.spec.gate, policy=policy))


async def lift_gate(tx: Tx, task: Task) -> list[int]:
    """Returns the steps that now wait for nothing."""
    sql = "UPDATE tasks SET blockers = blockers - 1 WHERE parent_id = :id RETURNING id, blockers"
    return sorted(row["id"] for row in await tx.all(sql, id=task.id) if not row["blockers"])
