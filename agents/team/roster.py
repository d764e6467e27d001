"""The team. A teammate is a row, not a coroutine: any worker runs it, and the roster outlives restarts."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, Self

from agents.config.settings import CrewSettings, TeammateSettings
from agents.team.claims import WORK
from router.failures import Refused
from router.store import Reader, Row, Tx
from router.text import did_you_mean

LEAD = "lead"
GENERALIST = "mate-"
Source = Literal["config", "spawned", "generalist", "relief"]
"""A relief is a copy of a busy teammate that takes one urgent task."""

# A teammate may still hold a task after a node with another config has removed it from the roster.
REGISTER = """
    INSERT INTO teammates (name, source, state, space, idle_since, spec)
    VALUES (
        :name, :source, coalesce((SELECT 'work' FROM tasks WHERE owner = :name AND lease_until IS NOT NULL), 'idle'),
        :space, :now, :spec
    )
    ON CONFLICT (name) DO UPDATE SET source = excluded.source, space = excluded.space, spec = excluded.spec
    RETURNING *
"""
DISMISS_RELIEF = """
    DELETE FROM teammates WHERE name IN (
        SELECT name FROM teammates WHERE source = 'relief' AND state <> 'work'
            AND name NOT IN (SELECT recipient FROM inbox WHERE state = 'unread' AND mailbox = 'teammate')
        FOR UPDATE SKIP LOCKED
    )
"""
SHUT_DOWN_IDLE = """
    UPDATE teammates SET state = 'shutdown'
    WHERE name IN (SELECT name FROM teammates WHERE state = 'idle' AND idle_since < :since FOR UPDATE SKIP LOCKED)
"""
# Generalists are ordered by length first, so that mate-10 follows mate-9.
SERVING = """
    SELECT * FROM teammates WHERE space = '' OR space = :space OR :everywhere = 1
    ORDER BY source, length(name) * CASE source WHEN 'generalist' THEN 1 ELSE 0 END, name
