"""What can hold up all work at once: a pause, and a model that is missing or failing."""

from dataclasses import dataclass

from router.messages import Origin
from router.outbox import outbox
from router.store import Reader, RowReader, Tx, dump, key_values

PAUSE, MODEL = "paused", "model_problem"
IS_PAUSED = f"EXISTS (SELECT 1 FROM facts WHERE key = '{PAUSE}')"
NO_MODEL = "No model is set up (ANTHROPIC_API_KEY)."
"""Short, since it is on every card. `SET_UP_A_MODEL` is said once."""
SET_UP_A_MODEL = "Set that variable, or api_key or base_url under [model] in the config, and start crewline again."


@dataclass(frozen=True, slots=True)
class WorkPause:
    kind: str
    since: float
    text: str

    async def announce(self, tx: Tx, origin: Origin, root: int | None = None) -> None:
        """Tell a space once, however much of its work is waiting."""
        # The terminal has said how when it opened.
        how = f" {SET_UP_A_MODEL}" if self.text == NO_MODEL and origin.address.platform != "terminal" else ""
        reply = origin.reply(f"{self.text}{how} Your request is kept, and will go on by itself.")
        await outbox.add(tx, origin, reply, root=root, once=f"{self.kind}:{self.since}:{origin.space}")


async def current(db: Reader, *, needs_model: bool = True) -> WorkPause | None:
    """A pause comes before a problem with the model."""
    sql = "SELECT key, value FROM facts WHERE key = :pause OR key = :model ORDER BY key DESC LIMIT 1"
    row = await db.one(sql, pause=PAUSE, model=MODEL if needs_model else PAUSE)
    if row is None:
        return None
    return RowReader(row).read("value", WorkPause, lambda: WorkPause(row["key"], 0, "Work is held up."))


async def record(tx: Tx, pause: WorkPause) -> None:
    await key_values.put(tx, pause.kind, dump(pause))
    tx.notify("board")
