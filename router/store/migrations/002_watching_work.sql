-- Format 2, continued: what the dashboard reads.

-- How a task had ended, each time that it was started again. Its own row holds only its latest end.
CREATE TABLE earlier_ends (
    task_id BIGINT NOT NULL,
    epoch BIGINT NOT NULL,
    state TEXT NOT NULL,
    owner TEXT NOT NULL,
    started_at DOUBLE PRECISION,
    ended_at DOUBLE PRECISION NOT NULL,
    PRIMARY KEY (task_id, epoch)
);
CREATE INDEX earlier_ends_by_time ON earlier_ends (ended_at);

-- The last lines of the command that a task is running. A row counts only while its claim lasts.
CREATE TABLE live_output (task_id BIGINT PRIMARY KEY, epoch BIGINT NOT NULL, text TEXT NOT NULL);

-- Few tasks are above the normal priority, so this costs the others nothing.
CREATE INDEX tasks_pressing ON tasks (state, priority, id) WHERE priority < 2 AND ended_at IS NULL;

-- When its latest wait ended, for a time, a person or other tasks. Unset if it has had none.
ALTER TABLE tasks ADD COLUMN ready_at DOUBLE PRECISION;