"""


@dataclass(frozen=True, slots=True)
class Teammate:
    name: str
    source: Source
    state: Literal["work", "idle", "shutdown"]
    stopped: int
    space: str
    """The one space that it serves, or empty for all."""
    idle_since: float
    spec: str

    @classmethod
    def of(cls, row: Row) -> Self:
        return cls(**row)

    @property
    def settings(self) -> TeammateSettings:
        return _settings(self.spec)

    @property
    def lasting(self) -> bool:
        """Whether the config or the lead named it. Other teammates are made on demand."""
        return self.source in ("config", "spawned")

    def serves(self, space: str) -> bool:
        return self.space in ("", space)

    def takes_any_work(self, space: str) -> bool:
        return self.serves(space) and not self.settings.reserved

    @property
    def pins(self) -> list[str]:
        """The routes that `to:` gives it alone, or with the others of its role."""
        return [pin_to(self.name), pin_to(as_tag(self.settings.role))]

    @property
    def routes(self) -> list[str]:
        return [*self.pins, *map(as_tag, (self.settings.role, *self.settings.tags))]

    @property
    def status(self) -> str:
        if self.stopped:
            return "stopping" if self.state == "work" else "stopped"
        return {"work": "working", "idle": "idle", "shutdown": "shut down until there is work"}[self.state]


@lru_cache(maxsize=256)
def _settings(spec: str) -> TeammateSettings:
    try:
        return TeammateSettings.model_validate_json(spec)
    except ValueError:  # It shows in the team's list, and has no optional tools.
        return TeammateSettings(role="unreadable", tools=())


def as_tag(word: str) -> str:
    return "-".join(word.lower().split()).lstrip("@#-")


def pin_to(name_or_role: str) -> str:
    """The route of a task that no one else may take."""
    return f"@{name_or_role}"


def pinned_to(route: str) -> str:
    """The name or role in a pin. Empty for any other route."""
    return route[1:] if route.startswith("@") else ""


def relief_name(original: str, number: int) -> str:
    return f"{original}+{number}"


def original_of(name: str) -> str:
    """The teammate of which a relief is a copy. For anyone else, their own name."""
    return name.partition("+")[0]


def names_and_roles(configured: Mapping[str, TeammateSettings]) -> list[str]:
    return [word for name, settings in configured.items() for word in (name, as_tag(settings.role))]


def is_reserved(name: str) -> bool:
    return name == LEAD or name.startswith(GENERALIST)


async def register(tx: Tx, name: str, source: Source, settings: TeammateSettings, space: str = "") -> Teammate:
    tx.notify(WORK)
    (row,) = await tx.all(REGISTER, name=name, source=source, space=space, spec=settings.model_dump_json())
    return Teammate.of(row)


async def match_config(tx: Tx, configured: Mapping[str, TeammateSettings], generalists: bool = False) -> list[str]:
    """Returns the names of those who have left."""
    for name, settings in configured.items():
        await register(tx, name, "config", settings)
    if configured and not generalists:
        await tx.run("DELETE FROM teammates WHERE source = 'generalist'")
    sql = "DELETE FROM teammates WHERE source = 'config' AND name NOT IN :names RETURNING name"
    return await tx.column(sql, names=list(configured))


async def get(db: Reader, name: str) -> Teammate | None:
    row = await db.one("SELECT * FROM teammates WHERE name = :name", name=name)
    return Teammate.of(row) if row else None


async def locked(tx: Tx, name: str) -> Teammate | None:
    """It cannot be stopped until the transaction ends."""
    row = await tx.one("SELECT * FROM teammates WHERE name = :name FOR UPDATE", name=name)
    return Teammate.of(row) if row else None


async def serving(db: Reader, space: str | None) -> list[Teammate]:
    """Those who serve one space, or everyone."""
    return [Teammate.of(row) for row in await db.all(SERVING, space=space or "", everywhere=int(space is None))]


async def named(db: Reader, name: str, space: str | None) -> Teammate:
    teammate = await get(db, as_tag(name))
    if teammate is None or (space is not None and not teammate.serves(space)):
        known = [teammate.name for teammate in await serving(db, space)]
        raise Refused(f"There is no teammate named {name}.{did_you_mean(name, known)}")
    return teammate


async def pin(db: Reader, configured: Mapping[str, TeammateSettings], to: str, space: str) -> str:
    """The route for `to:`, which names a teammate or a role."""
    spawned = [teammate for teammate in await serving(db, space) if teammate.source == "spawned"]
    known = {*names_and_roles(configured), *(pinned_to(pin) for teammate in spawned for pin in teammate.pins)}
    if as_tag(to) in known:
        return pin_to(as_tag(to))
    if not known:
        raise Refused("The team has only generalists, who are all alike. Leave out `to:`, or configure teammates.")
    raise Refused(f"No teammate or role is named {to}.{did_you_mean(to, known)} There are: {', '.join(sorted(known))}.")


async def check_anyone_takes(db: Reader, settings: CrewSettings, route: str, space: str) -> None:
    """Refuse work that would wait for ever, because every teammate is reserved for other work."""
    if settings.has_generalists or not all(mate.reserved for mate in settings.teammates.values()):
        return
    if not any(mate.takes_any_work(space) or route in mate.routes for mate in await serving(db, space) if mate.lasting):
        raise Refused(
            f"Every teammate is reserved for its own work. Name one with `to:` ({', '.join(settings.teammates)}), "
            "or have the operator set `generalists = true` under [team]."
        )


async def set_working(tx: Tx, name: str) -> None:
    await tx.run("UPDATE teammates SET state = 'work' WHERE name = :name", name=name)


async def set_free(tx: Tx, name: str) -> None:
    state = "CASE stopped WHEN 1 THEN 'shutdown' ELSE 'idle' END"
    await tx.run(f"UPDATE teammates SET state = {state}, idle_since = :now WHERE name = :name", name=name)
    tx.notify(WORK)


async def set_stopped(tx: Tx, name: str, stopped: bool) -> None:
    """A working teammate finishes its task first."""
    state = "CASE WHEN state = 'work' THEN 'work' WHEN :stopped = 1 THEN 'shutdown' ELSE 'idle' END"
    sql = f"UPDATE teammates SET stopped = :stopped, state = {state}, idle_since = :now WHERE name = :name"
    await tx.run(sql, name=name, stopped=int(stopped))
    tx.notify(WORK)


async def time_out(tx: Tx, idle_seconds: float) -> None:
    await tx.run(DISMISS_RELIEF)
    await tx.run(SHUT_DOWN_IDLE, since=tx.now() - idle_seconds)
