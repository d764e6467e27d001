"""Every change of a task's state."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from agents.board import earlier_ends
from agents.board.task import FINISHED, UNFINISHED, State, Task, select
from agents.team import roster
from router.failures import LeaseLost
from router.outbox import outbox
from router.store import Tx

BOARD = "board"
"""The topic for any change that someone watching the board would see."""


@dataclass(frozen=True, slots=True)
class Transition:
    states: Mapping[State, tuple[State, ...]]
    """Maps each new state to the states that a task may reach it from."""
    assignments: str
    """SQL for the other columns that change with it."""


UNCLAIMED = "node = NULL, lease_until = NULL, step = '', acting = 0"
CLAIM = Transition(
    {"in_progress": ("pending",)},
    "owner = :owner, node = :node, lease_until = :until, started_at = coalesce(started_at, :now)",
)
RELEASE = Transition(
    {
        "pending": ("pending", "in_progress", "waiting"),
        "waiting": ("scheduled", "pending", "in_progress"),
        "scheduled": ("pending",),  # It was reopened before its start time.
        "in_progress": ("waiting",),  # A plan was approved. No one claims a plan.
    },
    f"""{UNCLAIMED}, owner = :owner, queue = :queue, due_at = :due_at,
    ready_at = CASE WHEN state = 'pending' AND due_at IS NULL THEN ready_at ELSE :now END""",
)
WAKE = Transition({"pending": ("scheduled", "pending")}, "due_at = NULL, ready_at = :now")
END = Transition(
    {"completed": ("in_progress",), "failed": UNFINISHED, "cancelled": UNFINISHED},
    f"{UNCLAIMED}, due_at = NULL, result = :result, skip = :skip, ended_at = :now",
)
REOPEN = Transition(
    {"pending": FINISHED, "in_progress": FINISHED},
    """ended_at = NULL, started_at = :started, attempts = 0, failures = 0, interruptions = 0, skip = '', result = '',
    progress = '', origin = :origin, generation = generation + :afresh, ready_at = :now""",
)


async def apply(tx: Tx, task: Task, transition: Transition, state: State, **values: object) -> Task:
    """Raises `LeaseLost` if the task has changed state since it was read. The new epoch ends any claim on it."""
    if task.state not in transition.states.get(state, ()):
        raise ValueError(f"#{task.id} cannot go from {task.state} to {state} this way")
    if task.finished:
        await earlier_ends.keep(tx, [task.id])
    sql = f"""
        UPDATE tasks SET state = :state, epoch = epoch + 1, {transition.assignments}
        WHERE id = :id AND state = :before AND epoch = :epoch RETURNING *
    """
    if not (changed := await select(tx, sql, id=task.id, state=state, before=task.state, epoch=task.epoch, **values)):
        raise LeaseLost(f"task {task.id}")
    if task.lease_until is not None:
        await roster.set_free(tx, task.owner)
    show_change(tx, changed[0])
    return changed[0]


async def cancel_unstarted(tx: Tx, ids: Collection[int], result: str, skip: str) -> None:
    """`END` for many steps of a plan at once. Their rows must be locked, and their card is the plan's."""
    sql = f"""
        UPDATE tasks SET state = 'cancelled', epoch = epoch + 1, {END.assignments}
        WHERE id IN :ids AND state || '' IN ('scheduled', 'pending')
    """
    await tx.run(sql, ids=ids, result=result, skip=skip)


async def reopen_unstarted(tx: Tx, ids: Collection[int], origin: str, afresh: bool) -> None:
    """`REOPEN`, likewise."""
    await earlier_ends.keep(tx, ids)
    sql = f"""
        UPDATE tasks SET state = 'pending', epoch = epoch + 1, {REOPEN.assignments}
        WHERE id IN :ids AND state || '' = 'cancelled'
    """
    await tx.run(sql, ids=ids, started=None, origin=origin, afresh=int(afresh))


def show_change(tx: Tx, task: Task) -> None:
    """Have the task's card and the dashboard show a change."""
    tx.notify(BOARD)
    if task.card_id:
        outbox.refresh(tx, task.card_id)
