"""The append-only record of who asked, approved, ran and cancelled what."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from router.store import Reader, Row, Tx
from router.text import redact

# SQLite's LIKE ignores case by itself, and `lower` would make a search three times as slow there. On PostgreSQL, the
# type `name` brings the C collation, in which `lower` takes half the time. Both then fold only ASCII letters.
DETAIL = "CASE WHEN 'a' LIKE 'A' THEN detail ELSE lower(detail || CAST('' AS name)) END"
MAX_WORDS, RECENT = 8, 2000
CONDITIONS = {
    "person": "person = :person",
    "action": "action = :action",
    "task_id": "task_id = :task_id",
    "since": "at >= :since",
    "until": "at < :until",
    "before_id": "id < :before_id",
}


@dataclass(frozen=True, slots=True)
class Filter:
    words: str = ""
    person: str = ""
    action: str = ""
    task_id: int | None = None
    since: float | None = None
    until: float | None = None
    before_id: int | None = None

    def conditions(self) -> tuple[str, dict[str, Any]]:
        params = {name: value for name, value in asdict(self).items() if name in CONDITIONS and value}
        found = ["1 = 1", *(CONDITIONS[name] for name in params)]
        for n, word in enumerate(self.words.split()[:MAX_WORDS]):
            # Words with other letters are tried in each of their usual forms.
            forms = [word] if word.isascii() else [word, word.lower(), word.capitalize(), word.upper()]
            patterns = {f"word_{n}_{i}": re.sub("[!%_]", r"!\g<0>", form) for i, form in enumerate(forms)}
            either = " OR ".join(f"{DETAIL} LIKE :{name} ESCAPE '!'" for name in patterns)
            found.append(f"({either})")
            params |= {name: f"%{pattern}%".encode().lower().decode() for name, pattern in patterns.items()}
        return " AND ".join(found), params


async def record(tx: Tx, person: str, action: str, space: str, detail: str = "", task_id: int | None = None) -> None:
    detail = redact(detail)
    await tx.insert("audit", at=tx.now(), person=person, action=action, task_id=task_id, space=space, detail=detail)


async def latest(db: Reader, limit: int, offset: int = 0, wanted: Filter = Filter()) -> Sequence[Row]:
    conditions, params = wanted.conditions()
    sql = f"SELECT * FROM audit WHERE {conditions} ORDER BY id DESC LIMIT :limit OFFSET :offset"
    return await db.all(sql, limit=limit, offset=offset, **params)


async def in_use(db: Reader) -> tuple[set[str], set[str]]:
    """The people and the actions of the latest records."""
    sql = "SELECT DISTINCT person, action FROM (SELECT person, action FROM audit ORDER BY id DESC LIMIT :n) AS recent"
    rows = await db.all(sql, n=RECENT)
    return {row["person"] for row in rows}, {row["action"] for row in rows}


async def of_task(db: Reader, task_id: int) -> Sequence[Row]:
    return await db.all("SELECT * FROM audit WHERE task_id = :task_id ORDER BY id", task_id=task_id)


async def count(db: Reader, task_id: int, action: str) -> int:
    sql = "SELECT count(*) FROM audit WHERE task_id = :task_id AND action = :action"
    times: int = await db.value(sql, task_id=task_id, action=action)
    return times
