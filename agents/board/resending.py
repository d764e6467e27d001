"""Sending a dead letter again, so that the board goes on updating the message that does arrive."""

from router.outbox import outbox
from router.store import Tx

OF_REQUEST = "(id = :task OR root_id = :task OR parent_id = :task)"
REPOINT = (
    f"UPDATE tasks SET card_id = :new WHERE {OF_REQUEST} AND card_id = :old",
    "UPDATE requests SET outbox_id = :new WHERE task_id = :task AND outbox_id = :old",
    # An approver's copy has no subject. Only open requests have rows here, so the table is small.
    "UPDATE request_messages SET outbox_id = :new WHERE outbox_id = :old",
)


async def send_again(tx: Tx, entry_id: int) -> None:
    new_id = await outbox.send_again(tx, entry_id)
    entry = await outbox.get(tx, new_id)
    assert entry
    for sql in REPOINT:
        await tx.run(sql, task=entry.subject, old=entry_id, new=new_id)
    if entry.reply.card:  # It shows the task as it was when the card was first queued.
        outbox.refresh(tx, new_id)
