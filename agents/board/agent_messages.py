"""Messages between agents, and how an idle teammate comes to read its own."""

from collections.abc import Callable
from dataclasses import replace

from agents.board import handover, posting
from agents.board.claiming import Claim
from agents.board.kinds import MessageSpec
from agents.board.posting import Poster, TaskDraft
from agents.board.task import PRIORITIES, Task
from agents.team import conversations, roster
from agents.team.claims import WORK
from agents.team.roster import Teammate
from router.access import Access, audit
from router.failures import Refused
from router.inbox import InboxMessage, inbox
from router.store import Tx

MAX_HOPS = 6
"""Messages that can follow from one another with no person in between."""
TURN_PRIORITY = PRIORITIES.index("high")

WITH_MAIL = """
    SELECT * FROM teammates WHERE state <> 'work' AND stopped = 0
        AND name IN (SELECT recipient FROM inbox WHERE state = 'unread' AND mailbox = 'teammate')
    ORDER BY idle_since
"""
INTERRUPTED = f"SELECT 1 FROM tasks WHERE {handover.KEPT_FOR} AND blockers = 0 LIMIT 1"
"""A task that a restart took out of the teammate's hands, which it finishes before it shuts down."""


async def claim_turns(tx: Tx, access: Access, node: str, room: int, can_try: Callable[[str], bool]) -> list[Claim]:
    """Give each free teammate its oldest message. A turn is a hidden task, so it is leased and can be resumed."""
    claims: list[Claim] = []
    for teammate in map(Teammate.of, await tx.all(WITH_MAIL)):
        (message,) = await inbox.unread(tx, "teammate", teammate.name, limit=1)
        try:
            async with tx.undone_on_error():
                if message.damage:
                    raise Refused(message.damage)
                if message.kind == "shutdown":
                    if not await tx.all(INTERRUPTED, owner=teammate.name):
                        await answer_shutdown(tx, teammate.name, message, True, "It was idle.")
                elif len(claims) < room and can_try(teammate.settings.model):
                    turn = await _turn_for(tx, access, message)
                    claims.append(Claim(await handover.take(tx, turn, teammate.name, node), teammate))
        except Refused as refusal:
            await inbox.set_aside(tx, message, str(refusal))
    return claims


async def _turn_for(tx: Tx, access: Access, message: InboxMessage) -> Task:
    details = message.details
    spec = MessageSpec(payer=details.payer, hops=details.hops, caller=details.task, depth=details.depth)
    draft = TaskDraft(message.tagged(), spec, f"A message from {message.sender}", TURN_PRIORITY)
    poster = Poster(message.origin, message.actors, details.conversation, root_id=details.budget)
    await inbox.mark(tx, [message.id])
    return await posting.post(tx, access, poster, draft, root=details.root)


async def for_task(tx: Tx, task: Task) -> list[InboxMessage]:
    """What a working teammate reads now: messages to its task, and those to itself that share the task's origin.

    Its other messages wait until it is free, so that they spend their own budget and answer in their own thread.
    """
    messages = []
    for message in await inbox.unread(tx, "task", str(task.id)):
        if message.damage:
            await inbox.set_aside(tx, message, message.damage)
        else:
            messages.append(message)
    for message in await inbox.unread(tx, "teammate", task.owner):
        if message.kind == "shutdown" and not message.details.shown:
            await inbox.set_details(tx, message.id, replace(message.details, shown=True))
            messages.append(message)
        elif (
            message.kind == "agent"
            and not message.damage
            and message.origin == replace(task.origin, asked_at=message.origin.asked_at)
        ):
            messages.append(message)
    return messages


async def take(tx: Tx, task: Task, messages: list[InboxMessage]) -> None:
    """A request to shut down stays unread until it is answered."""
    if not (read := [message for message in messages if message.kind != "shutdown"]):
        return
    await inbox.mark(tx, [message.id for message in read])
    hops = max(message.details.hops for message in read)
    await handover.instruct(tx, task, [person for message in read for person in message.actors], hops)


async def set_stopped(tx: Tx, name: str, stopped: bool, person: str, space: str) -> None:
    await roster.set_stopped(tx, name, stopped)
    # Otherwise a request that is still open would stop it again as soon as it is started.
    await inbox.mark(tx, [ask.id for ask in await inbox.unread(tx, "teammate", name) if ask.kind == "shutdown"])
    await handover.reassign(tx, name)
    await audit.record(tx, person, "stopped" if stopped else "started", space, name)


async def answer_shutdown(tx: Tx, name: str, request: InboxMessage, approve: bool, reason: str) -> None:
    await inbox.mark(tx, [request.id])
    if approve:
        await set_stopped(tx, name, True, request.origin.person, request.origin.space)
    text = f"shutdown_response to request {request.id}: {'approved' if approve else 'declined'}. {reason}"
    await inbox.add(
        tx, InboxMessage("lead", request.details.conversation, request.origin, name, text, tx.now(), "note")
    )


async def send(tx: Tx, message: InboxMessage) -> None:
    if message.mailbox == "lead":
        await conversations.write_to_lead(tx, message)
    else:
        await inbox.add(tx, message)
        tx.notify(WORK)
