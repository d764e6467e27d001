"""Replying to a task from its page. The reply is delivered by the code that delivers one in the task's thread."""

from collections.abc import Sequence
from dataclasses import replace

from aiohttp import web

from agents.board import Principal, Task, findings, notices, threads, views
from agents.board.permissions import may_run
from agents.board.posting import MAX_TEXT
from agents.board.threads import Effect
from bot.commands.call import Answer
from bot.inbound import to_agents
from bot.inbound.arrival import Arrival
from bot.web.site import Site, in_their_own_space
from router.failures import Refused
from router.gateway.intake import Routed
from router.inbox import inbox
from router.markdown.quoting import literal
from router.messages import Attachment, Message, Origin, Sender
from router.messages.types import stamp_of
from router.store import Reader
from router.text import clipped

QUOTED_CHARACTERS = 1500
STEERS = "The teammate reads it before its next step."
CONTINUES = "The task goes on from where it ended."
FOLLOWS = "This task could only read, so a new one takes its findings and your words."
ELSEWHERE = "To reply, write in this task's thread, or send /web in its chat and sign in with that link."


class PageArrival(Arrival):
    async def refuse(self, why: str) -> Routed:
        """The page shows the refusal, and keeps the text."""
        raise Refused(why)

    def with_history(self, *, for_a_task: bool = False) -> Sequence[Attachment]:
        return ()


async def _outcome(db: Reader, site: Site, effect: Effect) -> str:
    if await findings.investigation_in(db, site.access, effect):
        return FOLLOWS
    return STEERS if effect.steers else CONTINUES if effect.continues else ""


def _in_thread_of(site: Site, task: Task, writer: Origin) -> Origin:
    """A task that follows from a reply belongs where the first one does, with that space's repositories."""
    user = site.access.accounts(writer.person).get(task.platform, "")
    return replace(task.origin, person=writer.person, name=writer.name, user=user, message_id="")


def is_elsewhere(principal: Principal, task: Task) -> bool:
    """People still see their own tasks in a group that they have left. A reply would use that group's access."""
    return not (task.space == principal.origin.space or task.origin.private or principal.sees_all)


async def offered(site: Site, principal: Principal, task: Task) -> str:
    """What a reply from this person would do, as a sentence. Empty if the task would take none."""
    runbook = site.config.runbooks.get(task.spec.runbook)
    if not principal.may("ask_for_work") or (runbook and not may_run(principal.role, runbook)):
        return ""
    return await _outcome(site.db, site, await threads.effect(site.db, principal, [task.id]))


async def send(site: Site, principal: Principal, number: int, stamp: str, text: str, dedupe: str | None) -> Answer:
    """Raises `Refused`, and then changes nothing."""
    principal.require("ask_for_work", "reply to a task")
    if not 0 < len(text) <= MAX_TEXT:
        raise Refused(f"A reply has from 1 to {MAX_TEXT:,} characters.")
    async with site.db.transaction(principal.origin.space, everything=principal.origin.private) as tx:
        task = await views.visible(tx, principal, number)
        if is_elsewhere(principal, task):
            raise Refused(ELSEWHERE)
        if dedupe and (earlier := await inbox.with_key(tx, dedupe)):
            if earlier.content != text:
                raise web.HTTPConflict(text="This reply was sent before you changed it. Send it again to add this one.")
            return Answer(f"Your reply had reached #{task.id} already.")
        if stamp and stamp != stamp_of(task.created_at):
            raise Refused("This page shows other work, which this database does not hold. Nothing was sent.")
        effect = await threads.effect(tx, principal, [task.id])
        if effect.answers or effect.questions:
            raise Refused(f"#{task.id} has a question. Answer that first.")
        if not (outcome := await _outcome(tx, site, effect)):
            raise Refused(f"#{task.id} takes no replies. Post a new task instead.")
        origin = in_their_own_space(principal).origin
        # Otherwise the people in the thread would see the task change course with no cause.
        news = f"{origin.label} wrote to #{task.id} in the dashboard:\n{clipped(text, QUOTED_CHARACTERS)}"
        await notices.tell(tx, task, literal(news), notify=False)
        origin = replace(_in_thread_of(site, task, origin) if outcome == FOLLOWS else origin, asked_at=tx.now())
        message = Message("", origin.address, Sender(origin.user, origin.name), tx.now(), text, in_thread=True)
        arrival = PageArrival(tx, message, dedupe, origin, principal.role)
        await to_agents.deliver(arrival, effect, site.access, site.config)
    return Answer(f"Sent. {outcome}")
