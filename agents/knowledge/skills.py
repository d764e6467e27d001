"""The skills that were taught in chat, with their versions, and which skills each task used.

An empty space stands for the whole team.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from agents.knowledge.skill_format import Skill
from router.failures import Refused
from router.store import Reader, Row, Tx

MAX_SKILLS, MAX_BODY = 100, 12_000
"""In one space or for the whole team, and in characters. An approver must be able to read a skill in a chat."""
NAMED = "space = :space AND name = :name"


@dataclass(frozen=True, slots=True)
class Use:
    name: str
    source: str
    at: float


def of_row(row: Row) -> Skill:
    columns = {**row, "in_use": bool(row["in_use"])}
    return Skill(kind="space" if row["space"] else "team", place=columns.pop("space"), **columns)


def by_name(*groups: Iterable[Skill]) -> dict[str, Skill]:
    """Of skills that share a name, the one that agents get."""
    order = ("repository", "folder", "team", "space")
    ranked = sorted((skill for group in groups for skill in group), key=lambda skill: order.index(skill.kind))
    return dict(sorted({skill.name: skill for skill in ranked}.items()))


async def in_use(db: Reader, space: str, name: str) -> list[Skill]:
    """The space's skill of that name and the team's, as far as they exist."""
    sql = "SELECT * FROM skills WHERE space IN ('', :space) AND name = :name AND in_use = 1"
    return [of_row(row) for row in await db.all(sql, space=space, name=name)]


async def latest(db: Reader, space: str | None) -> list[Skill]:
    """The version in use of each skill, or the last version of a deleted one. None stands for every space."""
    sql = f"""
        SELECT space, name, version, in_use, description, author, approver, at, body FROM (
            SELECT *, row_number() OVER (PARTITION BY space, name ORDER BY in_use DESC, version DESC) AS position
            FROM skills {"" if space is None else "WHERE space IN ('', :space)"}
        ) AS ranked WHERE position = 1 ORDER BY name, space DESC
    """
    return [of_row(row) for row in await db.all(sql, space=space)]


async def versions(db: Reader, space: str, name: str) -> list[Skill]:
    """The newest first."""
    rows = await db.all(f"SELECT * FROM skills WHERE {NAMED} ORDER BY version DESC", space=space, name=name)
    return [of_row(row) for row in rows]


async def check_room(db: Reader, space: str, name: str) -> None:
    sql = "SELECT count(*) FROM skills WHERE space = :space AND name <> :name AND in_use = 1"
    if await db.value(sql, space=space, name=name) >= MAX_SKILLS:
        whose = "This space" if space else "The team"
        raise Refused(f"{whose} has {MAX_SKILLS} skills, the most it can. An admin can `/skills delete NAME` one.")


async def save(tx: Tx, space: str, name: str, **columns: str) -> int:
    """Add a version, put it in use, and return its number."""
    await tx.lock("skills")  # The team's are saved from any space.
    await check_room(tx, space, name)
    await put_in_use(tx, space, name, None)
    version: int = await tx.value(
        f"SELECT coalesce(max(version), 0) + 1 FROM skills WHERE {NAMED}", space=space, name=name
    )
    await tx.insert("skills", space=space, name=name, version=version, in_use=1, at=tx.now(), **columns)
    return version


async def put_in_use(tx: Tx, space: str, name: str, version: int | None) -> None:
    """With None, no version is in use."""
    await tx.run(f"UPDATE skills SET in_use = 0 WHERE {NAMED} AND in_use = 1", space=space, name=name)
    if version:
        await check_room(tx, space, name)
        sql = f"UPDATE skills SET in_use = 1 WHERE {NAMED} AND version = :version"
        await tx.run(sql, space=space, name=name, version=version)


async def record_use(tx: Tx, task_id: int, skill: Skill) -> None:
    await tx.insert_if_new("skill_uses", task_id=task_id, name=skill.name, source=skill.source, at=tx.now())


async def used_by(db: Reader, task_id: int) -> list[Use]:
    rows = await db.all("SELECT name, source, at FROM skill_uses WHERE task_id = :id ORDER BY at, name", id=task_id)
    return [Use(**row) for row in rows]
