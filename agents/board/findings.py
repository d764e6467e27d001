"""Going on from a read-only investigation, as when someone answers an alert's diagnosis with "now fix it".

Rights never grow, so the investigation cannot do that itself. A new task does, for the person who asks.
"""

from dataclasses import replace

from agents.board import posting, requests, validation
from agents.board.kinds import AgentSpec
from agents.board.permissions import Principal, allows
from agents.board.posting import Poster
from agents.board.task import Task, fetch
from agents.board.threads import Effect
from agents.board.validation import TaskInput
from agents.config.settings import CrewSettings
from router.access import Access
from router.access.access import SOME_MEMBER
from router.store import Reader, Tx
from router.text import clipped, one_line

PART_CHARACTERS = 12_000


async def investigation_in(db: Reader, access: Access, effect: Effect) -> Task | None:
    """The thread's read-only task, if it has ended or waits for an approval. One that is at work is steered instead."""
    task = effect.continues or (effect.undecided and await fetch(db, effect.undecided.task_id))
    if task and task.spec.caller:  # It is the remedy that the investigation has proposed.
        task = await fetch(db, task.spec.caller)
    if not (task and task.spec.takes_replies and access.is_machine(task.requester)):
        return None
    if any(other.id != task.id for other in effect.steers):
        return None
    return None if allows(await access.lowest(db, task.actors), "change_things") else task


async def post_follow_up(
    tx: Tx, access: Access, settings: CrewSettings, principal: Principal, source: Task, text: str
) -> Task:
    """Findings may repeat an outsider's words, so they stay untrusted, and the task gets no admin rights."""
    waits_for = await requests.open_on(tx, source.id)
    remedy = await fetch(tx, waits_for.spec.task) if waits_for and waits_for.spec.task else None
    found = source.result or (remedy and remedy.spec.reason) or (waits_for and waits_for.reason) or "Nothing yet."
    parts = {f"What #{source.id}, {source.title}, found": found, "What set it off": source.work.evidence}
    evidence = "\n\n".join(f"{about}:\n{clipped(part, PART_CHARACTERS)}" for about, part in parts.items() if part)
    repo = source.work.repo if source.work.repo in settings.repos else ""
    draft = await validation.draft(tx, settings, principal, TaskInput(text or "See the attachment.", repo=repo))
    assert isinstance(draft.spec, AgentSpec)
    # Not the alert's title, since this one names the branch, which may be public.
    title = f"{one_line(draft.text, 60)} (after #{source.id})"
    draft = replace(draft, title=title, spec=replace(draft.spec, evidence=evidence))
    origin = principal.origin
    poster = Poster(origin, [origin.person, SOME_MEMBER], access.conversation(origin))
    return await posting.post(tx, access, poster, draft, root=source.card_id)
