"""What the database keeps of tasks' checkouts."""

from dataclasses import asdict, dataclass

from router.store import Reader, Tx

FAILED = ":failed"
"""Follows the commit in `checked` if the check fails, with that commit and without."""
HANDED_ON = """
    SELECT checkouts.* FROM dependencies JOIN checkouts ON checkouts.task_id = needs_id JOIN tasks ON id = needs_id
    WHERE dependencies.task_id = :id AND saved <> '' AND state = 'completed' ORDER BY needs_id, repo
"""
REFUSED = """
    SELECT branch FROM checkouts WHERE refused = 1
        AND task_id IN (SELECT id FROM tasks WHERE id = :id UNION SELECT id FROM tasks WHERE parent_id = :id)
"""


@dataclass(slots=True)
class Record:
    """A row of `checkouts`. The schema says what its columns mean."""

    task_id: int
    repo: str
    directory: str
    branch: str
    base: str
    start: str = ""
    fork_number: int = 0
    held_fork: int = 0
    saved: str = ""
    pushed: str = ""
    refused: int = 0
    checked: str = ""
    verified: str = ""
    opening: int = 0


async def of_task(db: Reader, task_id: int) -> list[Record]:
    rows = await db.all("SELECT * FROM checkouts WHERE task_id = :id ORDER BY directory", id=task_id)
    return [Record(**row) for row in rows]


async def handed_to(db: Reader, task_id: int) -> list[Record]:
    """The checkouts in which the tasks that this one depends on have made commits."""
    return [Record(**row) for row in await db.all(HANDED_ON, id=task_id)]


async def refused_branches(db: Reader, task_id: int) -> list[str]:
    """Those of a task, or of a plan's tasks, whose last push was approved but did not go through."""
    return await db.column(REFUSED, id=task_id)


async def failed_with_base(db: Reader, task_id: int, repo: str) -> str:
    """The task's last checked commit, if it was let through only because the check fails without it too."""
    sql = "SELECT checked FROM checkouts WHERE task_id = :id AND repo = :repo"
    commit = (await db.value(sql, id=task_id, repo=repo) or "").partition(" ")[0]
    return commit.removesuffix(FAILED) if commit.endswith(FAILED) else ""


async def save(tx: Tx, record: Record, pack: bytes = b"") -> None:
    await tx.upsert("checkouts", "task_id, repo", **asdict(record))
    if pack:
        await tx.upsert("saved_commits", "task_id, repo", task_id=record.task_id, repo=record.repo, pack=pack)


async def pack_of(db: Reader, record: Record) -> bytes:
    sql = "SELECT pack FROM saved_commits WHERE task_id = :id AND repo = :repo"
    return await db.value(sql, id=record.task_id, repo=record.repo) or b""
