"""In a chat that is behind, a card whose task has already ended goes out with its answer, as one message."""

from dataclasses import replace

from router.markdown.quoting import literal
from router.outbox import outbox
from router.outbox.editor import Describe
from router.outbox.outbox import Entry
from router.store import Tx, dump
from router.store.leases import Lease

MERGED = "UPDATE outbox SET state = 'sent', sent_at = :now, stale = 0, merged_into = :answer WHERE id = :id"
FIRST_UNSENT = "SELECT min(id) FROM outbox WHERE id IN :ids AND state <> 'dismissed'"
MAX_PASSED_OVER = 20
TAKE_OVER = "UPDATE outbox SET reply = :reply WHERE id = :id"


async def merge(tx: Tx, lease: Lease, describe: Describe, card: Entry, following: list[int]) -> bool:
    """`card` must never have been tried. The answer takes its place, also as the root of the task's thread."""
    answer = await outbox.get(tx, await tx.value(FIRST_UNSENT, ids=following[:MAX_PASSED_OVER]) or 0)
    if not (answer and card.subject and (answer.subject, answer.root) == (card.subject, card.id)):
        return False
    reply, (now, _) = answer.reply, await describe(tx, card.subject)
    if answer.damage or not reply.text or reply.hints or now.tone not in ("good", "bad"):
        return False
    title = "" if reply.text.startswith(f"#{card.subject} ") else f"**{literal(now.title)}**\n\n"
    merged = replace(reply, text=title + reply.text, respond=card.reply.respond)
    await tx.run(TAKE_OVER, id=answer.id, reply=dump(merged))
    await lease.write(tx, MERGED, id=card.id, answer=answer.id)
    return True
