"""Messages between agents."""

from dataclasses import replace

from pydantic import Field

from agents.board import agent_messages
from agents.team import roster
from agents.tools.tool import Arguments, Caller, tool
from router.failures import Refused
from router.inbox.inbox import Details, InboxMessage, Kind
from router.store import Tx

MAX_MESSAGE = 20_000
MAX_BROADCAST = 50


def message_to(
    caller: Caller, tx: Tx, to: str, content: str, kind: Kind = "agent", review: tuple[int, str, str] | None = None
) -> InboxMessage:
    """Build a message that carries the caller's origin, rights and budget."""
    if kind == "agent" and caller.hops >= agent_messages.MAX_HOPS:
        raise Refused(
            f"Agents have passed {agent_messages.MAX_HOPS} messages along with no person. Finish with what you have."
        )
    task = caller.task
    details = Details(
        actors=tuple(caller.actors),
        hops=caller.hops + 1,
        payer=caller.payer,
        budget=caller.root_id,
        conversation=caller.conversation,
        review=review,
    )
    if task:
        sender = task.id if task.spec.is_listed else task.spec.caller
        details = replace(details, task=sender, root=task.card_id, depth=task.spec.depth)
    message = InboxMessage("teammate", to, caller.origin, caller.name, content, tx.now(), kind, details=details)
    return replace(message, mailbox="lead", recipient=caller.conversation) if to == roster.LEAD else message


class Verdict(Arguments):
    request_id: str = Field(description="As the request gave it")
    approve: bool = Field(description="Whether you agree")
    feedback: str = Field("", max_length=MAX_MESSAGE, description="Why, or what to change")


class Content(Arguments):
    content: str = Field(min_length=1, max_length=MAX_MESSAGE, description="The reader sees nothing else of your work")


class Send(Content):
    to: str = Field(description='A teammate\'s name, or "lead"')


@tool("ask_for_work", who="both")
async def send_message(caller: Caller, tx: Tx, args: Send) -> str:
    """Write to another agent. It does not wait for an answer, and agents can pass on 6 messages in a row."""
    to = roster.as_tag(args.to)
    if to == caller.name:
        raise Refused("That is you.")
    if to != roster.LEAD and (await roster.named(tx, to, caller.origin.space)).stopped:
        raise Refused(f"{to} is stopped.")
    await agent_messages.send(tx, message_to(caller, tx, to, args.content))
    return f"Sent to {to}."


@tool("ask_for_work", who="both")
async def broadcast(caller: Caller, tx: Tx, args: Content) -> str:
    """Write to every working or named teammate, up to 50. Each then makes a model call, so use it rarely."""
    if (caller.task and not caller.task.spec.is_listed) or (caller.message and caller.message.kind != "person"):
        raise Refused("Answering an agent with a broadcast would multiply the messages. Use send_message.")
    team = [mate for mate in await roster.serving(tx, caller.origin.space) if mate.name != caller.name]
    # A generalist with no task remembers nothing, so waking it would only cost money.
    names = [mate.name for mate in team if not mate.stopped and (mate.lasting or mate.state == "work")]
    for name in names[:MAX_BROADCAST]:
        await agent_messages.send(tx, message_to(caller, tx, name, args.content))
    return f"Sent to {', '.join(names[:MAX_BROADCAST]) or 'no one'}."


@tool("look")
async def read_inbox(caller: Caller, tx: Tx, args: Arguments) -> str:
    """Read your unread messages. They also arrive by themselves before each of your turns, so never poll."""
    messages = await agent_messages.for_task(tx, caller.own_task)
    # A message with files is left unread, so that the next model call gets it together with its files.
    messages = [message for message in messages if not message.details.files]
    await agent_messages.take(tx, caller.own_task, messages)
    return "\n".join(message.tagged() for message in messages) or "Nothing is unread for this task."
