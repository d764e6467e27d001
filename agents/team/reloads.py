"""Asking every node to read its config again."""

from dataclasses import dataclass

from router.messages import Origin
from router.store import Reader, Tx, dump, key_values

TOPIC = "reload"
DONE = "Reloaded on"
REFUSED = "The config was not reloaded, and the old one stays."


class Reconfigured(Exception):
    """Raised between two steps of a run. It then goes on from its transcript, with the new tools and settings."""


@dataclass(frozen=True, slots=True)
class Reload:
    at: float
    asked_by: Origin


async def ask(tx: Tx, origin: Origin) -> None:
    await key_values.put(tx, TOPIC, dump(Reload(tx.now(), origin)))
    tx.notify(TOPIC)


async def latest(db: Reader) -> Reload | None:
    return await key_values.read(db, TOPIC, Reload)
