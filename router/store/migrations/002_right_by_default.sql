-- Format 2. It is not released yet, so it is edited in place.

-- `attempts` counts every attempt that ended early. These two decide when to give up.
ALTER TABLE tasks ADD COLUMN failures INTEGER NOT NULL DEFAULT 0;  -- Attempts that failed through the task's own fault.
ALTER TABLE tasks ADD COLUMN interruptions INTEGER NOT NULL DEFAULT 0;  -- Crashes and cut answers since it last got further.
UPDATE tasks SET failures = (
    SELECT CASE WHEN count(*) < tasks.attempts THEN count(*) ELSE tasks.attempts END
    FROM attempts WHERE task_id = tasks.id AND reason NOT LIKE 'Its worker died%'
) WHERE attempts > 0 AND ended_at IS NULL;

-- 1 while a step that changes something outside is under way. A pause lets that step finish.
ALTER TABLE tasks ADD COLUMN acting INTEGER NOT NULL DEFAULT 0;
-- When a runbook's command was last run. It outlasts a retry, and the deletion of old transcripts.
ALTER TABLE tasks ADD COLUMN ran_at DOUBLE PRECISION;
UPDATE tasks SET ran_at = coalesce(
    (SELECT max(at) FROM steps WHERE transcript = 'task:' || tasks.id AND kind = 'started'),
    CASE WHEN ended_at IS NOT NULL THEN started_at END
) WHERE kind = 'command';

-- All the tasks that follow from one request share a budget, which is kept on the first of them.
ALTER TABLE tasks ADD COLUMN root_id BIGINT;  -- That first task. Unset on the task itself.
ALTER TABLE tasks ADD COLUMN total_cost DOUBLE PRECISION NOT NULL DEFAULT 0;
ALTER TABLE tasks ADD COLUMN total_allowance DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE tasks SET root_id = parent_id WHERE parent_id IS NOT NULL;
CREATE INDEX tasks_by_root ON tasks (root_id) WHERE root_id IS NOT NULL;
UPDATE tasks SET total_cost = cost + coalesce((SELECT sum(cost) FROM tasks step WHERE step.root_id = tasks.id), 0)
WHERE root_id IS NULL AND (cost > 0 OR kind = 'plan');

-- A runbook's step needs no teammate, so it is claimed with no owner.
DROP INDEX tasks_one_for_each_teammate;
CREATE UNIQUE INDEX tasks_one_for_each_teammate ON tasks (owner) WHERE lease_until IS NOT NULL AND owner <> '';
CREATE INDEX queues_of_steps ON queues (priority, served_at) WHERE needs_model = 0;

-- Where in the task's folder an output came from. The role `earlier` is for the output of an attempt that failed.
ALTER TABLE task_files ADD COLUMN path TEXT NOT NULL DEFAULT '';

-- Why the agent wants it, in Markdown. Unset if no agent is asking.
ALTER TABLE requests ADD COLUMN reason TEXT;
CREATE INDEX requests_by_key ON requests (key) WHERE state = 'open';

-- Every message that offers a request's buttons: in the thread, in approvers' DMs, and reminders.
CREATE TABLE request_messages (
    task_id BIGINT NOT NULL,
    serial INTEGER NOT NULL,
    outbox_id BIGINT NOT NULL,
    PRIMARY KEY (task_id, serial, outbox_id)
);
INSERT INTO request_messages (task_id, serial, outbox_id)
SELECT task_id, serial, outbox_id FROM requests WHERE state = 'open' AND outbox_id IS NOT NULL
UNION SELECT task_id, serial, copies.id FROM requests JOIN (
    SELECT id, dedupe FROM outbox WHERE dedupe LIKE 'request:%'
) AS copies ON dedupe LIKE 'request:' || task_id || CASE serial WHEN 1 THEN '' ELSE '.' || serial END || ':%'
WHERE requests.state = 'open';

-- 1 once the lead has read a member's words here. It then has no admin rights until the conversation starts afresh.
ALTER TABLE conversations ADD COLUMN heard_member INTEGER NOT NULL DEFAULT 0;
ALTER TABLE conversations ADD COLUMN interruptions INTEGER NOT NULL DEFAULT 0;
-- Format 1 kept this as a sentence in the transcript, any word of which may have been redacted.
UPDATE conversations SET heard_member = 1 WHERE EXISTS (
    SELECT 1 FROM steps
    WHERE transcript = 'lead:' || conversations.key AND steps.generation = conversations.generation AND kind = 'input'
        AND (content LIKE '%Members speak here%' OR content LIKE '%no admin rights until%')
);

-- The part of `tokens` that is PDFs.
ALTER TABLE steps ADD COLUMN document_tokens INTEGER NOT NULL DEFAULT 0;

-- An alert with the task 0 is stored, and waits to be gathered into a task with others.
ALTER TABLE alerts ADD COLUMN gathered INTEGER NOT NULL DEFAULT 0;  -- 1 if it shares its task.
ALTER TABLE alerts ADD COLUMN urgent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE alerts ADD COLUMN title TEXT NOT NULL DEFAULT '';
ALTER TABLE alerts ADD COLUMN evidence TEXT NOT NULL DEFAULT '';
-- When the outage began, by the sender's clock. Alerts that share a fingerprint can have begun at different times.
ALTER TABLE alerts ADD COLUMN first_start DOUBLE PRECISION;
ALTER TABLE alerts ADD COLUMN last_start DOUBLE PRECISION;
CREATE INDEX alerts_by_task ON alerts (task_id, webhook, urgent);

-- How long a hold had left when it was stored. It lasts no longer, even if the clock was fast then.
ALTER TABLE holds ADD COLUMN seconds DOUBLE PRECISION;

-- Who has written to the bot in a chat, or been mentioned there.
CREATE TABLE members (
    place TEXT NOT NULL,
    account TEXT NOT NULL,
    name TEXT NOT NULL,
    spoke INTEGER NOT NULL,  -- 1 if the name came with their own message.
    seen_at DOUBLE PRECISION NOT NULL,
    chat_name TEXT NOT NULL DEFAULT '',  -- What the platform called the chat then.
    PRIMARY KEY (place, account)
);
CREATE INDEX members_by_account ON members (account);

ALTER TABLE tasks ADD COLUMN progress TEXT NOT NULL DEFAULT '';  -- Its teammate's latest update, for its card.
-- `cost` includes the estimate for a call in flight, which may turn out lower. This leaves that out.
ALTER TABLE tasks ADD COLUMN settled_cost DOUBLE PRECISION NOT NULL DEFAULT 0;
UPDATE tasks SET settled_cost = cost WHERE cost > 0 AND ended_at IS NULL;

-- A transcript itself now shows which facts its agent was told.
ALTER TABLE conversations DROP COLUMN notes_seen;
