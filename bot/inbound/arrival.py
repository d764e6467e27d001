"""One message on its way into the inbox, and the answer that it gets at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from agents.board import Principal
from agents.board.posting import MAX_TEXT
from bot.commands.call import Answer
from router.access import Role
from router.failures import log
from router.gateway.intake import Routed
from router.inbox import files, inbox
from router.inbox.inbox import Details, InboxMessage, Mailbox, State
from router.messages import Attachment, Message, Origin
from router.outbox import outbox
from router.store import Tx
from router.text import clipped, redact


@dataclass(slots=True)
class Arrival:
    tx: Tx
    message: Message
    dedupe: str | None
    """None once it is filed. A message that steers several tasks is filed for each, but only one row has the key."""
    origin: Origin
    role: Role

    @property
    def principal(self) -> Principal:
        return Principal(self.origin, self.role)

    @property
    def quoted(self) -> str:
        return clipped(redact(self.message.quoted), MAX_TEXT)

    async def file(
        self, mailbox: Mailbox, recipient: str = "", state: State = "unread", attachments: Sequence[Attachment] = ()
    ) -> int:
        message, origin = self.message, self.origin
        details = Details(files=bool(attachments), quoted=self.quoted, shows_more=message.shows_more)
        inbox_message = InboxMessage(
            mailbox, recipient, origin, origin.label, message.text[:MAX_TEXT], message.time, "person", state, details
        )
        inbox_id = await inbox.add(self.tx, inbox_message, self.dedupe)
        await files.expect(self.tx, inbox_id, message.address.platform, attachments)
        if self.dedupe:
            self.dedupe, self.origin = None, replace(origin, trace=inbox_id)
            log.info("received", trace=inbox_id, platform=message.address.platform, to=mailbox, state=state)
        return inbox_id

    async def reply(self, answer: Answer) -> Routed:
        origin, message = self.origin, self.message
        if message.source == "button" and message.in_thread:  # So that a private answer shows in that thread.
            origin = replace(origin, message_id=message.reply_to)
        return await send_answer(self.tx, origin, answer, message.respond)

    async def refuse(self, why: str) -> Routed:
        if self.dedupe:
            await self.file("none", state="set_aside")
        return await self.reply(Answer(why, "asker")) if why else Routed()

    def with_history(self, *, for_a_task: bool = False) -> Sequence[Attachment]:
        """Its attachments, after the earlier messages of its thread."""
        message = self.message
        if not message.in_thread:
            return message.attachments
        return (files.thread_history(message, for_a_task=for_a_task), *message.attachments)


async def send_answer(tx: Tx, origin: Origin, answer: Answer, respond: str) -> Routed:
    if answer.posted and answer.posted.card_id:
        return Routed("chat", origin.trace)  # The new task's card is the answer.
    audience = "asker" if answer.posted else answer.audience
    reply = origin.reply(answer.text, buttons=answer.buttons, audience=audience, respond=respond, hints=True)
    if audience == "asker" and not origin.private:
        reply = replace(reply, reply_to=origin.message_id)
    await outbox.add(tx, origin, reply)
    return Routed(audience, origin.trace)
