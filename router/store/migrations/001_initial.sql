-- Times are seconds since the epoch, on the database's clock. Columns named origin, reply, receipt, spec, actors and
-- the like hold JSON.

CREATE TABLE crewline_format (version INTEGER PRIMARY KEY);

CREATE TABLE facts (key TEXT PRIMARY KEY, value TEXT NOT NULL);

CREATE TABLE leases (
    name TEXT PRIMARY KEY,
    node TEXT NOT NULL,
    epoch BIGINT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);

-- What is known of people beyond the config.
CREATE TABLE people (
    person TEXT PRIMARY KEY,
    name TEXT NOT NULL DEFAULT '',
    role TEXT NOT NULL DEFAULT '',  -- Set by an admin.
    via TEXT NOT NULL DEFAULT '[]',  -- The allowed chats and groups in which they were last seen.
    code TEXT UNIQUE,
    code_at DOUBLE PRECISION NOT NULL DEFAULT 0
);

CREATE TABLE audit (
    id {id},
    at DOUBLE PRECISION NOT NULL,
    person TEXT NOT NULL,
    action TEXT NOT NULL,
    task_id BIGINT,
    space TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX audit_by_task ON audit (task_id);
{define_refusal};
CREATE TRIGGER audit_keeps_rows BEFORE DELETE ON audit {refuse};
CREATE TRIGGER audit_keeps_values BEFORE UPDATE ON audit {refuse};

CREATE TABLE inbox (
    id {id},
    dedupe TEXT UNIQUE,
    mailbox TEXT NOT NULL,  -- lead, task, teammate, command, or none for what could not be read
    recipient TEXT NOT NULL,
    kind TEXT NOT NULL,  -- person, agent, note, review, shutdown or reset
    state TEXT NOT NULL,  -- unread, read, unconfirmed or set_aside
    space TEXT NOT NULL,
    origin TEXT NOT NULL,
    sender TEXT NOT NULL,
    content TEXT NOT NULL,
    extra TEXT NOT NULL,
    sent_at DOUBLE PRECISION NOT NULL,
    received_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX inbox_unread ON inbox (mailbox, recipient, id) WHERE state = 'unread';
CREATE INDEX inbox_of_task ON inbox (recipient, id) WHERE mailbox = 'task';
CREATE INDEX inbox_by_space ON inbox (space, id);

CREATE TABLE files (
    id {id},
    inbox_id BIGINT,
    name TEXT NOT NULL,
    media_type TEXT NOT NULL,
    state TEXT NOT NULL,  -- pending, ready or failed
    platform TEXT NOT NULL DEFAULT '',
    ref TEXT NOT NULL DEFAULT '',
    note TEXT NOT NULL DEFAULT '',
    size BIGINT NOT NULL DEFAULT 0,
    created_at DOUBLE PRECISION NOT NULL,
    data {blob}
);
CREATE INDEX files_pending ON files (platform, id) WHERE state = 'pending';
CREATE INDEX files_by_message ON files (inbox_id);

CREATE TABLE outbox (
    id {id},
    dedupe TEXT UNIQUE,
    platform TEXT NOT NULL,
    lane TEXT NOT NULL,  -- Rows of one lane are sent in order.
    space TEXT NOT NULL,
    trace BIGINT NOT NULL,  -- The inbox row that led to it.
    subject BIGINT,  -- The task it is about. Replies to it reach that task.
    root BIGINT,  -- The row whose message is the root of its thread.
    replaces BIGINT,  -- The draft that its first part overwrites.
    draft INTEGER NOT NULL,
    state TEXT NOT NULL,  -- pending, sent, dead, or resent for a dead letter that was queued again
    sent_parts INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0,
    unsure_since DOUBLE PRECISION,
    stale BIGINT NOT NULL DEFAULT 0,  -- Changes that the sent message does not show yet.
    edited_at DOUBLE PRECISION NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT '',
    created_at DOUBLE PRECISION NOT NULL,
    sent_at DOUBLE PRECISION,
    receipt TEXT,
    reply TEXT NOT NULL
);
CREATE INDEX outbox_pending ON outbox (platform, id) WHERE state = 'pending';
CREATE INDEX outbox_dead ON outbox (id) WHERE state = 'dead';
CREATE INDEX outbox_stale ON outbox (platform, edited_at) WHERE stale > 0;

-- Chats to which nothing may be sent for now. An empty chat stands for the whole platform.
CREATE TABLE holds (
    platform TEXT NOT NULL,
    chat TEXT NOT NULL,
    ends_at DOUBLE PRECISION NOT NULL,
    until_written INTEGER NOT NULL,
    PRIMARY KEY (platform, chat)
);

-- Which task a thread or a message belongs to.
CREATE TABLE links (
    place TEXT NOT NULL,
    key TEXT NOT NULL,
    subject BIGINT NOT NULL,
    PRIMARY KEY (place, key, subject)
);

-- The DMs and threads to read back after downtime.
CREATE TABLE places (
    platform TEXT NOT NULL,
    chat TEXT NOT NULL,
    thread TEXT NOT NULL,
    account TEXT NOT NULL,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (platform, chat, thread)
);

CREATE TABLE tasks (
    id {id},
    kind TEXT NOT NULL,  -- agent, message, plan, command, question or approval
    state TEXT NOT NULL CHECK (
        state IN ('scheduled', 'pending', 'in_progress', 'waiting', 'completed', 'failed', 'cancelled')
    ),
    title TEXT NOT NULL,
    space TEXT NOT NULL,
    requester TEXT NOT NULL,
    platform TEXT NOT NULL,
    priority INTEGER NOT NULL,  -- Lower goes first.
    route TEXT NOT NULL,  -- A tag, @name for a pin, or empty.
    queue TEXT NOT NULL,  -- Its row in queues, when it is claimable.
    blockers INTEGER NOT NULL,  -- Unfinished dependencies. For a plan, its unfinished tasks.
    blocks INTEGER NOT NULL DEFAULT 0,  -- The tasks that depend on it.
    due_at DOUBLE PRECISION,  -- Set until its start time, or its next attempt, has come.
    parent_id BIGINT,  -- Its plan.
    schedule_id BIGINT,
    exclusive TEXT,  -- The name of a runbook that runs one at a time.
    card_id BIGINT,  -- The outbox row at the root of its thread.
    owner TEXT NOT NULL DEFAULT '',  -- The teammate who holds it, or last did.
    node TEXT,
    epoch BIGINT NOT NULL DEFAULT 0,  -- The fence. It grows whenever a claim begins or ends.
    lease_until DOUBLE PRECISION,  -- Set exactly while it is claimed.
    attempts INTEGER NOT NULL DEFAULT 0,
    generation INTEGER NOT NULL DEFAULT 0,  -- Which of its transcripts is current.
    step TEXT NOT NULL DEFAULT '',  -- What it is doing, for its card.
    skip TEXT NOT NULL DEFAULT '',  -- Why it never started: upstream or unneeded.
    cost DOUBLE PRECISION NOT NULL DEFAULT 0,
    allowance DOUBLE PRECISION NOT NULL DEFAULT 0,  -- An admin lets it spend up to this, past any cap.
    created_at DOUBLE PRECISION NOT NULL,
    started_at DOUBLE PRECISION,
    ended_at DOUBLE PRECISION,
    actors TEXT NOT NULL,  -- Everyone who has instructed it.
    origin TEXT NOT NULL,
    spec TEXT NOT NULL,
    text TEXT NOT NULL,
    result TEXT NOT NULL DEFAULT ''
);
CREATE INDEX tasks_ready ON tasks (queue, blocks DESC, id) WHERE state = 'pending' AND blockers = 0 AND due_at IS NULL;
CREATE INDEX tasks_due ON tasks (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX tasks_leased ON tasks (lease_until) WHERE lease_until IS NOT NULL;
CREATE UNIQUE INDEX tasks_one_for_each_teammate ON tasks (owner) WHERE lease_until IS NOT NULL;
CREATE UNIQUE INDEX tasks_one_run_at_a_time ON tasks (exclusive) WHERE exclusive IS NOT NULL AND ended_at IS NULL;
CREATE INDEX tasks_kept ON tasks (owner, state) WHERE state = 'pending' AND owner <> '';
CREATE INDEX tasks_by_parent ON tasks (parent_id) WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_state ON tasks (state, id, kind, title);  -- A search of titles stays within it.
-- Only listings repeat these conditions, so no other query that names a space is tempted to walk all of its tasks.
CREATE INDEX tasks_by_space ON tasks (space, state, id) WHERE kind <> 'message';
CREATE INDEX tasks_by_requester ON tasks (requester, state, id) WHERE kind <> 'message';
CREATE INDEX tasks_by_route ON tasks (route, state, id) WHERE route <> '';
CREATE INDEX tasks_by_end ON tasks (ended_at) WHERE ended_at IS NOT NULL;

-- One row for each group of claimable tasks that share all that decides who may take them, and when.
CREATE TABLE queues (
    key TEXT PRIMARY KEY,
    route TEXT NOT NULL,
    pinned INTEGER NOT NULL,
    space TEXT NOT NULL,
    needs_model INTEGER NOT NULL,
    priority INTEGER NOT NULL,
    served_at DOUBLE PRECISION NOT NULL,
    requester TEXT NOT NULL DEFAULT ''
);
CREATE INDEX queues_by_requester ON queues (requester, served_at);
CREATE INDEX queues_in_turn ON queues (pinned, priority, served_at);
CREATE INDEX queues_by_route ON queues (route, priority, served_at);

CREATE TABLE dependencies (
    task_id BIGINT NOT NULL,
    needs_id BIGINT NOT NULL,
    PRIMARY KEY (task_id, needs_id)
);
CREATE INDEX dependants ON dependencies (needs_id);

-- Attempts that did not succeed.
CREATE TABLE attempts (
    id {id},
    task_id BIGINT NOT NULL,
    teammate TEXT NOT NULL,
    reason TEXT NOT NULL,
    at DOUBLE PRECISION NOT NULL
);
CREATE INDEX attempts_by_task ON attempts (task_id);

CREATE TABLE task_files (
    task_id BIGINT NOT NULL,
    file_id BIGINT NOT NULL,
    role TEXT NOT NULL,  -- input, output, or sent for output that has gone out with an answer
    PRIMARY KEY (task_id, file_id)
);
CREATE INDEX tasks_of_file ON task_files (file_id);

-- What a waiting task waits for.
CREATE TABLE requests (
    task_id BIGINT NOT NULL,
    serial INTEGER NOT NULL,
    key TEXT NOT NULL,  -- Ties it to the exact step that asked.
    kind TEXT NOT NULL,  -- question, approval, budget, review or subtask
    state TEXT NOT NULL,  -- open, granted, denied, expired or withdrawn
    place TEXT NOT NULL,
    text TEXT NOT NULL,
    spec TEXT NOT NULL,
    approvers TEXT NOT NULL DEFAULT '[]',
    answer TEXT NOT NULL DEFAULT '',
    outbox_id BIGINT,
    reminded_at DOUBLE PRECISION,  -- 0 until approvers elsewhere are told. Unset if no person is being asked.
    resumes_at DOUBLE PRECISION,  -- When it is granted by itself, as a daily cap is by the next day.
    created_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (task_id, serial)
);
CREATE INDEX requests_open ON requests (place) WHERE state = 'open';
CREATE INDEX requests_to_remind ON requests (reminded_at) WHERE state = 'open';
CREATE INDEX requests_to_expire ON requests (created_at) WHERE state = 'open';
CREATE INDEX requests_to_resume ON requests (resumes_at) WHERE state = 'open';

CREATE TABLE teammates (
    name TEXT PRIMARY KEY,
    source TEXT NOT NULL,  -- config, spawned, generalist or relief
    state TEXT NOT NULL,  -- work, idle or shutdown
    stopped INTEGER NOT NULL DEFAULT 0,  -- Asked to stop, so work does not bring it back.
    space TEXT NOT NULL DEFAULT '',
    idle_since DOUBLE PRECISION NOT NULL,
    spec TEXT NOT NULL
);
CREATE INDEX teammates_free ON teammates (source, idle_since) WHERE state <> 'work';

CREATE TABLE conversations (
    key TEXT PRIMARY KEY,
    due_at DOUBLE PRECISION,  -- Set while it has unread messages.
    node TEXT,
    epoch BIGINT NOT NULL DEFAULT 0,
    lease_until DOUBLE PRECISION,
    generation INTEGER NOT NULL DEFAULT 0,
    turn BIGINT NOT NULL DEFAULT 0,  -- The last inbox row that entered the transcript.
    draft_id BIGINT,
    notes_seen TEXT NOT NULL DEFAULT '',
    active_at DOUBLE PRECISION NOT NULL
);
CREATE INDEX conversations_due ON conversations (due_at) WHERE due_at IS NOT NULL AND lease_until IS NULL;
CREATE INDEX conversations_leased ON conversations (lease_until) WHERE lease_until IS NOT NULL;

CREATE TABLE prompts (digest TEXT PRIMARY KEY, body TEXT NOT NULL);

CREATE TABLE steps (
    transcript TEXT NOT NULL,  -- task:N or lead:KEY
    generation INTEGER NOT NULL,
    position INTEGER NOT NULL,
    kind TEXT NOT NULL,  -- prompt, input, reply, paused, started, result or check
    tokens INTEGER NOT NULL,  -- For a reply, the size of the context up to its end.
    at DOUBLE PRECISION NOT NULL,
    content TEXT NOT NULL,
    PRIMARY KEY (transcript, generation, position)
);
CREATE INDEX steps_by_prompt ON steps (content) WHERE kind = 'prompt';

CREATE TABLE ledger (
    id {id},
    at DOUBLE PRECISION NOT NULL,
    task_id BIGINT,
    person TEXT NOT NULL,
    space TEXT NOT NULL,
    teammate TEXT NOT NULL,
    schedule_id BIGINT,
    model TEXT NOT NULL,
    basis TEXT NOT NULL,  -- priced, unpriced, or estimate for a call whose usage never came back
    usd DOUBLE PRECISION NOT NULL,
    input_tokens BIGINT NOT NULL DEFAULT 0,
    cache_write_tokens BIGINT NOT NULL DEFAULT 0,
    cache_read_tokens BIGINT NOT NULL DEFAULT 0,
    output_tokens BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX ledger_by_time ON ledger (at);

-- The ledger's totals for each day. An empty person stands for everyone.
CREATE TABLE spend (
    day TEXT NOT NULL,
    person TEXT NOT NULL,
    usd DOUBLE PRECISION NOT NULL,
    lifted DOUBLE PRECISION NOT NULL DEFAULT 0,
    PRIMARY KEY (day, person)
);

CREATE TABLE notes (id {id}, space TEXT NOT NULL, author TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX notes_by_space ON notes (space, id);

CREATE TABLE schedules (
    id {id},
    name TEXT UNIQUE,  -- Set for those from the config.
    space TEXT NOT NULL,
    requester TEXT NOT NULL,
    cron TEXT NOT NULL,
    zone TEXT NOT NULL,
    paused TEXT NOT NULL DEFAULT '',  -- Why, if it is.
    next_at DOUBLE PRECISION,
    origin TEXT NOT NULL,
    spec TEXT NOT NULL
);
CREATE INDEX schedules_due ON schedules (next_at) WHERE paused = '';
CREATE INDEX schedules_by_space ON schedules (space, id);
CREATE INDEX schedules_by_requester ON schedules (requester);

CREATE TABLE ticks (
    schedule_id BIGINT NOT NULL,
    due_at DOUBLE PRECISION NOT NULL,
    outcome TEXT NOT NULL,  -- ran, skipped or failed
    note TEXT NOT NULL,
    task_id BIGINT,
    PRIMARY KEY (schedule_id, due_at)
);

CREATE TABLE alerts (
    webhook TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    task_id BIGINT NOT NULL,
    firing INTEGER NOT NULL,
    repeats BIGINT NOT NULL DEFAULT 0,
    seen_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (webhook, fingerprint)
);

-- Dashboard links and sessions, by the hash of their secret.
CREATE TABLE logins (
    digest TEXT PRIMARY KEY,
    kind TEXT NOT NULL,  -- link or session
    origin TEXT NOT NULL,
    expires_at DOUBLE PRECISION NOT NULL
);
