"""Setting aside what cannot be sent, where admins will see it."""

from router.access import Access
from router.failures import log
from router.markdown.quoting import literal
from router.outbox import outbox
from router.outbox.outbox import Entry
from router.store import Tx
from router.text import redact

NOTICE = "dead-letter"
NOTICE_SECONDS = 3600


async def set_aside(tx: Tx, access: Access, entry: Entry, error: Exception) -> None:
    why = redact(str(error) or type(error).__name__)
    await tx.run("UPDATE outbox SET state = 'dead', stale = 0, error = :why WHERE id = :id", id=entry.id, why=why)
    log.error("set a reply aside", outbox=entry.id, trace=entry.trace, platform=entry.platform, error=why)
    if (entry.dedupe or "").startswith(NOTICE):
        return
    text = (
        f"I could not deliver a message to {literal(entry.reply.address.place)}: {literal(why)}\n"
        f"`/outbox` lists the dead letters, and `/outbox resend {entry.id}` tries this one again."
    )
    for admin in await access.admins(tx):
        once = f"{NOTICE}:{admin.person}:{tx.now() // NOTICE_SECONDS}"
        await outbox.add(tx, admin, admin.reply(text, audience="direct", hints=True), once=once)
