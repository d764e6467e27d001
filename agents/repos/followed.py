"""The pull requests that tasks have opened or pushed to, as they were last seen on the forge."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from agents.forges.protocol import CheckState, Comment, PullRequest, State, Verdict
from router.store import Reader, Tx, dump
from router.text import one_line, redact

TOPIC = "pull_requests"
KEY = "task_id = :task_id AND repo = :repo AND number = :number"
OF_TASK = """
    SELECT * FROM pull_requests WHERE task_id = :id
    UNION SELECT * FROM pull_requests WHERE top_id = :id ORDER BY task_id, repo, number
"""
HAND_OVER = """
    UPDATE pull_requests SET may_wake = 0
    WHERE repo = :repo AND number = :number AND task_id <> :task_id AND poll_at IS NOT NULL
"""
PUSHED = f"""
    UPDATE pull_requests
    SET title = :title, state = 'open', draft = :draft, ci = '', note = '', may_wake = 1,
        poll_at = :now, active_at = :now
    WHERE {KEY}
"""
STOP = """
    UPDATE pull_requests SET may_wake = 0
    WHERE (task_id = :id OR top_id = :id) AND poll_at IS NOT NULL AND may_wake = 1 RETURNING url
"""


@dataclass(frozen=True, slots=True)
class Followed:
    """A row of `pull_requests`. The schema says what its columns mean."""

    task_id: int
    repo: str
    number: int
    top_id: int
    url: str
    title: str
    branch: str
    state: State
    ci: CheckState | Literal[""]
    review: Verdict | Literal[""]
    conflicts: int
    draft: int
    note: str
    seen: str
    wakes: int
    may_wake: int
    news_at: float | None
    poll_at: float | None
    active_at: float
    merged_at: float | None

    @property
    def key(self) -> dict[str, object]:
        return {"task_id": self.task_id, "repo": self.repo, "number": self.number}

    @property
    def needs_work(self) -> bool:
        return self.state == "open" and bool(
            self.ci == "failed" or self.review == "changes_requested" or self.conflicts
        )

    @property
    def status(self) -> str:
        """Such as `open, CI failed, changes requested`."""
        if self.state != "open":
            return self.state
        ci = f"CI {self.ci}" if self.ci else "no CI result"
        review = self.review.replace("_", " ") or "no verdict yet"
        note = self.note or ("" if self.may_wake else "no longer answered by this task")
        return ", ".join(
            filter(None, ("draft" if self.draft else "open", ci, review, "conflicts" * self.conflicts, note))
        )


def comment_key(comment: Comment) -> str:
    """How `seen` names it."""
    return f"comment:{comment.id}"


async def select(db: Reader, sql: str, **params: object) -> list[Followed]:
    return [Followed(**row) for row in await db.all(sql, **params)]


async def of_task(db: Reader, task_id: int) -> list[Followed]:
    """A task's pull requests, or those of all a plan's tasks."""
    return await select(db, OF_TASK, id=task_id)


async def follow(tx: Tx, task_id: int, top_id: int, repo: str, pull: PullRequest, seen: Iterable[str]) -> None:
    """Record a push. Only the task that pushed last is woken, so that two do not answer one review."""
    key = {"task_id": task_id, "repo": repo, "number": pull.number}
    about = {"url": redact(pull.url), "title": one_line(redact(pull.title), 200), "branch": pull.branch}
    await tx.insert_if_new(
        "pull_requests", **key, **about, top_id=top_id, state="open", seen=dump(list(seen)), active_at=tx.now()
    )
    await tx.run(PUSHED, **key, title=about["title"], draft=int(pull.draft))
    await tx.run(HAND_OVER, **key)
    tx.notify(TOPIC)


async def stop_waking(tx: Tx, task_id: int) -> list[str]:
    """Returns the links of those that could have woken the task. The card still shows their state."""
    return await tx.column(STOP, id=task_id)


async def update(tx: Tx, pull: Followed, **columns: object) -> None:
    changes = ", ".join(f"{name} = :{name}" for name in columns)
    await tx.run(f"UPDATE pull_requests SET {changes} WHERE {KEY}", **pull.key, **columns)
