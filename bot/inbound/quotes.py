"""Finding what a reply quotes, where the platform gives only its id."""

from dataclasses import replace

from router.gateway.intake import dedupe_key
from router.inbox import files, inbox
from router.messages import Message
from router.messages.types import Quote
from router.outbox import outbox
from router.store import Reader

ID_ONLY = ("whatsapp", "terminal")
UNKNOWN = Quote("[The platform does not pass this message on, and it is no longer stored here.]")


async def with_quote(db: Reader, message: Message, *, of_a_task: bool) -> Message:
    """A task's own messages are not looked for, since its teammate knows them."""
    if message.address.platform not in ID_ONLY or not message.reply_to or message.source == "button":
        return message
    if earlier := await inbox.with_key(db, dedupe_key(message.address, message.reply_to)):
        stored = await files.again(db, earlier.id)
        text = "\n".join(filter(None, (earlier.content, earlier.details.quoted)))
        quote = Quote.of(text, stored, earlier.sender)
        return replace(message, quotes=(quote, *message.quotes), attachments=message.attachments + stored)
    if of_a_task:
        return message
    sent = await outbox.shown_as(db, message.address, message.reply_to)
    return replace(message, quotes=(Quote(sent.content, ours=True) if sent else UNKNOWN, *message.quotes))
