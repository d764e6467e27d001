"""Filling a database with the history of a busy team. The database makes the rows itself, which is quickest."""

from agents.board.kinds import AgentSpec
from agents.board.task import NORMAL
from router.messages import Address, Origin, Reply
from router.store import Database, Tx, dump

DAYS = 90
BATCH = 50_000
PEOPLE, SPACES = 500, 200
BUSIEST_PERSON, BUSIEST_SPACE = "slack:U0", "slack:C0"
"""A fifth of all tasks are theirs, or in that space."""
TAGS = ("", "", "", "ops", "docs", "backend", "data")
TITLES = (
    "Find out why the deploy failed for build ",
    "Summarise the incident review of ticket ",
    "Upgrade the dependencies of service ",
    "Draft the release notes for version ",
    "Check the error rate after change ",
    "Review the pull request numbered ",
    "Explain the slow query in report ",
    "Rotate the certificate of host ",
    "Reconcile the invoices of batch ",
    "Write a test for the bug in ticket ",
    "Chart the sign-ups of cohort ",
)
RESULT = "The cause was an expired certificate. I renewed it, ran the checks again, and they pass. " * 2


def _one_of(texts: tuple[str, ...]) -> str:
    return f"CASE n % {len(texts)} " + " ".join(f"WHEN {i} THEN '{text}'" for i, text in enumerate(texts)) + " END"


# Each person writes in up to three chats. Every other pending task waits for the one before it.
TASKS = f"""
    WITH RECURSIVE numbers (n) AS (SELECT CAST(:first AS BIGINT) UNION ALL SELECT n + 1 FROM numbers WHERE n < :last),
    drawn AS (
        SELECT n, CAST(:start AS DOUBLE PRECISION) + n * CAST(:gap AS DOUBLE PRECISION) AS at,
            'U' || CASE WHEN n % 5 = 1 THEN 0 ELSE n / 5 % {PEOPLE} END AS who,
            'C' || CASE WHEN n % 5 = 2 THEN 0 ELSE (n / 5 % {PEOPLE} + n % 3) % {SPACES} END AS chat,
            {_one_of(TAGS)} AS tag, {_one_of(TITLES)} || n AS title,
            CASE n % 23 WHEN 0 THEN {NORMAL - 1} WHEN 1 THEN {NORMAL + 1} ELSE {NORMAL} END AS priority,
            n >= :finished AS open
        FROM numbers
    )
    INSERT INTO tasks (
        kind, state, title, space, requester, platform, priority, route, queue, blockers, blocks, owner, cost,
        created_at, started_at, ended_at, actors, origin, spec, text, result
    )
    SELECT 'agent',
        CASE WHEN open THEN 'pending' WHEN n % 29 = 0 THEN 'failed' WHEN n % 31 = 0 THEN 'cancelled'
            ELSE 'completed' END,
        title, 'slack:' || chat, 'slack:' || who, 'slack', priority, tag,
        '["' || tag || '","slack:' || chat || '",1,' || priority || ',"slack:' || who || '"]',
        CASE WHEN open THEN (n - :finished) % 2 ELSE 0 END, CASE WHEN open THEN 1 - (n - :finished) % 2 ELSE 0 END,
        CASE WHEN open THEN '' ELSE 'mate-' || (1 + n % 8) END, CASE WHEN open THEN 0 ELSE (1 + n % 9) * 0.0001 END,
        at, CASE WHEN NOT open THEN at + 1 END, CASE WHEN NOT open THEN at + 40 END,
        '["slack:' || who || '"]', replace(replace(replace(:origin, '<who>', who), '<chat>', chat), '<n>', '' || n),
        :spec, title || ', and say what you did.', CASE WHEN open THEN '' ELSE :result END
    FROM drawn ORDER BY n
"""
BESIDE_EACH_TASK = (
    """INSERT INTO inbox
        (dedupe, mailbox, recipient, kind, state, space, origin, sender, content, extra, sent_at, received_at)
    SELECT 'seed:' || (1000000000 + id), 'command', '', 'person', 'read', space, origin, requester, '/task ' || text,
        '{}', created_at, created_at
    FROM tasks WHERE id > :after""",
    """INSERT INTO outbox
        (platform, lane, space, trace, subject, draft, state, sent_parts, created_at, sent_at, reply)
    SELECT platform, space || ':', space, id, id, 0, 'sent', 1, ended_at, ended_at,
        replace(:reply, '<chat>', substr(space, 7))
    FROM tasks WHERE id > :after AND state <> 'pending'""",
    """INSERT INTO ledger (at, task_id, person, space, teammate, model, basis, usd, input_tokens, output_tokens)
    SELECT started_at, id, requester, space, owner, 'claude-sonnet-4-5', 'priced', cost, 900 + id % 900, 40 + id % 200
    FROM tasks WHERE id > :after AND state <> 'pending'""",
    """INSERT INTO audit (at, person, action, task_id, space, detail)
    SELECT created_at, requester, 'asked', id, space, title FROM tasks WHERE id > :after""",
)
BESIDE_PENDING_TASKS = (
    """INSERT INTO dependencies (task_id, needs_id)
    SELECT id, id - 1 FROM tasks WHERE state = 'pending' AND blockers = 1 AND id > :after""",
    """INSERT INTO queues (key, route, pinned, space, needs_model, priority, served_at, requester)
    SELECT queue, route, 0, space, 1, priority, min(created_at), requester FROM tasks
    WHERE state = 'pending' AND blockers = 0 AND id > :after GROUP BY queue, route, space, priority, requester
    ON CONFLICT (key) DO NOTHING""",
)


async def seed(db: Database, finished: int, pending: int = 0, *, only_tasks: bool = False) -> None:
    """Add tasks over the last 90 days, on Slack, with their messages, answers, costs and audit records.

    The pending ones are the newest, and half of them are blocked.
    """
    total = finished + pending
    address = Address("slack", "UBOT", "<chat>", "<n>.0")
    values = {
        "finished": finished,
        "start": db.now() - DAYS * 86400 - 60,
        "gap": DAYS * 86400 / max(total, 1),
        "origin": dump(Origin(address, "slack:<chat>", "slack:<who>", "<who>", "Person <who>", message_id="<n>.0")),
        "spec": dump(AgentSpec()),
        "result": RESULT,
        "reply": dump(Reply(Address("slack", "UBOT", "<chat>"), RESULT)),
    }
    before = await _last_task(db)
    for first in range(0, total, BATCH):
        after = await _last_task(db)
        async with db.transaction() as tx:
            await tx.run(TASKS, first=first, last=min(first + BATCH, total) - 1, **values)
            await _run(tx, () if only_tasks else BESIDE_EACH_TASK, after=after, **values)
    async with db.transaction() as tx:
        await _run(tx, BESIDE_PENDING_TASKS, after=before)
        if "pg_tables" in db.driver.tables_query:
            await tx.run("ANALYZE")  # As autovacuum would have done over the 90 days.


async def _last_task(db: Database) -> int:
    last: int = await db.value("SELECT coalesce(max(id), 0) FROM tasks")
    return last


async def _run(tx: Tx, statements: tuple[str, ...], **values: object) -> None:
    for statement in statements:
        await tx.run(statement, **values)
