"""The numbers behind `/metrics`. All come from the database, so every node reports the same, across restarts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from agents.board.kinds import LISTED
from agents.board.task import FINISHED, UNFINISHED
from agents.model.ledger import CORRECTED, EVERYONE, Ledger
from agents.reports import messages
from agents.reports.health import Health
from agents.reports.trends import NEVER_REOPENED, ONLY_QUEUED, PATTERNS
from router.store import Reader

WINDOW_SECONDS, SAMPLE = 600, 2000
QUANTILES = (0.5, 0.95, 0.99)

OPEN = " UNION ALL ".join(
    f"SELECT '{state}' AS state, count(*) AS count FROM tasks WHERE state = '{state}' AND {LISTED}"
    for state in UNFINISHED
)
READY = f"""
    SELECT count(*) AS count, min(coalesce(ready_at, created_at)) AS oldest FROM tasks
    WHERE state = 'pending' AND blockers = 0 AND due_at IS NULL AND {LISTED}
"""
ENDED = f"""
    SELECT state || '' AS state, count(*) AS count FROM tasks WHERE ended_at >= :since AND {LISTED} GROUP BY 1
"""
TIMES = f"""
    SELECT CASE WHEN {ONLY_QUEUED} AND {NEVER_REOPENED} THEN started_at - created_at END AS waited,
        ended_at - started_at AS ran FROM tasks
    WHERE ended_at >= :since AND {LISTED} ORDER BY ended_at DESC LIMIT :sample
"""
UNSENT = """
    SELECT platform, count(*) AS count, min(created_at) AS oldest, sum(attempts) AS tries FROM outbox
    WHERE state = 'pending' GROUP BY platform
"""
DELIVERIES = """
    SELECT sent_at - created_at FROM (SELECT created_at, sent_at FROM outbox ORDER BY id DESC LIMIT :sample) AS latest
    WHERE sent_at >= :since
"""
UNREAD = "SELECT count(*) AS count, min(received_at) AS oldest FROM inbox WHERE state = 'unread' AND kind <> 'note'"
REQUESTS = "SELECT count(*) AS count, min(created_at) AS oldest FROM requests WHERE state = 'open' AND reminded_at >= 0"
# The highest id survives pruning, which a count of rows would not.
ATTEMPTS = "SELECT coalesce(max(id), 0) FROM attempts"
SPENT = f"SELECT coalesce(sum({CORRECTED}), 0) FROM spend WHERE person = ''"


@dataclass(frozen=True, slots=True)
class Reading:
    name: str
    help: str
    values: float | dict[str, float]
    label: str = ""
    """What the keys of `values` are."""

    @property
    def kind(self) -> str:
        """Prometheus allows the label `quantile` only on a summary."""
        return "summary" if self.label == "quantile" else "counter" if self.name.endswith("_total") else "gauge"


async def read(db: Reader, ledger: Ledger, health: Health) -> list[Reading]:
    today, cap = (await ledger.today(db, EVERYONE, ledger.day(db.now())))[EVERYONE]
    up = {part.name: float(not part.failing) for part in health.platforms}
    return [
        *await _tasks(db),
        *await _messages(db, list(up)),
        Reading("platform_up", "1 while the platform is connected and takes what is sent.", up, "platform"),
        Reading("spend_usd_all_time", "Model spend since the database was made.", await db.value(SPENT)),
        Reading("spend_usd_today", "Model spend today, with calls in flight.", today),
        Reading("spend_cap_usd_today", "Today's cap for the team.", cap),
        Reading("workers", "Worker nodes that are running.", health.worker_count),
        Reading("paused", "1 while work is paused.", health.pause is not None),
        Reading("model_problem", "1 while a model is missing or failing.", health.model_failing),
    ]


async def _tasks(db: Reader) -> list[Reading]:
    since = db.now() - WINDOW_SECONDS
    ended: dict[str, float] = dict.fromkeys(FINISHED, 0.0)
    ended |= {row["state"]: row["count"] for row in await db.all(ENDED, since=since)}
    times = await db.all(TIMES, since=since, sample=SAMPLE, **PATTERNS)
    return [
        Reading("tasks", "Unfinished tasks.", {row["state"]: row["count"] for row in await db.all(OPEN)}, "state"),
        *_queue(db, "tasks_ready", "tasks that a teammate could take now", **(await db.all(READY))[0]),
        *_queue(db, "requests_open", "questions and approvals that wait for a person", **(await db.all(REQUESTS))[0]),
        Reading("tasks_ended_10m", "Tasks that ended in the last 10 minutes.", ended, "state"),
        _quantiles("task_wait_seconds", "From posting a task to its start", (row["waited"] for row in times)),
        _quantiles("task_run_seconds", "From a task's start to its end", (row["ran"] for row in times)),
        Reading("task_failed_attempts_total", "Attempts at tasks that failed.", await db.value(ATTEMPTS)),
    ]


async def _messages(db: Reader, platforms: Sequence[str]) -> list[Reading]:
    now = db.now()
    unsent: dict[str, Counter[str]] = {name: Counter() for name in platforms}
    for row in await db.all(UNSENT):
        unsent[row["platform"]] = Counter(count=row["count"], age=now - row["oldest"], tries=int(row["tries"]))

    def of_unsent(name: str, text: str, key: str) -> Reading:
        return Reading(name, text, {platform: sums[key] for platform, sums in unsent.items()}, "platform")

    deliveries = await db.column(DELIVERIES, since=now - WINDOW_SECONDS, sample=SAMPLE)
    return [
        *_queue(db, "inbox_unread", "messages that no agent has read", **(await db.all(UNREAD))[0]),
        of_unsent("outbox_pending", "Replies that are not sent yet.", "count"),
        of_unsent("outbox_pending_oldest_seconds", "The age of the oldest of them.", "age"),
        of_unsent("outbox_pending_retries", "The failed tries that they have had.", "tries"),
        _quantiles("delivery_seconds", "From queueing a reply to its delivery", deliveries),
        Reading("dead_letters", "Replies that were set aside.", await messages.dead_letter_count(db)),
    ]


def _queue(db: Reader, name: str, what: str, count: int, oldest: float | None) -> Iterator[Reading]:
    yield Reading(name, f"The number of {what}.", count)
    yield Reading(f"{name}_oldest_seconds", f"The longest wait among the {what}.", db.now() - oldest if oldest else 0)


def _quantiles(name: str, what: str, seconds: Iterable[float | None]) -> Reading:
    ordered = sorted(value for value in seconds if value is not None)
    values = {str(q): ordered[int(q * len(ordered))] if ordered else float("nan") for q in QUANTILES}
    return Reading(name, f"{what}, over the last 10 minutes.", values, "quantile")
