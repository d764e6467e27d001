"""Which rows have outlived their use.

`:transcripts`, `:folders`, `:messages`, `:threads` and `:places` are the times before which each kind is old.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from agents.automation.schedules.storage import Schedule
from router.gateway.presence import WORKER
from router.messages import Address, Reply
from router.store import Reader, RowReader


@dataclass(frozen=True, slots=True)
class Rule:
    table: str
    key: str
    """The columns of its primary key."""
    expired: str
    then: str = ""
    """A statement that goes with each deletion. Its parameters are the key and `owner`."""
    owner: str = "NULL"
    spared: Callable[[Reader], Awaitable[list[int]]] | None = None
    """Returns the ids for `:spared`: rows to keep for a reason that SQL cannot check."""


def in_use(task_id: str, since: str) -> str:
    """SQL: the task, its plan or a task that depends on it is unfinished, or ended after `since`."""
    recent = f"(user_task.ended_at IS NULL OR user_task.ended_at > {since})"
    return f"""(
        EXISTS (SELECT 1 FROM tasks user_task WHERE user_task.id = {task_id} AND {recent})
        OR EXISTS (
            SELECT 1 FROM tasks step JOIN tasks user_task ON user_task.id = step.parent_id
            WHERE step.id = {task_id} AND {recent}
        )
        OR EXISTS (
            SELECT 1 FROM dependencies edge JOIN tasks user_task ON user_task.id = edge.task_id
            WHERE edge.needs_id = {task_id} AND {recent}
        )
    )"""


def _of_unsent(column: str) -> str:
    """SQL for a column of the unsent replies. Each state is queried separately, so that it uses its partial index."""
    halves = (f"SELECT {column} FROM outbox WHERE state = '{state}'" for state in ("pending", "dead"))
    return f"SELECT {column} FROM ({' UNION ALL '.join(halves)}) unsent WHERE {column} IS NOT NULL"


async def _files_still_needed(db: Reader) -> list[int]:
    schedules = await db.all("""SELECT * FROM schedules WHERE spec NOT LIKE '%"files":[]%'""")
    return [*await _files_of_unsent_replies(db), *(file for row in schedules for file in Schedule.of(row).job.files)]


async def _files_of_unsent_replies(db: Reader) -> list[int]:
    rows = await db.all(f"""{_of_unsent("reply")} AND reply NOT LIKE '%"files":[]%'""")
    unreadable = Reply(Address("", "", ""))
    return [file_id for row in rows for file_id in RowReader(row).read("reply", Reply, lambda: unreadable).files]


# Each CASE keeps PostgreSQL from casting a name that is not a number.
TASK_OF_TRANSCRIPT = "CASE WHEN transcript LIKE 'task:%' THEN CAST(substr(transcript, 6) AS BIGINT) END"
TASK_OF_MESSAGE = "CASE WHEN mailbox = 'task' THEN CAST(recipient AS BIGINT) END"
QUIET = "active_at < :transcripts AND due_at IS NULL AND lease_until IS NULL"

# Deleting a transcript's first row moves its owner to a new generation, so that no run resumes from half a transcript.
TASK_TRANSCRIPTS = Rule(
    "steps",
    "transcript, generation, position",
    f"transcript LIKE 'task:%' AND at < :transcripts AND NOT {in_use(TASK_OF_TRANSCRIPT, ':transcripts')}",
    then="UPDATE tasks SET generation = generation + 1 WHERE id = :owner AND generation = :generation",
    owner=TASK_OF_TRANSCRIPT,
)
LEAD_TRANSCRIPTS = Rule(
    "steps",
    "transcript, generation, position",
    f"""transcript LIKE 'lead:%' AND at < :transcripts AND NOT EXISTS (
        SELECT 1 FROM conversations
        WHERE key = substr(transcript, 6) AND conversations.generation = steps.generation AND NOT ({QUIET})
    )""",
    then="""
        UPDATE conversations SET generation = generation + 1, heard_member = 0
        WHERE key = :owner AND generation = :generation
    """,
    owner="substr(transcript, 6)",
)
FILES = Rule(
    "files",
    "id",
    f"""created_at < :folders AND state <> 'pending' AND coalesce(found_in, id) NOT IN :spared
    AND NOT EXISTS (SELECT 1 FROM inbox WHERE inbox.id = inbox_id AND inbox.state IN ('unread', 'unconfirmed'))
    AND NOT EXISTS (SELECT 1 FROM task_files WHERE file_id = files.id AND {in_use("task_files.task_id", ":folders")})
    """,
    then="DELETE FROM task_files WHERE file_id = :id",
    spared=_files_still_needed,
)
INBOX = Rule(
    "inbox",
    "id",
    f"""received_at < :messages AND CASE state
        WHEN 'unread' THEN mailbox = 'lead' AND kind = 'note' AND received_at < :transcripts
        WHEN 'unconfirmed' THEN received_at < :threads
        ELSE NOT {in_use(TASK_OF_MESSAGE, ":messages")}
    END""",
)
# A card's row is what puts a later answer in the task's thread.
OUTBOX = Rule(
    "outbox",
    "id",
    f"""coalesce(sent_at, created_at) < :messages AND state IN ('sent', 'resent', 'dismissed') AND CASE
        WHEN {in_use("subject", ":messages")} THEN FALSE
        WHEN draft = 1 THEN id NOT IN ({_of_unsent("replaces")}) AND id NOT IN (
            SELECT coalesce(draft_id, 0) FROM conversations WHERE due_at IS NOT NULL AND lease_until IS NULL
            UNION ALL SELECT coalesce(draft_id, 0) FROM conversations WHERE lease_until IS NOT NULL
        )
        WHEN NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.id = subject AND card_id = outbox.id) THEN TRUE
        WHEN {in_use("subject", ":threads")} THEN FALSE
        ELSE id NOT IN ({_of_unsent("root")}) AND id NOT IN (
            SELECT coalesce(card_id, 0) FROM tasks WHERE state IN ('scheduled', 'pending', 'in_progress', 'waiting')
        )
    END""",
)
# A schedule's next run is shown the result of its last finished one.
TICKS = Rule(
    "ticks",
    "schedule_id, due_at",
    f"""due_at < :messages AND NOT {in_use("ticks.task_id", ":messages")} AND (
        NOT EXISTS (SELECT 1 FROM schedules WHERE id = ticks.schedule_id)
        OR EXISTS (
            SELECT 1 FROM ticks later LEFT JOIN tasks ON tasks.id = later.task_id
            WHERE later.schedule_id = ticks.schedule_id AND later.due_at > ticks.due_at
                AND (ticks.task_id IS NULL OR tasks.ended_at IS NOT NULL)
        )
    )""",
)
CHECKOUTS = Rule(
    "checkouts",
    "task_id, repo",
    f"""NOT {in_use("checkouts.task_id", ":threads")} AND NOT {in_use("checkouts.task_id", ":folders")}
    AND NOT EXISTS (SELECT 1 FROM pull_requests WHERE task_id = checkouts.task_id AND poll_at IS NOT NULL)""",
)

RULES = (
    TASK_TRANSCRIPTS,
    LEAD_TRANSCRIPTS,
    Rule("conversations", "key", f"{QUIET} AND NOT EXISTS (SELECT 1 FROM steps WHERE transcript = 'lead:' || key)"),
    Rule("prompts", "digest", "NOT EXISTS (SELECT 1 FROM steps WHERE kind = 'prompt' AND content = digest)"),
    INBOX,
    OUTBOX,
    FILES,
    TICKS,
    # An answer is stored twice, as a message and in a transcript. It can be found for as long as either is kept.
    Rule("search_entries", "kind, source", "kind = 'answer' AND at < :messages AND at < :transcripts"),
    Rule("alerts", "webhook, fingerprint", f"seen_at < :messages AND NOT {in_use('alerts.task_id', ':messages')}"),
    Rule("traffic", "id", f"at < :transcripts AND NOT {in_use('traffic.task_id', ':transcripts')}"),
    Rule("allowed_hosts", "id", f"task_id <> 0 AND NOT {in_use('allowed_hosts.task_id', ':transcripts')}"),
    Rule("recorded", "place, message_id", "sent_at < :messages"),
    Rule("saved_commits", "task_id, repo", f"NOT {in_use('saved_commits.task_id', ':folders')}"),
    Rule(
        "pull_requests",
        "task_id, repo, number",
        f"active_at < :threads AND NOT {in_use('pull_requests.task_id', ':threads')}",
    ),
    CHECKOUTS,
    Rule("links", "place, key, subject", f"NOT {in_use('subject', ':threads')}"),
    Rule("places", "platform, chat, thread", "seen_at < :places"),
    # Strangers who were given a pairing code, and never let in.
    Rule("people", "person", "code IS NOT NULL AND code_at < :messages AND role = '' AND via = '[]'"),
    # People who were only mentioned. The others' names are kept, since the audit log refers to them.
    Rule("members", "place, account", "spoke = 0 AND seen_at < :threads"),
    Rule("logins", "digest", "expires_at < :now"),
    # A worker's lease has a name that is never used again, so its epoch cannot repeat.
    Rule("leases", "name", f"name LIKE '{WORKER}%' AND expires_at < :messages"),
)
