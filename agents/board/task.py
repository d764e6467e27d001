"""A task, as it is stored."""

from dataclasses import dataclass
from typing import Literal, Self, get_args

from agents.board.kinds import ALL_FIELDS, SPECS, Spec, TeammateSpec
from agents.config.settings import Priority
from router.failures import LeaseLost
from router.messages.origin import Origin, nowhere
from router.store import Reader, Row, RowReader, Tx

State = Literal["scheduled", "pending", "in_progress", "waiting", "completed", "failed", "cancelled"]
STATES: tuple[State, ...] = get_args(State)
UNFINISHED, FINISHED = STATES[:4], STATES[4:]
PRIORITIES: tuple[Priority, ...] = get_args(Priority)
URGENT, NORMAL = PRIORITIES.index("urgent"), PRIORITIES.index("normal")
# The space is locked before the row. The other order could deadlock with that space's own transactions.
IN_A_LOCKED_SPACE = "SELECT * FROM tasks WHERE id = :id AND space IN :spaces FOR UPDATE"


@dataclass(slots=True)
class Task:
    """A row of `tasks`. The schema says what its columns mean."""

    id: int
    kind: str
    state: State
    title: str
    space: str
    requester: str
    platform: str
    priority: int
    route: str
    queue: str
    blockers: int
    blocks: int
    due_at: float | None
    parent_id: int | None
    schedule_id: int | None
    exclusive: str | None
    card_id: int | None
    owner: str
    node: str | None
    epoch: int
    lease_until: float | None
    attempts: int
    generation: int
    step: str
    skip: str
    cost: float
    allowance: float
    created_at: float
    started_at: float | None
    ended_at: float | None
    actors: list[str]
    origin: Origin
    spec: Spec
    text: str
    result: str
    failures: int
    interruptions: int
    acting: int
    ran_at: float | None
    root_id: int | None
    total_cost: float
    total_allowance: float
    progress: str
    settled_cost: float
    ready_at: float | None
    damage: str = ""
    """Why its row cannot be read, if it cannot. Such a task is listed, but never run."""

    @classmethod
    def of(cls, row: Row) -> Self:
        stored = RowReader(row)
        task = cls(**stored.columns)
        kind = SPECS.get(task.kind, Spec)
        task.actors = stored.read("actors", list[str], lambda: [task.requester])
        task.origin = stored.read("origin", Origin, lambda: nowhere(task.space, task.requester))
        task.spec = stored.read("spec", kind, kind, ignored=ALL_FIELDS)
        task.damage = stored.damage
        return task

    @property
    def work(self) -> TeammateSpec:
        """The spec of a task that a teammate holds."""
        assert isinstance(self.spec, TeammateSpec)
        return self.spec

    @property
    def shown_result(self) -> str:
        return self.spec.as_markdown(self.result, self.state == "completed")

    @property
    def budget_id(self) -> int:
        """The task that holds the total spend of all the work that came from the same request."""
        return self.root_id or self.id

    @property
    def is_from_a_webhook(self) -> bool:
        return is_webhook(self.requester)

    @property
    def finished(self) -> bool:
        return self.ended_at is not None

    @property
    def unsuccessful(self) -> bool:
        return self.state in ("failed", "cancelled")

    @property
    def top_id(self) -> int:
        """The number of its plan, or its own if it has none."""
        return self.parent_id or self.id

    @property
    def payer_id(self) -> int:
        return self.spec.payer or self.id

    @property
    def may_have_dependencies(self) -> bool:
        """False for a standalone task, which saves a query for its dependencies."""
        return bool(self.parent_id or self.spec.follows)

    @property
    def blocked(self) -> bool:
        return self.state == "pending" and self.blockers > 0

    @property
    def status(self) -> str:
        if self.blocked:
            return "blocked"
        return "skipped" if self.skip else self.state.replace("_", " ")

    @property
    def mark(self) -> str:
        marks = {"in_progress": ">", "waiting": "?", "completed": "x", "failed": "!", "cancelled": "-"}
        return f"[{marks.get(self.state, ' ')}]"

    @property
    def shown_owner(self) -> str:
        """A pending task keeps the name of the teammate that began it, but is shown without an owner."""
        return "" if self.state in ("pending", "scheduled") else self.owner


async def glance_at(db: Reader, task_id: int) -> Task | None:
    """It takes no lock."""
    return await select_one(db, "SELECT * FROM tasks WHERE id = :id", id=task_id)


def is_webhook(person: str) -> bool:
    return person.startswith("webhook:")


async def get(db: Reader, task_id: int) -> Task | None:
    """In a transaction, this locks the task's space and its row, so that the task stays as it was read."""
    if not isinstance(db, Tx) or db.locks_everything:
        return await glance_at(db, task_id)
    if task := await select_one(db, IN_A_LOCKED_SPACE, id=task_id, spaces=db.locks):
        return task
    space = await db.value("SELECT space FROM tasks WHERE id = :id", id=task_id)
    return await get(db, task_id) if space is not None and await db.lock(space) else None


async def fetch(db: Reader, task_id: int) -> Task:
    """A task that is known to exist."""
    if (task := await get(db, task_id)) is None:
        raise LookupError(f"there is no task {task_id}")
    return task


async def select(db: Reader, sql: str, **params: object) -> list[Task]:
    return [Task.of(row) for row in await db.all(sql, **params)]


async def select_one(db: Reader, sql: str, **params: object) -> Task | None:
    return next(iter(await select(db, sql, **params)), None)


async def by_number(db: Reader, ids: list[int]) -> dict[int, Task]:
    return {task.id: task for task in await select(db, "SELECT * FROM tasks WHERE id IN :ids", ids=ids)} if ids else {}


async def held(db: Reader, claimed: Task) -> Task:
    """Read the task again, or raise `LeaseLost` if this claim on it has ended. This fences a worker's writes."""
    row = await db.one(
        "SELECT * FROM tasks WHERE id = :id AND epoch = :epoch FOR UPDATE", id=claimed.id, epoch=claimed.epoch
    )
    if row is None:
        raise LeaseLost(f"task {claimed.id}")
    return Task.of(row)


async def all_claimed(db: Reader) -> list[Task]:
    return await select(db, "SELECT * FROM tasks WHERE lease_until IS NOT NULL")


async def children(db: Reader, plan_id: int) -> list[Task]:
    return await select(db, "SELECT * FROM tasks WHERE parent_id = :id ORDER BY id", id=plan_id)


async def dependencies(db: Reader, task_id: int) -> list[Task]:
    sql = "SELECT tasks.* FROM dependencies JOIN tasks ON id = needs_id WHERE task_id = :id ORDER BY needs_id"
    return await select(db, sql, id=task_id)
