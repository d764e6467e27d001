"""Taking a changed config into the running one, as far as that is possible without a restart."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from bot.config.schema import CHAT_PLATFORMS, Config
from router.config.settings import PlatformAccess

FIXED_TABLES = ("store", "node", "log", "web", "webhook_listener", "retention")
FIXED_TEAM_KEYS = ("workspace", "messages_per_minute")
PEOPLE_KEYS = PlatformAccess.model_fields.keys() - {"sends_per_second"}


@dataclass(slots=True)
class Changes:
    """Tables and keys, never values, which may be secret."""

    applied: list[str] = field(default_factory=list)
    need_restart: list[str] = field(default_factory=list)
    tables: set[str] = field(default_factory=set)
    """The names of the tables in `applied`."""


def apply(running: Config, wanted: Config) -> Changes:
    """Every part of the service shares the one `Config`, so replacing a table there changes it for all at once."""
    changes = Changes()
    for name in Config.model_fields:
        old, new = getattr(running, name), getattr(wanted, name)
        possible = _possible_now(name, old, new)
        changes.need_restart += _differences(name, possible, new)
        if applied := [*_differences(name, old, possible)]:
            changes.applied += applied
            changes.tables.add(name)
            if name in CHAT_PLATFORMS:  # Its adapter holds the table.
                for key in PEOPLE_KEYS:
                    setattr(old, key, getattr(possible, key))
            else:
                setattr(running, name, possible)
    return changes


def _possible_now(name: str, old: Any, new: Any) -> Any:
    if name in FIXED_TABLES or (name in CHAT_PLATFORMS and old is None):
        return old
    if name in CHAT_PLATFORMS:  # A platform that was removed stays connected until the restart, but lets no one in.
        people = {key: getattr(new, key, ()) for key in PEOPLE_KEYS}
        if name == "slack":  # It asks who is in a group only for those that it started with.
            people["allow_groups"] = tuple(group for group in people["allow_groups"] if group in old.allow_groups)
        return old.model_copy(update=people)
    return new.model_copy(update={key: getattr(old, key) for key in FIXED_TEAM_KEYS}) if name == "team" else new


def _differences(table: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        if isinstance(old, dict) and list(old) != list(new):  # The first approval rule that matches is the one.
            yield f"[{table}] reordered"
    elif old is None or new is None:
        yield f"[{table}] {'added' if old is None else 'removed'}"
    elif isinstance(old, BaseModel):
        keys = [key for key in type(old).model_fields if getattr(old, key) != getattr(new, key)]
        yield f"[{table}] {', '.join(keys)}"
    else:
        for name in old | new:
            yield from _differences(f"{table}.{name}", old.get(name), new.get(name))
