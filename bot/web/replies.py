"""Replying to a task from its page. The reply is delivered by the code that delivers one in the task's thread."""

from collections.abc import Sequence
from dataclasses import replace

from agents.board import Principal, Task, notices, threads, views
from agents.board.permissions import may_run
from agents.board.posting import MAX_TEXT
from bot.commands.call import Answer
from bot.inbound import to_agents
from bot.inbound.arrival import Arrival
from bot.web.site import Site, in_their_own_space
from router.failures import Refused
from router.gateway.intake import Routed
from router.inbox import inbox
from router.markdown.quoting import literal
from router.messages import Attachment, Message, Sender
from router.messages.types import stamp_of
from router.text import clipped

QUOTED_CHARACTERS = 1500


class PageArrival(Arrival):
    async def refuse(self, why: str) -> Routed:
        """The page shows the refusal, and keeps the text."""
        raise Refused(why)

    def with_history(self) -> Sequence[Attachment]:
        return ()


async def offered(site: Site, principal: Principal, task: Task) -> str:
    """What a reply from this person would do: `steer`, `continue`, or nothing."""
    runbook = site.config.runbooks.get(task.spec.runbook)
    if not principal.may("ask_for_work") or (runbook and not may_run(principal.role, runbook)):
        return ""
    effect = await threads.effect(site.db, principal, [task.id])
    return "steer" if effect.steers else "continue" if effect.continues else ""


async def send(site: Site, principal: Principal, number: int, stamp: str, text: str, dedupe: str | None) -> Answer:
    """Raises `Refused`, and then changes nothing."""
    principal.require("ask_for_work", "reply to a task")
    if not 0 < len(text) <= MAX_TEXT:
        raise Refused(f"A reply has from 1 to {MAX_TEXT:,} characters.")
    async with site.db.transaction() as tx:
        task = await views.visible(tx, principal, number)
        if dedupe and await inbox.has(tx, dedupe):
            return Answer(f"Your reply had reached #{task.id} already.")
        if stamp and stamp != stamp_of(task.created_at):
            raise Refused("This page shows other work, which this database does not hold. Nothing was sent.")
        effect = await threads.effect(tx, principal, [task.id])
        if effect.answers or effect.questions:
            raise Refused(f"#{task.id} has a question. Answer that first.")
        if not (effect.steers or effect.continues):
            raise Refused(f"#{task.id} takes no replies. Post a new task instead.")
        origin = replace(in_their_own_space(principal).origin, asked_at=tx.now())
        message = Message("", origin.address, Sender(origin.user, origin.name), tx.now(), text, in_thread=True)
        arrival = PageArrival(tx, message, dedupe, origin, principal.role)
        await to_agents.deliver(arrival, effect, site.access, site.config)
        # Otherwise the people in the thread would see the task change course with no cause.
        news = f"{origin.label} wrote to #{task.id} in the dashboard:\n{clipped(text, QUOTED_CHARACTERS)}"
        await notices.tell(tx, task, literal(news), notify=False)
    return Answer(f"#{task.id} reads it before its next step." if effect.steers else f"#{task.id} goes on.")
