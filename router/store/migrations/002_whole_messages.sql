-- A file that was posted earlier in a thread goes wherever the history that names it goes.
ALTER TABLE files ADD COLUMN found_in BIGINT;  -- That history.
CREATE INDEX files_by_history ON files (found_in) WHERE found_in IS NOT NULL;
ALTER TABLE files ADD COLUMN source TEXT;  -- The platform's id for it, so that one agent is not given it twice.
CREATE INDEX files_by_source ON files (source) WHERE source IS NOT NULL;

-- Where a reply was first meant to go, and why it could not, once it has fallen back to another address.
ALTER TABLE outbox ADD COLUMN first_try TEXT;
ALTER TABLE outbox ADD COLUMN rank INTEGER NOT NULL DEFAULT 1;  -- In a chat that is behind, lower goes first.
ALTER TABLE outbox ADD COLUMN merged_into BIGINT;  -- For a card that was never shown, the answer sent in its place.

-- Members' messages in the spaces that set `record`, on platforms that give bots no history.
CREATE TABLE recorded (
    place TEXT NOT NULL,
    message_id TEXT NOT NULL,
    sent_at DOUBLE PRECISION NOT NULL,
    thread TEXT NOT NULL,
    author TEXT NOT NULL,
    link TEXT NOT NULL,
    text TEXT NOT NULL,
    reply_to TEXT NOT NULL,
    PRIMARY KEY (place, message_id)
);
CREATE INDEX recorded_by_time ON recorded (place, sent_at);
