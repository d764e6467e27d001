"""A runbook's `failure` and `always` steps: when they are due, and what a retry or a cancel means for them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from agents.board import earlier_ends, notices
from agents.board.kinds import CommandSpec
from agents.board.task import Task, children, dependencies
from agents.config.runbooks import RunbookSettings
from router.failures import Refused
from router.markdown.quoting import literal
from router.store import Tx, restoring


async def has_something_to_undo(tx: Tx, handler: Task) -> bool:
    """Whether a step that it waits for has begun without succeeding, since the handler last did its work."""
    if not (unmet := [step for step in await dependencies(tx, handler.id) if step.state != "completed"]):
        return False
    ends = await earlier_ends.of(tx, handler.id)
    undone_at = max((end["ended_at"] for end in ends if end["state"] == "completed"), default=0)
    restored = await restoring.since_asked(tx, handler.origin)  # The record that a command ran may then be lost.
    for step in unmet:
        # A command that was refused, or cancelled as it waited, was claimed but changed nothing.
        began_at = step.ran_at if isinstance(step.spec, CommandSpec) and not restored else step.started_at
        if began_at and began_at >= undone_at:
            return True
    return False


async def to_run_again(tx: Tx, plan_id: int, retried: Sequence[int], runbook: RunbookSettings | None) -> list[int]:
    """The handlers that have answered an earlier try of these steps, and must answer the next one too.

    Any later step that has run counts as one, such as a rollback that follows a `failure` step's approval.
    """
    steps = {step.id: step for step in await children(tx, plan_id)}
    if all(steps[number].spec.when != "success" for number in retried):
        return []
    edges = [(row["needs_id"], row["task_id"]) for row in await tx.all(notices.EDGES, id=plan_id)]
    later = [steps[number] for number in sorted(_reachable(edges, retried))]
    if left_out := [step for step in later if _is_cancelled_handler(step) and step.id not in retried]:
        raise Refused(f"{_named(left_out[0])} was cancelled, so it would not follow. Use `/retry {plan_id}`.")
    ran = [step for step in later if step.started_at]
    if running := [step for step in ran if not step.finished]:
        raise Refused(f"{_named(running[0])} has not ended yet. Wait for it, or cancel it.")
    rerun = {step.id for step in ran}
    for handler in (step for step in ran if _has_effects(step, runbook)):
        earlier = _reachable([(after, before) for before, after in edges], [handler.id])
        kept = [steps[number] for number in sorted(earlier - rerun) if steps[number].state == "completed"]
        if undone := [step for step in kept if step.spec.when == "success" and _has_effects(step, runbook)]:
            raise Refused(
                f"{_named(handler)} has run, and may have undone {_named(undone[-1])}, which a retry would take "
                f"as done. Start again with `/run {handler.spec.runbook}`."
            )
    return sorted(rerun - set(retried))


async def tell_of_unstarted(tx: Tx, plan: Task) -> None:
    """Call it before the steps are cancelled. A lock that a run took, or half a deployment, may be left behind."""
    steps = await children(tx, plan.id)
    waiting = [step for step in steps if step.spec.when != "success" and not (step.started_at or step.finished)]
    unstarted = [step for step in waiting if step.spec.when == "always" or await has_something_to_undo(tx, step)]
    if unstarted and any(step.spec.does_work and step.started_at for step in steps):
        listed = ", ".join(map(_named, unstarted))
        text = f"#{plan.id} was stopped part of the way, so these did not run: {listed}. `/retry N` runs one by itself."
        await notices.tell(tx, plan, text)


def _reachable(edges: Iterable[tuple[int, int]], start: Sequence[int]) -> set[int]:
    following = defaultdict(list)
    for one, other in edges:
        following[one].append(other)
    found: set[int] = set()
    wave = set(start)
    while wave := {other for one in wave for other in following[one]} - found:
        found |= wave
    return found


def _is_cancelled_handler(step: Task) -> bool:
    return step.spec.when != "success" and step.state == "cancelled" and not (step.started_at or step.skip)


def _has_effects(step: Task, runbook: RunbookSettings | None) -> bool:
    command = runbook.command_of(step.spec.label) if runbook else None
    return isinstance(step.spec, CommandSpec) and (command is None or command.effects)


def _named(step: Task) -> str:
    return f"#{step.id} {literal(step.spec.label)}"
