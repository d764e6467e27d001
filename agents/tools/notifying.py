"""Notifying people by name."""

from pydantic import Field

from agents.tools.tool import Arguments, Caller, tool
from router.access import audit, mentions
from router.failures import Refused
from router.outbox import outbox
from router.store import Tx

MAX_NOTICES = 3
PEOPLE = f'Up to {mentions.MAX_NOTIFIED} names or ids of people in this chat. "me" is whoever asked'


class Notice(Arguments):
    people: list[str] = Field(min_length=1, description=PEOPLE)
    text: str = Field(min_length=1, max_length=3000, description="What they should know or do, in Markdown")


def _in_a_group(caller: Caller) -> bool:
    return not caller.origin.private and caller.principal.may("ask_for_work")


@tool("ask_for_work", who="both", offered=_in_a_group, only_confirms=True)
async def notify_people(caller: Caller, tx: Tx, args: Notice) -> str:
    """Post a message in this thread that pings these people. Only when asked to, and three times at most. It cannot
    ping a group or a channel. Whoever asked is pinged by the answer anyway."""
    origin, task = caller.origin, caller.task
    task_id, card_id = (task.id, task.card_id) if task else (None, None)
    members = await mentions.in_chat(tx, caller.services.access, origin, args.people)
    reply = origin.reply(args.text, mentions=tuple(member.user for member in members))
    for number in range(MAX_NOTICES):
        once = f"notice:{origin.trace or task_id}:{origin.asked_at}:{number}"
        if await outbox.add(tx, origin, reply, subject=task_id, root=card_id, once=once):
            notified = ", ".join(map(str, members))
            await audit.record(tx, origin.person, "notified", origin.space, notified, task_id)
            return f"Notified {notified}."
    raise Refused(f"One request can notify people {MAX_NOTICES} times.")
