"""What becomes of a reply that its address will not take."""

from dataclasses import replace

from router.access import Access
from router.messages import Reply
from router.outbox import dead_letters
from router.outbox.entry import Entry, FirstTry
from router.platforms.protocol import Forbidden, Gone, Rejected
from router.store import Tx, dump
from router.text import redact

ELSEWHERE = "\n\nI may not post where you asked, so this comes to you directly."

READDRESS = "UPDATE outbox SET reply = :reply, root = :root, first_try = :first_try WHERE id = :id"


async def fall_back(tx: Tx, access: Access, entry: Entry, error: Exception) -> None:
    """From an edit to a new message, from a thread to its chat, from a chat to a DM, and last to a dead letter."""
    reply = entry.reply
    in_the_chat = replace(reply, address=replace(reply.address, thread=""), reply_to="")
    if entry.replaces:
        await tx.run("UPDATE outbox SET replaces = NULL WHERE id = :id", id=entry.id)
    elif isinstance(error, Gone) and (entry.root or reply.address.thread or reply.reply_to):
        await _readdress(tx, entry, in_the_chat, error)
    elif isinstance(error, Gone | Forbidden) and reply.user and reply.audience != "direct":
        text = reply.text + ELSEWHERE if reply.text and not entry.sent_parts and not entry.draft else reply.text
        await _readdress(tx, entry, replace(in_the_chat, audience="direct", text=text), error)
    else:
        await _give_up(tx, access, entry, error)


async def _readdress(tx: Tx, entry: Entry, reply: Reply, error: Exception) -> None:
    old = entry.reply
    first = entry.first_try or FirstTry(old.address, old.audience, old.reply_to, entry.root, redact(str(error)))
    await tx.run(READDRESS, id=entry.id, reply=dump(reply), root=None, first_try=dump(first))


async def _give_up(tx: Tx, access: Access, entry: Entry, error: Exception) -> None:
    """The dead letter has its first address again, since that is the one to mend and to try again."""
    if first := entry.first_try:
        error = Rejected(
            f"{first.error}; then, {'by DM' if entry.reply.audience == 'direct' else 'in the chat'}: {error}"
        )
        text = entry.reply.text.removesuffix(ELSEWHERE)
        reply = replace(entry.reply, address=first.address, audience=first.audience, reply_to=first.reply_to, text=text)
        await tx.run(READDRESS, id=entry.id, reply=dump(reply), root=first.root, first_try=None)
    await dead_letters.set_aside(tx, access, entry, error)
