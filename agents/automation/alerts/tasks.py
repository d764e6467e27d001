"""A webhook's tasks, and its rows in the inbox."""

from collections.abc import Sequence
from dataclasses import replace

from agents.automation.alerts import changes
from agents.automation.alerts.alert import Alert, Source
from agents.board import Principal, posting, validation
from agents.board.kinds import AgentSpec
from agents.board.posting import Poster
from agents.board.task import URGENT, Task
from agents.board.validation import TaskInput
from agents.services import Services
from router.access import names
from router.failures import log
from router.inbox import Details, InboxMessage, inbox
from router.messages import Address
from router.store import Reader, Tx

ONLY_CHANGES = " Only what differs from the alert that set off this task is quoted."


async def post(
    tx: Tx, services: Services, source: Source, alert: Alert, earlier: Task | None, files: Sequence[int] = ()
) -> Task:
    """Post the alert's task in the thread of `earlier`, or else in a new thread."""
    origin = replace(source.origin, trace=await record(tx, source, alert), asked_at=tx.now())
    origin = await names.with_chat_name(tx, origin)
    principal = Principal(origin, await services.access.role(tx, origin.person))
    task_input = TaskInput(source.instructions, after=(), **source.work.options)
    draft = await validation.draft(tx, services.settings, principal, task_input)
    spec = AgentSpec(repo=source.work.repo.lower(), evidence=alert.evidence)
    draft = replace(draft, title=alert.title, files=files, spec=spec)
    draft = posting.at_priority(draft, URGENT) if alert.urgent else draft
    root = earlier.card_id if earlier else None
    return await posting.post(tx, services.access, Poster(origin, [origin.person]), draft, root)


async def record(tx: Tx, source: Source, alert: Alert, task: Task | None = None) -> int:
    """Store the delivery in the inbox. If `task` is unfinished, it gets what has changed as an unread message."""
    origin = replace(source.origin, address=Address("webhook", "", source.name))
    news = "The alert is firing." if alert.firing else "The alert is resolved."
    details = Details(quoted=alert.evidence)
    message = InboxMessage("command", "", origin, origin.person, news, tx.now(), state="read", details=details)
    if task and not task.finished:
        changed = changes.between(task.work.evidence, alert.evidence)
        message = replace(message, content=news + ONLY_CHANGES * bool(changed), details=Details(quoted=changed))
        message = replace(message, mailbox="task", recipient=str(task.id), state="unread")
    trace = await inbox.add(tx, message, _delivery_key(source, alert) if alert.delivery else None)
    log.info("received", trace=trace, webhook=source.name, firing=alert.firing)
    return trace


async def is_redelivered(db: Reader, source: Source, alert: Alert) -> bool:
    return bool(alert.delivery) and await inbox.has(db, _delivery_key(source, alert))


def _delivery_key(source: Source, alert: Alert) -> str:
    return f"{source.origin.person}:{alert.delivery}:{alert.fingerprint}"
